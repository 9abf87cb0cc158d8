"""A set of rules, and how they bear on each other."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np

from dq_hb.errors import DefinitionError, listing, located
from dq_hb.logic.atoms import Clause, Linear, Matrix, fields_of, holds, linked, members
from dq_hb.logic.cores import FEASIBLE, Examiner, Projections, is_linear
from dq_hb.logic.edges import Edges
from dq_hb.logic.elimination import TooHardError
from dq_hb.logic.localisation import grouped
from dq_hb.logic.parsing import Parser
from dq_hb.logic.solver import satisfiable
from dq_hb.stats import Floats, Ints, Mask

_MOST_EDGES = 10_000
# The rules are quickly projected past so many fields.
_FEW_FIELDS = 6


def is_hard(free: int) -> bool:
    """Whether work on a set of fields must keep to the time limit."""
    return free.bit_count() > _FEW_FIELDS


class RuleSet:
    """Rules by name. They are refused if no record could satisfy them all."""

    def __init__(self, rules: Mapping[str, str], tolerance: float) -> None:
        parser = Parser(tolerance)
        self.rules: dict[str, list[Clause]] = {}
        self._negations: dict[str, list[Clause]] = {}
        for name, text in rules.items():
            with located(f"rule {name!r}"):
                self.rules[name], self._negations[name] = parser.parse(text)
        self.fields, self.categories = parser.fields, parser.categories
        self._prepare()
        for names in self._parts:
            if not satisfiable(self._of(names), exactly=True):
                conflict = [repr(name) for name in self._fewest(names, [])]
                raise DefinitionError(f"no record can satisfy all of {listing(conflict, most=20)}")

    def with_signs(self, signs: Sequence[int]) -> "RuleSet":
        """The same rules, with some fields also kept from being negative (1) or positive (-1)."""
        return self._with_signs(tuple(signs))

    def _add_signs(self, signs: tuple[int, ...]) -> "RuleSet":
        atoms = [Linear(((field, -sign),), "<=") for field, sign in enumerate(signs) if sign]
        if not (added := [(atom,) for atom in atoms if (atom,) not in self.clauses]):
            return self
        signed = copy.copy(self)
        signed.rules = self.rules | {"(signs)": list(added)}
        signed._prepare()
        return signed

    def _prepare(self) -> None:
        self.clauses = list(dict.fromkeys(self._of(self.rules)))
        self.projections = Projections(self.clauses)
        self._linear = Matrix(self.projections.atoms)
        self._edges = lru_cache(_MOST_EDGES)(self._find_edges)
        self._with_signs = lru_cache(4)(self._add_signs)

    def _of(self, names: Iterable[str]) -> list[Clause]:
        return [clause for name in names for clause in self.rules[name]]

    def fields_of(self, name: str) -> int:
        return fields_of(atom for clause in self.rules[name] for atom in clause)

    @cached_property
    def _parts(self) -> list[list[str]]:
        """The rules in groups that have no field in common."""
        parts = linked(map(self.fields_of, self.rules))
        return [[name for name in self.rules if self.fields_of(name) & part] for part in parts]

    def _fewest(self, names: Sequence[str], given: list[Clause]) -> list[str]:
        """Of some rules that cannot all hold along with `given`, a set that has none to spare."""
        needed = list(names)
        for name in names:
            if not satisfiable(
                given + self._of(others := [own for own in needed if own != name]),
                exactly=not given,
            ):
                needed = others
        return needed

    @cached_property
    def redundant(self) -> dict[str, list[str]]:
        """The rules that can all be dropped, each with some others that imply it."""
        found: dict[str, list[str]] = {}
        for names in self._parts:
            for name in reversed(names):
                others = [own for own in names if own != name and own not in found]
                if not satisfiable(self._negations[name] + self._of(others)):
                    found[name] = self._fewest(others, self._negations[name])
        return {name: found[name] for name in self.rules if name in found}

    def broken(self, records: Floats) -> Mask:
        """A row per rule. One with a missing value is broken only if a clause fails without it."""
        known = np.isfinite(records)
        records = np.where(known, records, 0)

        def fails(clause: Clause) -> Mask:
            failing: Mask = ~holds(clause, records) & known[list(members(fields_of(clause)))].all(
                axis=0
            )
            return failing

        return np.array([np.any([*map(fails, clauses)], axis=0) for clauses in self.rules.values()])

    def satisfied(self, records: Floats) -> Mask:
        """Whether each record breaks no rule, as far as its values go."""
        known = np.isfinite(records[: len(self.fields)])
        if not known.all():
            return ~np.asarray(self.broken(records).any(axis=0))
        broken = np.asarray(self._linear.broken(records).any(axis=0))
        for clause in self.clauses:
            broken |= False if is_linear(clause) else ~holds(clause, records)
        return ~broken

    def by_gaps(self, gaps: Mask, *, complete: bool = False) -> Iterator[tuple[int, Ints]]:
        """Each set of fields that some records have marked, and those records.

        The ones with no mark are left out, unless the list is to be `complete`.
        """
        rows = np.flatnonzero(gaps.any(axis=0) | complete)
        bits = np.array([1 << field for field in range(len(gaps))], self.projections.kind)
        return grouped(bits @ gaps[:, rows], rows)

    def repairable(self, records: Floats, free: int) -> Mask:
        """Whether changing some fields could make each record pass. True if too hard to say."""
        records = np.nan_to_num(records, nan=0, posinf=0, neginf=0)
        try:
            cores = Examiner(self.clauses, records, self.projections).cores(
                free, np.arange(records.shape[1])
            )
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
            return self._edges(field, free, tuple(chosen)).interval(records)
        except TooHardError:
            return None

    def _find_edges(self, field: int, free: int, chosen: tuple[Linear, ...]) -> Edges:
        others, bit = free & ~(1 << field), 1 << field
        atoms = [atom for atom in (*self.projections.atoms, *chosen) if not atom.fields & others]
        for matrix, _ in self.projections.implied(others, chosen):
            atoms += matrix.atoms
        return Edges([atom for atom in atoms if atom.fields & bit], field)

    @cached_property
    def conditional(self) -> int:
        """The fields that are in some rule other than a plain linear one."""
        return fields_of(
            atom for clause in self.clauses if not is_linear(clause) for atom in clause
        )
