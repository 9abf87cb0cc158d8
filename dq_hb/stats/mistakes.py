"""The ways in which people get a number wrong. Each gives NaN where it cannot happen."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dq_hb.stats import Floats

# From the true values, the same units' values one period earlier, and a source of chance.
Mistake = Callable[[Floats, Floats, Generator], Floats]


def _either_way(value: Floats, factor: Floats | float, rng: Generator) -> Floats:
    return np.where(rng.random(value.size) < 0.5, value * factor, value / factor)


def _place(value: Floats, spare: int, rng: Generator) -> Floats:
    """A random place in the whole part, as its power of ten, with `spare` digits to its left."""
    digits = np.floor(np.log10(np.abs(value))) + 1
    place: Floats = 10.0 ** np.floor(rng.random(value.size) * (digits - spare))
    return np.where(digits >= 2, place, np.nan)


def _lose_digit(value: Floats, prior: Floats, rng: Generator) -> Floats:
    size, place = np.abs(value), _place(value, 0, rng)
    return np.copysign(size // (10 * place) * place + size % place, value)


def _swap_digits(value: Floats, prior: Floats, rng: Generator) -> Floats:
    size, place = np.abs(value), _place(value, 1, rng)
    left, right = size // (10 * place) % 10, size // place % 10
    return np.copysign(size + 9 * place * (right - left), value)


def _slip(value: Floats, prior: Floats, rng: Generator) -> Floats:
    return _either_way(value, np.exp(rng.uniform(np.log(1.1), np.log(3), value.size)), rng)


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
