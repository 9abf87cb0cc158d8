"""Whether changing some fields can make records satisfy the rules, for many records at once.

Where it cannot, the answer is a core: other fields, at least one of which must change as well.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_hb.logic.atoms import (
    Atom,
    Clause,
    Linear,
    Matrix,
    category,
    fields_of,
    holds,
    linked,
    members,
)
from dq_hb.logic.elimination import TooHardError, eliminate
from dq_hb.stats import Floats, Ints, Mask

Cores = NDArray[Any]
FEASIBLE = -1
_MOST_BRANCHES = 2000


def is_linear(clause: Clause) -> bool:
    return len(clause) == 1 and isinstance(clause[0], Linear)


class Projections:
    """What the linear rules imply once some fields are free. None of it depends on the data."""

    def __init__(self, clauses: Sequence[Clause]) -> None:
        self.atoms = [own[0] for own in clauses if is_linear(own) and isinstance(own[0], Linear)]
        self.kind = np.int64 if max(map(fields_of, clauses), default=0) < 2**62 else object
        self._piece = cache(self._eliminate)
        self._links = {atom.fields for atom in self.atoms if atom.fields.bit_count() > 1}

    def implied(self, free: int, chosen: Sequence[Linear] = ()) -> list[tuple[Matrix, Cores]]:
        """The atoms that the free fields leave behind, fewest fields first, and their fields.

        Fields that share no rule are eliminated apart, which lets many sets share the work.
        """
        links = {fields & free for fields in self._links} | {atom.fields & free for atom in chosen}
        pieces = linked(links | {1 << field for field in members(free)})
        found = [self._piece(own, frozenset(a for a in chosen if a.fields & own)) for own in pieces]
        if None in found:
            raise TooHardError
        return [own for own in found if own and own[1].size]

    def _eliminate(self, free: int, chosen: frozenset[Linear]) -> tuple[Matrix, Cores] | None:
        try:
            rows = eliminate([*(atom for atom in self.atoms if atom.fields & free), *chosen], free)
        except TooHardError:
            return None
        rows.sort(key=lambda row: (row.fields.bit_count(), row.terms))
        return Matrix(rows), np.array([row.fields for row in rows], self.kind)


class Examiner:
    """Some records, in which a missing value may hold any finite number, and their rules."""

    def __init__(
        self, clauses: Sequence[Clause], records: Floats, projections: Projections | None = None
    ) -> None:
        self.records, self.projections = records, projections or Projections(clauses)
        clauses = sorted(clauses, key=lambda clause: fields_of(clause).bit_count())
        self._choices = sorted((own for own in clauses if not is_linear(own)), key=len)
        self._fields = np.array([*map(fields_of, clauses), FEASIBLE], self.projections.kind)
        # A row per record. The last column is always true, so that a search along it ends there.
        self._broken = np.array(
            [*(~holds(own, records) for own in clauses), np.ones(records.shape[1], bool)]
        ).T.copy()
        self._branches = 0

    def cores(self, free: int, rows: Ints) -> Cores:
        """A core for each of the records, or FEASIBLE."""
        untouched = self._fields & free == 0
        untouched[-1] = True
        cores: Cores = self._fields[(self._broken[rows] & untouched).argmax(axis=1)]
        if free and (hopeful := np.flatnonzero(cores == FEASIBLE)).size:
            self._branches = 0
            choices = [clause for clause in self._choices if fields_of(clause) & free]
            cores[hopeful] = self._branch(free, self.records[:, rows[hopeful]], (), choices)
        return cores

    def core(self, row: int, free: int) -> int:
        return int(self.cores(free, np.array([row]))[0])

    def _branch(
        self, free: int, records: Floats, chosen: tuple[Atom, ...], clauses: Sequence[Clause]
    ) -> Cores:
        """The cores if the `chosen` atoms are to hold, and one atom of each of the clauses."""
        self._branches += 1
        if self._branches > _MOST_BRANCHES or len(clauses) > 200:
            raise TooHardError
        cores = self._implied(free, records, chosen)
        hopeful = np.flatnonzero(cores == FEASIBLE)
        if not (clauses and hopeful.size):
            return cores
        fixed = tuple(atom for atom in clauses[0] if not atom.fields & free)
        met: Mask = holds(fixed, records[:, hopeful])
        if met.any():
            cores[hopeful[met]] = self._branch(free, records[:, hopeful[met]], chosen, clauses[1:])
        needy = hopeful[~met]
        cores[needy] = fields_of(fixed)
        for atom in clauses[0]:
            if atom.fields & free and needy.size:
                own = self._branch(free, records[:, needy], (*chosen, atom), clauses[1:])
                cores[needy] |= own  # FEASIBLE has every bit set
                needy = needy[own != FEASIBLE]
        return cores

    def _implied(self, free: int, records: Floats, chosen: tuple[Atom, ...]) -> Cores:
        cores = np.full(records.shape[1], FEASIBLE, self.projections.kind)
        if chosen and any(category(chosen, field) is None for field in members(chosen[-1].fields)):
            return np.zeros_like(cores)
        linear = [atom for atom in chosen if isinstance(atom, Linear)]
        for matrix, fields in self.projections.implied(free, linear):
            broken = matrix.broken(records)
            failing = broken.any(axis=0)
            cores[failing] = fields[broken[:, failing].argmax(axis=0)]
        return cores
