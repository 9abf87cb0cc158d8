"""Which sheet of a workbook, or file of an archive, is read."""

import zipfile

import openpyxl
import pytest
from odf import opendocument, style, table, text

import dq_hb
from dq_hb.reading.amending.files import amend
from dq_hb.survey import Layout, read_table
from tests.support import shared

OLD = [["id", "revenue"], ["old", 1]]
NEW = [["id", "revenue"], ["new", 2]]


def xlsx(path, sheets, hidden=(), state="hidden"):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if name in hidden:
            sheet.sheet_state = state
    book.save(path.with_suffix(".xlsx"))
    return path.with_suffix(".xlsx")


def very_hidden(path, sheets, hidden):
    return xlsx(path, sheets, hidden, "veryHidden")


def ods(path, sheets, hidden):
    book = opendocument.OpenDocumentSpreadsheet()
    for number, (name, rows) in enumerate(sheets.items()):
        look = style.Style(name=f"ta{number}", family="table")
        look.addElement(style.TableProperties(display=str(name not in hidden).lower()))
        book.automaticstyles.addElement(look)
        sheet = table.Table(name=name, stylename=look)
        for row in rows:
            line = table.TableRow()
            for value in row:
                cell = table.TableCell(valuetype="string")
                cell.addElement(text.P(text=str(value)))
                line.addElement(cell)
            sheet.addElement(line)
        book.spreadsheet.addElement(sheet)
    book.save(path.with_suffix(".ods"))
    return path.with_suffix(".ods")


def unit(path, sheet=None):
    return read_table(path, key="id", layout=Layout(sheet=sheet)).table["id"].item()


@pytest.mark.parametrize("write", [xlsx, very_hidden, ods])
def test_a_hidden_sheet_is_read_only_if_it_is_named(tmp_path, write):
    sheets = {"Data old": OLD, "Data": [["unit", "revenue"], ["new", 2]]}
    path = write(tmp_path / "x", sheets, ["Data old"])
    for sheet in (None, "Data*"):
        with pytest.raises(dq_hb.DataError, match=r"no column 'id'.* hidden .*'Data old'"):
            unit(path, sheet)
    assert unit(path, "Data old") == "old"


@pytest.mark.parametrize("write", [xlsx, very_hidden, ods])
def test_a_hidden_sheet_is_no_rival_even_in_a_corrected_copy(tmp_path, write):
    path = write(tmp_path / "x", {"Old": OLD, "New": NEW}, ["Old"])
    copy = amend(path, Layout(), read_table(path, key="id"), {(2, "revenue"): "3"})
    (tmp_path / copy.name).write_bytes(copy.contents)
    assert read_table(tmp_path / copy.name, key="id").table.rows() == [("new", 3)]


def test_a_hidden_sheet_of_an_old_excel_file(tmp_path):
    contents = bytearray(shared("data/eia7a_coal/coalpublic2013.xls").read_bytes())
    # In the sheet's BOUNDSHEET record, its visibility is four bytes before its name.
    contents[contents.index(b"\x0e\x00Hist_Coal_Prod") - 2] = 1
    path = tmp_path / "x.xls"
    path.write_bytes(contents)
    with pytest.raises(dq_hb.DataError, match=r"hidden .*'Hist_Coal_Prod'"):
        read_table(path, key="MSHA ID")
    assert len(read_table(path, key="MSHA ID", layout=Layout(sheet="Hist_Coal_Prod")).table) > 1000


@pytest.mark.parametrize("sheet", ["States*", "* 2021", "states_*", ["States", "States 2021"], [2020, "St*"]])  # fmt: skip
def test_several_names_or_a_pattern(tmp_path, sheet):
    assert unit(xlsx(tmp_path / "x", {"Territories": OLD, "States 2021": NEW}), sheet) == "new"


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (["States 2020", "States 2021"], "several sheets that fit: 'States 2020', 'States 2021'"),
        ("States*", "several sheets that fit"),
        (["Towns*", "State 2021"], r"no sheet 'Towns\*' or 'State 2021'"),
    ],
)
def test_names_that_fit_no_sheet_or_two(tmp_path, sheet, message):
    with pytest.raises(dq_hb.DataError, match=message):
        unit(xlsx(tmp_path / "x", {"States 2020": OLD, "States 2021": NEW}), sheet)


def test_one_name_is_the_same_with_or_without_brackets():
    assert Layout(sheet=[2021]).settings() == Layout(sheet=2021).settings() == {"sheet": "2021"}


def test_a_pattern_chooses_an_archives_file_and_another_its_sheet(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.write(xlsx(tmp_path / "x", {"Towns": OLD, "States 21": NEW}), "sales_2021.xlsx")
        archive.writestr("frame_2021.csv", "id\nframe\n")
    assert unit(tmp_path / "x.zip", ["sales_*.xlsx", "States*"]) == "new"
    assert unit(tmp_path / "x.zip", "frame*") == "frame"
    with pytest.raises(dq_hb.DataError, match="several tables"):
        unit(tmp_path / "x.zip", "*2021*")
