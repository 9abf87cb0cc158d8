"""What rules are made of. A rule is some clauses, and a clause holds if one of its atoms does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from math import gcd, lcm
from operator import or_
from typing import Literal, Self, SupportsInt

import numpy as np

from dq_hb.stats import Floats, Mask

Sense = Literal["==", "<=", "<"]
# How far floating-point arithmetic may leave a sum from the truth, as a share of its terms.
ROUNDING = 1e-13
# What stands for the constant among a linear atom's fields.
ONE = -1
# The number of any category that no rule names.
UNNAMED = -1
# Scaled by this, which is exact, a sum of any finite values is finite.
_SHRINK = 2.0**-64


def members(fields: int) -> Iterator[int]:
    """The numbers of the fields in a set."""
    while fields:
        lowest = fields & -fields
        yield lowest.bit_length() - 1
        fields ^= lowest


def field_set(fields: Iterable[SupportsInt]) -> int:
    """The set of some different fields, given their numbers."""
    return sum(1 << int(field) for field in fields)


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
    """A sum of terms that is zero, at most zero or below zero.

    Attributes:
        terms: Pairs of a field, or `ONE`, and its coefficient, which is a whole number.
        sense: How the sum compares with zero.
    """

    terms: tuple[tuple[int, int], ...]
    sense: Sense

    @classmethod
    def of(cls, terms: Mapping[int, Fraction] | Mapping[int, int], sense: Sense) -> Self:
        """The atom in its lowest whole terms, so that equivalent ones are equal."""
        scale = lcm(*(value.denominator for value in terms.values()))
        whole = {field: int(value * scale) for field, value in terms.items() if value}
        divisor = gcd(*whole.values())
        lowest = {field: coefficient // divisor for field, coefficient in whole.items()}
        return cls(tuple(sorted(lowest.items())), sense)

    @cached_property
    def fields(self) -> int:
        return field_set(field for field, _ in self.terms if field != ONE)

    def opposites(self) -> list["Linear"]:
        """Atoms of which one holds exactly when this does not."""
        flipped = tuple((field, -coefficient) for field, coefficient in self.terms)
        if self.sense == "==":
            return [Linear(self.terms, "<"), Linear(flipped, "<")]
        return [Linear(flipped, "<=" if self.sense == "<" else "<")]

    def holds(self, records: Floats) -> Mask:
        return ~self._matrix.broken(records).reshape(-1)

    @cached_property
    def _matrix(self) -> "Matrix":
        return Matrix.of([self])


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


def fields_of_clauses(clauses: Iterable[Clause]) -> int:
    return fields_of(atom for clause in clauses for atom in clause)


def is_linear(clause: Clause) -> bool:
    """Whether a clause is one linear atom. Any other is called conditional."""
    return len(clause) == 1 and isinstance(clause[0], Linear)


def linear_among(atoms: Iterable[Atom]) -> list[Linear]:
    return [atom for atom in atoms if isinstance(atom, Linear)]


def holds(clause: Clause, records: Floats) -> Mask:
    """Whether each record satisfies a clause."""
    return reduce(or_, (atom.holds(records) for atom in clause), np.zeros(records.shape[1], bool))


def holds_for(clause: Clause, record: Floats) -> bool:
    """Whether a single record satisfies a clause."""
    return bool(holds(clause, record[:, None])[0])


def allowed_category(atoms: Iterable[Atom], field: int) -> int | None:
    """A category of the field that all of the atoms allow, or None if they leave none."""
    about_field = [atom for atom in atoms if isinstance(atom, Member) and atom.field == field]
    required = [atom.categories for atom in about_field if atom.inside]
    if not required:
        return UNNAMED
    barred = frozenset().union(*(atom.categories for atom in about_field if not atom.inside))
    return min(frozenset.intersection(*required) - barred, default=None)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Linear atoms, a row each, ready to be tried on many records.

    Attributes:
        used: The fields that the columns of `coefficients` stand for.
        equal: A column that marks the equalities.
        strict: A column that marks the strict inequalities.
    """

    atoms: Sequence[Linear]
    used: list[int]
    coefficients: Floats
    constants: Floats
    equal: Mask
    strict: Mask

    @classmethod
    def of(cls, atoms: Sequence[Linear]) -> Self:
        used = list(members(fields_of(atoms)))
        columns = {field: column for column, field in enumerate([*used, ONE])}
        table = np.zeros((len(atoms), len(columns)))
        for row, atom in zip(table, atoms, strict=True):
            sizes = [abs(coefficient) for field, coefficient in atom.terms if field != ONE]
            # The largest coefficient is brought near 1 by a power of two, which is exact.
            scale = 1 << (max(sizes, default=1).bit_length() - 1)
            for field, coefficient in atom.terms:
                row[columns[field]] = coefficient / scale
        return cls(
            atoms=atoms,
            used=used,
            coefficients=table[:, :-1],
            constants=table[:, -1],
            equal=np.array([atom.sense == "==" for atom in atoms], bool)[:, None],
            strict=np.array([atom.sense == "<" for atom in atoms], bool)[:, None],
        )

    def excess(self, records: Floats) -> Floats:
        """The left side of each atom, with a column per record."""
        return excess(self.coefficients, self.constants, records[self.used])

    def broken(self, records: Floats) -> Mask:
        """Whether each atom fails, with a column per record."""
        sums = self.excess(records)
        broken: Mask = (sums > 0) | (self.equal & (sums < 0)) | (self.strict & (sums == 0))
        return broken


def linked(sets: Iterable[int]) -> list[int]:
    """The sets of fields that result from joining those that share a field."""
    joined: list[int] = []
    for fields in sets:
        touching = [other for other in joined if other & fields]
        joined = [other for other in joined if not other & fields]
        joined.append(reduce(or_, touching, fields))
    return [fields for fields in joined if fields]
