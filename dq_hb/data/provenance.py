"""Where each value of a table comes from, and so what may be learned from it.

A table stores this in marker columns, which only this module reads or names:

- "revenue imputed" has the method of each revenue that was imputed.
- "revenue undecided" is true for a flagged revenue that nobody reviewed.
- "revenue decided" says "confirmed" or "corrected" where a reviewer settled the revenue.
- "revenue reported" has the revenue as the respondent gave it.
- "revenue not applicable" is true for a blank revenue whose question does not apply to the unit.
- "unit absent" is true for a row that stands for a unit which sent none.
- "unit excluded" marks a row that is no respondent: "adjustment" if it counts in published totals,
  and otherwise "excluded".
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dq_hb.data.table import Frame, Table, as_text
from dq_hb.stats import Floats, Ints, Mask

_IMPUTED, _UNDECIDED, _DECIDED, _REPORTED = " imputed", " undecided", " decided", " reported"
_INAPPLICABLE = " not applicable"
_ABSENT, _EXCLUDED = "unit absent", "unit excluded"
# How an unset mark reads after a trip through a CSV file or a spreadsheet.
_UNSET = ["", "false", "0", "no"]


class Provenance(IntEnum):
    """Where one value comes from."""

    REPORTED = 0
    CONFIRMED = 1
    CORRECTED = 2
    IMPUTED = 3
    UNDECIDED = 4
    ABSENT = 5


def of(table: Table, column: str) -> NDArray[np.uint8]:
    """The `Provenance` of each value of a column of numbers."""
    sources = np.zeros(len(table), np.uint8)
    sources[decided(table, column)] = Provenance.CORRECTED
    sources[confirmed(table, column)] = Provenance.CONFIRMED
    sources[undecided(table, column)] = Provenance.UNDECIDED
    sources[imputed(table, column)] = Provenance.IMPUTED
    sources[np.isnan(table.numbers(column))] = Provenance.ABSENT
    return sources


def in_words(sources: NDArray[np.uint8]) -> pl.Series:
    """What users are told of each `Provenance`. An absent value is "missing"."""
    words = [source.name.lower().replace("absent", "missing") for source in Provenance]
    return pl.Series(words).gather(sources)


def imputed(table: Table, column: str) -> Mask:
    return _is_set(table, column + _IMPUTED)


def undecided(table: Table, column: str) -> Mask:
    """The values that were flagged and never reviewed, whether or not they were then replaced."""
    return _is_set(table, column + _UNDECIDED)


def decided(table: Table, column: str) -> Mask:
    """The values, and the blanks, that a reviewer confirmed or corrected."""
    return _is_set(table, column + _DECIDED)


def has_verdicts(table: Table, column: str) -> bool:
    """Whether any of a column's values may be marked as undecided or as decided."""
    return table.has(column + _UNDECIDED) or table.has(column + _DECIDED)


def confirmed(table: Table, column: str) -> Mask:
    """The values, and the blanks, that a reviewer said are right."""
    if not table.has(column + _DECIDED):
        return np.zeros(len(table), bool)
    words = as_text(table.labels([column + _DECIDED]).to_series())
    return (words == Provenance.CONFIRMED.name.lower()).fill_null(False).to_numpy()


def inapplicable(table: Table, column: str) -> Mask:
    """The rows to which the question does not apply. That only counts where the cell is blank."""
    return _is_set(table, column + _INAPPLICABLE)


def absent(table: Table) -> Mask:
    """The rows that stand for units which sent none."""
    return _is_set(table, _ABSENT)


def respondents(frame: Frame) -> Frame:
    """A table without the rows that are marked as no respondents."""
    table = Table(frame, "the table")
    if not table.has(_EXCLUDED):
        return table.frame
    kept = ~_is_set(table, _EXCLUDED)
    if isinstance(table.frame, pl.DataFrame):
        return table.frame.filter(kept).drop(_EXCLUDED)
    return table.frame[kept].drop(columns=_EXCLUDED)


def adjustments(others: pl.DataFrame) -> pl.DataFrame:
    """Of the rows that were set apart, those that count in published totals."""
    return others.filter(pl.col(_EXCLUDED) == "adjustment")


def trusted(table: Table, column: str) -> Floats:
    """The numbers that later periods may be compared with: all but the undecided ones."""
    return _without(table, column, [column + _UNDECIDED])


def observed(table: Table, column: str) -> Floats:
    """The numbers that may be learned from: those that are neither undecided nor imputed."""
    return _without(table, column, [column + _UNDECIDED, column + _IMPUTED])


def as_reported(table: Table, column: str) -> Floats:
    """The numbers as respondents gave them, where the table knows, and else as they stand."""
    return table.numbers(column + _REPORTED if column + _REPORTED in table.columns else column)


def claimed(table: Table, column: str) -> Floats:
    """The numbers as they stand, but as reported where an undecided one was replaced."""
    numbers = table.numbers(column)
    if not has_replaced(table.columns, column):
        return numbers
    replaced = imputed(table, column) & undecided(table, column)
    reported = as_reported(table, column) if column + _REPORTED in table.columns else np.nan
    return np.where(replaced, reported, numbers)


def has_replaced(names: Sequence[str], column: str) -> bool:
    """Whether a table with these columns may have imputed values in place of undecided ones."""
    return column + _IMPUTED in names and column + _UNDECIDED in names


def without_undecided(frame: Frame) -> Frame:
    """A table with blanks in place of its undecided numbers."""
    table = Table(frame, "the table")
    names = [name for name in table.columns if name + _UNDECIDED in table.columns]
    if not names:
        return frame
    blanked = {name: trusted(table, name) for name in names if table.is_numeric(name)}
    if isinstance(table.frame, pl.DataFrame):
        columns = [pl.Series(name, values, nan_to_null=True) for name, values in blanked.items()]
        return table.frame.with_columns(columns)
    return table.frame.assign(**blanked)


def value_markers(columns: Iterable[str]) -> list[str]:
    """The names of the marker columns that some columns may have."""
    suffixes = (_IMPUTED, _UNDECIDED, _DECIDED, _REPORTED, _INAPPLICABLE)
    return [name + suffix for name in columns for suffix in suffixes]


def markers(columns: Iterable[str]) -> list[str]:
    """The names of some columns' markers, and of the column that marks absent units."""
    return [*value_markers(columns), _ABSENT]


def marker_names(renaming: dict[str, str]) -> dict[str, str]:
    """What renaming some columns means for their markers."""
    return dict(zip(markers(renaming), markers(renaming.values()), strict=True))


def merged_marks(table: Table) -> dict[str, tuple[pl.Series, pl.Expr]]:
    """Each column of marks with unset ones blank, and how rows that are added up merge it.

    A sum is no better than its worst part.
    """
    marks = {}
    for name in table.columns:
        mark = pl.col(name)
        if _is_marker(table, name, (_IMPUTED, _UNDECIDED)):
            merged = mark.max()
        elif name == _ABSENT or _is_marker(table, name, (_DECIDED, _INAPPLICABLE)):
            merged = pl.when(~mark.has_nulls()).then(mark.first())
        else:
            continue
        column = table.labels([name]).to_series().clone()
        marks[name] = column.scatter(np.flatnonzero(~_is_set(table, name)), None), merged
    return marks


def mark_imputed(table: pl.DataFrame, column: str, methods: pl.Series) -> pl.DataFrame:
    """Mark the values that `methods` names an imputer for. Earlier marks stay."""
    if column + _IMPUTED in table.columns:
        earlier = pl.Series(imputed(Table(table, "the table"), column))
        kept = pl.when(earlier).then(pl.col(column + _IMPUTED).cast(pl.String))
        methods = table.select(pl.coalesce(methods, kept)).to_series()
    return table.with_columns(methods.alias(column + _IMPUTED))


def mark_undecided(table: pl.DataFrame, column: str, rows: Ints) -> pl.DataFrame:
    return table.with_columns(undecided_marks(column, rows, len(table)))


def undecided_marks(column: str, rows: Ints, size: int) -> pl.Series:
    marks = np.zeros(size, bool)
    marks[rows] = True
    return pl.Series(column + _UNDECIDED, marks)


def mark_decided(table: pl.DataFrame, column: str, rows: dict[int, Provenance]) -> pl.DataFrame:
    marks = pl.repeat(None, len(table), dtype=pl.String, eager=True)
    order = sorted(rows)
    marks = marks.scatter(order, [rows[row].name.lower() for row in order])
    return table.with_columns(marks.alias(column + _DECIDED))


def inapplicable_marks(column: str, rows: pl.Series) -> pl.Series:
    return rows.alias(column + _INAPPLICABLE)


def without_idle_marks(table: pl.DataFrame) -> pl.DataFrame:
    """A table without the columns of not-applicable marks that mark nothing in it."""
    names = {name + _INAPPLICABLE for name in table.columns} & set(table.columns)
    return table.drop(
        name for name in names if table[name].dtype == pl.Boolean and not table[name].any()
    )


def mark_absent(table: pl.DataFrame, first: int) -> pl.DataFrame:
    """Mark the rows from `first` on as standing for units that sent none."""
    return table.with_columns((pl.int_range(pl.len()) >= first).alias(_ABSENT))


def set_apart(
    table: pl.DataFrame, excluded: pl.Series, adjustments: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A table's respondents, and its other rows with their marks."""
    if _EXCLUDED in table.columns:
        adjustments |= (as_text(table[_EXCLUDED]) == "adjustment").fill_null(False)
        excluded |= pl.Series(_is_set(Table(table, "the table"), _EXCLUDED))
        table = table.drop(_EXCLUDED)
    others = excluded | adjustments
    marks = adjustments.filter(others).replace_strict(
        {True: "adjustment", False: "excluded"}, return_dtype=pl.String
    )
    return table.filter(~others), table.filter(others).with_columns(marks.alias(_EXCLUDED))


def without_marks(table: pl.DataFrame) -> pl.DataFrame:
    return table.drop(set(markers(table.columns)) & set(table.columns))


def exclusion_marker() -> str:
    return _EXCLUDED


def without_absent_marks(table: pl.DataFrame) -> pl.DataFrame:
    return table.drop(_ABSENT)


def reported_name(column: str) -> str:
    return column + _REPORTED


def _is_marker(table: Table, name: str, suffixes: Sequence[str]) -> bool:
    return any(
        name.endswith(suffix) and table.has(name.removesuffix(suffix)) for suffix in suffixes
    )


def _is_set(table: Table, marker: str) -> Mask:
    if not table.has(marker):
        return np.zeros(len(table), bool)
    if marker not in table.marks:
        marks = table.labels([marker]).to_series()
        if marks.dtype != pl.Boolean:
            marks = ~as_text(marks).str.strip_chars().str.to_lowercase().is_in(_UNSET)
        table.marks[marker] = marks.fill_null(False).to_numpy()
        table.marks[marker].flags.writeable = False
    return table.marks[marker]


def _without(table: Table, column: str, marker_columns: list[str]) -> Floats:
    numbers = table.numbers(column)
    for marker in marker_columns:
        if table.has(marker):
            numbers = np.where(_is_set(table, marker), np.nan, numbers)
    return numbers
