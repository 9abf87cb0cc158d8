"""Excel and OpenDocument workbooks, through calamine."""

import io
from collections.abc import Sequence
from dataclasses import replace

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from dq_hb.errors import DataError, listing, suggest
from dq_hb.reading.cells import Cells, cells_of, spell
from dq_hb.reading.header import Header, find_header, folded
from dq_hb.reading.layout import MAX_SHEET_CELLS, TOP_ROWS, Layout


class SeveralSheetsError(DataError):
    """More than one sheet could be the data."""

    sheets: Sequence[str] = ()


def read_workbook(data: bytes, place: str, layout: Layout, wanted: Sequence[str]) -> Cells:
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheet, header = _choose(workbook, layout, wanted)
    except CalamineError as error:
        raise DataError(f"cannot be read as a workbook: {error}") from None
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    place = f"{place}, sheet {sheet.name!r}"
    cells = cells_of(place, header.names, rows[header.end :], header.end + 1)
    # A workbook has just one type of number, and text in a cell is often meant as one.
    types = {n: kind for n, kind in cells.types.items() if kind.is_temporal() or kind == pl.Boolean}
    return replace(cells, types=types)


def _choose(
    workbook: CalamineWorkbook, layout: Layout, wanted: Sequence[str]
) -> tuple[CalamineSheet, Header]:
    names = [s.name for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    if layout.sheet:
        chosen = [name for name in names if folded(name) == folded(layout.sheet)]
        if not chosen:
            raise DataError(f"has no sheet {layout.sheet!r}. {suggest(layout.sheet, names)}")
        names = [layout.sheet] if layout.sheet in chosen else chosen

    options = []
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_SHEET_CELLS:
            raise DataError(f"sheet {name!r} spans more than {MAX_SHEET_CELLS:,} cells")
        top = sheet.to_python(skip_empty_area=False, nrows=TOP_ROWS, preserve_errors=True)
        rows = [[spell(cell) for cell in row] for row in top]
        try:
            options.append((sheet, find_header(rows, layout, wanted)))
        except DataError:  # an empty sheet beside the data is no fault
            if len(names) == 1:
                raise
    if not options:
        raise DataError("is empty")
    most = max(header.found for _, header in options)
    fitting = [(sheet, header) for sheet, header in options if header.found == most]
    if len(fitting) > 1 and (most or not wanted):
        sheets = [sheet.name for sheet, _ in fitting]
        error = SeveralSheetsError(
            f"has several sheets that fit: {listing([repr(name) for name in sheets], most=12)}. "
            "Set sheet to one of them."
        )
        error.sheets = sheets
        raise error
    return max(fitting, key=lambda option: option[0].height)
