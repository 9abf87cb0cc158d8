"""Excel and OpenDocument workbooks, through calamine."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from dq_hb.errors import DataError, listing, suggest
from dq_hb.reading.cells import Cells, cell_text, cells_from_rows
from dq_hb.reading.header import Header, find_header, folded
from dq_hb.reading.layout import MAX_SHEET_CELLS, TOP_ROWS, Layout


class SeveralSheetsError(DataError):
    """More than one sheet could be the data. `sheets` has their names."""

    sheets: Sequence[str] = ()


class _Candidate(NamedTuple):
    sheet: CalamineSheet
    header: Header


def read_workbook(data: bytes, place: str, layout: Layout, wanted: Sequence[str]) -> Cells:
    """The cells of the sheet that the layout names, or that has most of the `wanted` columns."""
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheet, header = _best_fit(_candidates(workbook, layout, wanted), wanted)
    except CalamineError as error:
        raise DataError(f"cannot be read as a workbook: {error}") from None
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    place = f"{place}, sheet {sheet.name!r}"
    cells = cells_from_rows(place, header.names, rows[header.end :], first_row=header.end + 1)
    # A workbook has just one type of number, and text in a cell is often meant as one.
    types = {
        position: dtype
        for position, dtype in cells.types.items()
        if dtype.is_temporal() or dtype == pl.Boolean
    }
    return replace(cells, types=types, worksheet=sheet.name)


def _sheet_names(workbook: CalamineWorkbook, declared: str | None) -> list[str]:
    """The worksheets that may hold the data: all of them, unless one is declared."""
    sheets = workbook.sheets_metadata
    names = [sheet.name for sheet in sheets if sheet.typ == SheetTypeEnum.WorkSheet]
    if not declared:
        return names
    if declared in names:
        return [declared]
    alike = [name for name in names if folded(name) == folded(declared)]
    if not alike:
        raise DataError(f"has no sheet {declared!r}. {suggest(declared, names)}")
    return alike


def _candidates(
    workbook: CalamineWorkbook, layout: Layout, wanted: Sequence[str]
) -> list[_Candidate]:
    """The sheets that have a header."""
    names = _sheet_names(workbook, layout.sheet)
    candidates = []
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_SHEET_CELLS:
            raise DataError(f"sheet {name!r} spans more than {MAX_SHEET_CELLS:,} cells")
        top = sheet.to_python(skip_empty_area=False, nrows=TOP_ROWS, preserve_errors=True)
        rows = [[cell_text(cell) for cell in row] for row in top]
        try:
            candidates.append(_Candidate(sheet, find_header(rows, layout, wanted)))
        except DataError:  # an empty sheet beside the data is no fault
            if len(names) == 1:
                raise
    return candidates


def _best_fit(candidates: list[_Candidate], wanted: Sequence[str]) -> _Candidate:
    if not candidates:
        raise DataError("is empty")
    most = max(candidate.header.wanted_count for candidate in candidates)
    best = [candidate for candidate in candidates if candidate.header.wanted_count == most]
    if wanted and most == 0:
        # No sheet fits, so the longest is the one whose missing columns are reported.
        return max(best, key=lambda candidate: candidate.sheet.height)
    if len(best) > 1:
        names = [candidate.sheet.name for candidate in best]
        error = SeveralSheetsError(
            f"has several sheets that fit: {listing([repr(name) for name in names], most=12)}. "
            "Set sheet to one of them."
        )
        error.sheets = names
        raise error
    return best[0]
