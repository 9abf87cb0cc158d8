"""The nearest-neighbour imputation methodology (NIM)."""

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
from dq_hb.imputation.donor import coordinates
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import LOCKED_WEIGHT, Worksheet
from dq_hb.logic.atoms import ONE, Atom, Clause, Linear, fields_of, holds, members
from dq_hb.logic.cores import FEASIBLE, Cores
from dq_hb.logic.localisation import search
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import split
from dq_hb.stats.multivariate.neighbours import nearest

_SECONDS = 60


class NIM(Imputer):
    """Find near records that pass, and copy the fewest of one's values that make a record pass.

    It chooses the fields itself, so it needs no `Locate`, and may change more than that would.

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
        if self.household_rules and not (RulesEdit(self.household_rules) and self.household):
            raise ValueError("household_rules needs household")

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.by, *filter(None, [self.household]))

    def impute(self, sheet: Worksheet) -> None:
        codes: Ints = np.arange(len(sheet.panel))
        if self.household:
            codes = sheet.panel.strata((self.household,)).groups.codes
        across = self._across(sheet)
        for rows in sheet.strata(self.by):
            rows = rows[np.argsort(codes[rows], kind="stable")]
            sizes = np.bincount(codes[rows])[codes[rows]]
            for size, own in enumerate(split(sizes, sizes.max(initial=0) + 1)):
                if own.size:
                    self._mend(sheet, rows[own].reshape(-1, size).T, _clauses(sheet, size, across))

    def _across(self, sheet: Worksheet) -> list[Clause]:
        """The household's rules, with a field numbered by its person and then its column."""
        if not self.household_rules:
            return []
        logic, fields, categories = RulesEdit(self.household_rules).logic, {}, {}
        for field, text in enumerate(logic.fields):
            name, _, person = text.rpartition(".")
            if not (person.isdigit() and int(person)):
                raise DefinitionError(f"{text!r} should name a column and a person, such as age.1")
            place = sheet.place(name)
            if (field in logic.categories) != (place in sheet.levels):
                raise DefinitionError(
                    f"{text!r} is used as text in one place and a number in another"
                )
            fields[field] = (int(person) - 1) * len(sheet.columns) + place
            levels = sheet.levels.get(place, [])
            levels += [own for own in logic.categories.get(field, ()) if own not in levels]
            categories[field] = [levels.index(own) for own in logic.categories.get(field, ())]
        return [
            tuple(_moved(atom, fields, categories) for atom in clause) for clause in logic.clauses
        ]

    def _mend(self, sheet: Worksheet, people: Ints, clauses: list[Clause]) -> None:
        """`people` has a column of rows for each record."""
        count = len(sheet.columns)

        def stacked(cells: NDArray[Any]) -> NDArray[Any]:
            return cells[:, people].swapaxes(0, 1).reshape(-1, people.shape[1])

        records, clean, locked = map(stacked, (sheet.values, sheet.clean, sheet.locked))
        holes = np.isnan(records)
        passing = ~holes.any(axis=0) & np.all(
            [holds(own, np.nan_to_num(records)) for own in clauses], axis=0
        )
        recipients, donors = (
            np.flatnonzero(~passing),
            sheet.rng.permutation(np.flatnonzero(passing & clean.all(axis=0))),
        )
        if not (recipients.size and donors.size):
            return
        x = np.hstack(
            [
                coordinates(own, own[donors], categorical=field % count in sheet.levels)
                for field, own in enumerate(records)
            ]
        )
        candidates = donors[nearest(x[recipients], x[donors], self.tries)[0]]
        ours, theirs = (
            records[:, recipients.repeat(candidates.shape[1])],
            records[:, candidates.ravel()],
        )
        copied = _fewest(clauses, ours, theirs).reshape(len(records), *candidates.shape)
        costs = (copied * np.where(locked[:, recipients, None], LOCKED_WEIGHT, 1)).sum(axis=0)
        best, units = costs.argmin(axis=1), np.arange(recipients.size)  # a tie goes to the nearer
        chosen, copied = (
            candidates[units, best],
            copied[:, units, best] & (costs.min(axis=1) < LOCKED_WEIGHT),
        )
        cells = np.zeros_like(sheet.opened)
        for field, marks in enumerate(copied):
            cells[field % count, people[field // count, recipients[marks]]] = True
        sheet.open(cells)
        for field, marks in enumerate(copied):
            rows, givers = (people[field // count, own[marks]] for own in (recipients, chosen))
            sheet.fill(field % count, rows, records[field, chosen[marks]], givers)


def _clauses(sheet: Worksheet, size: int, across: list[Clause]) -> list[Clause]:
    """The rules for a record of so many people: each one's own, and those among them."""
    count, clauses = len(sheet.columns), []
    for person in range(size if sheet.rules else 0):
        fields = {field: person * count + field for field in range(count)}
        clauses += [tuple(_moved(atom, fields) for atom in own) for own in sheet.logic.clauses]
    return clauses + [clause for clause in across if not fields_of(clause) >> size * count]


def _moved(
    atom: Atom, fields: dict[int, int], categories: dict[int, list[int]] | None = None
) -> Atom:
    if isinstance(atom, Linear):
        return Linear.of({(fields | {ONE: ONE})[field]: n for field, n in atom.terms}, atom.sense)
    codes = (
        frozenset(categories[atom.field][own] for own in atom.categories)
        if categories
        else atom.categories
    )
    return replace(atom, field=fields[atom.field], categories=codes)


def _fewest(clauses: Sequence[Clause], ours: Floats, theirs: Floats) -> Mask:
    """For each pair of records, the fewest values to copy for ours to pass, as theirs does."""

    kind = np.int64 if len(ours) < 62 else object
    bits = np.array([1 << field for field in range(len(ours))], kind)
    clauses = sorted(clauses, key=lambda clause: fields_of(clause).bit_count())
    differing = bits @ (ours != theirs)

    def cores(free: int, rows: Ints) -> Cores:
        records, found = ours[:, rows], np.full(rows.size, FEASIBLE, kind)
        fields = list(members(free))
        records[fields] = theirs[:, rows][fields]
        for clause in clauses:
            broken = (found == FEASIBLE) & ~holds(clause, records)
            found[broken] = differing[rows[broken]] & (fields_of(clause) & ~free)
            if (found != FEASIBLE).all():
                break
        return found

    found, _ = search(cores, bits @ np.isnan(ours), np.ones(len(ours)), time.monotonic() + _SECONDS)
    sets = differing.copy()  # if time runs out, the whole donor will do
    for free, rows in reversed(found):
        sets[rows] = free
    copied: Mask = ((sets & differing) & bits[:, None]) != 0
    return copied
