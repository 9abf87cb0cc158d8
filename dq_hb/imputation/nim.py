"""The nearest-neighbour imputation methodology (NIM).

A record is a household, or else one row. Its fields are numbered by person, and then by column.
Sets of fields are held as the bits of an integer.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dq_hb.edits.rules.edit import RulesEdit
from dq_hb.engine.model import EMPTY, Several
from dq_hb.errors import DefinitionError
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.pool import MatchingVariable
from dq_hb.imputation.worksheet import LOCKED_WEIGHT, Worksheet
from dq_hb.logic.atoms import (
    ONE,
    Atom,
    Clause,
    Given,
    Linear,
    Polynomial,
    fields_of,
    holds,
    is_blank,
    members,
)
from dq_hb.logic.cores import FEASIBLE, Cores
from dq_hb.logic.localisation import search
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import split
from dq_hb.stats.multivariate.neighbours import nearest

# The search for the fewest values stops after this long, and the whole donor is then taken.
_SEARCH_SECONDS = 60
# Sets of fewer fields fit in a 64-bit integer. Larger ones need Python's integers.
_MACHINE_FIELDS = 62


class NIM(Imputer):
    """Find near records that pass, and copy the fewest of one's values that make a record pass.

    It chooses the fields itself, so it needs no `Locate`, and may change more than that would.

    This approximates CANCEIS from published descriptions, and has not been checked against it.

    Attributes:
        by: The columns whose values form the strata.
        tries: How many of the nearest donors to try.
        household: A column that groups rows, in their order, into one record. Its donor is a
            household of the same size.
        household_rules: Rules across a household's rows, in which `age.2` is the second one's age.
    """

    kind: ClassVar[str] = "nim"
    any_column: ClassVar[bool] = True

    by: Several[str] = EMPTY
    tries: int = Field(default=10, ge=1, le=1000)
    household: str | None = None
    household_rules: Several[str] = EMPTY

    def model_post_init(self, context: Any, /) -> None:
        if self.household_rules:
            RulesEdit(self.household_rules)  # refuses rules that cannot be read
            if not self.household:
                raise ValueError("household_rules needs household")

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.by, self.household) if self.household else self.by

    def impute(self, sheet: Worksheet) -> None:
        households: Ints = np.arange(len(sheet.panel))
        if self.household:
            households = sheet.panel.strata((self.household,)).groups.codes
        household_clauses = self._household_clauses(sheet)
        for rows in sheet.strata(self.by):
            rows = rows[np.argsort(households[rows], kind="stable")]
            sizes = np.bincount(households[rows])[households[rows]]
            for size, of_size in enumerate(split(sizes, sizes.max(initial=0) + 1)):
                if of_size.size:
                    people = rows[of_size].reshape(-1, size).T
                    self._repair(sheet, people, _record_clauses(sheet, size, household_clauses))

    def _household_clauses(self, sheet: Worksheet) -> list[Clause]:
        """The household's rules, with fields and categories numbered as in a record."""
        if not self.household_rules:
            return []
        logic = RulesEdit(self.household_rules).logic
        fields = {}
        categories = {}
        for field, text in enumerate(logic.fields):
            name, _, person = text.rpartition(".")
            if not person.isdigit() or int(person) == 0:
                raise DefinitionError(f"{text!r} should name a column and a person, such as age.1")
            place = sheet.place(name)
            if field in logic.optional and place not in sheet.optional:
                raise DefinitionError(
                    f"{text!r} may be blank only if the rules for each person allow that too"
                )
            if field in logic.yes_no and not (sheet.rules and place in sheet.logic.yes_no):
                raise DefinitionError(
                    f"{text!r} can be yes or no only if the rules for each person use it so too"
                )
            if field not in logic.untyped and (field in logic.categories) != (
                place in sheet.levels
            ):
                raise DefinitionError(
                    f"{text!r} is used as text in one place and a number in another"
                )
            fields[field] = (int(person) - 1) * len(sheet.columns) + place
            if field in logic.categories and field not in logic.yes_no:
                named = logic.categories[field]
                levels = sheet.levels[place]
                levels.extend([category for category in named if category not in levels])
                categories[field] = [levels.index(category) for category in named]
        return [_renumbered(clause, fields, categories) for clause in logic.clauses]

    def _repair(self, sheet: Worksheet, people: Ints, clauses: list[Clause]) -> None:
        """Repair the records of one size. `people` has their rows, by `[person, record]`."""
        records = _as_records(sheet.values, people)
        complete = ~np.isnan(records).any(axis=0)
        clauses_hold = [holds(clause, np.nan_to_num(records)) for clause in clauses]
        passing = complete & np.all(clauses_hold, axis=0)
        clean = _as_records(sheet.clean, people).all(axis=0)
        recipients = np.flatnonzero(~passing)
        donors = sheet.rng.permutation(np.flatnonzero(passing & clean))
        if not (recipients.size and donors.size):
            return

        candidates = self._nearest(sheet, records, recipients, donors)
        failing = records[:, recipients.repeat(candidates.shape[1])]
        to_copy = _fewest_to_copy(clauses, failing, records[:, candidates.ravel()])
        to_copy = to_copy.reshape(len(records), *candidates.shape)
        locked = _as_records(sheet.locked, people)[:, recipients, None]
        costs = np.where(to_copy, np.where(locked, LOCKED_WEIGHT, 1), 0).sum(axis=0)
        best = costs.argmin(axis=1)  # a tie goes to the nearer
        spares_locked = costs.min(axis=1) < LOCKED_WEIGHT
        positions = np.arange(recipients.size)
        copied = to_copy[:, positions, best] & spares_locked
        _copy(sheet, copied, people[:, recipients], people[:, candidates[positions, best]])

    def _nearest(self, sheet: Worksheet, records: Floats, recipients: Ints, donors: Ints) -> Ints:
        """A row for each recipient with its nearest donors, nearest first."""
        coordinates = []
        for field, values in enumerate(records):
            place = field % len(sheet.columns)
            variable = MatchingVariable(values, is_categorical=place in sheet.levels)
            coordinates.append(variable.coordinates(slice(None), donors))
        points = np.hstack(coordinates)
        chosen, _ = nearest(points[recipients], points[donors], self.tries)
        return donors[chosen]


def _as_records(cells: NDArray[Any], people: Ints) -> NDArray[Any]:
    """Cells by `[place, row]` rearranged by `[field, record]`."""
    return cells[:, people].swapaxes(0, 1).reshape(-1, people.shape[1])


def _copy(sheet: Worksheet, copied: Mask, recipient_rows: Ints, donor_rows: Ints) -> None:
    """Copy the fields marked by `[field, record]`, between rows given by `[person, record]`."""
    by_person = copied.reshape(len(recipient_rows), len(sheet.columns), -1)
    cells = np.zeros_like(sheet.opened)
    for rows, marks in zip(recipient_rows, by_person, strict=True):
        cells[:, rows] = marks
    sheet.open(cells)
    for rows, donors, marks in zip(recipient_rows, donor_rows, by_person, strict=True):
        for place, taken in enumerate(marks):
            sheet.fill(place, rows[taken], sheet.values[place, donors[taken]], donors[taken])


def _record_clauses(sheet: Worksheet, size: int, household_clauses: list[Clause]) -> list[Clause]:
    """The rules for a record of so many people: each person's, and those between them."""
    columns = len(sheet.columns)
    clauses = []
    if sheet.rules:
        for person in range(size):
            fields = {place: person * columns + place for place in range(columns)}
            clauses += [_renumbered(clause, fields, {}) for clause in sheet.logic.clauses]
    # A rule about a third person says nothing of a household of two.
    for clause in household_clauses:
        if fields_of(clause).bit_length() <= size * columns:
            clauses.append(clause)
    return clauses


def _renumbered(clause: Clause, fields: dict[int, int], categories: dict[int, list[int]]) -> Clause:
    """A clause with new numbers for its fields, and for the categories of some of them."""
    fields = fields | {ONE: ONE}
    atoms: list[Atom] = []
    for atom in clause:
        if isinstance(atom, Linear):
            terms = {fields[field]: coefficient for field, coefficient in atom.terms}
            atoms.append(Linear.of(terms, atom.sense, atom.rounding))
        elif isinstance(atom, Polynomial):
            products = [(tuple(map(fields.__getitem__, factors)), n) for factors, n in atom.terms]
            atoms.append(replace(atom, terms=tuple(products)))
        elif isinstance(atom, Given) or atom.field not in categories:
            atoms.append(replace(atom, field=fields[atom.field]))
        else:
            codes = frozenset(categories[atom.field][code] for code in atom.categories)
            atoms.append(replace(atom, field=fields[atom.field], categories=codes))
    return tuple(atoms)


def _fewest_to_copy(clauses: Sequence[Clause], failing: Floats, donors: Floats) -> Mask:
    """For each failing record, the fewest fields to copy from its donor for it to pass."""
    field_count = len(failing)
    set_type = np.int64 if field_count < _MACHINE_FIELDS else object
    bits = np.array([1 << field for field in range(field_count)], set_type)
    shortest_first = sorted(clauses, key=lambda clause: fields_of(clause).bit_count())
    differing = bits @ ((failing != donors) | (is_blank(failing) != is_blank(donors)))

    def cores_after_copying(copied: int, pairs: Ints) -> Cores:
        """For each pair, the fields of which one more must be copied, or `FEASIBLE`."""
        fields = list(members(copied))
        records = failing[:, pairs]
        records[fields] = donors[:, pairs][fields]
        cores = np.full(pairs.size, FEASIBLE, set_type)
        for clause in shortest_first:
            broken = (cores == FEASIBLE) & ~holds(clause, records)
            cores[broken] = differing[pairs[broken]] & (fields_of(clause) & ~copied)
            if (cores != FEASIBLE).all():
                break
        return cores

    missing = bits @ np.isnan(failing)
    deadline = time.monotonic() + _SEARCH_SECONDS
    solutions, _ = search(cores_after_copying, missing, np.ones(field_count), deadline)
    fewest = differing.copy()
    # In reverse, so that a pair keeps the first solution that was found for it.
    for fields, pairs in reversed(solutions):
        fewest[pairs] = fields
    to_copy: Mask = ((fewest & differing) & bits[:, None]) != 0
    return to_copy
