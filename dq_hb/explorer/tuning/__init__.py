"""The pages on which an analyst tunes HB, on a survey or on files."""
