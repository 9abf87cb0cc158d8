"""Tables as an Excel workbook."""

import io
import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from dq_hb.report.groups import SUMMARY_SHEET
from dq_hb.report.review_sheet import (
    ACTIONS,
    ENTRY_COLUMNS,
    INSTRUCTIONS,
    INSTRUCTIONS_SHEET,
    REVIEW_SHEET,
)

# As many rows as Excel has room for under a heading.
SHEET_ROWS = 1_048_575
# How many rows under the review sheet's last have hints too, for reviewers to add their own.
_SPARE_ROWS = 100
_WIDTHS = {
    "name": 30,
    "column": 24,
    "other column": 18,
    "why": 90,
    "explanation": 90,
    "note": 40,
    "edit": 26,
    "inputs": 18,
    "remarks": 90,
}
_DEFAULT_WIDTH = 14


def workbook(sheets: Mapping[str, pl.DataFrame]) -> bytes:
    """An Excel workbook in which text stays text. A long table goes on over further sheets."""
    import xlsxwriter

    buffer = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    with xlsxwriter.Workbook(buffer, options) as book:
        heading_style = book.add_format({"bold": True})
        for name, table in sheets.items():
            for number, part in enumerate(_sheet_sized(table), 1):
                sheet = book.add_worksheet(name if number == 1 else f"{name} {number}")
                _write_headings(sheet, part, heading_style)
                if name == REVIEW_SHEET:
                    _prepare_for_entries(book, sheet, part)
                if name == SUMMARY_SHEET:
                    _fold_columns(sheet, part)
                _write_rows(sheet, part)
        if REVIEW_SHEET in sheets:
            _add_instructions(book)
    return buffer.getvalue()


def _sheet_sized(table: pl.DataFrame) -> list[pl.DataFrame]:
    """The table in parts that each fit on a sheet. An empty table still gets one."""
    return list(table.iter_slices(SHEET_ROWS)) or [table]


def _write_headings(sheet: Any, table: pl.DataFrame, style: Any) -> None:
    for position, name in enumerate(table.columns):
        sheet.set_column(position, position, _WIDTHS.get(name, _DEFAULT_WIDTH))
        sheet.write_string(0, position, name, style)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.width - 1)


def _prepare_for_entries(book: Any, sheet: Any, table: pl.DataFrame) -> None:
    """Tint the columns that a reviewer fills in, give each its hint, and list the decisions."""
    last_row = min(len(table) + _SPARE_ROWS, SHEET_ROWS)
    for position, name in enumerate(table.columns):
        style: dict[str, object] = {"valign": "top", "text_wrap": name in ("why", "note")}
        if name in ("unit", "column", "other column", "note", "period"):
            style["num_format"] = "@"  # or unit 007 would become 7, and period 2024-02 a date
        if name in ENTRY_COLUMNS:
            style |= {"bg_color": "#FFF8DC", "border": 1, "border_color": "#E0DCC8"}
            choices = {"validate": "list", "source": ACTIONS}
            rule = choices if name == "decision" else {"validate": "any"}
            hint = {"input_message": ENTRY_COLUMNS[name]}
            sheet.data_validation(1, position, last_row, position, rule | hint)
        width = _WIDTHS.get(name, _DEFAULT_WIDTH)
        sheet.set_column(position, position, width, book.add_format(style))


def _add_instructions(book: Any) -> None:
    sheet = book.add_worksheet(INSTRUCTIONS_SHEET)
    sheet.set_column(0, 0, 44, book.add_format({"bold": True, "valign": "top"}))
    sheet.set_column(1, 1, 90, book.add_format({"text_wrap": True, "valign": "top"}))
    for row, (task, steps) in enumerate(INSTRUCTIONS.items()):
        sheet.write_row(row, 0, [task, steps])


def _fold_columns(sheet: Any, table: pl.DataFrame) -> None:
    """Hide the rows of single columns under their group's, from which they can be opened."""
    sheet.outline_settings(symbols_below=False)
    is_column = table["column"].is_not_null()
    for row in is_column.arg_true():
        sheet.set_row(row + 1, options={"level": 1, "hidden": True})
    for row in (~is_column & is_column.shift(-1)).arg_true():
        sheet.set_row(row + 1, options={"collapsed": True})


def _write_rows(sheet: Any, table: pl.DataFrame) -> None:
    infinities = (math.inf, -math.inf)  # which Excel has no number for
    for row, cells in enumerate(table.iter_rows(), 1):
        for position, cell in enumerate(cells):
            # XlsxWriter's general `write` would still take {=1+1} for a formula.
            if isinstance(cell, str) or cell in infinities:
                sheet.write_string(row, position, str(cell))
            elif cell is not None:
                sheet.write(row, position, cell)
