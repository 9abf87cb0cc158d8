"""How likely a value is to be wrong, given its gap from the expected one.

A gap is the logarithm of value / expected. Right values have gaps of Student's t distribution, with
three degrees of freedom. Wrong ones are rare, and their gaps are spread far more widely.
"""

from itertools import pairwise

import numpy as np

from dq_hb.stats import Floats, Ints
from dq_hb.stats.whole import overall

# How often a value is wrong.
ERROR_RATE = 0.05
# The median gap of wrong values: a factor of 1.5.
_ERROR_GAP = 0.4
# How often last period's figure is sent again by mistake.
_COPY_RATE = 0.005
# The median gap of right values, in spreads.
MEDIAN_GAP = 0.765


def density_if_right(gap: Floats, spread: Floats | float) -> Floats:
    """The density of right values at a gap, times the share of values that are right."""
    density: Floats = 6 * np.sqrt(3) / np.pi / (3 + (gap / spread) ** 2) ** 2 / spread
    return (1 - ERROR_RATE) * density


def density_if_wrong(gap: Floats) -> Floats:
    """The density of wrong values at a gap, times the share of values that are wrong."""
    density: Floats = _ERROR_GAP / 2 / (_ERROR_GAP + np.abs(gap)) ** 2
    return ERROR_RATE * density


def suspicion(gap: Floats, spread: Floats | float) -> Floats:
    """The probability that the value is wrong."""
    return 1 / (1 + density_if_right(gap, spread) / density_if_wrong(gap))


def repeat_suspicion(series: Floats, lags: list[int]) -> Floats:
    """The suspicion of a value that equals the one before it exactly, or 0 for any other.

    It is low in a unit that often repeats itself, and in a survey where many do. `series` has a
    row per lag, from 0, and a column per unit. `lags` are the earlier periods that are at hand.
    """
    periods = [0, *lags]
    repeats = np.array([series[later] == series[earlier] for later, earlier in pairwise(periods)])
    has_value = ~np.isnan(series)[periods]
    known = has_value[:-1] & has_value[1:]
    counts = np.array([repeats.sum(axis=1), known.sum(axis=1)])
    survey_rate = overall(_repeat_rate, counts[..., None])
    # The survey's rate counts as one more period of the unit's history.
    unit_rate = (repeats[1:].sum(axis=0) + survey_rate) / (known[1:].sum(axis=0) + 1)
    return np.where(repeats[0], _COPY_RATE / (_COPY_RATE + unit_rate), 0)


def _repeat_rate(counts: Ints) -> float:
    """The share of values that repeated, from the repeats and the pairs by period and part."""
    repeats, known = counts.sum(axis=-1)
    if known[1:].any():
        return float(repeats[1:].sum() / known[1:].sum())
    return float(repeats.sum() / max(known.sum(), 1))
