"""Several variables at once. `x` has a row per unit and NaN for gaps, and `w` is weights."""
