"""Forecast each unit's next value from its own history and its stratum's movement.

A series is an array of logarithms with a row per lag, from 0 for the current period, and a column
per unit. NaN is a value that is missing or not positive.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats
from dq_hb.stats.blocks import by_blocks
from dq_hb.stats.groups import Groups, median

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
# Roughly how many numbers the simple forecasts hold for each unit, which sizes the blocks.
_FORECAST_WIDTH = 64


class Forecast(NamedTuple):
    """For each unit: the expected logarithm, the stratum's part in it, and the usual gap."""

    expected: Floats
    movement: Floats
    volatility: Floats

    def plus(self, offset: Floats) -> "Forecast":
        """The forecast of the series with a known term added to it."""
        return self._replace(expected=self.expected + offset)


def forecast(series: Floats, groups: Groups, season: int | None) -> Forecast:
    """Forecast each unit from its history, and move the forecast as its stratum has moved."""
    current = series[0]
    history = _deflated(series, groups)
    by_blocks(lambda rows: _drop_spikes(history[:, rows], season), current.size, width=len(series))
    expected, volatility = _blend(current, history, season)

    movement = groups.per_row(_movement(current - expected, groups, limit=MOST_MOVEMENT))
    expected += movement
    # Some periods are harder to foresee than others, for every unit alike.
    difficulty = _usual_gap((current - expected) / volatility)
    volatility *= np.clip(difficulty, 1 / _MOST_DIFFICULTY, _MOST_DIFFICULTY)
    return Forecast(
        expected, np.broadcast_to(movement, current.size), np.maximum(volatility, _LEAST_VOLATILITY)
    )


def forecast_from_peers(current: Floats, groups: Groups) -> Forecast:
    """What the other units of its stratum lead one to expect of a unit with no history."""
    expected = np.broadcast_to(groups.per_row(_movement(current, groups)), current.shape)
    volatility = max(_usual_gap(current - expected), _LEAST_VOLATILITY)
    return Forecast(expected, np.zeros(current.size), np.full(current.size, volatility))


def elasticity(series: Floats, related: Floats) -> Floats:
    """How far each unit's value has moved with another, drawn towards moving in proportion."""
    changes = np.diff(series[1:], axis=0)
    related_changes = np.diff(related[1:], axis=0)
    together = np.abs(changes - related_changes) < _MOST_DIVERGENCE
    products = (changes * related_changes).sum(axis=0, where=together)
    squares = (related_changes**2).sum(axis=0, where=together)
    slope: Floats = (products + _SLOPE_SHRINKAGE) / (squares + _SLOPE_SHRINKAGE)
    return slope


def mean_of_known(first: Floats, second: Floats) -> Floats:
    """The mean of two values, or the one that is not NaN."""
    mean: Floats = (np.fmin(first, second) + np.fmax(first, second)) / 2
    return mean


def _blend(current: Floats, history: Floats, season: int | None) -> tuple[Floats, Floats]:
    """Each unit's expected value and volatility, from the methods that have done well for it."""
    usual_gaps = _usual_gap_by_method(current, history, season)
    trials = min(_TRIALS, len(history) - 1)
    lags = np.arange(1, trials + 1)
    trial_weights = np.where(lags == season, _YEAR_AGO_WEIGHT, _TRIAL_DECAY ** (lags - 1))
    expected = np.empty(current.size)
    volatility = np.empty(current.size)

    def blend_block(rows: slice) -> None:
        forecasts = _simple_forecasts(history[:, rows], season, trials)
        actual = history[1 : trials + 1, rows]
        known = ~np.isnan(forecasts)
        by_method = _volatility(actual - forecasts[:, 1:], usual_gaps[:, None], trial_weights)
        weights = np.where(known, by_method[:, None] ** -2, 0)
        blended = (np.where(known, forecasts, 0) * weights).sum(axis=0) / weights.sum(axis=0)
        expected[rows] = blended[0]
        volatility[rows] = _volatility(actual - blended[1:], usual_gaps.min(), trial_weights)

    by_blocks(blend_block, current.size, width=_FORECAST_WIDTH)
    return expected, volatility


def _usual_gap_by_method(current: Floats, history: Floats, season: int | None) -> Floats:
    """How far each simple forecast is from the current values, over the whole survey."""

    def current_forecasts(rows: slice) -> Floats:
        return _simple_forecasts(history[:, rows], season, trials=0)[:, 0]

    forecasts = np.hstack(by_blocks(current_forecasts, current.size, width=_FORECAST_WIDTH))
    return np.array([_usual_gap(current - expected) for expected in forecasts])


def _usual_gap(gaps: Floats) -> float:
    """The median absolute deviation, kept above zero. It is 1 if no gap is known."""
    usual = median(np.abs(gaps - median(gaps)))
    return float(np.nan_to_num(usual, nan=1)) + _LEAST_VOLATILITY / 10


def _movement(changes: Floats, groups: Groups, limit: float = np.inf) -> Floats:
    """Each stratum's median change, drawn towards the survey's. One over `limit` is ignored."""

    def within_limit(change: Floats | float) -> Floats:
        return np.where(np.abs(change) <= limit, change, 0)

    overall = within_limit(median(changes))
    if groups.count == 1:
        return np.full(1, overall)
    ranked = groups.rank_array(changes)
    units = ranked.counts
    belief = np.where(units >= _LEAST_UNITS, units / (units + _HALF_BELIEF_UNITS), 0)
    return overall + belief * within_limit(ranked.quantile(0.5) - overall)


def _deflated(series: Floats, groups: Groups) -> Floats:
    """The series, with its earlier values at the level that their stratum had in the latest."""
    history = series.copy()
    growth_since = np.zeros(groups.count)
    lags_at_hand = 1 + np.flatnonzero(~np.isnan(history[1:]).all(axis=1))
    for later, earlier in pairwise(lags_at_hand):
        growth_since = growth_since + _movement(series[later] - series[earlier], groups)
        history[earlier] += groups.per_row(growth_since)
    return history


def _drop_spikes(series: Floats, season: int | None) -> None:
    """Blank the values that leapt away and straight back: errors that nobody corrected."""
    changes = np.diff(series, axis=0)
    sizes = np.sort(np.abs(changes), axis=0)
    middle = (~np.isnan(sizes)).sum(axis=0, keepdims=True) // 2
    median_change = np.take_along_axis(sizes, middle, axis=0)

    leap = np.minimum(np.abs(changes[:-1]), np.abs(changes[1:]))
    leapt = leap > np.maximum(_SPIKE_CHANGES * median_change, _LEAST_SPIKE)
    came_back = np.abs(changes[:-1] + changes[1:]) < leap / 2
    spikes = np.zeros(series.shape, bool)
    spikes[1:-1] = leapt & came_back
    if season and season < len(series):  # one that comes every year is no error
        recurs = np.abs(series[season:] - series[:-season]) < _LEAST_SPIKE
        spikes[season:] &= ~recurs
        spikes[:-season] &= ~recurs
    series[spikes] = np.nan


def _simple_forecasts(history: Floats, season: int | None, trials: int) -> Floats:
    """Forecasts of the current period and of `trials` earlier ones, by method, lag and unit."""
    year = season or 0
    furthest_lag = max(2 * year + 1, year + 3, len(history) - trials)
    reported = np.full((trials + 1 + furthest_lag, history.shape[1]), np.nan)
    reported[1 : len(history)] = history[1:]

    carried = reported.copy()  # with each gap filled by the value before it
    smoothed = reported.copy()
    for lag in reversed(range(len(history) - 1)):
        np.copyto(carried[lag], carried[lag + 1], where=np.isnan(carried[lag]))
        older = np.where(np.isnan(smoothed[lag + 1]), carried[lag], smoothed[lag + 1])
        smoothed[lag] = older + _SMOOTHING * (carried[lag] - older)

    def back(lag: int, series: Floats = reported) -> Floats:
        """The values so many periods before each of those that are forecast."""
        return series[lag : lag + trials + 1]

    forecasts = [
        back(1, carried),
        _median_of_three(back(1, carried), back(2, carried), back(3, carried)),
        back(1, smoothed),
    ]
    if season:
        year_ago = back(season)
        two_years_ago = back(2 * season)
        seasonal_step = mean_of_known(
            year_ago - back(season + 1), two_years_ago - back(2 * season + 1)
        )
        yearly_growth = _median_of_three(*(back(lag) - back(season + lag) for lag in (1, 2, 3)))
        forecasts += [
            back(1) + seasonal_step,
            year_ago + yearly_growth,
            mean_of_known(year_ago, two_years_ago),
        ]
    return np.array(forecasts)


def _median_of_three(first: Floats, second: Floats, third: Floats) -> Floats:
    """The median of three values, or the mean of those that are known."""
    first, second, third = (
        np.where(np.isnan(first), mean_of_known(second, third), first),
        np.where(np.isnan(second), mean_of_known(first, third), second),
        np.where(np.isnan(third), mean_of_known(first, second), third),
    )
    middle: Floats = np.maximum(
        np.minimum(first, second), np.minimum(np.maximum(first, second), third)
    )
    return middle


def _volatility(gaps: Floats, usual: Floats | float, trial_weights: Floats) -> Floats:
    """Each unit's typical gap, with the survey's `usual` one counting as one more period."""
    known = ~np.isnan(gaps)
    # `fmax` turns an unknown gap into one that is too small to count.
    powers = trial_weights @ np.fmax(np.abs(gaps), 1e-300) ** _POWER
    typical: Floats = ((powers + usual**_POWER) / (trial_weights @ known + 1)) ** (1 / _POWER)
    return typical
