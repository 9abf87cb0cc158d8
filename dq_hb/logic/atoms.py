"""What rules are made of. A rule is some clauses, and a clause holds if one of its atoms does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from math import gcd, lcm
from operator import or_
from typing import Literal, Self

import numpy as np

from dq_hb.stats import Floats, Mask

Sense = Literal["==", "<=", "<"]
# How far floating-point arithmetic may leave a sum from the truth, as a share of its terms.
ROUNDING = 1e-13
# What stands for the constant among a linear atom's fields.
ONE = -1
# Scaled by this, which is exact, a sum of any finite values is finite.
_SHRINK = 2.0**-64


def members(fields: int) -> Iterator[int]:
    """The numbers of the fields in a set."""
    while fields:
        lowest = fields & -fields
        yield lowest.bit_length() - 1
        fields ^= lowest


def excess(coefficients: Floats, constants: Floats, values: Floats) -> Floats:
    """The left sides of some linear atoms, with any that is within rounding of zero made zero.

    One that is too large for a float is infinite, with the right sign.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        sums, overflowed = _rounded_sums(coefficients, constants, values)
        if overflowed.any():
            shrunk, _ = _rounded_sums(coefficients, constants * _SHRINK, values * _SHRINK)
            sums[overflowed] = shrunk[overflowed] / _SHRINK
    return sums


def _rounded_sums(coefficients: Floats, constants: Floats, values: Floats) -> tuple[Floats, Mask]:
    """The sums, and which of them have terms that are too large to add up."""
    sums = coefficients @ values + constants[:, None]
    sizes = np.abs(coefficients) @ np.abs(values) + np.abs(constants)[:, None]
    sums[np.abs(sums) <= ROUNDING * sizes] = 0
    return sums, np.isinf(sizes)


@dataclass(frozen=True)
class Linear:
    """A sum of terms that is zero, at most zero or below zero. Its coefficients are whole."""

    terms: tuple[tuple[int, int], ...]
    sense: Sense

    @classmethod
    def of(cls, terms: Mapping[int, Fraction] | Mapping[int, int], sense: Sense) -> Self:
        scale = lcm(*(value.denominator for value in terms.values()))
        whole = {field: int(value * scale) for field, value in terms.items() if value}
        divisor = gcd(*whole.values())
        return cls(tuple(sorted((field, n // divisor) for field, n in whole.items())), sense)

    @cached_property
    def fields(self) -> int:
        return sum(1 << field for field, _ in self.terms if field != ONE)

    def opposites(self) -> list["Linear"]:
        """Atoms of which one holds exactly when this does not."""
        flipped = tuple((field, -n) for field, n in self.terms)
        if self.sense == "==":
            return [Linear(self.terms, "<"), Linear(flipped, "<")]
        return [Linear(flipped, "<=" if self.sense == "<" else "<")]

    def holds(self, records: Floats) -> Mask:
        return ~self._matrix.broken(records).reshape(-1)

    @cached_property
    def _matrix(self) -> "Matrix":
        return Matrix([self])


@dataclass(frozen=True)
class Member:
    """A field is in some categories or, if not `inside`, in any other."""

    field: int
    categories: frozenset[int]
    inside: bool

    @property
    def fields(self) -> int:
        return 1 << self.field

    def opposites(self) -> list["Member"]:
        return [Member(self.field, self.categories, not self.inside)]

    def holds(self, records: Floats) -> Mask:
        held: Mask = np.isin(records[self.field], list(self.categories)) == self.inside
        return held


Atom = Linear | Member
Clause = tuple[Atom, ...]


def fields_of(atoms: Iterable[Atom]) -> int:
    return reduce(or_, (atom.fields for atom in atoms), 0)


def holds(clause: Clause, records: Floats) -> Mask:
    return reduce(or_, (atom.holds(records) for atom in clause), np.zeros(records.shape[1], bool))


def category(atoms: Iterable[Atom], field: int) -> int | None:
    """A category of the field that all of the atoms allow: -1 for an unnamed one, or None."""
    own = [atom for atom in atoms if isinstance(atom, Member) and atom.field == field]
    barred = frozenset().union(*(atom.categories for atom in own if not atom.inside))
    if not (lists := [atom.categories for atom in own if atom.inside]):
        return -1
    return min(frozenset.intersection(*lists) - barred, default=None)


class Matrix:
    """Linear atoms, ready to be tried on many records. Its columns are the fields in `used`."""

    def __init__(self, atoms: Sequence[Linear]) -> None:
        self.atoms, self.used = atoms, list(members(fields_of(atoms)))
        places = {field: place for place, field in enumerate([*self.used, ONE])}
        table = np.zeros((len(atoms), len(places)))
        for row, atom in zip(table, atoms, strict=True):
            largest = max((abs(n) for field, n in atom.terms if field != ONE), default=1)
            # By a power of two, which is exact.
            scale = 1 << largest.bit_length() - 1
            for field, n in atom.terms:
                row[places[field]] = n / scale
        self.coefficients, self.constants = table[:, :-1], table[:, -1]
        self.equal = np.array([atom.sense == "==" for atom in atoms], bool)[:, None]
        self.strict = np.array([atom.sense == "<" for atom in atoms], bool)[:, None]

    def excess(self, records: Floats) -> Floats:
        return excess(self.coefficients, self.constants, records[self.used])

    def broken(self, records: Floats) -> Mask:
        """A row per atom and a column per record."""
        sums = self.excess(records)
        broken: Mask = (sums > 0) | (self.equal & (sums < 0)) | (self.strict & (sums == 0))
        return broken


def linked(parts: Iterable[int]) -> list[int]:
    """The sets that result from joining those that share a field."""
    joined: list[int] = []
    for part in parts:
        touching = [other for other in joined if other & part]
        joined = [other for other in joined if not other & part] + [reduce(or_, touching, part)]
    return [part for part in joined if part]
