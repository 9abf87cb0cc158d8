"""Rows for units that sent nothing, so that flags and decisions have cells to refer to."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import unit_name
from dq_hb.survey.archive.entries import Unit, columns_now, rows_of
from dq_hb.survey.definition import Survey
from dq_hb.survey.store.entries import Entries


def decided_absent(table: pl.DataFrame, entries: Entries, survey: Survey) -> list[Unit]:
    """The units that a decision in force is about, although the table has no row for them."""
    key = tuple(survey.key)
    current = entries.in_force
    keys_then = {tuple(basis.get("key", key)) for basis in current.bases if basis.get("absent")}
    is_under_key = np.zeros(len(current), bool)
    for key_then in keys_then:
        if columns_now(key_then, table, survey) == key:
            is_under_key |= current.is_based_on("key", list(key_then), list(key))
    on_absent = np.flatnonzero(is_under_key & current.is_based_on("absent", True))
    if not on_absent.size:
        return []
    decided = current.table["unit"].gather(on_absent).to_list()
    units = {unit_name(unit): tuple(unit) for unit in decided if len(unit) == len(key)}
    present = rows_of(table, key, list(units))
    return [unit for name, unit in units.items() if name not in present]


def with_rows_for(units: Sequence[Unit], table: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """The table followed by a blank, marked row for each of some absent units."""
    if not units:
        return table
    keys = key_table(units, key).cast({name: table.schema[name] for name in key})
    return provenance.mark_absent(pl.concat([table, keys], how="diagonal"), len(table))


def with_decided_rows(table: pl.DataFrame, entries: Entries, survey: Survey) -> pl.DataFrame:
    """The table with a row for each absent unit that a decision in force is about."""
    return with_rows_for(decided_absent(table, entries, survey), table, survey.key)


def key_table(units: Sequence[Unit], key: Sequence[str]) -> pl.DataFrame:
    """A row for each unit, with its key as text."""
    return pl.DataFrame(units, dict.fromkeys(key, pl.String), orient="row")
