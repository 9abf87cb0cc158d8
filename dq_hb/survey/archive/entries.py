"""Decisions as the record holds them, and the cells that they are about."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import polars as pl
import sqlalchemy as sa

from dq_hb.data import provenance
from dq_hb.data.exact import with_cells
from dq_hb.data.provenance import Provenance
from dq_hb.data.table import joined, unit_name, unit_names
from dq_hb.reading.header import folded, respelling
from dq_hb.survey.definition import Survey

Entry = sa.Row[Any]
Unit = tuple[str | None, ...]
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
    if isinstance(value, Decimal):
        digits = f"{value:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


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


def cite(entry: Entry) -> str:
    """A decision in full, with the number by which another can replace it."""
    done = describe_entry(entry._asdict())
    return f"decision {entry.id}, by {entry.who} on {entry.at[:10]}: {done} ({entry.note})"


def basis_of(entry: Entry) -> dict[str, Any]:
    """What a decision was made on. The store's first format did not say."""
    return entry.basis or {}


def column_like(column: str, table: pl.DataFrame) -> str | None:
    """The table's own name for a column, or None if it has none like it."""
    if column in table.columns:
        return column
    return next(iter(respelling(table.columns, [column])), None)


def column_now(column: str, table: pl.DataFrame, survey: Survey) -> str | None:
    """The table's name for a column that the definition may have renamed since."""
    renamed = [new for old, new in survey.source.rename.items() if folded(old) == folded(column)]
    return next(filter(None, (column_like(name, table) for name in [column, *renamed])), None)


def key_now(entry: Entry, table: pl.DataFrame, survey: Survey) -> tuple[str, ...] | None:
    """The table's columns for the key that a decision was made under, if it has them all."""
    key = [column_now(name, table, survey) for name in basis_of(entry).get("key", survey.key)]
    return tuple(filter(None, key)) if all(key) and len(key) == len(entry.unit) else None


def rows_of(table: pl.DataFrame, key: Sequence[str], units: Sequence[str]) -> dict[str, list[int]]:
    """The rows of each of the named units that is in the table. Quotes may be left out."""
    rows: dict[str, list[int]] = {}
    for spelling in (unit_names, joined):
        if wanted := [unit for unit in units if unit not in rows]:
            names = spelling(table.select(key))
            for row in names.is_in(wanted).arg_true():
                rows.setdefault(names[row], []).append(row)
    return rows


def cells_of(
    entries: Sequence[Entry],
    table: pl.DataFrame,
    survey: Survey,
    fits: Callable[[Entry, str | None], bool] = lambda entry, value: value == entry.old,
) -> dict[int, Cell]:
    """By number, the one cell that each decision is about, if its value, as text, still `fits`."""
    by_key: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        if key := key_now(entry, table, survey):
            by_key.setdefault(key, []).append(entry)
    cells = {}
    for key, made_under_it in by_key.items():
        rows = rows_of(table, key, [unit_name(entry.unit) for entry in made_under_it])
        keys = table.select(key)
        for entry in made_under_it:
            column = column_now(entry.column, table, survey)
            fitting = [
                row
                for row in rows.get(unit_name(entry.unit), [])
                if column
                and list(map(spell, keys.row(row))) == entry.unit
                and fits(entry, spell(table[row, column]))
            ]
            if column and len(fitting) == 1:
                cells[entry.id] = Cell(fitting[0], column)
    return cells


def decided_absent(entries: Iterable[Entry], table: pl.DataFrame, survey: Survey) -> list[Unit]:
    """The units that some decisions are about although the table has no row for them."""
    key = tuple(survey.key)
    units = {
        unit_name(entry.unit): tuple(entry.unit)
        for entry in entries
        if basis_of(entry).get("absent") and key_now(entry, table, survey) == key
    }
    present = rows_of(table, key, [*units])
    return [unit for name, unit in units.items() if name not in present]


def with_rows_for(units: Sequence[Unit], table: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """The table followed by a blank, marked row for each of some absent units."""
    if not units:
        return table
    keys = pl.DataFrame(units, dict.fromkeys(key, pl.String), orient="row")
    keys = keys.cast({name: table.schema[name] for name in key})
    return provenance.mark_absent(pl.concat([table, keys], how="diagonal"), len(table))


def with_decided_rows(
    table: pl.DataFrame, entries: Iterable[Entry], survey: Survey
) -> pl.DataFrame:
    """The table with a row for each absent unit that one of the decisions is about."""
    return with_rows_for(decided_absent(entries, table, survey), table, survey.key)


def with_decided_marks(
    final: pl.DataFrame, entries: Sequence[Entry], survey: Survey
) -> pl.DataFrame:
    """A final, with the values marked that are there because one of the decisions said so."""
    kinds = {"confirm": Provenance.CONFIRMED, "correct": Provenance.CORRECTED}
    entries = [entry for entry in entries if entry.action in kinds]
    cells = cells_of(entries, final, survey, lambda entry, value: value == entry.new)
    marks: dict[str, dict[int, Provenance]] = {}
    for entry in entries:
        if cell := cells.get(entry.id):
            marks.setdefault(cell.column, {})[cell.row] = kinds[entry.action]
    for column, rows in marks.items():
        final = provenance.mark_decided(final, column, rows)
    return final


def corrected(reported: pl.DataFrame, decisions: Mapping[Cell, Entry]) -> pl.DataFrame:
    changes: dict[str, dict[int, str | None]] = {}
    for cell, entry in decisions.items():
        if entry.action == "correct":
            changes.setdefault(cell.column, {})[cell.row] = entry.new
    columns = [
        with_cells(reported[name], list(values), pl.Series(list(values.values()), dtype=pl.String))
        for name, values in changes.items()
    ]
    return reported.with_columns(columns) if columns else reported
