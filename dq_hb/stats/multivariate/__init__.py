"""Several variables at once.

Throughout, `x` has a row per unit and NaN for gaps, `z` is such a table once standardised, `w` is
the units' weights, and `p` is the number of variables.
"""
