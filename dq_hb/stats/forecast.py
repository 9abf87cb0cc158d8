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
_TRIALS, _DECAY = 12, 0.85
# A stratum of this many units is believed by half when it moves otherwise than the survey.
_HALF_BELIEF, _LEAST_UNITS = 10, 5
# A larger movement is no season or trend, so it must not become part of what is expected.
_MOST_MOVEMENT = np.log(5)
_LEAST_VOLATILITY = 0.002


class Forecast(NamedTuple):
    """For each unit: the expected logarithm, the stratum's part in it, and the usual gap."""

    expected: Floats
    movement: Floats
    volatility: Floats


def forecast(series: Floats, groups: Groups, season: int | None) -> Forecast:
    """Blend some simple forecasts, weighting each by how well it has done for the unit."""
    history = _deflated(series, groups)
    units = series.shape[1]
    first = _simple_forecasts(history, season, 0)[:, 0]
    usual = np.array([_usual_gap(series[0] - own) for own in first])[:, None]
    expected, volatility = np.empty((2, units))

    def blend(rows: slice) -> None:
        own = history[:, rows]
        trials = min(_TRIALS, len(own) - 1)
        forecasts = _simple_forecasts(own, season, trials)
        actual, known = own[1 : trials + 1], ~np.isnan(forecasts)
        weights = known * _volatility(actual - forecasts[:, 1:], usual)[:, None] ** -2
        blended = (np.where(known, forecasts, 0) * weights).sum(axis=0) / weights.sum(axis=0)
        expected[rows], volatility[rows] = (
            blended[0],
            _volatility(actual - blended[1:], usual.min()),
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
        return np.where(np.abs(change) <= (_MOST_MOVEMENT if capped else np.inf), change, 0)

    overall = believed(median(changes))
    if groups.count == 1:
        return np.full(1, overall)
    ranked = groups.rank(changes.__getitem__)
    belief = (ranked.counts >= _LEAST_UNITS) * ranked.counts / (ranked.counts + _HALF_BELIEF)
    return overall + belief * believed(ranked.quantile(0.5) - overall)


def _deflated(series: Floats, groups: Groups) -> Floats:
    """The earlier values, brought to the level that their stratum had in the latest of them."""
    history, level = series.copy(), np.zeros(groups.count)
    history[0] = np.nan
    present = np.flatnonzero(~np.isnan(history).all(axis=1))
    for later, earlier in pairwise(present):
        level = level + _movement(series[later] - series[earlier], groups)
        history[earlier] += groups.each(level, slice(None))
    return history


def _simple_forecasts(history: Floats, season: int | None, trials: int) -> Floats:
    """Several forecasts of the current period and of each of some earlier ones."""
    reach = max(2 * (season or 0) + 1, (season or 0) + 3, len(history) - trials)
    padded = np.full((trials + 1 + reach, history.shape[1]), np.nan)
    padded[: len(history)] = history
    latest = padded.copy()
    for lag in reversed(range(len(history) - 1)):
        np.copyto(latest[lag], latest[lag + 1], where=np.isnan(latest[lag]))

    def back(lag: int, series: Floats = padded) -> Floats:
        return series[lag : lag + trials + 1]

    last = back(1, latest)
    forecasts = [last, _middle(last, back(2, latest), back(3, latest))]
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


def _volatility(gaps: Floats, usual: Floats | float) -> Floats:
    """Each unit's typical gap, with the survey's `usual` one counting as one more period.

    It is the mean of square roots, squared, so that one wild period does not excuse the next.
    """
    known, decay = ~np.isnan(gaps), _DECAY ** np.arange(gaps.shape[-2])
    roots = decay @ np.where(known, np.sqrt(np.abs(gaps)), 0)
    typical: Floats = ((roots + np.sqrt(usual)) / (decay @ known + 1)) ** 2
    return typical
