"""A rule's arithmetic in exact fractions, brought to one polynomial over another."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Self

from dq_hb.errors import DefinitionError

# The coefficient of each product of fields, none of them zero. The constant is under ().
Terms = dict[tuple[int, ...], Fraction]
_UNIT: Terms = {(): Fraction(1)}
_MOST_TERMS = 1000
_MOST_FACTORS = 12
_MOST_DIVISIONS = 12
# A float holds no number whose whole part has many more binary digits.
_MOST_BITS = 1000


def added(first: Terms, second: Terms) -> Terms:
    total = dict(first)
    for factors, coefficient in second.items():
        _add_term(total, factors, coefficient)
    return total


def negated(terms: Terms) -> Terms:
    return {factors: -coefficient for factors, coefficient in terms.items()}


def fields_in(terms: Terms) -> set[int]:
    return {field for factors in terms for field in factors}


def _multiplied(first: Terms, second: Terms) -> Terms:
    if second == _UNIT:
        return first
    if len(first) * len(second) > _MOST_TERMS:
        raise DefinitionError("multiplies out to too many terms. Split it into simpler rules.")
    total: Terms = {}
    for (factors, coefficient), (others, other) in product(first.items(), second.items()):
        _add_term(total, tuple(sorted(factors + others)), coefficient * other)
    return total


def _add_term(terms: Terms, factors: tuple[int, ...], coefficient: Fraction) -> None:
    coefficient += terms.pop(factors, 0)
    if len(factors) > _MOST_FACTORS:
        raise DefinitionError(f"multiplies more than {_MOST_FACTORS} columns together")
    if max(abs(coefficient.numerator), coefficient.denominator).bit_length() > _MOST_BITS:
        raise DefinitionError("has a number that is too large or too small")
    if coefficient:
        terms[factors] = coefficient


@dataclass(frozen=True)
class Quotient:
    """The value of some arithmetic, wherever none of its divisors is zero.

    Attributes:
        divisions: For each division by a column, terms that are zero where its dividend is, and
            terms that are zero where its divisor is.
    """

    numerator: Terms
    denominator: Terms
    divisions: tuple[tuple[Terms, Terms], ...] = ()

    def __post_init__(self) -> None:
        if len(self.divisions) > _MOST_DIVISIONS:
            raise DefinitionError(f"divides by columns more than {_MOST_DIVISIONS} times")

    @classmethod
    def of_number(cls, number: Fraction) -> Self:
        return cls(added({}, {(): number}), _UNIT)

    @classmethod
    def of_field(cls, field: int) -> Self:
        return cls({(field,): Fraction(1)}, _UNIT)

    def __neg__(self) -> "Quotient":
        return Quotient(negated(self.numerator), self.denominator, self.divisions)

    def __add__(self, other: "Quotient") -> "Quotient":
        divisions = self.divisions + other.divisions
        if self.denominator == other.denominator:
            return Quotient(added(self.numerator, other.numerator), self.denominator, divisions)
        first = _multiplied(self.numerator, other.denominator)
        second = _multiplied(other.numerator, self.denominator)
        denominator = _multiplied(self.denominator, other.denominator)
        return Quotient(added(first, second), denominator, divisions)

    def __sub__(self, other: "Quotient") -> "Quotient":
        return self + -other

    def __mul__(self, other: "Quotient") -> "Quotient":
        return Quotient(
            _multiplied(self.numerator, other.numerator),
            _multiplied(self.denominator, other.denominator),
            self.divisions + other.divisions,
        )

    def __truediv__(self, other: "Quotient") -> "Quotient":
        if not other.numerator:
            raise DefinitionError("divides by zero")
        if fields_in(other.numerator):
            division = self.numerator, other.numerator
            inverse = Quotient(other.denominator, other.numerator, (*other.divisions, division))
        else:
            scaled = _multiplied(other.denominator, {(): 1 / other.numerator[()]})
            inverse = Quotient(scaled, _UNIT, other.divisions)
        return self * inverse
