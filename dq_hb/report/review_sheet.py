"""The sheet on which reviewers write their decisions, as it is handed out."""

import polars as pl

from dq_hb.survey.archive.entries import MISSING, Cell, spell
from dq_hb.survey.archive.placing import place
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.entries import Action

REVIEW_SHEET = "Review"
INSTRUCTIONS_SHEET = "Instructions"
# The decision that lets a row have a note, and records nothing.
STILL_OPEN = "open"
ACTIONS = ["confirm", "correct", "closed", "late", STILL_OPEN]
# The columns that a reviewer fills in, each with the hint that its cells show.
ENTRY_COLUMNS = {
    "decision": "Choose one, and write a note. The Instructions sheet explains them.",
    "new value": f"The right value, or the word {MISSING}.",
    "other column": "Only if the new value is for another of this unit's columns: its name.",
    "note": "Why, for the audit trail. Every decision needs one.",
    "reviewer": "Your name. If it is blank, whoever hands in the sheet is recorded.",
}
INSTRUCTIONS = {
    "Start": "Each row of the Review sheet is a flagged value, the most important first. Fill in "
    "its tinted cells, and change no others. A row that you leave blank stays open.",
    "Say that a value is right": "Choose confirm, and write a note.",
    "Correct a value": f"Write the new value, or the word {MISSING}, and a note.",
    "Correct another column": "If a ratio is out because of its other column, write that column's "
    "name under 'other column', with its new value and a note. Any column of the unit will do.",
    "Correct more, or a unit that is not listed": "Add a row at the end, with the unit, the "
    "column, the new value and a note.",
    "Say that a unit has closed": "Choose closed, and write a note. It is no longer expected.",
    "Go on without a missing value": "Choose late, and write a note.",
    "Keep a note without deciding": f"Choose {STILL_OPEN}. The note stays in this file only.",
    "Overrule a colleague": "Write the number of their decision under 'replaces'. If it is "
    "needed, you are told the number when you hand in the sheet.",
    "Hand it in": "Save this file, and run: dq-hb review SURVEY.yaml flags.xlsx. If any row has a "
    "mistake, all of them are listed and nothing is recorded. You may hand it in again as you go.",
}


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
        delivery=pl.lit(review.inputs.responses),
    )


def _waiting_values(review: Review, flags: pl.DataFrame) -> pl.DataFrame:
    """The undecided cells in the order of the flags, each with its unit and why it is flagged."""
    rows = [row for column_rows in review.open_cells.values() for row in column_rows.tolist()]
    columns = [column for column, column_rows in review.open_cells.items() for _ in column_rows]
    cells = pl.DataFrame({"row": rows, "column": columns}, {"row": pl.Int64, "column": pl.String})
    open_flags = flags.filter("open").with_row_index("place")
    units = open_flags.group_by("row").agg(pl.col("place", "unit", "name", "explanation").first())
    reasons = open_flags.group_by("row", "column").agg(why=pl.col("explanation").str.join(". "))
    # A flag with several suspect fields has its sentence under just one of them.
    return (
        cells.join(units, on="row")
        .join(reasons, on=["row", "column"], how="left")
        .sort("place", pl.col("why").is_null(), "column")
        .with_columns(why=pl.coalesce("why", "explanation"))
    )


def _latest_withdrawals(review: Review) -> dict[Cell, int]:
    """For each cell that has been reopened, the number of the last entry that did so."""
    withdrawals = review.entries.where(action=Action.WITHDRAW.value)
    cells = place(withdrawals, review.units, review.survey).cells()
    return {cell: number for number, cell in sorted(cells.items())}
