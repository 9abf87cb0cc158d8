"""How well it explains a record to say that one of its values is wrong.

Every array has an entry per cell. Densities are per unit of the logarithm of a value's size.
"""

from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats
from dq_hb.stats.suspicion import ERROR_RATE, wrong

# The share of errors that are each of these factors, or its inverse.
_FACTORS = {10: 0.06, 100: 0.01, 1000: 0.06, 1_000_000: 0.005}
_WRONG_SIGN, _SWAPPED_DIGITS, _SWAPPED_FIELDS = 0.04, 0.01, 0.02
# The shares that leave a value out, that invent one, and that are of no recognisable form.
_LEFT_OUT, _INVENTED, _OTHER, _OTHER_WITH_SIGN = 0.1, 0.05, 0.45, 0.01
# The density of a size about which nothing is known.
_FLAT = 0.07


class Belief(NamedTuple):
    """What is expected of some cells.

    Attributes:
        size: The logarithm of the absolute value, if it is not zero. NaN if nothing is known.
        spread: The usual gap from that.
        signs: The probabilities of a negative value, of zero and of a positive one, a row each.
        resolution: The last digit's place, such as 0.01.
    """

    size: Floats
    spread: Floats
    signs: Floats
    resolution: Floats

    def density(self, value: Floats) -> Floats:
        """Of values other than zero: Student's t, with two degrees of freedom."""
        gap = (np.log(np.abs(value)) - self.size) / self.spread
        squares = 2 + gap * gap
        density = np.where(
            np.isnan(self.size), _FLAT, 1 / (squares * np.sqrt(squares) * self.spread)
        )
        return np.where(value == 0, 0, density * np.where(value < 0, self.signs[0], self.signs[2]))


def evidence(
    reported: Floats, lower: Floats, upper: Floats, other: Floats, belief: Belief
) -> Floats:
    """The log likelihood ratio of each value's being wrong, with the true one between two limits.

    `other` is the value of the record's one other suspect field, or NaN.
    """
    step = belief.resolution

    def allowed(value: Floats, rounding: Floats) -> Floats:
        """The chance that the rules allow a value that is only known to within `rounding`."""
        slack = np.maximum(rounding / 2, 1e-9 * np.abs(value))
        inside = (value >= lower - slack) & (value <= upper + slack)
        return np.where(inside, np.minimum((upper - lower + step) / rounding, 1), 0)

    usual = np.where(belief.signs[0] > belief.signs[2], -1, 1) * np.exp(belief.size)
    nearest = np.clip(np.where(np.isnan(usual), reported, usual), lower, upper)
    nearest = np.where(np.abs(nearest) < step / 2, 0, nearest)
    as_wrong = _unrecognised(reported, nearest, upper - lower + step, belief)
    as_wrong += (reported != 0) * _INVENTED * _FLAT * belief.signs[1] * allowed(0 * step, step)
    slips = [
        (-reported, step, _WRONG_SIGN),
        (_with_digits_swapped(reported, nearest, step), step, _SWAPPED_DIGITS),
        (other, step, _SWAPPED_FIELDS),
    ]
    for factor, share in _FACTORS.items():
        slips += [(reported / factor, step, share), (reported * factor, step * factor, share)]
    for true, rounding, share in slips:
        chance = allowed(true, rounding) * (true != reported)
        cells = np.flatnonzero(chance > 0)
        part = Belief(*(field[..., cells] for field in belief))
        as_wrong[cells] += share * chance[cells] * part.density(true[cells])
    as_right = np.where(reported == 0, belief.signs[1], belief.density(reported))
    ratio: Floats = np.log(np.fmax(as_wrong, 1e-300)) - np.log(np.fmax(as_right, 1e-300))
    return ratio


def _unrecognised(reported: Floats, true: Floats, width: Floats, belief: Belief) -> Floats:
    """The likelihood of an error of no special form, if the truth is in a range around `true`."""
    # However wide the range is, only so much of it is believable.
    reach = 2 * belief.spread + np.nan_to_num(np.abs(np.log(np.abs(true)) - belief.size)) / 2
    chance = belief.density(true) * np.fmin(width / np.abs(true), reach)
    share = np.where(reported * true > 0, _OTHER, _OTHER_WITH_SIGN)
    slip = share * wrong(np.log(np.abs(reported / true))) / ERROR_RATE
    return np.where(true == 0, 0, chance * np.where(reported == 0, _LEFT_OUT, slip))


def _with_digits_swapped(reported: Floats, target: Floats, step: Floats) -> Floats:
    """Each value with those two neighbouring digits swapped that could turn it into `target`."""
    digits = np.round(np.abs(reported) / step)
    # Swapping digits moves a number by 9 to 81 times the place of the lower one.
    place = 10 ** np.floor(np.log10(np.abs(reported - target) / step / 8.5))
    left, right = np.floor(digits / (10 * place)) % 10, np.floor(digits / place) % 10
    swapped: Floats = np.copysign(digits + 9 * place * (right - left), reported) * step
    return swapped
