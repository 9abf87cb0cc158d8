"""Flags for spreadsheets, and the review sheet that comes back from one."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from dq_hb.errors import ReviewError, located, suggest
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import read_table
from dq_hb.survey.archive.entries import MISSING, Cell, cells_of, spell
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.review import Review

_SHEET_ROWS = 1_048_575
_ACTIONS = {
    "confirm": "confirm",
    "confirmed": "confirm",
    "correct": "correct",
    "corrected": "correct",
    "closed": "closed",
    "late": "late",
}
_CHOICES = list(dict.fromkeys(_ACTIONS.values()))
_WIDTHS = {"name": 30, "why": 90, "explanation": 90, "note": 40, "edit": 26, "inputs": 18}


def review_rows(review: Review, flags: pl.DataFrame) -> pl.DataFrame:
    """A row per value that awaits a decision, with blank cells for the reviewer."""
    waiting = [
        pl.DataFrame(
            {"row": rows.astype(int), "column": column}, {"row": pl.Int64, "column": pl.String}
        )
        for column, rows in review.open_cells.items()
    ]
    flags = flags.filter("open").with_row_index("place")
    reasons = flags.group_by("row", "column").agg(why=pl.col("explanation").str.join(". "))
    units = flags.group_by("row").agg(pl.col("place", "unit", "name", "explanation").first())
    # A flag with several suspect fields has its sentence under just one of them.
    cells = (
        pl.concat([flags.select("row", "column")[:0], *waiting])
        .join(units, "row")
        .join(reasons, ["row", "column"], "left")
        .sort("place", pl.col("why").is_null(), "column")
        .with_columns(why=pl.coalesce("why", "explanation"))
    )
    values = [
        spell(review.units[row, column]) or MISSING for row, column in cells[:, :2].iter_rows()
    ]
    blank = dict.fromkeys(("decision", "new value", "note", "reviewer"), pl.lit(None, pl.String))
    # A row that was reopened says so, or the same decision again would be taken for an old sheet's.
    entries = review.archive.decisions(review.period)
    withdrawals = [e for e in entries if e.action == "withdraw" and e.id <= review.inputs.decision]
    reopened = {
        cell: n for n, cell in sorted(cells_of(withdrawals, review.units, review.survey).items())
    }
    replaces = [reopened.get(Cell(row, column)) for row, column in cells[:, :2].iter_rows()]
    return cells.select(
        "unit", "name", "column", pl.Series("value", values, pl.String), **blank, why="why"
    ).with_columns(
        survey=pl.lit(review.survey.name),
        period=pl.lit(review.period),
        replaces=pl.Series(replaces, dtype=pl.Int64),
    )


def workbook(sheets: Mapping[str, pl.DataFrame]) -> bytes:
    """An Excel workbook in which text stays text. A long table goes on over further sheets."""
    import xlsxwriter

    buffer = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    with xlsxwriter.Workbook(buffer, options) as book:
        heading, entry = book.add_format({"bold": True}), book.add_format({"bg_color": "#FFF8DC"})
        for name, table in sheets.items():
            for part, start in enumerate(range(0, max(len(table), 1), _SHEET_ROWS), 1):
                sheet = book.add_worksheet(name if part == 1 else f"{name} {part}")
                _write(
                    sheet,
                    table[start : start + _SHEET_ROWS],
                    heading,
                    entry if name == "Review" else None,
                )
    return buffer.getvalue()


def _write(sheet: Any, table: pl.DataFrame, heading: Any, entry: Any) -> None:
    for position, name in enumerate(table.columns):
        style = entry if name in ("decision", "new value", "note", "reviewer") else None
        sheet.set_column(position, position, _WIDTHS.get(name, 14), style)
        sheet.write_string(0, position, name, heading)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.width - 1)
    if entry:
        position = table.columns.index("decision")
        choices = {"validate": "list", "source": _CHOICES}
        sheet.data_validation(1, position, max(len(table), 1), position, choices)
    for row, cells in enumerate(table.iter_rows(), 1):
        for position, cell in enumerate(cells):
            # XlsxWriter's general `write` would still take {=1+1} for a formula.
            if isinstance(cell, str) or cell in (float("inf"), float("-inf")):
                sheet.write_string(row, position, str(cell))
            elif cell is not None:
                sheet.write(row, position, cell)


def read_review_sheet(path: Path, survey: str, who: str | None) -> dict[str, list[Decision]]:
    """The decisions in a filled-in review sheet, by period. Rows left blank are passed over."""
    labels = ["survey", "period", "column", "value", "decision", "new value", "note", "reviewer"]
    sheet = read_table(path, key=["unit"], labels=labels, layout=Layout(sheet="Review"))
    decisions: dict[str, list[Decision]] = {}
    for number, row in zip(sheet.rows, sheet.table.iter_rows(named=True), strict=True):
        if not (row["decision"] or row["new value"]):
            continue
        place = f"{path}, row {number}"
        with located(place):
            said = (row["decision"] or "correct").lower()
            if said not in _ACTIONS:
                raise ReviewError(f"unknown decision {said!r}. {suggest(said, _CHOICES)}")
            if row["survey"] != survey:
                raise ReviewError(f"is for the survey {row['survey']}, not {survey}")
            if not (row["note"] and row["value"]):
                raise ReviewError("needs a note that says why, and the value as it was handed out")
            action: Any = _ACTIONS[said]
            decision = Decision(
                action=action,
                unit=row["unit"],
                note=row["note"],
                column=row["column"],
                new=row["new value"],
                was=row["value"],
                who=row["reviewer"] or who,
                place=place,
                replaces=row.get("replaces"),
            )
        decisions.setdefault(row["period"], []).append(decision)
    return decisions
