"""One table for a period that arrived in several files. A unit's latest submission wins."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.matching import likely_mismatch, require_unique
from dq_hb.data.table import Table, as_text
from dq_hb.errors import DataError, counted, listing
from dq_hb.reading.header import respelling
from dq_hb.reading.layout import Layout
from dq_hb.reading.numbers import NumberColumn
from dq_hb.reading.reader import Sheet
from dq_hb.stats import Ints, Mask

_MOST_FILES_NAMED = 100
_NO_CELL = -1


def oldest_first(paths: Iterable[Path]) -> list[Path]:
    """Files by modification time, and then by name, with part 2 before part 10."""
    return sorted(paths, key=lambda path: (_modified(path), _natural_order(path), str(path)))


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror or error}") from None


def _natural_order(path: Path) -> list[str | int]:
    # Without its suffix, "2024-02.csv" comes before "2024-02 late.csv".
    stem = re.sub(r"(\.[a-z]\w*)+$", "", str(path).casefold())
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", stem)]


def merge_sheets(sheets: Sequence[Sheet], key: Sequence[str], layout: Layout) -> Sheet:
    """A period's sheets, given oldest first, as one sheet in order of key.

    Each cell comes from the last sheet that has both its unit and its column. A key that is
    repeated within a sheet is refused. A lone sheet comes back as it is.

    A long table may bring only some of a unit's items, so its blanks replace nothing.
    """
    if len(sheets) == 1:
        return sheets[0]
    sheets = _spelt_alike(sheets, key)
    merged_rows, unit_count = _merged_rows(sheets, key)
    file_names = _short_names(sheets)
    columns = []
    problems = {}
    for name in dict.fromkeys(name for sheet in sheets for name in sheet.table.columns):
        pieces, positions = _latest_cells(sheets, merged_rows, unit_count, name, layout)
        frames = [piece.to_frame() for piece in _of_one_type(pieces, layout).values()]
        column = pl.concat(frames, how="vertical_relaxed").to_series().gather(positions)
        columns.append(column)
        files_at_fault = [file for file in pieces if name in sheets[file].problems]
        if files_at_fault and not column.dtype.is_numeric():
            file = files_at_fault[0]
            problems[name] = f"in {file_names[file]}, {sheets[file].problems[name]}"
    table = pl.DataFrame(columns)
    return Sheet(
        place=listing([sheets[0].place, *file_names[1:]]),
        table=table,
        rows=pl.int_range(1, unit_count + 1, dtype=pl.UInt32, eager=True),
        problems=problems,
        notes=_notes(sheets, file_names, merged_rows, table, key, layout),
    )


def key_text(table: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """A table's key columns as text, in which form those of different files can be compared."""
    return pl.DataFrame([as_text(table[name]) for name in key])


def _spelt_alike(sheets: Sequence[Sheet], key: Sequence[str]) -> list[Sheet]:
    """The sheets, with each column spelt as it is in the first sheet that has it."""
    spellings = list(key)
    respelt = []
    for sheet in sheets:
        renaming = respelling(sheet.table.columns, spellings)
        renaming = {old: new for old, new in renaming.items() if old not in spellings}
        table = sheet.table.rename(renaming)
        problems = {renaming.get(name, name): why for name, why in sheet.problems.items()}
        spellings += [name for name in table.columns if name not in spellings]
        respelt.append(replace(sheet, table=table, problems=problems))
    return respelt


def _merged_rows(sheets: Sequence[Sheet], key: Sequence[str]) -> tuple[list[Ints], int]:
    """For each sheet, where its rows go in the merged table, and that table's length."""
    keys = [key_text(sheet.table, key) for sheet in sheets]
    for sheet, sheet_keys in zip(sheets, keys, strict=True):
        require_unique(sheet_keys, sheet.place)
    # In order of key, so that the files' order changes the table only if it changes a value.
    ranks = pl.concat(keys).select(pl.struct(pl.all()).rank("dense")).to_series()
    rows = ranks.to_numpy().astype(np.int64) - 1
    sheet_ends = np.cumsum([len(sheet_keys) for sheet_keys in keys])
    return np.split(rows, sheet_ends[:-1]), ranks.n_unique()


def _short_names(sheets: Sequence[Sheet]) -> list[str]:
    """Each sheet's place, without the folder that they share."""
    places = [sheet.place for sheet in sheets]
    shared = os.path.commonprefix(places)  # noqa: RUF071 (a place may be a URL, or name a sheet)
    start = max(shared.rfind("/"), shared.rfind(os.sep)) + 1
    return [place[start:] for place in places]


def _latest_cells(
    sheets: Sequence[Sheet],
    merged_rows: Sequence[Ints],
    unit_count: int,
    column: str,
    layout: Layout,
) -> tuple[dict[int, pl.Series], pl.Series]:
    """The cells of a column that no later file replaces.

    Returns:
        A piece of the column for each file's index, newest first, and where each unit's cell is
        once the pieces are joined.
    """
    pieces: dict[int, pl.Series] = {}
    positions = np.full(unit_count, _NO_CELL)
    cell_count = 0
    for file in reversed(range(len(sheets))):
        if column not in sheets[file].table.columns:
            continue
        is_latest = positions[merged_rows[file]] == _NO_CELL
        if layout.long:
            is_latest &= _is_answered(sheets[file].table, column)
        if is_latest.any() or not pieces:
            piece = sheets[file].table[column].filter(is_latest)
            pieces[file] = piece
            positions[merged_rows[file][is_latest]] = cell_count + np.arange(len(piece))
            cell_count += len(piece)
    return pieces, pl.Series(positions).replace(_NO_CELL, None)


def _is_answered(table: pl.DataFrame, column: str) -> Mask:
    """Whether each cell has a value, or says that the question does not apply. False is no mark."""
    if table[column].dtype == pl.Boolean:
        return table[column].fill_null(False).to_numpy()
    is_inapplicable = provenance.inapplicable(Table(table, "the table"), column)
    return (table[column].is_not_null() | pl.Series(is_inapplicable)).to_numpy()


def _of_one_type(pieces: dict[int, pl.Series], layout: Layout) -> dict[int, pl.Series]:
    """Numbers if a later file has replaced every cell that made the column text, or else text."""
    are_numeric = [piece.dtype.is_numeric() for piece in pieces.values()]
    if all(are_numeric) or not any(are_numeric):
        return pieces
    numbers = {}
    for file, piece in pieces.items():
        if piece.dtype.is_numeric():
            numbers[file] = piece
            continue
        cells = NumberColumn(piece, layout)
        parsed = cells.parse(layout.decimal or cells.proven_decimal)
        if len(parsed.faults) or cells.looks_like_codes:
            return {file: as_text(piece) for file, piece in pieces.items()}
        numbers[file] = parsed.values.alias(piece.name)
    return numbers


def _notes(
    sheets: Sequence[Sheet],
    file_names: Sequence[str],
    merged_rows: Sequence[Ints],
    merged: pl.DataFrame,
    key: Sequence[str],
    layout: Layout,
) -> list[str]:
    """Sentences on what each file did to the merged table."""
    listed = listing(file_names, most=_MOST_FILES_NAMED)
    notes = [f"Made of {len(sheets)} files, oldest first: {listed}."]
    if sum(map(len, merged_rows)) == len(merged):
        notes.append("No unit is in more than one of them.")
    keys = merged.select(key)
    seen = np.zeros(len(merged), bool)
    for sheet, name, rows in zip(sheets, file_names, merged_rows, strict=True):
        added = rows[~seen[rows]]
        only_earlier = seen.copy()
        only_earlier[rows] = False
        seen[rows] = True
        if replaced := len(rows) - len(added):
            verb = "updated" if layout.long else "replaced"
            notes.append(f"{name} {verb} {counted(replaced, 'unit')} and added {len(added):,}.")
        if mismatch := likely_mismatch(keys[added], keys.filter(only_earlier)):
            notes.append(f"{name} may repeat units of earlier files: {mismatch}")
        lacking = [repr(column) for column in merged.columns if column not in sheet.table.columns]
        if lacking:
            notes.append(
                f"{name} has no column {listing(lacking)}, so its units have the values of "
                "another file there, or none."
            )
        notes += [f"{name}: {note}" for note in sheet.notes]
    return notes
