"""Tell the rows of units from blank rows, footnotes and totals."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import polars as pl

from dq_hb.errors import DataError, counted
from dq_hb.reading.cells import OPEN_QUOTE, Cells, column_text

_NOTE_OPENING = re.compile(r"[*#†(\[]|(foot)?notes?\b|sources?\b", re.IGNORECASE)
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum)( of .*)?:?", re.IGNORECASE)
# Footnotes and totals are looked for in so many rows at the end.
_MOST_CLOSING_ROWS = 200
# So many rows at the top tell whether a column's values have several words, as names do.
_SAMPLE_ROWS = 50
# A blank row within so many rows above a sentence sets it apart from the units.
_GAP_ROWS = 5


def unit_rows(cells: Cells, key_positions: list[int]) -> tuple[pl.Series, list[str]]:
    """Whether each row holds a unit, and notes on the footnotes and totals that were left out."""
    is_unit = ~_blank_rows(cells)
    closing = _closing_rows(cells, is_unit, key_positions)
    if closing:
        is_unit = is_unit & (pl.int_range(len(is_unit), eager=True) < min(closing))
    _require_whole_rows(cells, is_unit)
    notes = [
        f"Row {cells.first_row + index} was left out as a {kind}."
        for index, kind in sorted(closing.items())
    ]
    return is_unit, notes


def _closing_rows(cells: Cells, is_filled: pl.Series, key_positions: list[int]) -> dict[int, str]:
    """By index, whether each row that follows the last unit is a "total" or a "footnote"."""
    start = max(len(is_filled) - _MOST_CLOSING_ROWS, 0)
    sample_size = min(_SAMPLE_ROWS, len(is_filled) // 2)
    closing = {}
    for offset in reversed(is_filled[start:].arg_true().to_list()):
        index = start + offset
        # Two cells tell whether the first stands alone, however many columns there are.
        filled = dict(islice(_filled_cells(cells, index, range(len(cells.columns))), 2))
        first_position = min(filled)
        first_text = filled[first_position]
        # A row with a key is a unit, even if the firm is called Total.
        keys = [text for _, text in _filled_cells(cells, index, key_positions)]
        if _TOTAL.fullmatch(keys[0] if keys else first_text):
            closing[index] = "total"
            continue
        stands_alone = len(filled) == 1 or index in cells.ragged
        column_top = cells.columns[first_position][:sample_size]
        follows_gap = not is_filled[start:index].tail(_GAP_ROWS).all()
        if not (stands_alone and _is_footnote(first_text, column_top, follows_gap=follows_gap)):
            break
        closing[index] = "footnote"
    return closing


def _filled_cells(cells: Cells, index: int, positions: Iterable[int]) -> Iterator[tuple[int, str]]:
    """The position and text of each of some of a row's cells that is not blank."""
    for position in positions:
        cell = cells.columns[position].slice(index, 1)
        if cell.count() and (text := (column_text(cell)[0] or "").strip()):
            yield position, text


def _is_footnote(text: str, column_top: pl.Series, *, follows_gap: bool) -> bool:
    """Whether text that has a row to itself is a note, and not a unit that gave only its name."""
    if _NOTE_OPENING.match(text):
        return True
    is_prose = " " in text and any(character.isalpha() for character in text)
    if not is_prose:
        return False
    column_has_prose = column_text(column_top).str.strip_chars().str.contains(" ").any()
    return follows_gap or not column_has_prose


def _require_whole_rows(cells: Cells, is_unit: pl.Series) -> None:
    """Refuse a unit with too few or too many fields, and any row that leaves a quote open."""
    faults = [index for index, why in cells.ragged.items() if is_unit[index] or why == OPEN_QUOTE]
    if faults:
        more = f" ({counted(len(faults), 'row')} like it in all)" if len(faults) > 1 else ""
        raise DataError(f"row {cells.first_row + faults[0]} {cells.ragged[faults[0]]}{more}")


def _blank_rows(cells: Cells) -> pl.Series:
    """Whether each row has nothing but spaces."""
    first, *others = cells.columns
    first_is_empty = first.is_null() if 0 in cells.tidy else _is_empty(first)
    # Each further column is only read in the rows that are blank so far.
    rows = first_is_empty.arg_true()
    for column in others:
        if not len(rows):
            break
        rows = rows.filter(_is_empty(column.gather(rows)))
    return pl.repeat(False, len(first), eager=True).scatter(rows, True)


def _is_empty(column: pl.Series) -> pl.Series:
    return column_text(column).str.strip_chars().fill_null("") == ""
