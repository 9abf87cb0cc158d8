"""The edit that judges a period as a whole."""
