"""Decisions as the record holds them, and which of them apply to a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import sqlalchemy as sa

from dq_hb.edits import provenance
from dq_hb.edits.provenance import Provenance
from dq_hb.edits.table import joined
from dq_hb.survey.reading.header import respelling

Entry = sa.Row[Any]
# How a reviewer writes that there is no value.
MISSING = "missing"
# The action of an entry that lets a stopped delivery through. Its `old` is the delivery's version.
ACCEPT = "accept"


@dataclass(frozen=True)
class Cell:
    row: int
    column: str


def spell(value: object) -> str | None:
    """A cell as the audit trail holds it: text that gives back the same value."""
    if value is None:
        return None
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def unit_name(parts: Sequence[str | None]) -> str:
    return "/".join(part or "" for part in parts)


def describe_entry(entry: Mapping[str, Any]) -> str:
    """A decision in a few words, such as "corrected revenue 5300000 to 5300"."""
    value = f"{entry['column']} {entry['old'] or MISSING}"
    return {
        "correct": f"corrected {value} to {entry['new'] or MISSING}",
        "confirm": f"confirmed {value}",
        "withdraw": f"reopened {value}",
        "closed": f"closed, so it has no {entry['column']}",
        "late": f"late with {entry['column']}",
        ACCEPT: "accepted the delivery",
    }[entry["action"]]


def column_like(column: str, table: pl.DataFrame) -> str | None:
    """The table's own name for a column, or None if it has none like it."""
    if column in table.columns:
        return column
    return next(iter(respelling(table.columns, [column])), None)


def rows_of(table: pl.DataFrame, key: Sequence[str], units: Sequence[str]) -> dict[str, list[int]]:
    """The rows of each of the named units that is in the table."""
    rows: dict[str, list[int]] = {}
    if units:
        names = joined(table.select(key))
        for row in names.is_in(units).arg_true():
            rows.setdefault(names[row], []).append(row)
    return rows


def standing(
    entries: Iterable[Entry], table: pl.DataFrame, key: Sequence[str]
) -> dict[Cell, Entry]:
    """The latest decision on each cell that was made about the value that it now holds."""
    return _latest(entries, table, key, "old")


def with_decided_marks(
    final: pl.DataFrame, entries: Iterable[Entry], key: Sequence[str]
) -> pl.DataFrame:
    """A final, with the values marked that are there because a reviewer said so."""
    kinds = {"confirm": Provenance.CONFIRMED, "correct": Provenance.CORRECTED}
    marks: dict[str, dict[int, Provenance]] = {}
    for cell, entry in _latest(entries, final, key, "new").items():
        if entry.action in kinds:
            marks.setdefault(cell.column, {})[cell.row] = kinds[entry.action]
    for column, rows in marks.items():
        final = provenance.mark_decided(final, column, rows)
    return final


def _latest(
    entries: Iterable[Entry], table: pl.DataFrame, key: Sequence[str], side: str
) -> dict[Cell, Entry]:
    """`side` is the entries' field, "old" or "new", that must equal the cell's value."""
    entries = [entry for entry in entries if entry.action != ACCEPT]
    if not set(key) <= set(table.columns):
        return {}
    rows, keys = rows_of(table, key, [unit_name(e.unit) for e in entries]), table.select(key)
    found = {}
    for entry in entries:
        if not (column := column_like(entry.column, table)):
            continue
        for row in rows.get(unit_name(entry.unit), []):
            same_value = spell(table[row, column]) == getattr(entry, side)
            if same_value and list(keys.row(row)) == entry.unit:
                found[Cell(row, column)] = entry
    return {cell: entry for cell, entry in found.items() if entry.action != "withdraw"}


def corrected(reported: pl.DataFrame, decisions: Mapping[Cell, Entry]) -> pl.DataFrame:
    changes: dict[str, dict[int, str | None]] = {}
    for cell, entry in decisions.items():
        if entry.action == "correct":
            changes.setdefault(cell.column, {})[cell.row] = entry.new
    columns = []
    for name, values in changes.items():
        kind = pl.Float64 if reported[name].dtype.is_numeric() else pl.String
        new = pl.Series(list(values.values()), dtype=pl.String).cast(kind)
        columns.append(reported[name].cast(kind).clone().scatter(list(values), new))
    return reported.with_columns(columns) if columns else reported
