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

# Forecasts are tried on this many past periods, each counting this much less than the next.
# The one a year ago counts more.
_TRIALS, _DECAY, _SAME_SEASON = 12, 0.85, 2
# A stratum of this many units is believed by half when it moves otherwise than the survey.
_HALF_BELIEF, _LEAST_UNITS = 10, 5
# A larger movement is no season or trend, so it must not become part of what is expected.
MOST_MOVEMENT = np.log(5)
_LEAST_SPIKE = np.log(1.5)
_LEAST_VOLATILITY = 0.002
# The latest period's weight in the smoothed level, and the power of the mean of past gaps.
_SMOOTHING, _POWER = 0.3, 0.75


class Forecast(NamedTuple):
    """For each unit: the expected logarithm, the stratum's part in it, and the usual gap."""

    expected: Floats
    movement: Floats
    volatility: Floats


def forecast(series: Floats, groups: Groups, season: int | None) -> Forecast:
    """Blend some simple forecasts, weighting each by how well it has done for the unit."""
    history = _deflated(series, groups)
    units = series.shape[1]
    by_blocks(lambda rows: _drop_spikes(history[:, rows], season), units, width=len(series))
    first = np.hstack(
        by_blocks(
            lambda rows: _simple_forecasts(history[:, rows], season, 0)[:, 0], units, width=64
        )
    )
    usual = np.array([_usual_gap(series[0] - own) for own in first])[:, None]
    expected, volatility = np.empty((2, units))
    trials = min(_TRIALS, len(series) - 1)
    lags = np.arange(1, trials + 1)
    counts = np.where(lags == season, _SAME_SEASON, _DECAY ** (lags - 1))

    def blend(rows: slice) -> None:
        own = history[:, rows]
        forecasts = _simple_forecasts(own, season, trials)
        actual, known = own[1 : trials + 1], ~np.isnan(forecasts)
        weights = known * _volatility(actual - forecasts[:, 1:], usual, counts)[:, None] ** -2
        blended = (np.where(known, forecasts, 0) * weights).sum(axis=0) / weights.sum(axis=0)
        expected[rows], volatility[rows] = (
            blended[0],
            _volatility(actual - blended[1:], usual.min(), counts),
        )

    by_blocks(blend, units, width=64)
    movement = groups.each(_movement(series[0] - expected, groups, capped=True), slice(None))
    expected += movement
    # Some periods are harder to foresee than others, for every unit alike.
    volatility *= np.clip(_usual_gap((series[0] - expected) / volatility), 0.25, 4)
    return Forecast(
        expected, np.broadcast_to(movement, units), np.maximum(volatility, _LEAST_VOLATILITY)
    )


def from_others(current: Floats, groups: Groups) -> Forecast:
    """What the other units of its stratum lead one to expect of a unit with no history."""
    expected = np.broadcast_to(groups.each(_movement(current, groups), slice(None)), current.shape)
    volatility = max(_usual_gap(current - expected), _LEAST_VOLATILITY)
    return Forecast(expected, np.zeros(current.size), np.full(current.size, volatility))


def elasticity(series: Floats, related: Floats) -> Floats:
    """How far each unit's value has moved with another, drawn towards moving in proportion."""
    ours, theirs = np.diff(series[1:], axis=0), np.diff(related[1:], axis=0)
    together = np.abs(ours - theirs) < 0.3  # leaves out errors in either
    products, squares = ((own * theirs).sum(axis=0, where=together) for own in (ours, theirs))
    slope: Floats = (products + 0.05) / (squares + 0.05)
    return slope


def _usual_gap(gaps: Floats) -> float:
    usual = median(np.abs(gaps - median(gaps)))
    return float(np.nan_to_num(usual, nan=1)) + _LEAST_VOLATILITY / 10


def _movement(changes: Floats, groups: Groups, *, capped: bool = False) -> Floats:
    """The median change of each stratum, drawn towards the survey's."""

    def believed(change: Floats | float) -> Floats:
        return np.where(np.abs(change) <= (MOST_MOVEMENT if capped else np.inf), change, 0)

    overall = believed(median(changes))
    if groups.count == 1:
        return np.full(1, overall)
    ranked = groups.rank(changes.__getitem__)
    belief = (ranked.counts >= _LEAST_UNITS) * ranked.counts / (ranked.counts + _HALF_BELIEF)
    return overall + belief * believed(ranked.quantile(0.5) - overall)


def _deflated(series: Floats, groups: Groups) -> Floats:
    """The series, with its earlier values at the level that their stratum had in the latest."""
    history, level = series.copy(), np.zeros(groups.count)
    present = 1 + np.flatnonzero(~np.isnan(history[1:]).all(axis=1))
    for later, earlier in pairwise(present):
        level = level + _movement(series[later] - series[earlier], groups)
        history[earlier] += groups.each(level, slice(None))
    return history


def _drop_spikes(series: Floats, season: int | None) -> None:
    """Blank the values that leapt away and straight back: errors that nobody corrected."""
    changes = np.diff(series, axis=0)
    sizes = np.sort(np.abs(changes), axis=0)
    usual = np.take_along_axis(
        sizes, (~np.isnan(sizes)).sum(axis=0, keepdims=True) // 2 % len(sizes), 0
    )
    leap = np.minimum(np.abs(changes[:-1]), np.abs(changes[1:]))
    spikes = np.zeros(series.shape, bool)
    spikes[1:-1] = (leap > np.maximum(8 * usual, _LEAST_SPIKE)) & (
        np.abs(changes[:-1] + changes[1:]) < leap / 2
    )
    if season and season < len(series):  # one that comes every year is no error
        differs = ~(np.abs(series[season:] - series[:-season]) < _LEAST_SPIKE)
        spikes[season:] &= differs
        spikes[:-season] &= differs
    series[spikes] = np.nan


def _simple_forecasts(history: Floats, season: int | None, trials: int) -> Floats:
    """Several forecasts of the current period and of each of some earlier ones."""
    reach = max(2 * (season or 0) + 1, (season or 0) + 3, len(history) - trials)
    padded = np.full((trials + 1 + reach, history.shape[1]), np.nan)
    padded[1 : len(history)] = history[1:]
    latest, smooth = padded.copy(), padded.copy()
    for lag in reversed(range(len(history) - 1)):
        np.copyto(latest[lag], latest[lag + 1], where=np.isnan(latest[lag]))
        older = np.where(np.isnan(smooth[lag + 1]), latest[lag], smooth[lag + 1])
        smooth[lag] = older + _SMOOTHING * (latest[lag] - older)

    def back(lag: int, series: Floats = padded) -> Floats:
        return series[lag : lag + trials + 1]

    last = back(1, latest)
    forecasts = [last, _middle(last, back(2, latest), back(3, latest)), back(1, smooth)]
    if season:
        year, two_years = back(season), back(2 * season)
        step = _mean(year - back(season + 1), two_years - back(2 * season + 1))
        growth = _middle(*(back(lag) - back(season + lag) for lag in (1, 2, 3)))
        forecasts += [back(1) + step, year + growth, _mean(year, two_years)]
    return np.array(forecasts)


def _mean(first: Floats, second: Floats) -> Floats:
    """The mean of two values, or the one that is known."""
    mean: Floats = (np.fmin(first, second) + np.fmax(first, second)) / 2
    return mean


def _middle(first: Floats, second: Floats, third: Floats) -> Floats:
    """The median of three values, or the mean of those that are known."""
    first, second, third = (
        np.where(np.isnan(own), _mean(*others), own)
        for own, *others in ((first, second, third), (second, first, third), (third, first, second))
    )
    middle: Floats = np.maximum(
        np.minimum(first, second), np.minimum(np.maximum(first, second), third)
    )
    return middle


def _volatility(gaps: Floats, usual: Floats | float, counts: Floats) -> Floats:
    """Each unit's typical gap, with the survey's `usual` one counting as one more period.

    It is a power mean, so that one wild period does less to excuse the next.
    """
    known = ~np.isnan(gaps)
    powers = counts @ np.fmax(np.abs(gaps), 1e-300) ** _POWER
    typical: Floats = ((powers + usual**_POWER) / (counts @ known + 1)) ** (1 / _POWER)
    return typical
