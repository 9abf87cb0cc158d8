"""Rival expected values for one figure: from its own history, and by way of each related column."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from dq_hb.stats import Floats, Ints
from dq_hb.stats.forecast import elasticity, forecast, from_others
from dq_hb.stats.groups import Groups
from dq_hb.stats.suspicion import ERROR_RATE, right, suspicion, wrong

# How often an error is made in a related column too, as when a whole form is for the wrong period.
_ECHO = 0.1
# Limits on logarithms that keep an effect finite at the very ends of the range of floats.
_WIDEST_GAP, _LARGEST_LOG = 100, 600


class Rivals(NamedTuple):
    """Each field has a row per rival, own history first, and a column per unit. Values are logs.

    Attributes:
        trust: The probability that this is the rival to go by. The most precise one comes first,
            as far as its column looks right by that column's own history.
        echo: The probability that its column is wrong, and this one in the same way.
    """

    expected: Floats
    movement: Floats
    volatility: Floats
    trust: Floats
    echo: Floats

    @classmethod
    def of(
        cls, series: Floats, related: Sequence[Floats], groups: Groups, season: int | None
    ) -> Self:
        """The series are as `forecast` takes them."""
        own = forecast(series, groups, season)
        forecasts, soundness = [np.array(own)], [np.ones(series.shape[1])]
        for other in related:
            alone, explained = forecast(other, groups, season), elasticity(series, other) * other
            known = np.array(forecast(series - explained, groups, season))
            new = np.array(from_others(series[0] - other[0], groups))
            known[0] += explained[0]
            new[0] += other[0]
            forecasts.append(np.where(np.isnan(own.expected), new, known))
            doubt = suspicion(other[0] - alone.expected, alone.volatility)
            soundness.append(1 - np.nan_to_num(doubt, nan=ERROR_RATE))
        expected, movement, volatility = np.stack(forecasts, axis=1)
        order = np.argsort(volatility, axis=0, kind="stable")
        present = ~np.isnan(expected)
        sound = np.where(present, soundness, 0)
        # The probability that every more precise rival has to be passed over.
        doubts, turn = np.take_along_axis(1 - sound, order, axis=0), np.ones_like(sound)
        np.put_along_axis(turn, order[1:], np.cumprod(doubts[:-1], axis=0), axis=0)
        trust, echo = turn * sound, _ECHO * turn * (present - sound)
        # A rival that has no value has no trust either, so any number serves for it.
        expected = np.where(np.isnan(expected), np.fmax.reduce(expected), expected)
        return cls(expected, movement, volatility, trust, echo)

    def take(self, units: Ints | slice) -> "Rivals":
        return Rivals(*(field[:, units] for field in self))

    @property
    def best(self) -> Ints:
        best: Ints = self.trust.argmax(axis=0)
        return best

    def of_best(self, field: Floats) -> Floats:
        chosen: Floats = np.take_along_axis(field, self.best[None], axis=0)[0]
        return chosen

    def judge(self, value: Floats, u: float) -> tuple[Floats, Floats]:
        """The suspicion of each log value, and the HB effect that its error is likely to have."""
        gap = value - self.expected
        blame, agreement = self.trust * wrong(gap), right(gap, self.volatility)
        blame[0] += (self.echo * agreement).sum(axis=0)
        blame /= (blame + self.trust * agreement).sum(axis=0)
        # So that the expected value itself always passes, however large the unit is.
        blame *= np.minimum(self.of_best(gap / self.volatility) ** 2, 1)
        effects = np.expm1(np.minimum(np.abs(gap), _WIDEST_GAP))
        effects *= np.exp(np.minimum(u * np.maximum(value, self.expected), _LARGEST_LOG))
        return blame.sum(axis=0), (blame * effects).sum(axis=0)

    def accepted(self, start: Floats, u: float, bound: Floats) -> Floats:
        """The lowest and highest value of the stretch around `start` whose effects are in bound."""
        from scipy.optimize import elementwise

        def excess(distance: Floats, side: Floats, unit: Ints) -> Floats:
            shape = distance.shape
            distance, side, unit = map(np.ravel, np.broadcast_arrays(distance, side, unit))
            effect = self.take(unit).judge(start[unit] + side * distance, u)[1]
            return np.reshape(1 - 2 / (1 + np.cbrt(effect / bound[unit])), shape)

        sides, units = np.array([[-1.0], [1.0]]), np.arange(start.size)
        step = self.of_best(self.volatility)
        outward = elementwise.bracket_root(
            excess, 0.0, step, xmin=0.0, factor=1.5, args=(sides, units)
        )
        root = elementwise.find_root(
            excess, outward.bracket, args=(sides, units), tolerances={"xatol": 1e-13}
        )
        limits: Floats = start + sides * np.nan_to_num(root.x)
        return limits
