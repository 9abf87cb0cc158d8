"""What to expect of a record's values, from its last ones or else from its other columns.

Arrays have a row per column and a column per unit. The first `sample` units stand for the survey.
"""

import numpy as np

from dq_hb.stats import Floats
from dq_hb.stats.plausibility import Belief

# With fewer pairs than this nothing is learned, and a value is taken to move by about a fifth.
_LEAST_PAIRS, _ASSUMED_SPREAD, _LEAST_SPREAD = 10, 0.2, 0.01
_MOST_PREDICTORS = 3
# The chances of a negative value, zero and a positive one, given the sign that it had or none.
_ASSUMED_SIGNS = np.array(
    [[0.7, 0.1, 0.2], [0.01, 0.9, 0.09], [0.01, 0.04, 0.95], [0.02, 0.1, 0.88]]
)
_UNKNOWN, _ASSUMED_UNITS = 3, 2
_MOST_DECIMALS = 6


def beliefs(now: Floats, before: Floats, sample: int) -> Belief:
    """For each cell of the first columns of `now`, which are those that `before` has."""
    sizes, count = _log_sizes(now), len(before)
    size, spread = _from_history(sizes[:count], _log_sizes(before), sample)
    signs = np.empty((3, *size.shape))
    # A column of ones stands for what is usual in the survey, whatever the unit.
    predictors = np.vstack([sizes, np.zeros(now.shape[1])])
    for place in range(count):
        guide = before[place]
        if np.isnan(size[place, sample:]).any():
            by_others, others_spread, closest = _from_others(predictors, place, sample)
            unknown = np.isnan(size[place])
            size[place, unknown], spread[place, unknown] = (
                by_others[unknown],
                others_spread[unknown],
            )
            if closest < len(now):
                guide = np.where(np.isnan(guide), now[closest], guide)
        signs[:, place] = _signs(now[place], guide, sample)
    resolution = np.array([_resolution(values[:sample]) for values in now[:count]])[:, None]
    # A count of 3 moves by a third when it moves at all.
    spread += np.nan_to_num(np.fmin(resolution / np.exp(size), 1))
    return Belief(size, spread, signs, np.broadcast_to(resolution, size.shape))


def _log_sizes(values: Floats) -> Floats:
    sizes = np.log(np.abs(values))
    return np.where(np.isfinite(sizes), sizes, np.nan)


def _medians(values: Floats, least: int) -> Floats:
    """Of each row, or NaN if it has too few values."""
    counts = np.count_nonzero(~np.isnan(values), axis=1)
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    middle = (
        ordered[rows, (counts - 1) // 2]
        + ordered[rows, np.minimum(counts // 2, values.shape[1] - 1)]
    ) / 2
    return np.where(counts >= least, middle, np.nan)


def _from_history(now: Floats, before: Floats, sample: int) -> tuple[Floats, Floats]:
    """The last value, moved as its column has and as the unit's other values have."""
    if np.isnan(before).all():
        return before.copy(), np.full(before.shape, _ASSUMED_SPREAD)
    expected = before + np.nan_to_num(_medians((now - before)[:, :sample], _LEAST_PAIRS))[:, None]
    spread = _medians(np.abs(now - expected)[:, :sample], _LEAST_PAIRS)
    # Of four or more changes, the median is not the wrong value's.
    expected += np.nan_to_num(_medians((now - expected).T, 4))
    spread = np.fmax(np.nan_to_num(spread, nan=_ASSUMED_SPREAD), _LEAST_SPREAD)
    return expected, np.repeat(spread[:, None], now.shape[1], axis=1)


def _from_others(sizes: Floats, place: int, sample: int) -> tuple[Floats, Floats, int]:
    """A column's sizes by its steadiest ratios to others, their spread, and the closest column."""
    ratios = sizes[place, :sample] - sizes[:, :sample]
    usual = _medians(ratios, _LEAST_PAIRS)
    spreads = np.maximum(_medians(np.abs(ratios - usual[:, None]), _LEAST_PAIRS), 5 * _LEAST_SPREAD)
    spreads[place] = np.nan
    order = np.argsort(spreads, kind="stable")[: np.count_nonzero(~np.isnan(spreads))]
    chosen = np.union1d(order[:_MOST_PREDICTORS], order[order == len(sizes) - 1])
    guesses = sizes[chosen] + usual[chosen, None]
    weights = ~np.isnan(guesses) * spreads[chosen, None] ** -4.0
    total = weights.sum(axis=0)
    size = (np.nan_to_num(guesses) * weights).sum(axis=0) / total
    spread = np.where(total > 0, total**-0.25, _ASSUMED_SPREAD)
    return size, spread, int(order[0]) if order.size else len(sizes)


def _signs(values: Floats, guide: Floats, sample: int) -> Floats:
    """The chances of each sign, by how often it goes with the sign that the guide has."""
    given = np.nan_to_num(np.sign(guide) + 1, nan=_UNKNOWN).astype(int)
    known = np.flatnonzero(~np.isnan(values[:sample]))
    counts = _ASSUMED_UNITS * _ASSUMED_SIGNS
    if known.size >= _LEAST_PAIRS:
        pairs = 3 * given[known] + np.sign(values[known]).astype(int) + 1
        counts = counts + np.bincount(pairs, minlength=counts.size).reshape(counts.shape)
    chances: Floats = (counts / counts.sum(axis=1, keepdims=True))[given].T
    return chances


def _resolution(values: Floats) -> float:
    """The place of the last digit that most of a column's values have."""
    values = values[np.isfinite(values) & (values != 0)]
    for decimals in range(_MOST_DECIMALS):
        if np.count_nonzero(values == values.round(decimals)) >= 0.8 * values.size:
            return 10.0**-decimals
    return float(min(10.0**-_MOST_DECIMALS, 1e-6 * np.median(np.abs(values))))
