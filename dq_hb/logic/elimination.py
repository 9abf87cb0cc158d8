"""Fourier-Motzkin elimination, in whole numbers, so that it is exact."""

from collections.abc import Sequence
from itertools import product

from dq_hb.logic.atoms import Linear, Sense, members

_MOST_PAIRS = 5000


class TooHardError(Exception):
    """The work has outgrown this method."""


def eliminate(atoms: Sequence[Linear], fields: int) -> list[Linear]:
    """What the other fields must satisfy for the given ones to have values that meet the atoms."""
    # Each row has the set of the given inequalities that went into it.
    rows = {atom: 1 << place for place, atom in enumerate(atoms)}
    left, pairings = set(members(fields)), 0
    while left:
        known = [(dict(row.terms), row, origins) for row, origins in rows.items()]
        balance = next(
            (
                (f, terms)
                for terms, row, _ in known
                if row.sense == "=="
                for f in terms
                if f in left
            ),
            None,
        )
        field = balance[0] if balance else min(left, key=lambda f: _pairs(known, f))
        left.remove(field)
        rows = {row: origins for terms, row, origins in known if field not in terms}
        touched = [own for own in known if field in own[0]]
        if balance:
            made = [
                (_cancel(terms, balance[1], field, row.sense), origins)
                for terms, row, origins in touched
            ]
        elif _pairs(touched, field) > _MOST_PAIRS:
            raise TooHardError
        else:
            pairings += 1
            above, below = (
                [own for own in touched if own[0][field] * sign > 0] for sign in (1, -1)
            )
            made = [
                (
                    _cancel(first, second, field, "<" if "<" in (a.sense, b.sense) else "<="),
                    ours | theirs,
                )
                for (first, a, ours), (second, b, theirs) in product(above, below)
                if (ours | theirs).bit_count() <= pairings + 1  # Chernikov: any other is implied
            ]
        for row, origins in made:
            if row.fields or not _is_true(row):
                rows[row] = rows.get(row, origins) & origins
    return list(rows)


def _pairs(rows: Sequence[tuple[dict[int, int], Linear, int]], field: int) -> int:
    signs = [terms[field] > 0 for terms, _, _ in rows if field in terms]
    return sum(signs) * (len(signs) - sum(signs))


def _cancel(row: dict[int, int], other: dict[int, int], field: int, sense: Sense) -> Linear:
    """A positive multiple of a row, plus the multiple of another that takes the field out."""
    ours, theirs = abs(other[field]), -row[field] * (1 if other[field] > 0 else -1)
    return Linear.of(
        {f: ours * row.get(f, 0) + theirs * other.get(f, 0) for f in row | other}, sense
    )


def _is_true(constant: Linear) -> bool:
    value = constant.terms[0][1] if constant.terms else 0
    return {"==": value == 0, "<=": value <= 0, "<": value < 0}[constant.sense]
