"""Fourier-Motzkin elimination, in whole numbers, so that it is exact."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from dq_hb.logic.atoms import Linear, Sense, members

# Taking a field out pairs each of its upper limits with each lower one. More than this is too slow.
_MOST_PAIRS = 5000


class TooHardError(Exception):
    """The work has outgrown this method."""


class _Row(NamedTuple):
    """An atom in the course of elimination.

    Attributes:
        terms: Its coefficients by field.
        origins: The set of the given inequalities that went into it, a bit each.
    """

    atom: Linear
    terms: dict[int, int]
    origins: int


def eliminate(atoms: Sequence[Linear], fields: int) -> list[Linear]:
    """What the other fields must satisfy for the given ones to have values that meet the atoms."""
    origins_of = {atom: 1 << place for place, atom in enumerate(atoms)}
    remaining = set(members(fields))
    pairings = 0
    while remaining:
        rows = [_Row(atom, dict(atom.terms), origins) for atom, origins in origins_of.items()]
        field, equality = _next_field(rows, remaining)
        remaining.remove(field)
        with_field = [row for row in rows if field in row.terms]
        if equality:
            derived = [
                (_cancel(row, equality, field, row.atom.sense), row.origins) for row in with_field
            ]
        else:
            pairings += 1
            # By Chernikov's rule, a row that comes from more inequalities is implied by the rest.
            derived = _paired(with_field, field, most_origins=pairings + 1)
        origins_of = {row.atom: row.origins for row in rows if field not in row.terms}
        for atom, origins in derived:
            if not _always_holds(atom):
                origins_of[atom] = origins_of.get(atom, origins) & origins
    return list(origins_of)


def _next_field(rows: Sequence[_Row], remaining: set[int]) -> tuple[int, _Row | None]:
    """A field and an equality that gives it or, if there is none, the field with fewest pairs."""
    for row in rows:
        if row.atom.sense == "==":
            for field in row.terms:
                if field in remaining:
                    return field, row
    return min(remaining, key=lambda field: _pair_count(rows, field)), None


def _pair_count(rows: Sequence[_Row], field: int) -> int:
    is_upper_limit = [row.terms[field] > 0 for row in rows if field in row.terms]
    return is_upper_limit.count(True) * is_upper_limit.count(False)


def _paired(rows: Sequence[_Row], field: int, most_origins: int) -> list[tuple[Linear, int]]:
    """Atoms, with their origins, that keep each lower limit of a field under each upper one."""
    upper_limits = [row for row in rows if row.terms[field] > 0]
    lower_limits = [row for row in rows if row.terms[field] < 0]
    if len(upper_limits) * len(lower_limits) > _MOST_PAIRS:
        raise TooHardError
    derived = []
    for upper, lower in product(upper_limits, lower_limits):
        origins = upper.origins | lower.origins
        if origins.bit_count() <= most_origins:
            is_strict = "<" in (upper.atom.sense, lower.atom.sense)
            derived.append((_cancel(upper, lower, field, "<" if is_strict else "<="), origins))
    return derived


def _cancel(row: _Row, other: _Row, field: int, sense: Sense) -> Linear:
    """A positive multiple of a row, plus the multiple of another that takes the field out."""
    terms, other_terms = row.terms, other.terms
    multiple = abs(other_terms[field])
    other_multiple = -terms[field] if other_terms[field] > 0 else terms[field]
    combined = {
        term: multiple * terms.get(term, 0) + other_multiple * other_terms.get(term, 0)
        for term in terms | other_terms
    }
    return Linear.of(combined, sense, max(row.atom.rounding, other.atom.rounding))


def _always_holds(atom: Linear) -> bool:
    if atom.fields:
        return False
    constant = atom.terms[0][1] if atom.terms else 0
    return {"==": constant == 0, "<=": constant <= 0, "<": constant < 0}[atom.sense]
