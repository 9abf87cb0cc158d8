"""Decisions as the record holds them, and the cells that they are about."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from dq_hb.data import provenance
from dq_hb.data.exact import with_cells
from dq_hb.data.provenance import Provenance
from dq_hb.data.table import joined, unit_name, unit_names
from dq_hb.reading.header import folded, respelling
from dq_hb.survey.definition import Survey
from dq_hb.survey.store.record import AtLeast, Record, Transaction
from dq_hb.survey.store.schema import DECISIONS

# A row of the record's log of decisions.
Entry = sa.Row[Any]
# The parts of a unit's key, as text.
Unit = tuple[str | None, ...]
# How a reviewer writes that there is no value.
MISSING = "missing"
# The action of an entry that lets a stopped delivery through. It is about no one value, and its
# `old` is the delivery's version.
ACCEPT = "accept"
# The action of an entry that lets many flagged values pass unreviewed. Its `new` is their number,
# and its basis lists them.
CUT_OFF = "cut-off"
ON_WHOLE_PERIOD = (ACCEPT, CUT_OFF)


class Action(StrEnum):
    """What a reviewer can say about a value. The record holds the plain word.

    Attributes:
        CONFIRM: The value is right.
        CORRECT: Another value is to take its place.
        WITHDRAW: An earlier decision no longer holds.
        CLOSED: The unit sent nothing, and is no longer expected.
        LATE: The value is not there, but is still expected.
    """

    CONFIRM = "confirm"
    CORRECT = "correct"
    WITHDRAW = "withdraw"
    CLOSED = "closed"
    LATE = "late"


class Cell(NamedTuple):
    """The place of one value in a table."""

    row: int
    column: str


def brought_up_to_date(
    known: list[Entry], record: Record | Transaction, period: str
) -> list[Entry]:
    """A period's decisions now, oldest first, given those that were read earlier.

    The record only grows, so those are not read again, unless it has been restored from a backup.
    """
    if known:
        latest = record.rows(DECISIONS, period=period, id=AtLeast(known[-1].id))
        if latest[:1] == known[-1:]:
            return known + latest[1:]
    return record.rows(DECISIONS, period=period)


def spell(value: object) -> str | None:
    """A cell as the audit trail holds it: text that gives back the same value."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Decimal):
        digits = f"{value:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)


def describe_entry(entry: Mapping[Any, Any]) -> str:
    """A decision in a few words, such as "corrected revenue 5300000 to 5300"."""
    value = f"{entry['column']} {entry['old'] or MISSING}"
    descriptions: dict[str, str] = {
        Action.CORRECT: f"corrected {value} to {entry['new'] or MISSING}",
        Action.CONFIRM: f"confirmed {value}",
        Action.WITHDRAW: f"reopened {value}",
        Action.CLOSED: f"closed, so it has no {entry['column']}",
        Action.LATE: f"late with {entry['column']}",
        ACCEPT: "accepted the delivery",
        CUT_OFF: "accepted below the cut-off, unreviewed",
    }
    return descriptions[entry["action"]]


def day_of(entry: Entry) -> str:
    """The date on which an entry was recorded, in UTC."""
    return str(entry.at[: len("YYYY-MM-DD")])


def cite(entry: Entry) -> str:
    """A decision in full, with the number by which another can replace it."""
    description = describe_entry(entry._asdict())
    return f"decision {entry.id}, by {entry.who} on {day_of(entry)}: {description} ({entry.note})"


def basis_of(entry: Entry) -> dict[str, Any]:
    """What a decision was made on. The store's first format did not say."""
    return entry.basis or {}


def column_like(column: str, table: pl.DataFrame) -> str | None:
    """The table's own spelling of a column's name, or None if it has no such column."""
    if column in table.columns:
        return column
    return next(iter(respelling(table.columns, [column])), None)


def column_now(column: str, table: pl.DataFrame, survey: Survey) -> str | None:
    """The table's name for a column that the definition may have renamed since."""
    new_names = [new for old, new in survey.source.rename.items() if folded(old) == folded(column)]
    for name in [column, *new_names]:
        if spelling := column_like(name, table):
            return spelling
    return None


def key_now(entry: Entry, table: pl.DataFrame, survey: Survey) -> tuple[str, ...] | None:
    """The table's columns for the key that a decision was made under, if it has them all."""
    key = _columns_now(_key_then(entry, survey), table, survey)
    return key if key and len(key) == len(entry.unit) else None


def _key_then(entry: Entry, survey: Survey) -> tuple[str, ...]:
    return tuple(basis_of(entry).get("key", survey.key))


def _columns_now(
    names: Sequence[str], table: pl.DataFrame, survey: Survey
) -> tuple[str, ...] | None:
    """The `column_now` of each name, if the table has them all."""
    columns = tuple(column for name in names if (column := column_now(name, table, survey)))
    return columns if len(columns) == len(names) else None


def rows_of(table: pl.DataFrame, key: Sequence[str], units: Sequence[str]) -> dict[str, list[int]]:
    """The rows of each of the named units that is in the table. Quotes may be left out."""
    rows: dict[str, list[int]] = {}
    for naming in (unit_names, joined):
        sought = [unit for unit in units if unit not in rows]
        if sought:
            names = naming(table.select(key))
            found = names.is_in(sought).arg_true()
            for row, name in zip(found.to_list(), names.gather(found).to_list(), strict=True):
                rows.setdefault(name, []).append(row)
    return rows


def is_old_value(entry: Entry, value: str | None) -> bool:
    return bool(value == entry.old)


def is_new_value(entry: Entry, value: str | None) -> bool:
    return bool(value == entry.new)


def is_any_value(entry: Entry, value: str | None) -> bool:
    return True


def cells_of(
    entries: Sequence[Entry],
    table: pl.DataFrame,
    survey: Survey,
    fits: Callable[[Entry, str | None], bool] = is_old_value,
) -> dict[int, Cell]:
    """The cell that each decision is about, by the decision's number.

    A decision is left out unless exactly one row has its unit and a value that `fits`. By default,
    that is the value which was reviewed.
    """
    entries_by_key: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        entries_by_key[_key_then(entry, survey)].append(entry)
    cells: dict[int, Cell] = {}
    for key_then, made_under_key in entries_by_key.items():
        key = _columns_now(key_then, table, survey)
        if not key:
            continue
        rows = _rows_of_units(table.select(key), [entry.unit for entry in made_under_key])
        # By column, each decision with each row that has its unit.
        candidates: dict[str, list[tuple[Entry, int]]] = defaultdict(list)
        for entry in made_under_key:
            for row in rows.get(tuple(entry.unit), ()):
                candidates[entry.column].append((entry, row))
        for name, pairs in candidates.items():
            if column := column_now(name, table, survey):
                cells |= _fitting_cells(pairs, table[column], fits)
    return cells


def _rows_of_units(keys: pl.DataFrame, units: Sequence[Unit]) -> dict[Unit, list[int]]:
    """The rows of some units, by their keys as the record spells them."""
    found = unit_names(keys).is_in([unit_name(unit) for unit in units]).arg_true()
    parts = [map(spell, part.to_list()) for part in keys[found]]
    rows: dict[Unit, list[int]] = {}
    for row, unit in zip(found.to_list(), zip(*parts, strict=True), strict=True):
        rows.setdefault(unit, []).append(row)
    return rows


def _fitting_cells(
    candidates: Sequence[tuple[Entry, int]],
    column: pl.Series,
    fits: Callable[[Entry, str | None], bool],
) -> dict[int, Cell]:
    """By a decision's number, its cell in a column, if the value fits in just one of its rows."""
    name = column.name
    values = column.gather([row for _, row in candidates]).to_list()
    cells: dict[int, Cell | None] = {}
    for (entry, row), value in zip(candidates, values, strict=True):
        if fits(entry, spell(value)):
            number = entry.id
            cells[number] = None if number in cells else Cell(row, name)
    return {number: cell for number, cell in cells.items() if cell}


def with_decided_marks(
    final: pl.DataFrame, entries: Sequence[Entry], survey: Survey
) -> pl.DataFrame:
    """A final with marks on the values that the decisions confirmed or corrected."""
    provenances = {Action.CONFIRM: Provenance.CONFIRMED, Action.CORRECT: Provenance.CORRECTED}
    entries = [entry for entry in entries if entry.action in provenances]
    cells = cells_of(entries, final, survey, is_new_value)
    marks: dict[str, dict[int, Provenance]] = {}
    for entry in entries:
        if cell := cells.get(entry.id):
            marks.setdefault(cell.column, {})[cell.row] = provenances[entry.action]
    for column, marks_by_row in marks.items():
        final = provenance.mark_decided(final, column, marks_by_row)
    return final


def corrected(reported: pl.DataFrame, decisions: Mapping[Cell, Entry]) -> pl.DataFrame:
    """A table with the corrections among some decisions. With none, it is the very same table."""
    new_values = {
        cell: entry.new for cell, entry in decisions.items() if entry.action == Action.CORRECT
    }
    return with_new_values(reported, new_values)


def with_new_values(table: pl.DataFrame, new_values: Mapping[Cell, str | None]) -> pl.DataFrame:
    """A table with some cells replaced by values that are spelt as the record spells them."""
    if not new_values:
        return table
    by_column: dict[str, dict[int, str | None]] = {}
    for cell, value in new_values.items():
        by_column.setdefault(cell.column, {})[cell.row] = value
    columns = [
        with_cells(table[name], list(by_row), pl.Series(list(by_row.values()), dtype=pl.String))
        for name, by_row in by_column.items()
    ]
    return table.with_columns(columns)
