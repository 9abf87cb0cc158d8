"""The edits that explain a column by other columns and by its own past."""
