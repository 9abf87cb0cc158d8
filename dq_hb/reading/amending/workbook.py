"""Replace cells in a workbook.

Libraries that load a workbook and save it again lose its charts, its images or the results of its
formulas. So the XML of just the changed cells is replaced.
"""

import datetime
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping
from xml.etree import ElementTree

import xlsxwriter
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from dq_hb.reading.cells import cell_text

# By row, from 1, and then by position, from 0, a number spelt like 1234.5, or None for a blank.
_Numbers = Mapping[int, Mapping[int, str | None]]

_WORKBOOK = "xl/workbook.xml"
_RELATIONSHIPS = "xl/_rels/workbook.xml.rels"
_ELEMENT = (
    r"<(?P<prefix>(?:\w+:)?){0}\b(?P<attributes>[^>]*?)(?:/>|>(?P<body>.*?)</(?P=prefix){0}>)"
)
_ROW = re.compile(_ELEMENT.format("row"), re.DOTALL)
_CELL = re.compile(_ELEMENT.format("c"), re.DOTALL)
_FORMULA = re.compile(r"<(\w+:)?f\b")


class CannotPatchError(Exception):
    """The workbook has to be written afresh. The message says why, in words that follow "as"."""


def patched(contents: bytes, worksheet: str, numbers: _Numbers) -> bytes:
    """An .xlsx or .xlsm workbook with new numbers in one of its sheets."""
    is_zipped = contents.startswith(b"PK")
    original = zipfile.ZipFile(io.BytesIO(contents)) if is_zipped else None
    if not original or _WORKBOOK not in original.namelist():
        raise CannotPatchError("only .xlsx and .xlsm workbooks can be changed in place")
    part = _part_of(original, worksheet)
    changed = {
        part: _sheet_with(original.read(part).decode(), numbers),
        _WORKBOOK: _recalculating(original.read(_WORKBOOK).decode()),
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in original.namelist():
            copy.writestr(name, changed.get(name) or original.read(name))
    return buffer.getvalue()


def _part_of(workbook: zipfile.ZipFile, worksheet: str) -> str:
    """The name of the archive's member that holds a sheet."""
    sheets = ElementTree.fromstring(workbook.read(_WORKBOOK)).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == worksheet)
    link = next(value for name, value in sheet.items() if name.endswith("}id"))
    relationships = ElementTree.fromstring(workbook.read(_RELATIONSHIPS))
    target = next(one.attrib["Target"] for one in relationships if one.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target)).removeprefix("/")


def _recalculating(workbook: str) -> str:
    """The workbook's XML, with a request to work out formulas anew, as their inputs changed."""
    workbook = re.sub(r"""\sfullCalcOnLoad=["']\w+["']""", "", workbook)
    return re.sub(r"<(\w+:)?calcPr\b", r'\g<0> fullCalcOnLoad="1"', workbook)


def _attribute(element: re.Match[str], name: str) -> str | None:
    found = re.search(rf"""\s{name}=["'](\w+)""", element["attributes"])
    return found[1] if found else None


def _sheet_with(sheet: str, numbers: _Numbers) -> str:
    pieces = []
    copied_to = 0
    number = 0
    for row in _ROW.finditer(sheet):
        number = int(_attribute(row, "r") or number + 1)
        if number in numbers:
            pieces += [sheet[copied_to : row.start("body")], _cells_with(row, number, numbers)]
            copied_to = row.end("body")
    return "".join([*pieces, sheet[copied_to:]])


def _cells_with(row: re.Match[str], row_number: int, numbers: _Numbers) -> str:
    """A row's cells with the new ones among them. A blank cell may have had no element at all."""
    old_cells = dict(_by_position(row["body"]))
    cells = {position: cell[0] for position, cell in old_cells.items()}
    prefix = row["prefix"]
    for position, number in numbers[row_number].items():
        address = xl_rowcol_to_cell(row_number - 1, position)
        attributes = f'r="{address}"'
        if old := old_cells.get(position):
            if _FORMULA.search(old[0]):  # other parts of the workbook may refer to it
                raise CannotPatchError(f"the corrected cell {address} held a formula")
            if style := _attribute(old, "s"):
                attributes += f' s="{style}"'
        value = f"<{prefix}v>{number}</{prefix}v>" if number else ""
        cells[position] = f"<{prefix}c {attributes}>{value}</{prefix}c>"
    return "".join(cells[position] for position in sorted(cells))


def _by_position(cells: str) -> Iterator[tuple[int, re.Match[str]]]:
    position = -1
    for cell in _CELL.finditer(cells):
        address = _attribute(cell, "r")
        position = xl_cell_to_rowcol(address)[1] if address else position + 1
        yield position, cell


def rewritten(contents: bytes, worksheet: str, numbers: _Numbers) -> bytes:
    """An .xlsx workbook of the values in a workbook of any kind, with new numbers in one sheet."""
    buffer = io.BytesIO()
    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "default_date_format": "yyyy-mm-dd",
    }
    with (
        CalamineWorkbook.from_filelike(io.BytesIO(contents)) as original,
        xlsxwriter.Workbook(buffer, options) as copy,
    ):
        for sheet in original.sheets_metadata:
            if sheet.typ != SheetTypeEnum.WorkSheet:
                continue
            old_sheet = original.get_sheet_by_name(sheet.name, load_merged_cells=False)
            rows = old_sheet.to_python(
                skip_empty_area=False, preserve_errors=True, empty_as_none=True
            )
            new_sheet = copy.add_worksheet(sheet.name)
            if sheet.name == worksheet:
                new_sheet.activate()  # the active sheet cannot be hidden
            elif sheet.visible != SheetVisibleEnum.Visible:
                new_sheet.hide()
            for index, row in enumerate(rows):
                values = [_writable(value) for value in row]
                if sheet.name == worksheet:
                    for position, number in numbers.get(index + 1, {}).items():
                        values[position] = float(number) if number else None
                new_sheet.write_row(index, 0, values)
    return buffer.getvalue()


def _writable(value: object) -> object:
    return value if isinstance(value, int | float | datetime.date | None) else cell_text(value)
