"""Turning what a reviewer said into entries for the record, or refusing it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from dq_hb.data import yes_no
from dq_hb.data.table import Table, unit_name, unit_names
from dq_hb.edits.rules.edit import RulesEdit
from dq_hb.errors import ReviewError, listing, suggest
from dq_hb.reading.header import folded
from dq_hb.survey.archive.entries import MISSING, Cell, Unit, column_like, rows_of, spell
from dq_hb.survey.archive.fates import Lapse
from dq_hb.survey.review.decision import Decision, is_same, value_of
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.entries import Action

# One unit's flags: by the name of each check that flags it, the columns that the check suspects.
_Flags = dict[str, list[str]]


@dataclass(frozen=True)
class Proposal:
    """An entry that is not recorded yet.

    Attributes:
        decision: What the reviewer said.
        entry: The row for the record.
        cell: What it is about, or None if it only withdraws a decision that has lapsed.
        settles: The numbers of the lapsed decisions that it puts an end to.
    """

    decision: Decision
    entry: dict[str, Any]
    cell: Cell | None
    settles: list[int]


@dataclass(frozen=True)
class DecisionValidator:
    """Works out which values some decisions are about, and refuses those that do not fit.

    Attributes:
        review: The period as the reviewer saw it.
        rows: The rows of each unit that the decisions name.
        flags: The flags of each of those rows.
        superseded: Those units' rows in each earlier delivery.
        supplied: The final that the agency supplies, if it does.
    """

    review: Review
    rows: dict[str, list[int]]
    flags: dict[int, _Flags]
    superseded: list[pl.DataFrame]
    supplied: pl.DataFrame | None

    @classmethod
    def prepare(cls, review: Review, decisions: Sequence[Decision]) -> Self:
        """Look up what is needed for all of the decisions at once, as a sheet may have many."""
        units = [decision.unit.strip() for decision in decisions]
        rows_by_unit = rows_of(review.units, review.survey.key, units)
        rows = [row for unit_rows in rows_by_unit.values() for row in unit_rows]
        flags = _flags_of(review, rows)
        all_say_what_was_reviewed = all(decision.was is not None for decision in decisions)
        superseded = [] if all_say_what_was_reviewed else _in_earlier_deliveries(review, rows)
        final = review.archive.unamended_final(review.period)
        supplied = review.archive.table(final.version) if final and final.is_supplied else None
        return cls(review, rows_by_unit, flags, superseded, supplied)

    def proposals(self, decision: Decision) -> list[Proposal]:
        """An entry for each value that a decision is about. A refusal is a `ReviewError`."""
        if decision.action is Action.WITHDRAW and (lapses := self._lapses_meant(decision)):
            return [_withdrawal_of(lapse, decision) for lapse in lapses]
        row = self._row(decision.unit.strip())
        # To confirm that a unit sent nothing is to say that it has closed.
        if self._is_absent(row) and decision.action is Action.CONFIRM and not decision.column:
            decision = decision.replace(action=Action.CLOSED)
        if decision.action is Action.CLOSED and not self._is_absent(row):
            raise ReviewError("it has responded, so it is not closed")
        return [
            self._proposal(decision, Cell(row, column)) for column in self._columns(decision, row)
        ]

    def _is_absent(self, row: int) -> bool:
        return row >= len(self.review.reported)

    def _unit(self, row: int) -> Unit:
        return tuple(self.review.units[row, name] for name in self.review.survey.key)

    def _value(self, cell: Cell) -> object:
        return self.review.units[cell.row, cell.column]

    def _lapses_meant(self, withdrawal: Decision) -> list[Lapse]:
        """The lapsed decisions that a withdrawal is about, unless it names one that stands."""
        fates = self.review.fates
        if withdrawal.replaces:
            return [lapse for lapse in fates.lapsed if lapse.entry.id == withdrawal.replaces]

        def is_column_meant(column: str) -> bool:
            return not withdrawal.column or folded(column) == folded(withdrawal.column)

        name = withdrawal.unit.strip()
        rows = self.rows.get(name, [])
        decided = [column for row in rows for column in self._decided_columns.get(row, ())]
        if any(map(is_column_meant, decided)):
            return []
        units = [self._unit(row) for row in rows]
        lapses = []
        for lapse in fates.lapsed:
            entry = lapse.entry
            on_unit = unit_name(entry.unit) == name or any(_is_about(lapse, unit) for unit in units)
            column_has_gone = entry.column not in self.review.units.columns
            if on_unit and (is_column_meant(entry.column) or column_has_gone):
                lapses.append(lapse)
        return lapses

    def _row(self, name: str) -> int:
        """The one row of the unit that a reviewer named."""
        review = self.review
        rows = self.rows.get(name, [])
        keys = review.units.select(review.survey.key)[rows]
        candidates = unit_names(keys).unique(maintain_order=True).to_list()
        if len(candidates) > 1:
            raise ReviewError(f"that could be {listing(candidates)}. Write the quotes too.")
        if len(rows) != 1:
            problem = "more than one row" if rows else "no unit"
            key = "/".join(review.survey.key)
            raise ReviewError(f"{review.period} has {problem} with {key} {name!r}")
        return rows[0]

    def _columns(self, decision: Decision, row: int) -> list[str]:
        """The columns that a decision is about: the one that it names, or those that it implies."""
        if decision.column:
            return [self._named_column(decision.column, decision.action)]
        columns = self._columns_in_question(decision.action, row)
        if decision.action is not Action.CORRECT and self._is_about_whole_unit(row):
            return sorted(columns) if columns else self.review.archive.figures[:1]
        if len(columns) != 1:
            flagged = f"{', '.join(sorted(columns))} are" if columns else "none is"
            raise ReviewError(f"name the column: {flagged} flagged")
        return list(columns)

    def _named_column(self, name: str, action: Action) -> str:
        units = self.review.units
        column = column_like(name, units)
        if not column:
            raise ReviewError(f"there is no column {name!r}. {suggest(name, units.columns)}")
        if column in self.review.survey.key and action is Action.CORRECT:
            raise ReviewError("a key cannot be corrected. Use the survey's id_map.")
        return column

    @cached_property
    def _decided_columns(self) -> dict[int, set[str]]:
        """For the rows that the decisions name, the columns on which a decision stands."""
        columns: dict[int, set[str]] = {}
        for row, column in self.review.decisions.on_rows(list(self.flags)):
            columns.setdefault(row, set()).add(column)
        return columns

    def _columns_in_question(self, action: Action, row: int) -> set[str]:
        """A row's flagged or decided columns, narrowed to those that suit the action if any do."""
        decided = self._decided_columns.get(row, set())
        if action is Action.WITHDRAW and decided:
            return decided
        columns = decided.union(*self.flags[row].values())
        if action is Action.LATE:
            blank = {column for column in columns if self._value(Cell(row, column)) is None}
            if blank:
                return blank
        return columns

    def _is_about_whole_unit(self, row: int) -> bool:
        """Whether all that there is to decide on a unit is that it is absent, blank or new."""
        if not self.flags[row]:
            return self._is_absent(row)
        checks = self.review.archive.checks.checks
        return all(checks[name].edit.judges_blanks for name in self.flags[row])

    def _proposal(self, decision: Decision, cell: Cell) -> Proposal:
        review = self.review
        value = self._value(cell)
        if decision.action is Action.LATE and value is not None:
            raise ReviewError(f"{cell.column} is there ({spell(value)}), so it is not late")
        if decision.action not in (Action.CLOSED, Action.LATE):
            self._require_reviewed(decision, cell)
        edits = self._edits_answered(decision.action, cell)
        if decision.action is Action.CONFIRM:
            self._require_confirmable(decision, cell, edits)
        decision = self._in_the_columns_words(decision, cell.column)
        dtype = review.units[cell.column].dtype
        entry = decision.entry(review.period, self._unit(cell.row), cell.column, value, dtype)
        entry |= {"edits": sorted(edits), "basis": self._basis(decision.action, cell)}
        return Proposal(decision, entry, cell, self._lapses_settled(decision, cell))

    def _in_the_columns_words(self, decision: Decision, column: str) -> Decision:
        """A correction of a rule's yes/no field, spelt as the column spells that answer."""
        rules = [edit for edit in self.review.archive.checks.edits if isinstance(edit, RulesEdit)]
        is_yes_no = any(column in edit.yes_no_columns for edit in rules)
        if not is_yes_no or decision.new is None or value_of(decision.new, pl.String()) is None:
            return decision
        code = yes_no.code_of(str(decision.new))
        if code is None:
            raise ReviewError(f"{column} should be yes, no or {MISSING}, not {decision.new!r}")
        units = Table(self.review.units, "the responses")
        return decision.replace(new=yes_no.spellings(units, column)[code])

    def _edits_answered(self, action: Action, cell: Cell) -> list[str]:
        """The checks that suspect a value, and for a correction, those that flag and read it."""
        checks = self.review.archive.checks.checks
        return [
            name
            for name, suspects in self.flags[cell.row].items()
            if cell.column in suspects
            or (action is Action.CORRECT and cell.column in checks[name].edit.value_columns)
        ]

    def _require_confirmable(self, decision: Decision, cell: Cell, edits: Sequence[str]) -> None:
        column = cell.column
        for name in edits:
            if self.review.archive.checks.checks[name].hard:
                raise ReviewError(f"{column} fails the hard edit {name}, so it must be corrected")
        # Without the value, this is more likely a slip in the unit's key than meant.
        if not edits and cell not in self.review.decisions and decision.was is None:
            raise ReviewError(
                f"{column} is not flagged. To confirm it all the same, give the value that was "
                "reviewed (was)."
            )

    def _require_reviewed(self, decision: Decision, cell: Cell) -> None:
        """Refuse a decision that may be about a value which has since been replaced."""
        value = self._value(cell)
        now = f"{cell.column} is now {spell(value) or MISSING}"
        if decision.was is not None:
            reviewed = value_of(decision.was, self.review.units[cell.column].dtype)
            if not is_same(reviewed, value):
                raise ReviewError(f"{now}, not the {spell(decision.was)} that was reviewed")
            return
        key = self.review.survey.key
        for delivery in self.superseded:
            is_unit = unit_names(delivery.select(key)) == unit_name(self._unit(cell.row))
            for earlier in delivery.filter(is_unit).get_column(cell.column, default=pl.Series()):
                if spell(earlier) != spell(value):
                    raise ReviewError(
                        f"{now}, but was {spell(earlier) or MISSING} in an earlier submission. "
                        "Give the value that was reviewed (was)."
                    )

    def _basis(self, action: Action, cell: Cell) -> dict[str, Any]:
        """What a decision is made on, by which it is later told whether and why it has lapsed."""
        review = self.review
        basis: dict[str, Any] = {
            "key": list(review.survey.key),
            "responses": review.inputs.responses,
            "reading": review.inputs.reading,
            "absent": self._is_absent(cell.row),
        }
        if self.supplied is not None and action is Action.CORRECT:
            basis["supplied"] = self._supplied_value(self.supplied, cell)
        return basis

    def _supplied_value(self, supplied: pl.DataFrame, cell: Cell) -> str | None:
        """What a correction would replace in the supplied final. An absent unit may be added."""
        name = unit_name(self._unit(cell.row))
        rows = rows_of(supplied, self.review.survey.key, [name]).get(name)
        column = column_like(cell.column, supplied)
        if column and rows:
            return spell(supplied[rows[0], column])
        if column and self._is_absent(cell.row):
            return None
        lacking = "column" if rows else "unit"
        raise ReviewError(f"the final is supplied, and has no such {lacking} to correct")

    def _lapses_settled(self, decision: Decision, cell: Cell) -> list[int]:
        """The numbers of the blocking lapses that a decision names, or makes again."""
        numbers = []
        for lapse in self.review.fates.blocking:
            entry = lapse.entry
            # A column that has been renamed is known by its value.
            on_value = entry.column == cell.column or entry.old == spell(self._value(cell))
            is_made_again = on_value and _is_about(lapse, self._unit(cell.row))
            if is_made_again or entry.id == decision.replaces:
                numbers.append(entry.id)
        return numbers


def _flags_of(review: Review, rows: list[int]) -> dict[int, _Flags]:
    flags: dict[int, _Flags] = {row: {} for row in rows}
    for name, result in review.result.results.items():
        for column, is_suspect in result.suspects(np.array(rows, int)).items():
            for row in compress(rows, is_suspect):
                flags[row].setdefault(name, []).append(column)
    return flags


def _in_earlier_deliveries(review: Review, rows: list[int]) -> list[pl.DataFrame]:
    """Some units' rows in each of the period's other deliveries that has the present key."""
    archive = review.archive
    key = review.survey.key
    names = unit_names(review.units.select(key)[rows]).implode()
    deliveries = archive.holdings.versions(review.period, "responses")
    tables = []
    for version in {delivery.version for delivery in deliveries} - {review.inputs.responses}:
        table = archive.table(version)
        if set(key) <= set(table.columns):
            tables.append(table.filter(unit_names(table.select(key)).is_in(names)))
    return tables


def _withdrawal_of(lapse: Lapse, withdrawal: Decision) -> Proposal:
    lapsed = lapse.entry
    entry = withdrawal.entry(lapsed.period, lapsed.unit, lapsed.column, lapsed.old, pl.String())
    entry |= {"edits": [], "basis": None}
    return Proposal(withdrawal, entry, cell=None, settles=[lapsed.id])


def _is_about(lapse: Lapse, unit: Unit) -> bool:
    """Whether a lapsed decision is about a unit, even if the key has gained or lost a part."""
    parts_then = set(lapse.entry.unit)
    parts_now = set(unit)
    return parts_then <= parts_now or parts_now <= parts_then
