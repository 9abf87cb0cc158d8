"""How far rounding may leave a sum from its total."""

import numpy as np

from dq_hb.stats import Floats, Mask

# What figures may be rounded to, from millions down to six decimals.
_STEPS = 10.0 ** np.arange(6, -7, -1)
# A column is rounded to a step if this share of its values, other than zeros, are multiples of it.
_ROUNDED_SHARE = 0.99
# Records show rounding if so many of them, and this share, miss their total by no more than it.
_LEAST_NEAR_MISSES = 3
_NEAR_MISS_SHARE = 0.001
# Among counts that are under so many times the tolerance, a near miss is no sign of a balance.
_LEAST_SIZE = 5
# What floating point may lose, as a share of the values.
_FLOAT_ERROR = 1e-13


def adds_up(terms: Floats, tolerance: float) -> Mask:
    """Whether each record's terms come to zero. They have a row each, and carry their signs."""
    slack = tolerance + _FLOAT_ERROR * np.abs(terms).sum(axis=0)
    holds: Mask = np.abs(terms.sum(axis=0)) <= slack
    return holds


def rounding_tolerance(terms: Floats) -> float:
    """The most by which rounding can keep some terms from coming to zero: half a step for each.

    Decimals are taken to be rounded. Whole numbers may be exact counts, so they are allowed nothing
    unless the records show near misses. Those also show where only some respondents round.
    """
    steps = np.array([_step(term[term != 0]) for term in terms])
    finest = steps.min()
    tolerance = _half_steps(steps) if finest < 1 else 0.0
    size = np.median(np.abs(terms).max(axis=0))
    least = max(_LEAST_NEAR_MISSES, _NEAR_MISS_SHARE * terms.shape[1])
    for step in _STEPS[finest <= _STEPS][::-1]:
        wider = _half_steps(np.maximum(steps, step))
        if wider * _LEAST_SIZE > size:
            break
        misses = terms[:, ~adds_up(terms, tolerance)]
        if np.count_nonzero(adds_up(misses, wider) & _is_multiple(misses, step).all(0)) >= least:
            tolerance = wider
    return tolerance


def _step(values: Floats) -> float:
    for step in _STEPS:
        if values.size and np.mean(_is_multiple(values, step)) >= _ROUNDED_SHARE:
            return float(step)
    return float(_STEPS[-1])


def _is_multiple(values: Floats, step: float) -> Mask:
    multiples = values / step
    is_whole: Mask = np.abs(multiples - np.rint(multiples)) <= _FLOAT_ERROR * np.abs(multiples)
    return is_whole


def _half_steps(steps: Floats) -> float:
    """Half of each step in all, less any fraction of the finest, by which no sum can be out."""
    finest = steps.min()
    return round(float(np.rint(steps.sum() / finest) // 2 * finest), 6)
