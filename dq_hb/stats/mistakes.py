"""The ways in which people get a number wrong. Each gives NaN where it cannot happen."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dq_hb.stats import Floats

# From the true values, the same units' values one period earlier, and a source of chance.
Mistake = Callable[[Floats, Floats, Generator], Floats]
# The factors by which a slip may be out.
_LEAST_SLIP = 1.1
_MOST_SLIP = 3


def _either_way(value: Floats, factor: Floats | float, rng: Generator) -> Floats:
    return np.where(rng.random(value.size) < 0.5, value * factor, value / factor)


def _random_place(value: Floats, digits_to_left: int, rng: Generator) -> Floats:
    """A place in the whole part, as its power of ten, with at least so many digits to its left."""
    digits = np.floor(np.log10(np.abs(value))) + 1
    place: Floats = 10.0 ** np.floor(rng.random(value.size) * (digits - digits_to_left))
    return np.where(digits >= 2, place, np.nan)


def _lose_digit(value: Floats, prior: Floats, rng: Generator) -> Floats:
    size = np.abs(value)
    place = _random_place(value, 0, rng)
    left_part = size // (10 * place)
    right_part = size % place
    return np.copysign(left_part * place + right_part, value)


def _swap_digits(value: Floats, prior: Floats, rng: Generator) -> Floats:
    size = np.abs(value)
    place = _random_place(value, 1, rng)
    left_digit = size // (10 * place) % 10
    right_digit = size // place % 10
    # One digit goes from `place` to ten times that, and the other comes back.
    return np.copysign(size + 9 * place * (right_digit - left_digit), value)


def _slip(value: Floats, prior: Floats, rng: Generator) -> Floats:
    factor = np.exp(rng.uniform(np.log(_LEAST_SLIP), np.log(_MOST_SLIP), value.size))
    return _either_way(value, factor, rng)


MISTAKES: dict[str, Mistake] = {
    "thousand": lambda value, prior, rng: _either_way(value, 1000, rng),
    "tenfold": lambda value, prior, rng: _either_way(value, 10, rng),
    "lost_digit": _lose_digit,
    "swapped_digits": _swap_digits,
    "wrong_sign": lambda value, prior, rng: -value,
    "repeated": lambda value, prior, rng: prior,
    "accumulated": lambda value, prior, rng: value + prior,
    "slip": _slip,
}
