"""Weighted order statistics, as R's modi defines them."""

import numpy as np

from dq_hb.stats import Floats


def quantile(values: Floats, w: Floats, q: float) -> float:
    """The first value whose share of the weight exceeds q, leaving out NaNs."""
    known = ~np.isnan(values)
    values, w = values[known], w[known]
    if not values.size:
        return np.nan
    if w.min() == w.max():  # no order is needed, only the values
        values = np.sort(values)
    else:
        order = np.argsort(values)
        values, w = values[order], w[order]
    shares = w.cumsum() / w.sum()
    place = min(int(shares.searchsorted(q + 1e-12, side="right")), values.size - 1)
    if place and abs(shares[place - 1] - q) < 1e-12:
        return float(np.average(values[place - 1 : place + 1], weights=w[place - 1 : place + 1]))
    return float(values[place])


def quantiles(x: Floats, w: Floats, q: float = 0.5) -> Floats:
    """The same for each column."""
    return np.array([quantile(column, w, q) for column in x.T])
