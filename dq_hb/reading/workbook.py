"""Excel and OpenDocument workbooks, through calamine."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from dq_hb.errors import DataError, listing, located
from dq_hb.reading.cells import Cells, cell_text, cells_from_rows
from dq_hb.reading.columns import require_columns
from dq_hb.reading.header import Header, find_header
from dq_hb.reading.layout import MAX_SHEET_CELLS, TOP_ROWS, Layout
from dq_hb.reading.sheet_names import matching, none_matches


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
            sheet, header = _choose_sheet(workbook, layout, wanted)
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


def _choose_sheet(workbook: CalamineWorkbook, layout: Layout, wanted: Sequence[str]) -> _Candidate:
    """The sheet with the data. A hidden one is often an old copy, so it has to be named."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    hidden = [sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible]
    all_names = [sheet.name for sheet in sheets]
    names = matching(layout.sheets or ["*"], all_names, hidden)
    try:
        if layout.sheets and not names:
            raise none_matches("sheet", layout.sheets, all_names)
        best = _best_fit(_candidates(workbook, names, layout, wanted), wanted)
        if hidden:
            with located(f"sheet {best.sheet.name!r}"):
                require_columns(best.header.names, wanted[:1])
    except DataError as error:
        if passed_over := [repr(name) for name in hidden if name not in names]:
            hint = f"A hidden sheet is read only if sheet names it: {listing(passed_over)}."
            error.args = (f"{error} ({hint})",)
        raise
    return best


def _candidates(
    workbook: CalamineWorkbook, names: Sequence[str], layout: Layout, wanted: Sequence[str]
) -> list[_Candidate]:
    """The named sheets that have a header."""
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
    # A cover or a page of notes has a single column.
    best = [fit for fit in best if len(list(filter(None, fit.header.names))) > 1] or best
    if len(best) > 1:
        names = [candidate.sheet.name for candidate in best]
        error = SeveralSheetsError(
            f"has several sheets that fit: {listing([repr(name) for name in names], most=12)}. "
            "Set sheet to one of them."
        )
        error.sheets = names
        raise error
    return best[0]
