"""Reviewers' decisions. Each is tied to the value that was reviewed."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import Field

from dq_hb.edits.model import Model
from dq_hb.edits.table import joined
from dq_hb.errors import ReviewError, located, suggest
from dq_hb.survey.archive import whoami
from dq_hb.survey.entries import ACCEPT, MISSING, column_like, rows_of, spell
from dq_hb.survey.review import Review
from dq_hb.survey.store import DECISIONS, TABLES


class Decision(Model):
    """A reviewer's word on one value.

    Attributes:
        action: "confirm" the value, "correct" it, or "withdraw" an earlier decision. A unit that
            sent nothing may be "closed", and a value that is not there may be "late".
        unit: The unit's key, with its parts joined by "/".
        note: Why.
        column: Needed unless just one of the unit's columns is flagged, or the decision is on
            the unit's being absent or new.
        new: The corrected value, or "missing".
        was: The value that was reviewed. It is needed if the respondent has resubmitted.
        who: The reviewer. The default is DQ_HB_USER, or else the login name.
        place: Where the decision was written, for messages.
    """

    action: Literal["confirm", "correct", "withdraw", "closed", "late"]
    unit: str
    note: str = Field(pattern=r"\S")
    column: str | None = None
    new: str | float | None = None
    was: str | float | None = None
    who: str | None = None
    place: str | None = None

    def model_post_init(self, context: Any, /) -> None:
        if (self.action == "correct") != (self.new is not None):
            raise ValueError("a new value goes with correct, and with nothing else")

    def entry(
        self, period: str, unit: Sequence[str | None], column: str, value: object, *, numeric: bool
    ) -> dict[str, Any]:
        """The record of this decision on a cell that holds `value`."""
        new = value if self.new is None else _value(self.new, numeric=numeric)
        if self.action == "correct":
            if isinstance(new, float) and not math.isfinite(new):
                raise ReviewError(f"the new value should be finite, not {new}")
            if _same(new, value):
                raise ReviewError(f"{column} is {spell(value)} already. Confirm it instead.")
        return {
            "period": period,
            "who": self.who or whoami(),
            "unit": list(unit),
            "column": column,
            "action": self.action,
            "old": spell(value),
            "new": spell(new),
            "note": self.note.strip(),
        }


def decide(review: Review, decisions: Sequence[Decision], route: str) -> list[dict[str, Any]]:
    """Record all of the decisions, or none if one is refused. Gives those that are new."""
    desk, refusals = _Desk(review, decisions), []
    entries: dict[tuple[str | None, ...], dict[str, Any]] = {}
    for decision in decisions:
        try:
            with located(decision.place or decision.unit):
                for entry in desk.entries(decision):
                    entry["route"] = route
                    if entries.setdefault((*entry["unit"], entry["column"]), entry) != entry:
                        raise ReviewError(f"{entry['column']} is decided twice, in different ways")
        except ReviewError as error:
            refusals.append(str(error))
    if refusals:
        more = [f"and {len(refusals) - 10} more"] if len(refusals) > 10 else []
        raise ReviewError("\n".join(["Nothing was recorded.", *refusals[:10], *more]))

    with review.archive.store.transaction() as records:
        # A sheet may be handed back twice, and must not undo what was decided in between.
        said = {_gist(row._asdict()) for row in records.rows(DECISIONS, period=review.period)}
        new = [own for own in entries.values() if route != "sheet" or _gist(own) not in said]
        if new:
            records.add(DECISIONS, *new)
    return new


def accept(review: Review, note: str, route: str, who: str | None = None) -> Review:
    """Let a stopped delivery through as it now stands, and give the period checked anew.

    Another delivery for the period is judged afresh.
    """
    if not note.strip():
        raise ReviewError("give a note that says why the delivery is right")
    if review.acceptance:
        return review
    if not review.stops:
        raise ReviewError(f"the delivery of {review.period} is not stopped")
    entry = {
        "period": review.period,
        "who": who or whoami(),
        "unit": [],
        "action": ACCEPT,
        "old": review.inputs.responses,
        "note": note.strip(),
        "route": route,
        "edits": [name for name, found in review.result.findings.items() if found.stops],
    }
    with review.archive.store.transaction() as records:
        records.add(DECISIONS, entry)
    accepted = Review(review.archive, review.period)
    accepted.record()
    return accepted


def _gist(entry: dict[str, Any]) -> tuple[Any, ...]:
    return *entry["unit"], *(entry[name] for name in ("column", "action", "old", "new", "note"))


class _Desk:
    """Turns what a reviewer said into an entry for the record, or refuses it."""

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
        store, key = review.archive.store, review.survey.key
        versions = {
            row.version for row in store.rows(TABLES, period=review.period, kind="responses")
        }
        unsure = [decision.unit.strip() for decision in decisions if decision.was is None]
        tables = map(review.archive.table, versions - {review.inputs.responses} if unsure else ())
        self.superseded = [
            table.filter(joined(table.select(key)).is_in(unsure))
            for table in tables
            if set(key) <= set(table.columns)
        ]

    def entries(self, decision: Decision) -> list[dict[str, Any]]:
        row = self._row(decision.unit.strip())
        absent = row >= len(self.review.reported)
        if absent and decision.action == "confirm" and not decision.column:
            decision = decision.replace(action="closed")
        if decision.action == "closed" and not absent:
            raise ReviewError("it has responded, so it is not closed")
        return [self._entry(decision, row, column) for column in self._columns(decision, row)]

    def _entry(self, decision: Decision, row: int, column: str) -> dict[str, Any]:
        review, checks = self.review, self.review.archive.checks.checks
        value = self.table[row, column]
        numeric = self.table[column].dtype.is_numeric()
        if decision.action == "late" and value is not None:
            raise ReviewError(f"{column} is there ({spell(value)}), so it is not late")
        if decision.action not in ("closed", "late"):
            self._require_reviewed(decision, row, column, numeric=numeric)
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
        entry = decision.entry(review.period, unit, column, value, numeric=numeric)
        return entry | {"edits": sorted(set(own))}

    def _row(self, unit: str) -> int:
        rows, key = self.rows.get(unit, []), "/".join(self.review.survey.key)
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
        columns |= {cell.column for cell in review.decisions if cell.row == row}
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

    def _require_reviewed(
        self, decision: Decision, row: int, column: str, *, numeric: bool
    ) -> None:
        """Refuse a decision that may be about a value which has since been replaced."""
        value = self.table[row, column]
        now = f"{column} is now {spell(value) or MISSING}"
        if decision.was is not None:
            if not _same(_value(decision.was, numeric=numeric), value):
                raise ReviewError(f"{now}, not the {spell(decision.was)} that was reviewed")
            return
        for table in self.superseded:
            same_unit = table.filter(
                joined(table.select(self.review.survey.key)) == decision.unit.strip()
            )
            for earlier in same_unit.get_column(column, default=pl.Series()):
                if spell(earlier) != spell(value):
                    raise ReviewError(
                        f"{now}, but was {spell(earlier) or MISSING} in an earlier submission. "
                        "Give the value that was reviewed (was)."
                    )


def _value(given: str | float, *, numeric: bool) -> str | float | None:
    if str(given).strip().lower() == MISSING:
        return None
    if not numeric:
        return spell(given)
    try:
        return float(given)
    except ValueError:
        raise ReviewError(
            f"{given!r} is no plain number. Write it like 1234.5, or write {MISSING}."
        ) from None


def _same(ours: object, theirs: object) -> bool:
    # A spreadsheet keeps 15 digits.
    if isinstance(ours, float) and isinstance(theirs, int | float):
        return math.isclose(ours, theirs, rel_tol=1e-14)
    return ours == theirs
