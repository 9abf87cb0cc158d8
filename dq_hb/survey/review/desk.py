"""Turns what a reviewer said into entries for the record, or refuses it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from dq_hb.data.table import unit_name, unit_names
from dq_hb.errors import ReviewError, listing, suggest
from dq_hb.reading.header import folded
from dq_hb.survey.archive.entries import MISSING, Cell, column_like, rows_of, spell
from dq_hb.survey.archive.fates import Lapse
from dq_hb.survey.review.decision import Decision, is_same, value_of
from dq_hb.survey.review.review import Review


@dataclass(frozen=True)
class Proposal:
    """An entry that is not recorded yet.

    Attributes:
        cell: What it is about, or None if it only withdraws a decision that has lapsed.
        settles: The numbers of the lapsed decisions that it puts an end to.
    """

    decision: Decision
    entry: dict[str, Any]
    cell: Cell | None
    settles: list[int]


class Desk:
    """A checked period, made ready for some decisions on it."""

    def __init__(self, review: Review, decisions: Sequence[Decision]) -> None:
        self.review, self.table = review, review.units
        self.rows = rows_of(
            review.units, review.survey.key, [decision.unit.strip() for decision in decisions]
        )
        rows = [row for own in self.rows.values() for row in own]
        # For each row, the checks that flag it, and the columns that each of them suspects.
        self.flags: dict[int, dict[str, list[str]]] = {row: {} for row in rows}
        for name, result in review.result.results.items():
            for column, marks in result.suspects(np.array(rows, int)).items():
                for row in compress(rows, marks):
                    self.flags[row].setdefault(name, []).append(column)
        archive, key = review.archive, review.survey.key
        versions = {held.version for held in archive.holdings.versions(review.period, "responses")}
        has_unsure = any(decision.was is None for decision in decisions)
        tables = map(archive.table, versions - {review.inputs.responses} if has_unsure else ())
        names = unit_names(review.units.select(key)[rows]).implode()
        self.superseded = [
            table.filter(unit_names(table.select(key)).is_in(names))
            for table in tables
            if set(key) <= set(table.columns)
        ]
        final = archive.unamended_final(review.period)
        self.supplied = archive.table(final.version) if final and final.is_supplied else None

    def proposals(self, decision: Decision) -> list[Proposal]:
        if decision.action == "withdraw" and (lapses := self._lapses_named(decision)):
            return [self._withdrawal(decision, lapse) for lapse in lapses]
        row = self._row(decision.unit.strip())
        absent = row >= len(self.review.reported)
        if absent and decision.action == "confirm" and not decision.column:
            decision = decision.replace(action="closed")
        if decision.action == "closed" and not absent:
            raise ReviewError("it has responded, so it is not closed")
        return [self._proposal(decision, row, column) for column in self._columns(decision, row)]

    def _lapses_named(self, decision: Decision) -> list[Lapse]:
        """The lapsed decisions that a withdrawal means, as it names none that stands."""
        unit, column, fates = decision.unit.strip(), decision.column, self.review.fates
        if decision.replaces:
            return [lapse for lapse in fates.lapsed if lapse.entry.id == decision.replaces]

        def is_meant(name: str) -> bool:
            return not column or folded(name) == folded(column)

        rows = self.rows.get(unit, [])
        if any(cell.row in rows and is_meant(cell.column) for cell in fates.standing):
            return []
        keys = [self.table.select(self.review.survey.key).row(row) for row in rows]
        return [
            lapse
            for lapse in fates.lapsed
            if (unit_name(lapse.entry.unit) == unit or any(_is_unit(lapse, key) for key in keys))
            and (is_meant(lapse.entry.column) or lapse.entry.column not in self.table.columns)
        ]

    def _withdrawal(self, decision: Decision, lapse: Lapse) -> Proposal:
        entry = lapse.entry
        row = decision.entry(entry.period, entry.unit, entry.column, entry.old, pl.String())
        return Proposal(decision, row | {"edits": [], "basis": None}, None, [entry.id])

    def _proposal(self, decision: Decision, row: int, column: str) -> Proposal:
        review, checks = self.review, self.review.archive.checks.checks
        value = self.table[row, column]
        if decision.action == "late" and value is not None:
            raise ReviewError(f"{column} is there ({spell(value)}), so it is not late")
        if decision.action not in ("closed", "late"):
            self._require_reviewed(decision, row, column)
        own = [name for name, suspects in self.flags[row].items() if column in suspects]
        if decision.action == "confirm":
            if hard := [name for name in own if checks[name].hard]:
                raise ReviewError(
                    f"{column} fails the hard edit {hard[0]}, so it must be corrected"
                )
            if not own and not any(c.row == row and c.column == column for c in review.decisions):
                raise ReviewError(f"{column} is not flagged, so there is nothing to confirm")
        if decision.action == "correct":
            own += [name for name in self.flags[row] if column in checks[name].edit.number_columns]
        unit = self.table.select(review.survey.key).row(row)
        entry = decision.entry(review.period, unit, column, value, self.table[column].dtype)
        entry |= {"edits": sorted(set(own)), "basis": self._basis(decision, row, column)}
        settles = [
            lapse.entry.id
            for lapse in review.fates.blocking
            if lapse.entry.id == decision.replaces
            or (
                _is_unit(lapse, unit)
                and (lapse.entry.column == column or lapse.entry.old == spell(value))
            )
        ]
        return Proposal(decision, entry, Cell(row, column), settles)

    def _basis(self, decision: Decision, row: int, column: str) -> dict[str, Any]:
        """What the decision is made on, by which it is later told whether and why it has lapsed."""
        review, key = self.review, self.review.survey.key
        basis: dict[str, Any] = {
            "key": list(key),
            "responses": review.inputs.responses,
            "reading": review.inputs.reading,
            "absent": row >= len(review.reported),
        }
        if self.supplied is not None and decision.action == "correct":
            unit = unit_name(self.table.select(key).row(row))
            rows, name = (
                rows_of(self.supplied, key, [unit]).get(unit),
                column_like(column, self.supplied),
            )
            if not name or not (rows or basis["absent"]):
                lacking = "column" if rows else "unit"
                raise ReviewError(f"the final is supplied, and has no such {lacking} to correct")
            basis["supplied"] = spell(self.supplied[rows[0], name]) if rows else None
        return basis

    def _row(self, unit: str) -> int:
        rows, key = self.rows.get(unit, []), "/".join(self.review.survey.key)
        names = unit_names(self.table.select(self.review.survey.key)[rows]).unique(
            maintain_order=True
        )
        if len(names) > 1:
            raise ReviewError(f"that could be {listing(names.to_list())}. Write the quotes too.")
        if len(rows) != 1:
            problem = "more than one row" if rows else "no unit"
            raise ReviewError(f"{self.review.period} has {problem} with {key} {unit!r}")
        return rows[0]

    def _columns(self, decision: Decision, row: int) -> list[str]:
        review = self.review
        if decision.column:
            if not (column := column_like(decision.column, self.table)):
                hint = suggest(decision.column, self.table.columns)
                raise ReviewError(f"there is no column {decision.column!r}. {hint}")
            if column in review.survey.key and decision.action == "correct":
                raise ReviewError("a key cannot be corrected. Use the survey's id_map.")
            return [column]
        columns = {column for suspects in self.flags[row].values() for column in suspects}
        decided = {cell.column for cell in review.decisions if cell.row == row}
        columns = decided if decided and decision.action == "withdraw" else columns | decided
        checks = review.archive.checks.checks
        on_unit = all(checks[name].edit.judges_blanks for name in self.flags[row])
        if decision.action == "late":
            columns = {name for name in columns if self.table[row, name] is None} or columns
        absent = row >= len(review.reported)
        if decision.action != "correct" and on_unit and (self.flags[row] or absent):
            return sorted(columns) or review.archive.figures[:1]
        if len(columns) != 1:
            flagged = f"{', '.join(sorted(columns))} are" if columns else "none is"
            raise ReviewError(f"name the column: {flagged} flagged")
        return [columns.pop()]

    def _require_reviewed(self, decision: Decision, row: int, column: str) -> None:
        """Refuse a decision that may be about a value which has since been replaced."""
        value = self.table[row, column]
        now = f"{column} is now {spell(value) or MISSING}"
        if decision.was is not None:
            if not is_same(value_of(decision.was, self.table[column].dtype), value):
                raise ReviewError(f"{now}, not the {spell(decision.was)} that was reviewed")
            return
        for table in self.superseded:
            key = self.review.survey.key
            same_unit = table.filter(
                unit_names(table.select(key)) == unit_name(self.table.select(key).row(row))
            )
            for earlier in same_unit.get_column(column, default=pl.Series()):
                if spell(earlier) != spell(value):
                    raise ReviewError(
                        f"{now}, but was {spell(earlier) or MISSING} in an earlier submission. "
                        "Give the value that was reviewed (was)."
                    )


def _is_unit(lapse: Lapse, key: Sequence[str | None]) -> bool:
    """Whether a lapsed decision is about a unit, though the key has gained or lost a part."""
    then, now = set(lapse.entry.unit), set(key)
    return then <= now or now <= then
