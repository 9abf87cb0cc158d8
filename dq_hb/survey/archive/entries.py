"""Decisions as the record holds them, and the cells that they are about."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from string import Formatter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dq_hb.data.exact import with_cells
from dq_hb.data.table import joined, unit_names
from dq_hb.reading.header import folded, respelling
from dq_hb.survey.definition import Survey
from dq_hb.survey.store.entries import ACCEPT, CUT_OFF, Action, Entries, Entry
from dq_hb.survey.store.record import Record, Transaction

# The parts of a unit's key, as text.
Unit = tuple[str | None, ...]
# How a reviewer writes that there is no value.
MISSING = "missing"
_WORDINGS: dict[str, str] = {
    Action.CORRECT: "corrected {column} {old} to {new}",
    Action.CONFIRM: "confirmed {column} {old}",
    Action.WITHDRAW: "reopened {column} {old}",
    Action.CLOSED: "closed, so it has no {column}",
    Action.LATE: "late with {column}",
    ACCEPT: "accepted the delivery",
    CUT_OFF: "accepted below the cut-off, unreviewed",
}


class Cell(NamedTuple):
    """The place of one value in a table."""

    row: int
    column: str


def brought_up_to_date(known: Entries, record: Record | Transaction, period: str) -> Entries:
    """A period's decisions now, oldest first, given those that were read earlier.

    The record only grows, so those are not read again, unless it has been restored from a backup.
    """
    if known:
        latest = record.decisions(period, since=known.last_number)
        if latest[:1] == known[-1:]:
            return known + latest[1:] if len(latest) > 1 else known
    return record.decisions(period)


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


def spell_each(cells: pl.Series) -> pl.Series:
    """What `spell` gives for each cell."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype != pl.Float64:
        return pl.Series(list(map(spell, cells.to_list())), dtype=pl.String)
    # Polars has the same digits as Python, and far sooner, but writes exponents in its own way.
    texts = cells.cast(pl.String).str.strip_suffix(".0")
    sizes = np.abs(cells.to_numpy())
    extreme = np.flatnonzero(~((sizes > 1e-3) & (sizes < 1e15)))
    return texts.scatter(extreme, pl.Series(map(spell, cells[extreme]), dtype=pl.String))


def describe_entry(entry: Mapping[Any, Any]) -> str:
    """A decision in a few words, such as "corrected revenue 5300000 to 5300"."""
    values = {name: entry[name] or MISSING for name in ("old", "new")}
    return _WORDINGS[entry["action"]].format(column=entry["column"], **values)


def describe_entries(entries: Entries) -> pl.Series:
    """What `describe_entry` gives for each."""
    fields = {name: pl.col(name).replace("", None).fill_null(MISSING) for name in ("old", "new")}
    fields["column"] = pl.col("column")

    def worded(wording: str) -> pl.Expr:
        parts = Formatter().parse(wording)
        return pl.concat_str(pl.lit(text) + fields.get(name or "", "") for text, name, *_ in parts)

    actions = entries.table["action"].unique()
    texts = [pl.when(pl.col("action") == one).then(worded(_WORDINGS[one])) for one in actions]
    return entries.table.select(pl.coalesce(*texts, pl.col("action"))).to_series()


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
    key = columns_now(basis_of(entry).get("key", survey.key), table, survey)
    return key if key and len(key) == len(entry.unit) else None


def columns_now(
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
            # A unit's history asks for one in each period, and a comparison is quick to start.
            is_sought = names == sought[0] if len(sought) == 1 else names.is_in(sought)
            found = np.flatnonzero(is_sought.to_numpy())
            for row, name in zip(found.tolist(), names[found].to_list(), strict=True):
                rows.setdefault(name, []).append(row)
    return rows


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
