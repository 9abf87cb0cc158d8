"""The edit that trains a scikit-learn model on earlier periods."""
