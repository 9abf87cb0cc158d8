"""Rival expected values for one figure: from its own history, and by way of each related column."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from dq_hb.stats import Floats, Ints
from dq_hb.stats.forecast import Forecast, forecast, forecast_from_peers, forecast_with
from dq_hb.stats.groups import Groups
from dq_hb.stats.roots import first_crossings
from dq_hb.stats.sharing import SharedWork, fingerprint
from dq_hb.stats.suspicion import ERROR_RATE, density_if_right, density_if_wrong, suspicion
from dq_hb.stats.whole import side_by_side

# How often an error is made in a related column too, as when a whole form is for the wrong period.
_SHARED_ERROR_RATE = 0.1
# Limits on logarithms that keep an effect finite at the very ends of the range of floats.
_WIDEST_GAP = 100
_LARGEST_LOG = 600


@dataclass(frozen=True)
class LogSeries:
    """A figure's logarithms as `forecast` takes them, and a key that only equal ones share."""

    logs: Floats
    key: Hashable


class Forecaster:
    """Makes each forecast once. It keeps them, and so others that share its work find them too."""

    def __init__(self, groups: Groups, season: int | None, shared: SharedWork) -> None:
        self.groups = groups
        self._season = season
        self._shared = shared
        self._key = fingerprint(groups.codes), season
        self._kept: list[Forecast] = []

    def alone(self, series: LogSeries) -> Forecast:
        """The forecast of a series from its own history."""
        return self._once(forecast, series)

    def by_way_of(self, series: LogSeries, related: LogSeries) -> Forecast:
        """The forecast of a series from its history and the current values of a related one."""
        return self._once(forecast_with, series, related)

    def _once(self, method: Callable[..., Forecast], *series: LogSeries) -> Forecast:
        made = self._shared.once(
            (method, self._key, *(one.key for one in series)),
            lambda: method(*(one.logs for one in series), self.groups, self._season),
        )
        self._kept.append(made)
        return made


class Assessment(NamedTuple):
    """The probability that each value is wrong, and the likely HB effect of its error."""

    suspicion: Floats
    effect: Floats


class RivalForecasts(NamedTuple):
    """Several forecasts of each unit's figure, and how far to go by each.

    Each field has a row per forecast, the one from the figure's own history first, and a column
    per unit.

    Attributes:
        expected: The expected logarithm.
        movement: The stratum's part in it.
        volatility: The usual gap between it and the reported logarithm.
        trust: The probability that this is the forecast to go by. The most precise one comes
            first, as far as its column looks right by that column's own history.
        shared_error: The probability that its column is wrong, and the figure in the same way.
    """

    expected: Floats
    movement: Floats
    volatility: Floats
    trust: Floats
    shared_error: Floats

    @classmethod
    def of(cls, series: LogSeries, related: Sequence[LogSeries], forecaster: Forecaster) -> Self:
        """Forecast a series by itself and by each related one."""
        current = series.logs[0]

        def with_related(other: LogSeries) -> list[Forecast]:
            return side_by_side(
                partial(forecaster.by_way_of, series, other),
                partial(forecast_from_peers, current - other.logs[0], forecaster.groups),
                partial(forecaster.alone, other),
            )

        from_history, *by_related = side_by_side(
            partial(forecaster.alone, series),
            *(partial(with_related, other) for other in related),
            numbers=current.size,
        )
        has_no_history = np.isnan(from_history.expected)
        forecasts: list[Floats] = [from_history.stacked()]
        column_is_right = [np.ones(current.size)]
        for other, (by_history, ratio, of_other) in zip(related, by_related, strict=True):
            known = other.logs[0]
            by_peers = ratio.plus(known)
            forecasts.append(np.where(has_no_history, by_peers.stacked(), by_history.stacked()))
            column_is_right.append(_chance_of_being_right(known, of_other))
        expected, movement, volatility = np.stack(forecasts, axis=1)

        present = ~np.isnan(expected)
        sound = np.where(present, column_is_right, 0)
        unsound = np.where(present, 1 - sound, 0)
        needed = _chance_of_being_needed(sound, volatility)
        return cls(
            # A forecast that has no value has no trust either, so any number serves for it.
            expected=np.where(present, expected, np.fmax.reduce(expected)),
            movement=movement,
            volatility=volatility,
            trust=needed * sound,
            shared_error=_SHARED_ERROR_RATE * needed * unsound,
        )

    def take(self, units: Ints | slice) -> "RivalForecasts":
        """The forecasts of some of the units."""
        return RivalForecasts._make(field[:, units] for field in self)

    @property
    def best(self) -> Ints:
        """Which forecast is the most trusted for each unit."""
        best: Ints = self.trust.argmax(axis=0)
        return best

    def of_best(self, field: Floats) -> Floats:
        """From an array with a row per forecast, each unit's entry for its most trusted one."""
        chosen: Floats = field[self.best, np.arange(field.shape[1])]
        return chosen

    def assess(self, log_value: Floats, u: float) -> Assessment:
        """Weigh each value against all of its forecasts. `u` is HB's exponent of the magnitude."""
        gap = log_value - self.expected
        agreement = density_if_right(gap, self.volatility)
        # For each forecast, the probability that it holds and the value is wrong.
        blame = self.trust * density_if_wrong(gap)
        # Agreeing with a column that is wrong counts against the value, by its own history.
        blame[0] += (self.shared_error * agreement).sum(axis=0)
        blame /= (blame + self.trust * agreement).sum(axis=0)
        # The expected value itself must always pass, however large the unit is.
        blame *= np.minimum(self.of_best(gap / self.volatility) ** 2, 1)

        effects = np.expm1(np.minimum(np.abs(gap), _WIDEST_GAP))
        effects *= np.exp(np.minimum(u * np.maximum(log_value, self.expected), _LARGEST_LOG))
        return Assessment(suspicion=blame.sum(axis=0), effect=(blame * effects).sum(axis=0))

    def accepted_range(self, start: Floats, u: float, bound: Floats) -> Floats:
        """The lowest and highest logarithm around `start` whose effects are within `bound`."""
        # There are two searches for each unit, downwards and upwards.
        sides = np.repeat([-1.0, 1.0], start.size)
        units = np.tile(np.arange(start.size), 2)

        def excess(distance: Floats, searches: Ints) -> Floats:
            unit = units[searches]
            effect = self.take(unit).assess(start[unit] + sides[searches] * distance, u).effect
            # This is zero on the bound, and stays between -1 and 1 however steep the effect is.
            squeezed: Floats = 1 - 2 / (1 + np.cbrt(effect / bound[unit]))
            return squeezed

        distances = first_crossings(excess, first_step=self.of_best(self.volatility)[units])
        limits: Floats = start + (sides * np.nan_to_num(distances)).reshape(2, start.size)
        return limits


def _chance_of_being_right(current: Floats, alone: Forecast) -> Floats:
    """The probability that each current value is right, going by its own history alone."""
    doubt = suspicion(current - alone.expected, alone.volatility)
    return 1 - np.nan_to_num(doubt, nan=ERROR_RATE)


def _chance_of_being_needed(sound: Floats, volatility: Floats) -> Floats:
    """For each forecast, the probability that every more precise one has to be passed over."""
    by_precision = np.argsort(volatility, axis=0, kind="stable")
    doubts = np.take_along_axis(1 - sound, by_precision, axis=0)
    needed = np.ones_like(sound)
    np.put_along_axis(needed, by_precision[1:], np.cumprod(doubts[:-1], axis=0), axis=0)
    return needed
