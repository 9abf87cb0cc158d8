"""A period's respondents beside its other rows, and how those of several files are merged."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from dq_hb.errors import counted
from dq_hb.reading.header import respelling
from dq_hb.reading.layout import Layout
from dq_hb.reading.merging import key_text, merge_sheets
from dq_hb.reading.reader import Sheet


class PeriodRows(NamedTuple):
    """The rows of one period.

    Attributes:
        respondents: The units that are edited.
        others: Totals, adjustments and whatever else is no respondent. It may be empty.
    """

    respondents: Sheet
    others: pl.DataFrame


def merge_files(files: Sequence[PeriodRows], key: Sequence[str], layout: Layout) -> PeriodRows:
    """Merge a period's files, given oldest first.

    The last file that has a unit gives its values, and says whether it is a respondent.
    """
    sheets: list[Sheet] = []
    others: list[pl.DataFrame] = []
    types: dict[str, pl.DataType] = {}
    for sheet, other_rows in files:
        others = [_without_units(earlier, sheet.table, key) for earlier in others]
        notes = list(sheet.notes)
        if len(other_rows):
            others = [_without_units(earlier, other_rows, key) for earlier in others]
            others.append(other_rows)
            withdrawn = _without_units(other_rows, sheet.table, key)
            sheets, dropped = _withdraw(sheets, withdrawn, key)
            if dropped:
                notes.append(f"It excludes {counted(dropped, 'row')} of earlier files.")
        types |= sheet.types
        sheets.append(replace(sheet, notes=notes))

    merged = replace(merge_sheets(sheets, key, layout), types=types)
    if not others:
        return PeriodRows(merged, pl.DataFrame())
    others = [rows.rename(respelling(rows.columns, merged.table.columns)) for rows in others]
    return PeriodRows(merged, pl.concat(others, how="diagonal_relaxed"))


def _withdraw(
    sheets: list[Sheet], units: pl.DataFrame, key: Sequence[str]
) -> tuple[list[Sheet], int]:
    """The sheets without some units, and how many rows they lost."""
    kept = [replace(sheet, table=_without_units(sheet.table, units, key)) for sheet in sheets]
    rows_before = sum(len(sheet.table) for sheet in sheets)
    return kept, rows_before - sum(len(sheet.table) for sheet in kept)


def _without_units(table: pl.DataFrame, units: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """The rows of a table whose keys are not in `units`."""
    unwanted = key_text(units, key).to_struct().implode()
    return table.filter(~key_text(table, key).to_struct().is_in(unwanted))
