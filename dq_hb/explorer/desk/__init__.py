"""The pages on which reviewers finish a period, from its totals down to a unit."""
