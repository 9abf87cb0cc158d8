"""One unit's values, each with its history, its decision and a proposal."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.provenance import Provenance
from dq_hb.data.table import Table
from dq_hb.edits.rules.edit import RulesEdit
from dq_hb.engine.comparison import Comparison
from dq_hb.explorer.desk.open_period import OpenPeriod
from dq_hb.survey.archive.entries import Cell, spell
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.entries import Entry

# An expected value is an estimate, so it is proposed with no more digits than this.
_PROPOSED_DIGITS = 5


class Proposal(NamedTuple):
    """A value that may be the right one, and a few words on where it comes from."""

    value: float
    origin: str

    @property
    def spelt(self) -> str:
        """The value as no file's conventions could misread it, as 8.125 might be for 8125."""
        digits = str(spell(self.value))
        return f"{digits}0" if len(digits.partition(".")[2]) == len("125") else digits


class EarlierValue(NamedTuple):
    title: str
    value: float | None
    provenance: str


@dataclass(frozen=True)
class UnitValue:
    """One cell of a unit's row.

    Attributes:
        current: The value with any correction.
        history: The earlier periods, oldest first. It is empty for a column of text.
        passing: The least and the greatest value that the edits which flag it would accept.
    """

    column: str
    is_figure: bool
    is_open: bool
    is_below_cut_off: bool
    reported: Any
    current: Any
    decision: Entry | None
    proposal: Proposal | None
    passing: tuple[float, float] | None
    history: list[EarlierValue]


def unit_values(period: OpenPeriod, row: int) -> list[UnitValue]:
    """All that can be decided on: the open values, then the other figures, and then the rest."""
    review = period.review
    figures = set(review.archive.figures)
    flags = period.flags.filter(row=row).rows_by_key("column", named=True)
    histories = _histories(period, row)
    reported = provenance.without_marks(review.units[row]).drop(review.survey.key)
    current = review.corrected.row(row, named=True)
    values = [
        UnitValue(
            column=column,
            is_figure=column in figures or column in flags,
            is_open=row in review.open_cells.get(column, ()),
            is_below_cut_off=row in review.below_cut_off.get(column, ()),
            reported=value,
            current=current[column],
            decision=review.decisions.get(Cell(row, column)),
            proposal=_proposal(
                review, Cell(row, column), flags.get(column, []), histories.get(column, [])
            ),
            passing=_passing(flags.get(column, [])),
            history=histories.get(column, []),
        )
        for column, value in reported.row(0, named=True).items()
    ]
    return sorted(values, key=lambda one: (not one.is_open, not one.decision, not one.is_figure))


def _histories(period: OpenPeriod, row: int) -> dict[str, list[EarlierValue]]:
    """By column of numbers, the unit's value in each baseline since its first."""
    titles: list[str] = []
    rows: list[pl.DataFrame] = []
    for lag, baseline in reversed(period.history.items()):
        place = int(baseline.rows[row])
        if place >= 0 or rows:
            frame = baseline.table.frame
            assert isinstance(frame, pl.DataFrame)
            rows.append(frame[place] if place >= 0 else frame.clear(1))
            titles.append(period.review.panel.title(lag))
    if not rows:
        return {}

    table = Table(pl.concat(rows, how="diagonal_relaxed"), "the unit's history")
    histories = {}
    for column, dtype in period.review.units.schema.items():
        if dtype.is_numeric() and table.has(column) and table.is_numeric(column):
            values = [
                value if math.isfinite(value) else None for value in table.numbers(column).tolist()
            ]
            origins = [Provenance(code).name.lower() for code in provenance.of(table, column)]
            histories[column] = list(map(EarlierValue, titles, values, origins))
    return histories


def _proposal(
    review: Review, cell: Cell, flags: list[dict[str, Any]], history: list[EarlierValue]
) -> Proposal | None:
    """The first of these: in the right unit, as imputed, as balances, as expected, or as last."""
    trusted = [one for one in history if one.value is not None and one.provenance != "undecided"]
    last = trusted[-1].value if trusted else None
    flags = _to_go_by(review, cell.row, flags, last)
    for flag in flags:
        if flag["unit_error"]:
            return Proposal(_rounded(flag["value"] / flag["unit_error"], 12), "if a unit error")

    imputation = review.imputation
    if imputation and cell.column in imputation.imputed:
        imputed = imputation.marked[cell.row, cell.column]
        if imputation.imputed[cell.column][cell.row] and not isinstance(imputed, str):
            # With fewer digits, it might no longer satisfy the rules.
            return Proposal(_rounded(float(imputed), 12), "as imputed")

    for flag in flags:
        if (balancing := _balancing_value(review, flag)) is not None:
            return Proposal(balancing, "as the rules need")

    for flag in flags:
        expected = flag["expected"]
        if expected is not None and math.isfinite(expected) and expected != flag["value"]:
            is_whole = (review.units[cell.column].cast(pl.Float64) % 1 == 0).all()
            value = round(expected, 0) if is_whole else _rounded(expected, _PROPOSED_DIGITS)
            return Proposal(value, "as expected")

    if flags and last is not None and last != review.units[cell.row, cell.column]:
        return Proposal(last, f"as in {trusted[-1].title}")
    return None


def _balancing_value(review: Review, flag: dict[str, Any]) -> float | None:
    """The one value that rules allow, but for their tolerance. It must not be rounded."""
    edit = review.result[flag["edit"]].edit
    lower, upper = flag["lower"], flag["upper"]
    if not isinstance(edit, RulesEdit) or lower is None or upper is None:
        return None
    is_forced = upper - lower <= 2 * edit.tolerance + 1e-9 * abs(lower)
    return _rounded((lower + upper) / 2, 12) if is_forced and math.isfinite(lower) else None


def _to_go_by(
    review: Review, row: int, flags: list[dict[str, Any]], last: float | None
) -> list[dict[str, Any]]:
    """A value's flags, less those that rest on another column which may be the wrong one."""
    by_history, by_column = [], []
    for flag in flags:
        source = _rests_on(review, flag["edit"], row)
        value, expected = flag["value"], flag["expected"]
        if source is None:
            by_history.append(flag)
        elif value is None or expected is None or last is None:
            if row not in review.open_cells.get(source, ()):
                by_column.append(flag)
        elif abs(expected - last) < abs(value - last):  # so it is this value that has strayed
            by_column.append(flag)
    return by_history + by_column


def _rests_on(review: Review, check: str, row: int) -> str | None:
    """The unit's other column from which a check expects a value, if it is not by its history."""
    result = review.result[check]
    if isinstance(result.edit, Comparison) and result.edit.against:
        return result.edit.against
    basis: str | None = result.columns(np.array([row])).get("basis", [None])[0]
    return basis


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _passing(flags: list[dict[str, Any]]) -> tuple[float, float] | None:
    lower = max((flag["lower"] for flag in flags if flag["lower"] is not None), default=None)
    upper = min((flag["upper"] for flag in flags if flag["upper"] is not None), default=None)
    return None if lower is None or upper is None or lower > upper else (lower, upper)
