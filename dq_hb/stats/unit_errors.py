"""Values reported in the wrong unit of measure."""

import numpy as np

from dq_hb.stats import Floats

# Powers of ten that come from dollars for thousands, cents for dollars or a slipped digit.
_POWERS = (1, 2, 3, 6)
# How near the repaired value must come to the expected one. Tenfold changes also happen for
# real, so they need a closer fit.
_NEAR = np.log10(2)
_NEAR_TENFOLD = np.log10(1.25)


def probable_factor(value: Floats, expected: Floats) -> Floats:
    """The power of ten that separates each value from its expected one, or NaN if none does."""
    gap = np.log10(value / expected)
    power = np.round(gap)
    near = np.abs(gap - power) <= np.where(np.abs(power) == 1, _NEAR_TENFOLD, _NEAR)
    factor = np.full(value.shape, np.nan)
    rows = np.flatnonzero(near & (power != 0))
    rows = rows[np.isin(np.abs(power[rows]), _POWERS)]
    factor[rows] = 10.0 ** power[rows]
    return factor
