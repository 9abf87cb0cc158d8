"""Weighted order statistics, as R's modi defines them."""

import numpy as np

from dq_hb.stats import Floats

# Shares of the weight that are nearer than this are equal but for rounding.
_ROUNDING = 1e-12


def quantile(values: Floats, w: Floats, level: float) -> float:
    """The first value whose cumulative share of the weight exceeds `level`, leaving out NaNs.

    Where a share is exactly at the level, it is the weighted mean of the values on either side.
    """
    known = ~np.isnan(values)
    values = values[known]
    w = w[known]
    if not values.size:
        return np.nan
    if w.min() == w.max():  # equal weights need no reordering, and a plain sort is quicker
        values = np.sort(values)
    else:
        order = np.argsort(values)
        values = values[order]
        w = w[order]
    shares = w.cumsum() / w.sum()
    place = min(int(shares.searchsorted(level + _ROUNDING, side="right")), values.size - 1)
    if place > 0 and abs(shares[place - 1] - level) < _ROUNDING:
        either_side = slice(place - 1, place + 1)
        return float(np.average(values[either_side], weights=w[either_side]))
    return float(values[place])


def quantiles(x: Floats, w: Floats, level: float = 0.5) -> Floats:
    """A weighted quantile of each column, by default the median."""
    return np.array([quantile(column, w, level) for column in x.T])
