"""One table for a period that arrived in several files. A unit's latest submission wins."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from dq_hb.data.matching import likely_mismatch, require_unique
from dq_hb.data.table import as_text
from dq_hb.errors import DataError, counted, listing
from dq_hb.reading.header import respelling
from dq_hb.reading.layout import Layout
from dq_hb.reading.numbers import NumberColumn
from dq_hb.reading.reader import Sheet
from dq_hb.stats import Ints

_MOST_FILES_NAMED = 100


def oldest_first(paths: Iterable[Path]) -> list[Path]:
    """Files by modification time, and then by name, with part 2 before part 10."""
    return sorted(paths, key=lambda path: (_modified(path), _natural(path), str(path)))


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror or error}") from None


def _natural(path: Path) -> list[str | int]:
    # Without its suffix, "2024-02.csv" comes before "2024-02 late.csv".
    stem = re.sub(r"(\.[a-z]\w*)+$", "", str(path).casefold())
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", stem)]


def merge_sheets(sheets: Sequence[Sheet], key: Sequence[str], layout: Layout) -> Sheet:
    """A period's sheets, given oldest first, as one sheet in order of key.

    Each cell comes from the last sheet that has both its unit and its column. A key that is
    repeated within a sheet is refused. A lone sheet comes back as it is.
    """
    if len(sheets) == 1:
        return sheets[0]
    sheets = _spelt_alike(sheets, key)
    units, count = _number_units(sheets, key)
    names = _short_names(sheets)
    columns, problems = [], {}
    for column in dict.fromkeys(name for sheet in sheets for name in sheet.table.columns):
        pieces, positions = _latest_cells(sheets, units, count, column)
        pieces = _of_one_type(pieces, layout)
        cells = pl.concat([piece.to_frame() for piece in pieces.values()], how="vertical_relaxed")
        columns.append(cells.to_series().gather(positions))
        at_fault = [file for file in pieces if column in sheets[file].problems]
        if at_fault and not columns[-1].dtype.is_numeric():
            problems[column] = f"in {names[at_fault[0]]}, {sheets[at_fault[0]].problems[column]}"
    table = pl.DataFrame(columns)
    return Sheet(
        place=listing([sheets[0].place, *names[1:]]),
        table=table,
        rows=pl.int_range(1, count + 1, dtype=pl.UInt32, eager=True),
        problems=problems,
        notes=_notes(sheets, names, units, table.select(key)),
    )


def _spelt_alike(sheets: Sequence[Sheet], key: Sequence[str]) -> list[Sheet]:
    """The sheets, with each column named as the first to have it names it."""
    spellings, alike = list(key), []
    for sheet in sheets:
        renaming = respelling(sheet.table.columns, spellings)
        renaming = {old: new for old, new in renaming.items() if old not in spellings}
        table = sheet.table.rename(renaming)
        problems = {renaming.get(name, name): why for name, why in sheet.problems.items()}
        spellings += [name for name in table.columns if name not in spellings]
        alike.append(replace(sheet, table=table, problems=problems))
    return alike


def _number_units(sheets: Sequence[Sheet], key: Sequence[str]) -> tuple[list[Ints], int]:
    """For each sheet, its rows' positions in the merged table, and that table's length."""
    keys = [pl.DataFrame([as_text(sheet.table[name]) for name in key]) for sheet in sheets]
    for sheet, sheet_keys in zip(sheets, keys, strict=True):
        require_unique(sheet_keys, sheet.place)
    # In order of key, so that the files' order changes the table only if it changes a value.
    ranks = pl.concat(keys).select(pl.struct(pl.all()).rank("dense")).to_series()
    positions = ranks.to_numpy().astype(np.int64) - 1
    ends = np.cumsum([len(sheet_keys) for sheet_keys in keys])
    return np.split(positions, ends[:-1]), ranks.n_unique()


def _short_names(sheets: Sequence[Sheet]) -> list[str]:
    """Each sheet's place, without the folder that they share."""
    places = [sheet.place for sheet in sheets]
    shared = os.path.commonprefix(places)  # noqa: RUF071 (a place may be a URL, or name a sheet)
    start = max(shared.rfind("/"), shared.rfind(os.sep)) + 1
    return [place[start:] for place in places]


def _latest_cells(
    sheets: Sequence[Sheet], units: Sequence[Ints], count: int, column: str
) -> tuple[dict[int, pl.Series], pl.Series]:
    """By file, a column's cells that no later file replaces, and each unit's position in them."""
    pieces: dict[int, pl.Series] = {}
    positions, taken = np.full(count, -1), 0
    for file in reversed(range(len(sheets))):
        if column in sheets[file].table.columns:
            latest = positions[units[file]] < 0
            if latest.any() or not pieces:
                pieces[file] = sheets[file].table[column].filter(latest)
                positions[units[file][latest]] = taken + np.arange(latest.sum())
                taken += latest.sum()
    return pieces, pl.Series(positions).replace(-1, None)


def _of_one_type(pieces: dict[int, pl.Series], layout: Layout) -> dict[int, pl.Series]:
    """Numbers if a later file has replaced every cell that made the column text, or else text."""
    if len({piece.dtype.is_numeric() for piece in pieces.values()}) == 1:
        return pieces
    numbers = {}
    for file, piece in pieces.items():
        if piece.dtype.is_numeric():
            numbers[file] = piece
            continue
        cells = NumberColumn(piece, layout)
        reading = cells.read(layout.decimal or cells.decimal)
        if len(reading.faults) or cells.looks_like_codes:
            return {file: as_text(piece) for file, piece in pieces.items()}
        numbers[file] = reading.values.alias(piece.name)
    return numbers


def _notes(
    sheets: Sequence[Sheet], names: Sequence[str], units: Sequence[Ints], keys: pl.DataFrame
) -> list[str]:
    notes = [
        f"Made of {len(sheets)} files, oldest first: {listing(names, most=_MOST_FILES_NAMED)}."
    ]
    columns = list(dict.fromkeys(name for sheet in sheets for name in sheet.table.columns))
    seen = np.zeros(len(keys), bool)
    for sheet, name, positions in zip(sheets, names, units, strict=True):
        added, untouched = positions[~seen[positions]], seen.copy()
        untouched[positions], seen[positions] = False, True
        if replaced := len(positions) - len(added):
            notes.append(f"{name} replaced {counted(replaced, 'unit')} and added {len(added):,}.")
        if mismatch := likely_mismatch(keys[added], keys.filter(untouched)):
            notes.append(f"{name} may repeat units of earlier files: {mismatch}")
        if lacking := [repr(column) for column in columns if column not in sheet.table.columns]:
            notes.append(
                f"{name} has no column {listing(lacking)}, so its units have the values of "
                "another file there, or none."
            )
        notes += [f"{name}: {note}" for note in sheet.notes]
    if sum(map(len, units)) == len(keys):
        notes.insert(1, "No unit is in more than one of them.")
    return notes
