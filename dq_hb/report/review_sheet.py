"""The sheet on which reviewers write their decisions: its rows going out, and coming back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from dq_hb.errors import ReviewError, located, suggest
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import read_table
from dq_hb.survey.archive.entries import MISSING, Action, Cell, cells_of, spell
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.review import Review

REVIEW_SHEET = "Review"
# The columns that a reviewer fills in.
ENTRY_COLUMNS = ("decision", "new value", "note", "reviewer")
ACTIONS = ["confirm", "correct", "closed", "late"]
_OTHER_SPELLINGS = {"confirmed": "confirm", "corrected": "correct"}


def review_rows(review: Review, flags: pl.DataFrame) -> pl.DataFrame:
    """A row per value that awaits a decision, with blank cells for the reviewer."""
    waiting = _waiting_values(review, flags)
    cells = [Cell(row, column) for row, column in waiting.select("row", "column").iter_rows()]
    values = [spell(review.units[cell.row, cell.column]) or MISSING for cell in cells]
    # A row that was reopened says so, or the same decision again would be taken for an old sheet's.
    withdrawals = _latest_withdrawals(review)
    replaces = [withdrawals.get(cell) for cell in cells]
    blanks = dict.fromkeys(ENTRY_COLUMNS, pl.lit(None, pl.String))
    rows = waiting.select(
        "unit", "name", "column", pl.Series("value", values, pl.String), **blanks, why="why"
    )
    return rows.with_columns(
        survey=pl.lit(review.survey.name),
        period=pl.lit(review.period),
        replaces=pl.Series(replaces, dtype=pl.Int64),
    )


def _waiting_values(review: Review, flags: pl.DataFrame) -> pl.DataFrame:
    """The undecided cells in the order of the flags, each with its unit and why it is flagged."""
    schema = {"row": pl.Int64, "column": pl.String}
    by_column = [
        pl.DataFrame({"row": rows.astype(int), "column": column}, schema)
        for column, rows in review.open_cells.items()
    ]
    open_flags = flags.filter("open").with_row_index("place")
    units = open_flags.group_by("row").agg(pl.col("place", "unit", "name", "explanation").first())
    reasons = open_flags.group_by("row", "column").agg(why=pl.col("explanation").str.join(". "))
    # A flag with several suspect fields has its sentence under just one of them.
    return (
        pl.concat([pl.DataFrame(schema=schema), *by_column])
        .join(units, on="row")
        .join(reasons, on=["row", "column"], how="left")
        .sort("place", pl.col("why").is_null(), "column")
        .with_columns(why=pl.coalesce("why", "explanation"))
    )


def _latest_withdrawals(review: Review) -> dict[Cell, int]:
    """For each cell that has been reopened, the number of the last entry that did so."""
    withdrawals = [
        entry
        for entry in review.archive.decisions(review.period)
        if entry.action == Action.WITHDRAW and entry.id <= review.inputs.decision
    ]
    cells = cells_of(withdrawals, review.units, review.survey)
    return {cell: number for number, cell in sorted(cells.items())}


def read_review_sheet(path: Path, survey: str, who: str | None) -> dict[str, list[Decision]]:
    """The decisions in a filled-in review sheet, by period. Rows left blank are passed over."""
    labels = ["survey", "period", "column", "value", *ENTRY_COLUMNS]
    sheet = read_table(path, key=["unit"], labels=labels, layout=Layout(sheet=REVIEW_SHEET))
    decisions: dict[str, list[Decision]] = {}
    for number, row in zip(sheet.rows, sheet.table.iter_rows(named=True), strict=True):
        if row["decision"] or row["new value"]:
            place = f"{path}, row {number}"
            with located(place):
                decision = _decision_in(row, survey, who, place)
            decisions.setdefault(row["period"], []).append(decision)
    return decisions


def _decision_in(row: Mapping[str, Any], survey: str, who: str | None, place: str) -> Decision:
    # A new value with no decision beside it can only be a correction.
    written = (row["decision"] or "correct").lower()
    action: Any = _OTHER_SPELLINGS.get(written, written)
    if action not in ACTIONS:
        raise ReviewError(f"unknown decision {written!r}. {suggest(written, ACTIONS)}")
    if row["survey"] != survey:
        raise ReviewError(f"is for the survey {row['survey']}, not {survey}")
    if not row["note"] or not row["value"]:
        raise ReviewError("needs a note that says why, and the value as it was handed out")
    return Decision(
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
