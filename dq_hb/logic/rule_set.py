"""A set of rules, and how they bear on each other."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from dq_hb.errors import DefinitionError, listing, located
from dq_hb.logic.atoms import (
    Clause,
    Linear,
    Matrix,
    fields_of,
    fields_of_clauses,
    holds,
    is_linear,
    linked,
    members,
)
from dq_hb.logic.cores import FEASIBLE, Examiner
from dq_hb.logic.edges import Edges
from dq_hb.logic.elimination import TooHardError
from dq_hb.logic.localisation import grouped
from dq_hb.logic.parsing import Parser
from dq_hb.logic.projections import Projections
from dq_hb.logic.solver import satisfiable
from dq_hb.stats import Floats, Ints, Mask

_MOST_CACHED_EDGES = 10_000
_MOST_CACHED_SIGNS = 4
# Up to so many fields are always quick to eliminate.
_FEW_FIELDS = 6


def is_hard(free: int) -> bool:
    """Whether work on a set of fields must keep to the time limit."""
    return free.bit_count() > _FEW_FIELDS


def is_late(free: int, deadline: float) -> bool:
    """Whether work on a set of fields must be given up for want of time."""
    return is_hard(free) and time.monotonic() > deadline


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Parsed rules, and what follows from them.

    Attributes:
        rules: Each rule's clauses, by its name.
        negations: The clauses of each rule's negation.
        fields: The names of the fields, in the order of their numbers.
        categories: For each field that is compared with text, the categories that are named.
    """

    rules: dict[str, list[Clause]]
    negations: dict[str, list[Clause]]
    fields: list[str]
    categories: dict[int, list[str]]

    @classmethod
    def parse(cls, texts: Mapping[str, str], tolerance: float) -> Self:
        """Read some rules by name. They are refused if no record could satisfy them all."""
        parser = Parser(tolerance)
        rules, negations = {}, {}
        for name, text in texts.items():
            with located(f"rule {name!r}"):
                rules[name], negations[name] = parser.parse(text)
        rule_set = cls(rules, negations, parser.fields, parser.categories)
        rule_set._require_satisfiable()
        return rule_set

    def _require_satisfiable(self) -> None:
        for names in self._parts:
            if not satisfiable(self._clauses_of(names), exactly=True):
                conflict = [repr(name) for name in self._smallest_conflict(names, [])]
                raise DefinitionError(f"no record can satisfy all of {listing(conflict, most=20)}")

    @cached_property
    def clauses(self) -> list[Clause]:
        """The clauses of all of the rules, each once."""
        return list(dict.fromkeys(self._clauses_of(self.rules)))

    @cached_property
    def conditionals(self) -> list[Clause]:
        """The clauses that are not plainly linear."""
        return [clause for clause in self.clauses if not is_linear(clause)]

    @cached_property
    def conditional_fields(self) -> int:
        return fields_of_clauses(self.conditionals)

    @cached_property
    def projections(self) -> Projections:
        return Projections.of(self.clauses)

    @cached_property
    def linear(self) -> Matrix:
        """The clauses that are plainly linear."""
        return Matrix.of(self.projections.atoms)

    def with_signs(self, signs: Sequence[int]) -> "RuleSet":
        """These rules, with some fields also kept from being negative (1) or positive (-1)."""
        return self._cached_with_signs(tuple(signs))

    @cached_property
    def _cached_with_signs(self) -> Callable[[tuple[int, ...]], "RuleSet"]:
        return lru_cache(_MOST_CACHED_SIGNS)(self._add_signs)

    def _add_signs(self, signs: tuple[int, ...]) -> "RuleSet":
        atoms = [Linear(((field, -sign),), "<=") for field, sign in enumerate(signs) if sign]
        added: list[Clause] = [(atom,) for atom in atoms if (atom,) not in self.clauses]
        return replace(self, rules=self.rules | {"(signs)": added}) if added else self

    def _clauses_of(self, names: Iterable[str]) -> list[Clause]:
        return [clause for name in names for clause in self.rules[name]]

    @cached_property
    def _parts(self) -> list[list[str]]:
        """The rules' names in groups that have no field in common."""
        fields = {name: fields_of_clauses(clauses) for name, clauses in self.rules.items()}
        return [
            [name for name in fields if fields[name] & part] for part in linked(fields.values())
        ]

    def _smallest_conflict(self, names: Sequence[str], given: list[Clause]) -> list[str]:
        """Of some rules that cannot all hold along with `given`, a set that has none to spare."""
        needed = list(names)
        for name in names:
            others = [other for other in needed if other != name]
            if not satisfiable(given + self._clauses_of(others), exactly=not given):
                needed = others
        return needed

    @cached_property
    def redundant(self) -> dict[str, list[str]]:
        """The rules that can all be dropped, each with some others that imply it."""
        implied_by: dict[str, list[str]] = {}
        for names in self._parts:
            for name in reversed(names):
                others = [other for other in names if other != name and other not in implied_by]
                if not satisfiable(self.negations[name] + self._clauses_of(others)):
                    implied_by[name] = self._smallest_conflict(others, self.negations[name])
        return {name: implied_by[name] for name in self.rules if name in implied_by}

    def broken(self, records: Floats) -> Mask:
        """Whether each record breaks each rule, with a row per rule.

        A clause counts only in the records that have all of its fields.
        """
        known = np.isfinite(records)
        records = np.where(known, records, 0)
        broken = np.zeros((len(self.rules), records.shape[1]), bool)
        for row, clauses in enumerate(self.rules.values()):
            for clause in clauses:
                has_fields = known[list(members(fields_of(clause)))].all(axis=0)
                broken[row] |= has_fields & ~holds(clause, records)
        return broken

    def satisfied(self, records: Floats) -> Mask:
        """Whether each record breaks no rule, as far as its values go."""
        if not np.isfinite(records[: len(self.fields)]).all():
            return ~np.asarray(self.broken(records).any(axis=0))
        passes: Mask = ~np.asarray(self.linear.broken(records).any(axis=0))
        for clause in self.conditionals:
            passes &= holds(clause, records)
        return passes

    def by_gaps(self, gaps: Mask, *, complete: bool = False) -> Iterator[tuple[int, Ints]]:
        """Each set of fields that some records have marked, and those records.

        The ones with no mark are left out, unless the list is to be `complete`.
        """
        rows = np.arange(gaps.shape[1]) if complete else np.flatnonzero(gaps.any(axis=0))
        bits = [1 << field for field in range(len(gaps))]
        return grouped(np.array(bits, self.projections.set_dtype) @ gaps[:, rows], rows)

    def repairable(self, records: Floats, free: int) -> Mask:
        """Whether changing some fields could make each record pass. True if too hard to say."""
        records = np.nan_to_num(records, nan=0, posinf=0, neginf=0)
        examiner = Examiner.of(self.clauses, records, self.projections)
        try:
            cores = examiner.cores(free, np.arange(records.shape[1]))
        except TooHardError:
            return np.ones(records.shape[1], bool)
        return np.asarray(cores == FEASIBLE)

    def interval(
        self, records: Floats, field: int, free: int, chosen: Sequence[Linear] = ()
    ) -> Floats | None:
        """The least and greatest value that the linear rules allow a field, with others free.

        The records must be repairable by changing those. None if it is too hard to say. `chosen`
        are further atoms to satisfy.
        """
        try:
            return self._cached_edges(field, free, tuple(chosen)).interval(records)
        except TooHardError:
            return None

    @cached_property
    def _cached_edges(self) -> Callable[[int, int, tuple[Linear, ...]], Edges]:
        return lru_cache(_MOST_CACHED_EDGES)(self._edges)

    def _edges(self, field: int, free: int, chosen: tuple[Linear, ...]) -> Edges:
        bit = 1 << field
        others = free & ~bit
        atoms = [atom for atom in (*self.projections.atoms, *chosen) if not atom.fields & others]
        for projection in self.projections.implied(others, chosen):
            atoms += projection.matrix.atoms
        return Edges.of([atom for atom in atoms if atom.fields & bit], field)
