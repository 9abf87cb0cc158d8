"""What rules are made of. A rule is some clauses, and a clause holds if one of its atoms does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from math import frexp, gcd, lcm
from operator import or_
from typing import Literal, Self, SupportsInt

import numpy as np

from dq_hb.stats import Floats, Mask

Sense = Literal["==", "<=", "<"]
# How far floating-point arithmetic may leave a sum from the truth, as a share of its terms.
ROUNDING = 1e-13
# A blank that is an answer. As a negative zero it adds up as zero, and can still be told from one.
BLANK = -0.0
# What stands for the constant among a linear atom's fields.
ONE = -1
# The number of any category that no rule names.
UNNAMED = -1
# Scaled by this, which is exact, a sum of any finite values is finite.
_SHRINK = 2.0**-64
_LARGEST = int(np.finfo(float).max)
# Below the binary exponent of any term.
_LEAST_POWER = -(2**20)


def members(fields: int) -> Iterator[int]:
    """The numbers of the fields in a set."""
    while fields:
        lowest = fields & -fields
        yield lowest.bit_length() - 1
        fields ^= lowest


def field_set(fields: Iterable[SupportsInt]) -> int:
    """The set of some different fields, given their numbers."""
    return sum(1 << int(field) for field in fields)


def is_blank(values: Floats) -> Mask:
    """Which values are `BLANK`."""
    blank: Mask = (values == 0) & np.signbit(values)
    return blank


def excess(coefficients: Floats, constants: Floats, values: Floats, rounding: Floats) -> Floats:
    """The left sides of some linear atoms, with any that is within rounding of zero made zero.

    One that is too large for a float is infinite, with the right sign.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        sums, overflowed = _rounded_sums(coefficients, constants, values, rounding)
        if overflowed.any():
            shrunk, _ = _rounded_sums(coefficients, constants * _SHRINK, values * _SHRINK, rounding)
            sums[overflowed] = shrunk[overflowed] / _SHRINK
    return sums


def _rounded_sums(
    coefficients: Floats, constants: Floats, values: Floats, rounding: Floats
) -> tuple[Floats, Mask]:
    """The sums, and which of them have terms that are too large to add up."""
    sums = coefficients @ values + constants[:, None]
    sizes = np.abs(coefficients) @ np.abs(values) + np.abs(constants)[:, None]
    sums[np.abs(sums) <= rounding * sizes] = 0
    return sums, np.isinf(sizes)


@dataclass(frozen=True)
class Linear:
    """A sum of terms that is zero, at most zero or below zero.

    Attributes:
        terms: Pairs of a field, or `ONE`, and its coefficient, which is a whole number.
        sense: How the sum compares with zero.
        rounding: How far the sum may be from zero and count as that, as a share of its terms.
    """

    terms: tuple[tuple[int, int], ...]
    sense: Sense
    rounding: float = ROUNDING

    @classmethod
    def of(
        cls,
        terms: Mapping[int, Fraction] | Mapping[int, int],
        sense: Sense,
        rounding: float = ROUNDING,
    ) -> Self:
        """The atom in its lowest whole terms, so that equivalent ones are equal."""
        scale = lcm(*(value.denominator for value in terms.values()))
        whole = {field: int(value * scale) for field, value in terms.items() if value}
        divisor = gcd(*whole.values())
        lowest = {field: coefficient // divisor for field, coefficient in whole.items()}
        return cls(tuple(sorted(lowest.items())), sense, rounding)

    @cached_property
    def fields(self) -> int:
        return field_set(field for field, _ in self.terms if field != ONE)

    def opposites(self) -> list["Linear"]:
        """Atoms of which one holds exactly when this does not."""
        flipped = tuple((field, -coefficient) for field, coefficient in self.terms)
        if self.sense == "==":
            return [Linear(self.terms, "<", self.rounding), Linear(flipped, "<", self.rounding)]
        return [Linear(flipped, "<=" if self.sense == "<" else "<", self.rounding)]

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


@dataclass(frozen=True)
class Given:
    """A field has a value or, if not `given`, is `BLANK`."""

    field: int
    given: bool

    @property
    def fields(self) -> int:
        return 1 << self.field

    def opposites(self) -> list["Given"]:
        return [Given(self.field, not self.given)]

    def holds(self, records: Floats) -> Mask:
        held: Mask = is_blank(records[self.field]) != self.given
        return held


@dataclass(frozen=True)
class Polynomial:
    """Like `Linear`, but a term is a product of any number of fields, with its coefficient."""

    terms: tuple[tuple[tuple[int, ...], Fraction], ...]
    sense: Sense
    rounding: float = ROUNDING

    @classmethod
    def of_linear(cls, atom: Linear) -> Self:
        largest = max(abs(coefficient) for _, coefficient in atom.terms)
        scale = 1 << largest.bit_length()
        terms = [(() if field == ONE else (field,), Fraction(n, scale)) for field, n in atom.terms]
        return cls(tuple(terms), atom.sense, atom.rounding)

    @cached_property
    def fields(self) -> int:
        return field_set({field for factors, _ in self.terms for field in factors})

    def opposites(self) -> list["Polynomial"]:
        flipped = tuple((factors, -coefficient) for factors, coefficient in self.terms)
        if self.sense == "==":
            return [Polynomial(terms, "<", self.rounding) for terms in (self.terms, flipped)]
        return [Polynomial(flipped, "<=" if self.sense == "<" else "<", self.rounding)]

    def holds(self, records: Floats) -> Mask:
        terms = self._scaled_terms(records)
        sums = terms.sum(axis=0)
        is_zero = np.abs(sums) <= self.rounding * np.abs(terms).sum(axis=0)
        held: Mask = np.where(is_zero, self.sense != "<", (sums < 0) & (self.sense != "=="))
        return held

    def root(self, records: Floats, field: int) -> Floats:
        """The one value of a field that makes the sum zero, or NaN if there is no such one."""
        powers = np.array([factors.count(field) for factors, _ in self.terms])
        records = records.copy()
        records[field] = 1
        terms = self._scaled_terms(records)
        with np.errstate(all="ignore"):
            roots = 0 - terms[powers == 0].sum(axis=0) / terms[powers == 1].sum(axis=0)
        return np.where(np.isfinite(roots) & (powers.max() == 1), roots, np.nan)

    def _scaled_terms(self, records: Floats) -> Floats:
        """A row per term. Each record's are scaled alike, so that no product overflows."""
        fractions = np.empty((len(self.terms), records.shape[1]))
        powers = np.empty(fractions.shape, np.intc)
        for row, (factors, coefficient) in enumerate(self.terms):
            fraction, power = frexp(coefficient)
            factor_fractions, factor_powers = np.frexp(records[list(factors)])
            fractions[row] = fraction * factor_fractions.prod(axis=0)
            powers[row] = power + factor_powers.sum(axis=0)
        powers[fractions == 0] = _LEAST_POWER
        scaled: Floats = np.ldexp(fractions, powers - powers.max(axis=0))
        return scaled


Atom = Linear | Member | Given | Polynomial
Clause = tuple[Atom, ...]


def fields_of(atoms: Iterable[Atom]) -> int:
    return reduce(or_, (atom.fields for atom in atoms), 0)


def fields_of_clauses(clauses: Iterable[Clause]) -> int:
    return fields_of(atom for clause in clauses for atom in clause)


def is_linear(clause: Clause) -> bool:
    """Whether a clause is one linear atom. Any other is called conditional."""
    return len(clause) == 1 and isinstance(clause[0], Linear)


def has_product(clause: Clause) -> bool:
    """Whether a clause multiplies fields, which puts it beyond elimination and the solver."""
    return any(isinstance(atom, Polynomial) for atom in clause)


def linear_among(atoms: Sequence[Atom]) -> list[Linear]:
    """What some atoms demand of numbers: the linear ones, and that a blank adds up as zero."""
    zeros = [Linear(((field, 1),), "==") for field in blanked_by(atoms)]
    return [atom for atom in atoms if isinstance(atom, Linear)] + zeros


def blanked_by(atoms: Iterable[Atom]) -> list[int]:
    """The fields that some atoms demand to be blank."""
    return [atom.field for atom in atoms if isinstance(atom, Given) and not atom.given]


def holds(clause: Clause, records: Floats) -> Mask:
    """Whether each record satisfies a clause."""
    return reduce(or_, (atom.holds(records) for atom in clause), np.zeros(records.shape[1], bool))


def breaks(clause: Clause, records: Floats) -> Mask:
    """Whether each record fails a clause. One with a gap in any of its fields does not."""
    with np.errstate(invalid="ignore"):
        broken = ~holds(clause, records)
    for field in members(fields_of(clause)):
        broken &= np.isfinite(records[field])
    return broken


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


def contradict(atoms: Sequence[Atom], field: int) -> bool:
    """Whether some atoms leave a field no category, or want it both blank and not."""
    if field in blanked_by(atoms):
        valued = [atom for atom in atoms if isinstance(atom, Member) or atom == Given(field, True)]
        return bool(fields_of(valued) & (1 << field))
    return allowed_category(atoms, field) is None


@dataclass(frozen=True, eq=False)
class Matrix:
    """Linear atoms, a row each, ready to be tried on many records.

    Attributes:
        used: The fields that the columns of `coefficients` stand for.
        equal: A column that marks the equalities.
        strict: A column that marks the strict inequalities.
        rounding: A column of how far each sum may be from zero, as a share of its terms.
    """

    atoms: Sequence[Linear]
    used: list[int]
    coefficients: Floats
    constants: Floats
    equal: Mask
    strict: Mask
    rounding: Floats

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
                row[columns[field]] = _as_float(coefficient, scale)
        return cls(
            atoms=atoms,
            used=used,
            coefficients=table[:, :-1],
            constants=table[:, -1],
            equal=np.array([atom.sense == "==" for atom in atoms], bool)[:, None],
            strict=np.array([atom.sense == "<" for atom in atoms], bool)[:, None],
            rounding=np.array([atom.rounding for atom in atoms])[:, None],
        )

    def excess(self, records: Floats) -> Floats:
        """The left side of each atom, with a column per record."""
        return excess(self.coefficients, self.constants, records[self.used], self.rounding)

    def broken(self, records: Floats) -> Mask:
        """Whether each atom fails, with a column per record."""
        sums = self.excess(records)
        broken: Mask = (sums > 0) | (self.equal & (sums < 0)) | (self.strict & (sums == 0))
        return broken


def _as_float(numerator: int, denominator: int) -> float:
    """The quotient, or the nearest float to one that is too large."""
    try:
        return numerator / denominator
    except OverflowError:
        return float(_LARGEST if numerator > 0 else -_LARGEST)


def linked(sets: Iterable[int]) -> list[int]:
    """The sets of fields that result from joining those that share a field."""
    joined: list[int] = []
    for fields in sets:
        touching = [other for other in joined if other & fields]
        joined = [other for other in joined if not other & fields]
        joined.append(reduce(or_, touching, fields))
    return [fields for fields in joined if fields]
