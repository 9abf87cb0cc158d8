"""What to expect of a record's values, from its last ones or else from its other columns.

Arrays have a row per column and a column per unit. The first `sample_size` units stand for the
survey. A size is the logarithm of an absolute value.
"""

from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints
from dq_hb.stats.plausibility import Belief

# With fewer pairs than this nothing is learned, and a value is taken to move by about a fifth.
_LEAST_PAIRS = 10
_ASSUMED_SPREAD = 0.2
# No value is believed to follow its last one, or another column, more closely than this.
_LEAST_SPREAD = 0.01
_LEAST_RATIO_SPREAD = 0.05
_MOST_PREDICTORS = 3
# Of so many changes in one unit, the median is not the wrong value's.
_LEAST_CHANGES = 4
# The chances of a negative value, zero and a positive one, given a guide's sign.
_ASSUMED_SIGNS = np.array(
    [
        [0.7, 0.1, 0.2],  # negative
        [0.01, 0.9, 0.09],  # zero
        [0.01, 0.04, 0.95],  # positive
        [0.02, 0.1, 0.88],  # unknown
    ]
)
_UNKNOWN_SIGN = 3
# Those chances count for as much as this many units of the survey.
_ASSUMED_UNITS = 2
_MOST_DECIMALS = 6
# A column is rounded to a decimal place if this share of its values are.
_ROUNDED_SHARE = 0.8


class _Prediction(NamedTuple):
    """One column's sizes as other columns suggest them, and the column that it follows best."""

    size: Floats
    spread: Floats
    closest_column: int | None


def beliefs(now: Floats, before: Floats, sample_size: int) -> Belief:
    """What to expect in each cell of the first columns of `now`, which are those of `before`."""
    columns = len(before)
    sizes = _log_sizes(now)
    size, spread = _from_history(sizes[:columns], _log_sizes(before), sample_size)
    signs = np.empty((3, *size.shape))
    # A column of ones stands for what is usual in the survey, whatever the unit.
    predictors = np.vstack([sizes, np.zeros(now.shape[1])])
    for column in range(columns):
        sign_guide = before[column]
        no_history = np.isnan(size[column])
        if no_history[sample_size:].any():
            prediction = _from_others(predictors, column, sample_size)
            size[column, no_history] = prediction.size[no_history]
            spread[column, no_history] = prediction.spread[no_history]
            if prediction.closest_column is not None:
                closest = now[prediction.closest_column]
                sign_guide = np.where(np.isnan(sign_guide), closest, sign_guide)
        signs[:, column] = _sign_chances(now[column], sign_guide, sample_size)
    resolution = np.array([_resolution(values[:sample_size]) for values in now[:columns]])[:, None]
    # A count of 3 moves by a third when it moves at all.
    spread += np.nan_to_num(np.fmin(resolution / np.exp(size), 1))
    return Belief(size, spread, signs, np.broadcast_to(resolution, size.shape))


def _log_sizes(values: Floats) -> Floats:
    sizes = np.log(np.abs(values))
    return np.where(np.isfinite(sizes), sizes, np.nan)


def _row_medians(values: Floats, least: int) -> Floats:
    """The median of each row, or NaN if it has fewer than `least` values."""
    counts = np.count_nonzero(~np.isnan(values), axis=1)
    ordered = np.sort(values, axis=1)
    rows = np.arange(len(values))
    below = ordered[rows, (counts - 1) // 2]
    above = ordered[rows, np.minimum(counts // 2, values.shape[1] - 1)]
    return np.where(counts >= least, (below + above) / 2, np.nan)


def _from_history(now: Floats, before: Floats, sample_size: int) -> tuple[Floats, Floats]:
    """The last size, moved as its column and the unit's other values have, and its spread."""
    if np.isnan(before).all():
        return before.copy(), np.full(before.shape, _ASSUMED_SPREAD)
    column_movement = _row_medians((now - before)[:, :sample_size], _LEAST_PAIRS)
    expected = before + np.nan_to_num(column_movement)[:, None]
    spread = _row_medians(np.abs(now - expected)[:, :sample_size], _LEAST_PAIRS)
    spread = np.fmax(np.nan_to_num(spread, nan=_ASSUMED_SPREAD), _LEAST_SPREAD)
    unit_movement = _row_medians((now - expected).T, _LEAST_CHANGES)
    expected += np.nan_to_num(unit_movement)
    return expected, np.repeat(spread[:, None], now.shape[1], axis=1)


def _from_others(sizes: Floats, column: int, sample_size: int) -> _Prediction:
    """Predict a column by its steadiest ratios to others, and to the constant in the last row."""
    constant = len(sizes) - 1
    ratios = sizes[column, :sample_size] - sizes[:, :sample_size]
    usual_ratios = _row_medians(ratios, _LEAST_PAIRS)
    spreads = _row_medians(np.abs(ratios - usual_ratios[:, None]), _LEAST_PAIRS)
    spreads = np.maximum(spreads, _LEAST_RATIO_SPREAD)
    spreads[column] = np.nan
    steadiest = np.argsort(spreads, kind="stable")[: np.count_nonzero(~np.isnan(spreads))]
    chosen = np.union1d(steadiest[:_MOST_PREDICTORS], steadiest[steadiest == constant])

    guesses = sizes[chosen] + usual_ratios[chosen, None]
    # The fourth power lets the steadiest ratio all but decide.
    weights = np.where(np.isnan(guesses), 0, spreads[chosen, None] ** -4.0)
    total = weights.sum(axis=0)
    follows_a_column = steadiest.size > 0 and steadiest[0] != constant
    return _Prediction(
        size=(np.nan_to_num(guesses) * weights).sum(axis=0) / total,
        spread=np.where(total > 0, total**-0.25, _ASSUMED_SPREAD),
        closest_column=int(steadiest[0]) if follows_a_column else None,
    )


def _sign_chances(values: Floats, guide: Floats, sample_size: int) -> Floats:
    """The chances of each sign, by how often it goes with the sign that the guide has."""
    guide_signs = _sign_codes(guide)
    known = np.flatnonzero(~np.isnan(values[:sample_size]))
    counts = _ASSUMED_UNITS * _ASSUMED_SIGNS
    if known.size >= _LEAST_PAIRS:
        pairs = np.ravel_multi_index((guide_signs[known], _sign_codes(values[known])), counts.shape)
        counts = counts + np.bincount(pairs, minlength=counts.size).reshape(counts.shape)
    chances: Floats = (counts / counts.sum(axis=1, keepdims=True))[guide_signs].T
    return chances


def _sign_codes(values: Floats) -> Ints:
    """Each value's row in `_ASSUMED_SIGNS`."""
    codes: Ints = np.nan_to_num(np.sign(values) + 1, nan=_UNKNOWN_SIGN).astype(int)
    return codes


def _resolution(values: Floats) -> float:
    """The place of the last digit that most of a column's values have."""
    values = values[np.isfinite(values) & (values != 0)]
    for decimals in range(_MOST_DECIMALS):
        if np.count_nonzero(values == values.round(decimals)) >= _ROUNDED_SHARE * values.size:
            return 10.0**-decimals
    finest = 10.0**-_MOST_DECIMALS
    return float(min(finest, finest * np.median(np.abs(values))))
