"""Whether changing some fields can make records satisfy the rules, for many records at once.

Where it cannot, the answer is a core: other fields, at least one of which must change as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dq_hb.logic.atoms import (
    Atom,
    Clause,
    contradict,
    fields_of,
    holds,
    is_linear,
    linear_among,
    members,
)
from dq_hb.logic.elimination import TooHardError
from dq_hb.logic.projections import Projections
from dq_hb.stats import Floats, Ints, Mask

Cores = NDArray[Any]
# What stands for a core when the fields do suffice. Every bit is set, so it absorbs any union.
FEASIBLE = -1
# The core when no other field would help.
HOPELESS = 0
_MOST_BRANCHES = 2000
# Each conditional clause takes a level of recursion.
_MOST_CONDITIONALS = 200


@dataclass(eq=False)
class Examiner:
    """Some records, in which a missing value may hold any finite number, and their rules.

    Attributes:
        conditionals: The clauses that are not plainly linear, shortest first.
        clause_fields: Each clause's fields, fewest first, and then `FEASIBLE`.
        broken: A row per record, true for the clauses that it breaks. The last column is always
            true, so that a search along a row ends at `FEASIBLE`.
        branches: How many branches the present question has taken.
    """

    records: Floats
    projections: Projections
    conditionals: list[Clause]
    clause_fields: Cores
    broken: Mask
    branches: int = 0

    @classmethod
    def of(cls, clauses: Sequence[Clause], records: Floats, projections: Projections) -> Self:
        clauses = sorted(clauses, key=lambda clause: fields_of(clause).bit_count())
        broken = [~holds(clause, records) for clause in clauses]
        broken.append(np.ones(records.shape[1], bool))
        return cls(
            records=records,
            projections=projections,
            conditionals=sorted((clause for clause in clauses if not is_linear(clause)), key=len),
            clause_fields=np.array([*map(fields_of, clauses), FEASIBLE], projections.set_dtype),
            broken=np.array(broken).T.copy(),
        )

    def cores(self, free: int, rows: Ints) -> Cores:
        """A core for each of the records, or `FEASIBLE`."""
        # A broken clause that has no free field is a core as it stands.
        untouched = (self.clause_fields & free) == 0
        untouched[-1] = True
        cores: Cores = self.clause_fields[(self.broken[rows] & untouched).argmax(axis=1)]
        hopeful = np.flatnonzero(cores == FEASIBLE)
        if free and hopeful.size:
            self.branches = 0
            touched = [clause for clause in self.conditionals if fields_of(clause) & free]
            cores[hopeful] = self._branch(free, self.records[:, rows[hopeful]], (), touched)
        return cores

    def core(self, row: int, free: int) -> int:
        """A core for one record, or `FEASIBLE`."""
        return int(self.cores(free, np.array([row]))[0])

    def _branch(
        self, free: int, records: Floats, chosen: tuple[Atom, ...], clauses: Sequence[Clause]
    ) -> Cores:
        """The cores if the `chosen` atoms are to hold, and one atom of each of the clauses."""
        self.branches += 1
        if self.branches > _MOST_BRANCHES or len(clauses) > _MOST_CONDITIONALS:
            raise TooHardError
        cores = self._cores_given(free, records, chosen)
        hopeful = np.flatnonzero(cores == FEASIBLE)
        if not (clauses and hopeful.size):
            return cores

        clause, *later = clauses
        fixed_atoms = tuple(atom for atom in clause if not atom.fields & free)
        is_met = holds(fixed_atoms, records[:, hopeful])
        if is_met.any():
            met = hopeful[is_met]
            cores[met] = self._branch(free, records[:, met], chosen, later)
        unmet = hopeful[~is_met]
        cores[unmet] = fields_of(fixed_atoms)
        for atom in clause:
            if atom.fields & free and unmet.size:
                with_atom = self._branch(free, records[:, unmet], (*chosen, atom), later)
                cores[unmet] |= with_atom
                unmet = unmet[with_atom != FEASIBLE]
        return cores

    def _cores_given(self, free: int, records: Floats, chosen: tuple[Atom, ...]) -> Cores:
        """The cores by the linear rules and the chosen atoms, of which only the last is new."""
        cores: Cores = np.full(records.shape[1], FEASIBLE, self.projections.set_dtype)
        for field in members(fields_of(chosen[-1:])):
            if contradict(chosen, field):
                return np.full_like(cores, HOPELESS)
        for projection in self.projections.implied(free, linear_among(chosen)):
            broken = projection.matrix.broken(records)
            failing = broken.any(axis=0)
            cores[failing] = projection.fields[broken[:, failing].argmax(axis=0)]
        return cores
