"""How well it explains a record to say that one of its values is wrong.

Every array has an entry per cell. Densities are per unit of the logarithm of a value's size.
"""

from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints
from dq_hb.stats.suspicion import ERROR_RATE, density_if_wrong

# The share of errors that are each of these factors, or its inverse.
_FACTORS = {10: 0.06, 100: 0.01, 1000: 0.06, 1_000_000: 0.005}
# The shares of errors that take other forms.
_WRONG_SIGN = 0.04
_SWAPPED_DIGITS = 0.01
_SWAPPED_FIELDS = 0.02
_LEFT_OUT = 0.1
_INVENTED = 0.05
_UNRECOGNISED = 0.45
_UNRECOGNISED_WITH_WRONG_SIGN = 0.01
# The density of a size about which nothing is known.
_FLAT_DENSITY = 0.07
# This keeps the logarithm of a likelihood finite.
_LEAST_LIKELIHOOD = 1e-300
_NEGATIVE, _ZERO, _POSITIVE = range(3)


class Belief(NamedTuple):
    """What is expected of some cells.

    Attributes:
        size: The logarithm of the absolute value, if it is not zero. NaN if nothing is known.
        spread: How far from that the logarithm usually is.
        signs: The probabilities of a negative value, of zero and of a positive one, a row each.
        resolution: The last digit's place, such as 0.01.
    """

    size: Floats
    spread: Floats
    signs: Floats
    resolution: Floats

    def at(self, *index: Ints) -> "Belief":
        """The belief about some of the cells, given an array of places for each axis."""
        return Belief(
            size=self.size[index],
            spread=self.spread[index],
            signs=np.array([of_sign[index] for of_sign in self.signs]),
            resolution=self.resolution[index],
        )

    def density(self, value: Floats) -> Floats:
        """The density of values other than zero: Student's t, with two degrees of freedom."""
        deviations = (np.log(np.abs(value)) - self.size) / self.spread
        base = 2 + deviations * deviations
        student = 1 / (base * np.sqrt(base) * self.spread)
        of_size = np.where(np.isnan(self.size), _FLAT_DENSITY, student)
        of_sign = np.where(value < 0, self.signs[_NEGATIVE], self.signs[_POSITIVE])
        return np.where(value == 0, 0, of_size * of_sign)


class _Slip(NamedTuple):
    """A form of error: the true values that it implies, how exactly, and its share of errors."""

    true: Floats
    rounding: Floats
    share: float


def evidence(
    reported: Floats, lower: Floats, upper: Floats, other: Floats, belief: Belief
) -> Floats:
    """The log likelihood ratio of each value's being wrong, with the true one between two limits.

    `other` is the value of the record's one other suspect field, or NaN.
    """
    step = belief.resolution
    width = upper - lower + step

    def chance_allowed(value: Floats, rounding: Floats) -> Floats:
        """The chance that the rules allow a value that is only known to within `rounding`."""
        slack = np.maximum(rounding / 2, 1e-9 * np.abs(value))
        inside = (value >= lower - slack) & (value <= upper + slack)
        return np.where(inside, np.minimum(width / rounding, 1), 0)

    likeliest = _likeliest_allowed(reported, lower, upper, belief)
    if_wrong = _unrecognised(reported, likeliest, width, belief)
    zero_allowed = chance_allowed(np.zeros(step.shape), step)
    invented = _INVENTED * _FLAT_DENSITY * belief.signs[_ZERO] * zero_allowed
    if_wrong += np.where(reported == 0, 0, invented)
    for slip in _slips(reported, likeliest, other, step):
        chance = chance_allowed(slip.true, slip.rounding)
        cells = np.flatnonzero((chance > 0) & (slip.true != reported))
        if_wrong[cells] += slip.share * chance[cells] * belief.at(cells).density(slip.true[cells])
    if_right = np.where(reported == 0, belief.signs[_ZERO], belief.density(reported))
    log_if_wrong: Floats = np.log(np.fmax(if_wrong, _LEAST_LIKELIHOOD))
    return log_if_wrong - np.log(np.fmax(if_right, _LEAST_LIKELIHOOD))


def _likeliest_allowed(reported: Floats, lower: Floats, upper: Floats, belief: Belief) -> Floats:
    """The value between the limits that is nearest to the expected one, or else to the reported."""
    sign = np.where(belief.signs[_NEGATIVE] > belief.signs[_POSITIVE], -1, 1)
    expected = sign * np.exp(belief.size)
    nearest = np.clip(np.where(np.isnan(expected), reported, expected), lower, upper)
    return np.where(np.abs(nearest) < belief.resolution / 2, 0, nearest)


def _slips(reported: Floats, likeliest: Floats, other: Floats, step: Floats) -> list[_Slip]:
    """The recognisable errors that could have given the reported values."""
    slips = [
        _Slip(-reported, step, _WRONG_SIGN),
        _Slip(_with_digits_swapped(reported, likeliest, step), step, _SWAPPED_DIGITS),
        _Slip(other, step, _SWAPPED_FIELDS),
    ]
    for factor, share in _FACTORS.items():
        slips.append(_Slip(reported / factor, step, share))
        slips.append(_Slip(reported * factor, step * factor, share))
    return slips


def _unrecognised(reported: Floats, true: Floats, width: Floats, belief: Belief) -> Floats:
    """The likelihood of an error of no special form, if the truth is in a range around `true`."""
    # However wide the range is, only so much of it is believable.
    believable = 2 * belief.spread + np.nan_to_num(np.abs(np.log(np.abs(true)) - belief.size)) / 2
    chance_of_truth = belief.density(true) * np.fmin(width / np.abs(true), believable)
    share = np.where(reported * true > 0, _UNRECOGNISED, _UNRECOGNISED_WITH_WRONG_SIGN)
    error_density = share * density_if_wrong(np.log(np.abs(reported / true))) / ERROR_RATE
    likelihood = chance_of_truth * np.where(reported == 0, _LEFT_OUT, error_density)
    return np.where(true == 0, 0, likelihood)


def _with_digits_swapped(reported: Floats, target: Floats, step: Floats) -> Floats:
    """Each value with those two neighbouring digits swapped that could turn it into `target`."""
    digits = np.round(np.abs(reported) / step)
    # Swapping digits moves a number by 9 to 81 times the place of the lower one.
    place = 10 ** np.floor(np.log10(np.abs(reported - target) / step / 8.5))
    left = np.floor(digits / (10 * place)) % 10
    right = np.floor(digits / place) % 10
    swapped: Floats = np.copysign(digits + 9 * place * (right - left), reported) * step
    return swapped
