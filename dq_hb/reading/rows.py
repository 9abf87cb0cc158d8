"""Tell the rows of units from blank rows, footnotes and totals."""

import re

import polars as pl

from dq_hb.errors import DataError, counted
from dq_hb.reading.cells import OPEN_QUOTE, Cells, text_of

_NOTE = re.compile(r"[*#†(\[]|(foot)?notes?\b|sources?\b", re.IGNORECASE)
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum)( of .*)?:?", re.IGNORECASE)
_MOST_FOOTNOTES = 200


def unit_rows(cells: Cells, key: list[int]) -> tuple[pl.Series, list[str]]:
    """Which rows hold units, and notes on those that were left out. `key` has column positions."""
    keep = ~_blank(cells)
    start = max(len(keep) - _MOST_FOOTNOTES, 0)
    tail = pl.DataFrame({str(n): text_of(column[start:]) for n, column in enumerate(cells.columns)})
    top = [text_of(column[: min(50, len(keep) // 2)]) for column in cells.columns]
    has_words = [bool(column.str.strip_chars().str.contains(" ").any()) for column in top]

    # Walk up from the end for as long as the rows are not units.
    end, notes = len(keep), []
    for index in reversed(keep[start:].arg_true().to_list()):
        row = {n: cell.strip() for n, cell in enumerate(tail.row(index)) if cell and cell.strip()}
        column, text = next(iter(row.items()))
        row_number = cells.first_row + start + index
        # A row with a key is a unit, even if the firm is called Total.
        if _TOTAL.fullmatch(next((row[n] for n in key if n in row), text)):
            notes.append(f"Row {row_number} was left out as a total.")
        elif _is_footnote(text, lone=len(row) == 1, ragged=start + index in cells.ragged) and (
            _NOTE.match(text)
            or not has_words[column]
            or not keep[start : start + index].tail(5).all()
        ):
            notes.append(f"Row {row_number} was left out as a footnote.")
        else:
            break
        end = start + index
    if end < len(keep):
        keep = keep & (pl.int_range(len(keep), eager=True) < end)

    faults = [index for index, why in cells.ragged.items() if keep[index] or why == OPEN_QUOTE]
    if faults:
        more = f" ({counted(len(faults), 'row')} like it in all)" if len(faults) > 1 else ""
        raise DataError(f"row {cells.first_row + faults[0]} {cells.ragged[faults[0]]}{more}")
    return keep, notes[::-1]


def _is_footnote(text: str, *, lone: bool, ragged: bool) -> bool:
    prose = " " in text and any(letter.isalpha() for letter in text)
    return (lone or ragged) and (prose or bool(_NOTE.match(text)))


def _blank(cells: Cells) -> pl.Series:
    """Rows with nothing but spaces. Each column only looks at the rows that are still in doubt."""
    first, *others = cells.columns
    rows = (first.is_null() if 0 in cells.tidy else _empty(first)).arg_true()
    for column in others if len(rows) else ():
        rows = rows.filter(_empty(column.gather(rows)))
    return pl.repeat(False, len(first), eager=True).scatter(rows, True)


def _empty(column: pl.Series) -> pl.Series:
    return text_of(column).str.strip_chars().fill_null("") == ""
