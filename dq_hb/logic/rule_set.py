"""A set of rules, and how they bear on each other."""

import ast
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from dq_hb.errors import DefinitionError, listing, located
from dq_hb.logic.atoms import (
    BLANK,
    Clause,
    Given,
    Linear,
    Matrix,
    Member,
    breaks,
    fields_of,
    fields_of_clauses,
    has_product,
    holds,
    is_linear,
    linked,
)
from dq_hb.logic.cores import FEASIBLE, Examiner
from dq_hb.logic.edges import Edges
from dq_hb.logic.elimination import TooHardError
from dq_hb.logic.localisation import grouped
from dq_hb.logic.parsing import Parser
from dq_hb.logic.projections import Projections
from dq_hb.logic.solver import satisfiable
from dq_hb.logic.syntax import family, tree_of
from dq_hb.stats import Floats, Ints, Mask

_MOST_CACHED_EDGES = 10_000
_MOST_CACHED_SIGNS = 4
# Up to so many fields are always quick to eliminate.
_FEW_FIELDS = 6
# How much of a rule an error quotes.
_MOST_QUOTED = 200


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
        fields: The names of the fields, in the order of their numbers.
        categories: For each field that is text or yes/no, the categories that are named.
        yes_no: The fields whose categories are false and true.
        optional: The fields in which a blank is an answer, and no gap.
        untyped: The fields of which the rules only ask whether they are given.
    """

    rules: dict[str, list[Clause]]
    fields: list[str]
    categories: dict[int, list[str]]
    yes_no: frozenset[int]
    optional: list[int]
    untyped: frozenset[int]

    @classmethod
    def parse(
        cls, texts: Mapping[str, str], tolerance: float, coarse: frozenset[str] = frozenset()
    ) -> Self:
        """Read some rules by name. They are refused if no record could satisfy them all.

        `coarse` are the columns that are stored as 32-bit floats.
        """
        trees = list(_trees(texts))
        parser = Parser.of((tree for _, tree in trees), tolerance, coarse)
        rules: dict[str, list[Clause]] = {}
        for name, tree in trees:
            with located(_place(name)):
                clauses = parser.parse(tree)
                if not fields_of_clauses(clauses):
                    raise DefinitionError("depends on no column")
            rules.setdefault(name, []).extend(clauses)
        rule_set = cls(
            rules=rules,
            fields=list(parser.numbers),
            categories=parser.categories,
            yes_no=parser.yes_no,
            optional=parser.optional,
            untyped=frozenset(parser.numbers.values() - parser.kinds.keys()),
        )
        rule_set._require_satisfiable()
        return rule_set

    def _require_satisfiable(self) -> None:
        for names in self._parts:
            if not satisfiable(self._solvable_of(names), exactly=True):
                conflict = [repr(name) for name in self._smallest_conflict(names, [])]
                raise DefinitionError(f"no record can satisfy all of {listing(conflict, most=20)}")

    @cached_property
    def clauses(self) -> list[Clause]:
        """The clauses of all of the rules, each once."""
        clauses = [clause for clauses in self.rules.values() for clause in clauses]
        # A field that must always be given excuses nothing by being blank, so its rules are linear.
        alone = [clause[0] for clause in clauses if len(clause) == 1]
        barred = {
            Given(atom.field, False) for atom in alone if isinstance(atom, Given) and atom.given
        }
        if barred:
            clauses = [tuple(atom for atom in clause if atom not in barred) for clause in clauses]
        return list(dict.fromkeys(clauses))

    @cached_property
    def products(self) -> list[Clause]:
        """The clauses that multiply fields."""
        return [clause for clause in self.clauses if has_product(clause)]

    @cached_property
    def solvable(self) -> list[Clause]:
        """The clauses that do not."""
        return [clause for clause in self.clauses if not has_product(clause)]

    @cached_property
    def without_products(self) -> "RuleSet":
        """These rules, as far as elimination and the solver can meet them."""
        return replace(self, rules={"": self.solvable}) if self.products else self

    @cached_property
    def conditionals(self) -> list[Clause]:
        """The clauses that are not plainly linear."""
        return [clause for clause in self.clauses if not is_linear(clause)]

    @cached_property
    def conditional_fields(self) -> int:
        """The fields on whose values some clause other than a plainly linear one has a say."""
        atoms = [atom for clause in self.conditionals for atom in clause]
        return fields_of(atom for atom in atoms if not (isinstance(atom, Given) and atom.given))

    @cached_property
    def projections(self) -> Projections:
        return Projections.of(self.clauses, len(self.fields))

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

    def _solvable_of(self, names: Iterable[str]) -> list[Clause]:
        clauses = [clause for name in names for clause in self.rules[name]]
        return [clause for clause in clauses if not has_product(clause)]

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
            if not satisfiable(given + self._solvable_of(others), exactly=not given):
                needed = others
        return needed

    @cached_property
    def redundant(self) -> dict[str, list[str]]:
        """The rules that can all be dropped, each with some others that imply it."""
        implied_by: dict[str, list[str]] = {}
        for names in self._parts:
            for name in reversed(names):
                others = [other for other in names if other != name and other not in implied_by]
                if (needed := self._implying(name, others)) is not None:
                    implied_by[name] = needed
        return {name: implied_by[name] for name in self.rules if name in implied_by}

    def _implying(self, name: str, others: list[str]) -> list[str] | None:
        """Some of the other rules that imply one, or None if they are not known to."""
        if any(map(has_product, self.rules[name])):
            return None
        negations: list[list[Clause]] = [
            [tuple(atom.opposites()) for atom in clause] for clause in self.rules[name]
        ]
        # The solver knows nothing of a yes/no field's having no third answer.
        answers: list[Clause] = [(Member(field, frozenset([0, 1]), True),) for field in self.yes_no]
        if any(satisfiable(given + answers + self._solvable_of(others)) for given in negations):
            return None
        conflicts = [self._smallest_conflict(others, given + answers) for given in negations]
        return [other for other in others if any(other in conflict for conflict in conflicts)]

    def broken(self, records: Floats) -> Mask:
        """Whether each record breaks each rule, with a row per rule.

        A clause counts only in the records that have no gap in its fields.
        """
        broken = np.zeros((len(self.rules), records.shape[1]), bool)
        for row, clauses in enumerate(self.rules.values()):
            for clause in clauses:
                broken[row] |= breaks(clause, records)
        return broken

    def with_blanks(self, records: Floats) -> Floats:
        """The records with `BLANK`, and no gap, for each blank of an optional field."""
        if not self.optional:
            return records
        records = records.copy()
        values = records[self.optional]
        records[self.optional] = np.where(np.isnan(values), BLANK, values + 0)
        return records

    def required_blanks(self, records: Floats) -> Mask:
        """The blank cells that a broken rule says must be given."""
        required = np.zeros(records.shape, bool)
        for clause in self.conditionals:
            if fields := [atom.field for atom in clause if isinstance(atom, Given) and atom.given]:
                required[fields] |= breaks(clause, records)
        return required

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
        """Whether changing some fields could make each record pass. True if too hard to say.

        Rules with products have no say.
        """
        records = np.nan_to_num(records, nan=0, posinf=0, neginf=0)
        examiner = Examiner.of(self.solvable, records, self.projections)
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


def _trees(texts: Mapping[str, str]) -> Iterator[tuple[str, ast.expr]]:
    """Each rule's name and tree. A family gives one for each member, named so as to tell which."""
    for name, text in texts.items():
        with located(_place(name)):
            for member in family(text):
                if not member.choices:
                    member_name = name
                elif name == text:
                    member_name = member.rule
                else:
                    member_name = f"{name} ({', '.join(member.choices)})"
                yield member_name, tree_of(member.rule)


def _place(name: str) -> str:
    return f"rule {name[:_MOST_QUOTED]!r}" + ("..." if len(name) > _MOST_QUOTED else "")
