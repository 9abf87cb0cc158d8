"""Forecast each unit's next value from its own history and its stratum's movement.

A series is an array of logarithms with a row per lag, from 0 for the current period, and a column
per unit. NaN is a value that is missing or not positive.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from dq_hb.stats import Floats
from dq_hb.stats.blocks import by_blocks, in_threads
from dq_hb.stats.groups import Groups, median
from dq_hb.stats.whole import overall, overall_rows, side_by_side

# Each method is tried on this many past periods. A period counts for this share of the next one,
# except for the period a year ago, which has a weight of its own.
_TRIALS = 12
_TRIAL_DECAY = 0.85
_YEAR_AGO_WEIGHT = 2
# When a stratum moves otherwise than the survey, it needs this many units to be believed at all,
# and this many to be believed by half.
_LEAST_UNITS = 5
_HALF_BELIEF_UNITS = 10
# A larger movement is no season or trend, so it must not become part of what is expected.
MOST_MOVEMENT = np.log(5)
# A spike is at least this high, and at least this many times the unit's median change.
_LEAST_SPIKE = np.log(1.5)
_SPIKE_CHANGES = 8
_LEAST_VOLATILITY = 0.002
# The most that a period counts as harder, or easier, to foresee than the earlier ones.
_MOST_DIFFICULTY = 4
# The latest period's weight in the smoothed level.
_SMOOTHING = 0.3
# Past gaps are averaged at a power below 1, so that one wild period does less to excuse the next.
_POWER = 0.75
# Two columns whose changes are further apart than this did not move together: one has an error.
_MOST_DIVERGENCE = 0.3
# The sum of squared changes at which a unit's own slope counts as much as a slope of 1.
_SLOPE_SHRINKAGE = 0.05
# Roughly how many numbers a step of the work holds for each unit, which sizes the blocks.
_FORECAST_WIDTH = 16
_LOWEST = np.finfo(float).min


@dataclass(frozen=True)
class Forecast:
    """For each unit: the expected logarithm, the stratum's part in it, and the usual gap."""

    expected: Floats
    movement: Floats
    volatility: Floats

    def stacked(self) -> Floats:
        """Its three fields, as the rows of one array."""
        return np.array([self.expected, self.movement, self.volatility])

    def plus(self, offset: Floats) -> "Forecast":
        """The forecast of the series with a known term added to it."""
        return replace(self, expected=self.expected + offset)


def forecast(series: Floats, groups: Groups, season: int | None) -> Forecast:
    """Forecast each unit from its history, and move the forecast as its stratum has moved."""
    return _forecast_in_place(series.copy(), groups, season)


def _forecast_in_place(series: Floats, groups: Groups, season: int | None) -> Forecast:
    """The forecast of a series that may be overwritten."""
    current = series[0].copy()
    expected, volatility = _blend(current, series, groups, season)

    by_stratum, difficulty = overall(_surprise, current, expected, volatility, groups)
    movement = groups.per_row(by_stratum)
    expected += movement
    # Some periods are harder to foresee than others, for every unit alike.
    volatility *= np.clip(difficulty, 1 / _MOST_DIFFICULTY, _MOST_DIFFICULTY)
    return Forecast(
        expected, np.broadcast_to(movement, current.size), np.maximum(volatility, _LEAST_VOLATILITY)
    )


def _surprise(
    current: Floats, expected: Floats, volatility: Floats, groups: Groups
) -> tuple[Floats, float]:
    """How far each stratum is from its forecasts, and the usual gap left, in volatilities."""
    [by_stratum] = _movements((current - expected)[None], groups, limit=MOST_MOVEMENT)
    moved = expected + groups.per_row(by_stratum)
    return by_stratum, _usual_gap((current - moved) / volatility)


def forecast_from_peers(current: Floats, groups: Groups) -> Forecast:
    """What the other units of its stratum lead one to expect of a unit with no history."""
    by_stratum, volatility = overall(_peers, current, groups)
    expected = np.broadcast_to(groups.per_row(by_stratum), current.shape)
    return Forecast(expected, np.zeros(current.size), np.full(current.size, volatility))


def _peers(current: Floats, groups: Groups) -> tuple[Floats, float]:
    """Each stratum's typical value, and the usual gap from that."""
    [by_stratum] = _movements(current[None], groups)
    return by_stratum, max(_usual_gap(current - groups.per_row(by_stratum)), _LEAST_VOLATILITY)


def forecast_with(series: Floats, related: Floats, groups: Groups, season: int | None) -> Forecast:
    """Take the part that a related column explains as known, and forecast the rest."""
    rest = np.empty(series.shape)

    def explain(units: slice) -> Floats:
        explained = _elasticity(series[:, units], related[:, units]) * related[:, units]
        np.subtract(series[:, units], explained, out=rest[:, units])
        current: Floats = explained[0].copy()  # a view would keep the whole block
        return current

    explained = np.concatenate(by_blocks(explain, series.shape[1], width=_FORECAST_WIDTH))
    return _forecast_in_place(rest, groups, season).plus(explained)


def _elasticity(series: Floats, related: Floats) -> Floats:
    """How far each unit's value has moved with another, drawn towards moving in proportion."""
    changes = np.diff(series[1:], axis=0)
    related_changes = np.diff(related[1:], axis=0)
    apart = ~(np.abs(changes - related_changes) < _MOST_DIVERGENCE)
    changes[apart] = related_changes[apart] = 0
    products = np.einsum("lu,lu->u", changes, related_changes)
    squares = np.einsum("lu,lu->u", related_changes, related_changes)
    slope: Floats = (products + _SLOPE_SHRINKAGE) / (squares + _SLOPE_SHRINKAGE)
    return slope


def mean_of_known(first: Floats, second: Floats) -> Floats:
    """The mean of two values, or the one that is not NaN."""
    mean: Floats = (np.fmin(first, second) + np.fmax(first, second)) / 2
    return mean


def _blend(
    current: Floats, series: Floats, groups: Groups, season: int | None
) -> tuple[Floats, Floats]:
    """Each unit's expected value and volatility, from the methods that have done well for it."""
    trials = min(_TRIALS, len(series) - 1)
    lags = np.arange(1, trials + 1)
    trial_weights = np.where(lags == season, _YEAR_AGO_WEIGHT, _TRIAL_DECAY ** (lags - 1))
    growth = _growth_since(series, groups)

    def prepare(units: slice) -> tuple[_Past, Floats]:
        """Some units' past, at their strata's latest level, and each method's current gaps."""
        history = series[:, units]
        history += growth.take(groups.codes[units], axis=1)
        _drop_spikes(history, season)
        past = _Past.of(history, trials)
        return past, current[units] - np.vstack([*past.simple_forecasts(season, trials=0)])

    size = series.shape[1]
    pasts, gaps = zip(*by_blocks(prepare, size, width=_FORECAST_WIDTH), strict=True)
    # How far each method is from the current values, over the whole survey.
    by_method = zip(*gaps, strict=True)
    usual_gaps = side_by_side(*(partial(_usual_gap_of, parts) for parts in by_method), numbers=size)
    del gaps, by_method

    def blend(past: _Past) -> Floats:
        actual = past.reported[1 : trials + 1]
        total, total_weight = np.zeros((2, trials + 1, actual.shape[1]))
        for expected, usual in zip(past.simple_forecasts(season, trials), usual_gaps, strict=True):
            weight = 1 / _volatility(actual - expected[1:], usual, trial_weights) ** 2
            weights = np.where(np.isnan(expected), 0, weight)
            total_weight += weights
            weights *= _nan_as(_LOWEST, expected)
            total += weights
        blended = total / total_weight
        volatility = _volatility(actual - blended[1:], min(usual_gaps), trial_weights)
        return np.array([blended[0], volatility])

    expected, volatility = np.hstack(in_threads(blend, pasts, size * _FORECAST_WIDTH))
    return expected, volatility


def _usual_gap_of(blocks: Sequence[Floats]) -> float:
    return overall(_usual_gap, np.concatenate(blocks))


def _usual_gap(gaps: Floats) -> float:
    """The median absolute deviation, kept above zero. It is 1 if no gap is known."""
    usual = median(np.abs(gaps - median(gaps)))
    return float(np.nan_to_num(usual, nan=1)) + _LEAST_VOLATILITY / 10


def _movements(changes: Floats, groups: Groups, limit: float = np.inf) -> Floats:
    """For each row of changes, each stratum's median, drawn towards the survey's.

    One over `limit` is ignored.
    """

    def within_limit(change: Floats) -> Floats:
        return np.where(np.abs(change) <= limit, change, 0)

    of_survey = within_limit(np.array([median(row) for row in changes]))[:, None]
    if groups.count == 1:
        return of_survey
    ranked = groups.rank_each(changes)
    units = ranked.counts
    belief = np.where(units >= _LEAST_UNITS, units / (units + _HALF_BELIEF_UNITS), 0)
    return of_survey + belief * within_limit(ranked.quantile(0.5) - of_survey)


def _growth_since(series: Floats, groups: Groups) -> Floats:
    """By lag and stratum, the growth from then until the latest of the earlier periods."""
    lags_at_hand = overall(np.unique, 1 + np.flatnonzero(~np.isnan(series[1:]).all(axis=1)))
    later, earlier = lags_at_hand[:-1], lags_at_hand[1:]
    steps = np.zeros((len(series), groups.count))

    def measure(pairs: slice) -> None:
        changes = series[later[pairs]] - series[earlier[pairs]]
        steps[earlier[pairs]] = overall(_movements, changes, groups)

    overall_rows(measure, earlier.size, width=series.shape[1])
    return steps.cumsum(axis=0)


def _drop_spikes(series: Floats, season: int | None) -> None:
    """Blank the values that leapt away and straight back: errors that nobody corrected."""
    is_large = np.abs(np.diff(series, axis=0)) > _LEAST_SPIKE
    units = np.flatnonzero((is_large[:-1] & is_large[1:]).any(axis=0))
    leaping = series[:, units]
    changes = np.diff(leaping, axis=0)
    sizes = np.sort(np.abs(changes), axis=0)
    middle = (~np.isnan(sizes)).sum(axis=0) // 2
    median_change = sizes[middle, np.arange(units.size)]

    leap = np.minimum(np.abs(changes[:-1]), np.abs(changes[1:]))
    leapt = leap > np.maximum(_SPIKE_CHANGES * median_change, _LEAST_SPIKE)
    came_back = np.abs(changes[:-1] + changes[1:]) < leap / 2
    spikes = np.zeros(leaping.shape, bool)
    spikes[1:-1] = leapt & came_back
    if season and season < len(series):  # one that comes every year is no error
        recurs = np.abs(leaping[season:] - leaping[:-season]) < _LEAST_SPIKE
        spikes[season:] &= ~recurs
        spikes[:-season] &= ~recurs
    series[:, units] = np.where(spikes, np.nan, leaping)


class _Past(NamedTuple):
    """What the simple forecasts are made from, by lag and unit.

    Attributes:
        reported: The values. The current ones are never read.
        carried: From lag 1, the values with each gap filled by the one before it.
        smoothed: From lag 1, the smoothed level.
    """

    reported: Floats
    carried: Floats
    smoothed: Floats

    @classmethod
    def of(cls, history: Floats, trials: int) -> Self:
        carried = history[1:].copy()
        gaps = np.isnan(carried)
        for lag in reversed(range(len(carried) - 1)):
            np.copyto(carried[lag], carried[lag + 1], where=gaps[lag])
        not_begun = np.isnan(carried)
        smoothed = np.empty(carried.shape)
        smoothed[-1] = carried[-1]
        for lag in reversed(range(len(carried) - 1)):
            older = smoothed[lag + 1]
            np.add(older, _SMOOTHING * (carried[lag] - older), out=smoothed[lag])
            np.copyto(smoothed[lag], carried[lag], where=not_begun[lag + 1])
        return cls(history, _rows(carried, 0, trials + 3), _rows(smoothed, 0, trials + 1))

    def simple_forecasts(self, season: int | None, trials: int) -> Iterator[Floats]:
        """Each method's forecasts of the current period and of `trials` earlier ones."""
        periods = trials + 1
        yield self.carried[:periods]
        yield _median_of_three(self.carried[: periods + 2])
        yield self.smoothed[:periods]
        if not season:
            return
        # These have the further periods that steps and growth are measured from.
        recent = _rows(self.reported, 1, periods + 2)
        last_year = _rows(self.reported, season, periods + 3)
        year_before = _rows(self.reported, 2 * season, periods + 1)
        year_ago, two_years_ago = last_year[:periods], year_before[:periods]
        seasonal_step = mean_of_known(
            year_ago - last_year[1 : periods + 1], two_years_ago - year_before[1:]
        )
        yield recent[:periods] + seasonal_step
        yield year_ago + _median_of_three(recent - last_year[1:])
        yield mean_of_known(year_ago, two_years_ago)


def _rows(series: Floats, first: int, count: int) -> Floats:
    """A copy of some rows, with NaN for those past the end."""
    rows = np.empty((count, series.shape[1]))
    at_hand = series[first : first + count]
    rows[: len(at_hand)] = at_hand
    rows[len(at_hand) :] = np.nan
    return rows


def _median_of_three(series: Floats) -> Floats:
    """The median of each three rows in a run, or the mean of those that are known."""
    first, second, third = series[:-2], series[1:-1], series[2:]
    middle: Floats = np.maximum(
        np.minimum(first, second), np.minimum(np.maximum(first, second), third)
    )
    gaps = np.flatnonzero(np.isnan(middle))
    first, second, third = first.take(gaps), second.take(gaps), third.take(gaps)
    # At most two are known here, so those are the least and the greatest.
    least, greatest = np.fmin(np.fmin(first, second), third), np.fmax(np.fmax(first, second), third)
    middle.put(gaps, (least + greatest) / 2)
    return middle


def _nan_as(least: float, values: Floats) -> Floats:
    """The values, with a number that none is below in place of NaN."""
    # This is several times as fast as a mask, and twice as fast with a row as with a number.
    filled: Floats = np.fmax(values, np.full(values.shape[1], least))
    return filled


def _to_power(sizes: Floats) -> Floats:
    """`sizes ** _POWER`, by square roots, which many processors take five times as fast."""
    powers: Floats = np.sqrt(sizes)
    powers *= sizes
    return np.sqrt(powers, out=powers)


def _volatility(gaps: Floats, usual: float, trial_weights: Floats) -> Floats:
    """Each unit's typical gap, with the survey's `usual` one counting as one more period.

    The gaps are overwritten.
    """
    known = ~np.isnan(gaps)
    powers = trial_weights @ _to_power(_nan_as(0, np.abs(gaps, out=gaps)))
    typical: Floats = ((powers + usual**_POWER) / (trial_weights @ known + 1)) ** (1 / _POWER)
    return typical
