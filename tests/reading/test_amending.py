import csv
import gzip
import io
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter

from dq_hb.reading.amending.delimited import with_fields
from dq_hb.reading.amending.files import amend
from dq_hb.survey import Layout, read_table
from tests.support import shared

GERMAN = (
    "Umsätze der Betriebe\r\n\r\n"
    "id;Name;Umsatz;Personal\r\n"
    '007;"Müller;\nSöhne";1.234,50;12\r\n'
    '008;"Der ""Adler""";"99,1";.\r\n'
    "\r\n"
    '009;Zoll 5" GmbH;7,25;8.100\r\n'
    "Total;;1.340,85;8.112\r\n"
    "* vorläufig"
)


def amended(path, numbers, key="id", **layout):
    """A file with new numbers, which are given by the unit's row in the table and the column."""
    sheet = read_table(path, key=key, layout=Layout(**layout))
    by_row = {(sheet.rows[row], column): number for (row, column), number in numbers.items()}
    return amend(path, Layout(**layout), sheet, by_row)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_text_changes_only_in_the_corrected_cells(tmp_path, encoding):
    path = tmp_path / "in.csv.gz"
    start = "\ufeff" if encoding == "utf-8" else ""
    path.write_bytes(gzip.compress((start + GERMAN).encode(encoding)))
    numbers = {(0, "Personal"): None, (1, "Umsatz"): "5143.33", (2, "Personal"): "8200"}
    expected = GERMAN.replace(";12\r", ";\r").replace("99,1", "5143,33").replace("8.100", "8200")
    assert amended(path, numbers, encoding=encoding) == (
        "in corrected.csv",
        (start + expected).encode(encoding),
        [],
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_csv_module_finds_the_new_field_and_all_the_old_ones(seed):
    rng = np.random.default_rng(seed)
    rows = [["".join(rng.choice(list('a,;"\n\r '), 3)) for _ in range(4)] for _ in range(6)]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    row, position = rng.integers(6), rng.integers(4)
    new = with_fields(text.getvalue(), ",", {row + 1: {position: "1,5"}})
    rows[row][position] = "1,5"
    assert list(csv.reader(io.StringIO(new, newline=""))) == rows


@pytest.fixture
def workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "=not data", None, "note")
        sheet = book.add_worksheet("R&D")
        sheet.merge_range("B1:D1", "A title")
        sheet.write_row("B3", ["id", "a", "b", "sum"])
        for row in range(3, 6):
            sheet.write_row(row, 1, [f"U{row}", 1.5], book.add_format({"num_format": "0.00"}))
            sheet.write_formula(row, 4, f"=C{row + 1}+D{row + 1}", None, 1.5)
        sheet.write("D6", 0)
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "='R&D'!$C$4:$C$6"})
        sheet.insert_chart("H2", chart)
    return tmp_path / "in.xlsx"


def test_a_workbook_keeps_its_formats_formulas_and_charts(workbook):
    file = amended(workbook, {(0, "a"): "2.25", (0, "b"): "7", (1, "a"): None})
    before, after = zipfile.ZipFile(workbook), zipfile.ZipFile(io.BytesIO(file.contents))
    changed = [name for name in before.namelist() if before.read(name) != after.read(name)]
    assert changed == ["xl/worksheets/sheet2.xml", "xl/workbook.xml"]
    sheet = openpyxl.load_workbook(io.BytesIO(file.contents))["R&D"]
    assert [cell.value for cell in sheet[4]] == [None, "U3", 2.25, 7, "=C4+D4"]
    assert (sheet["C4"].number_format, sheet["C5"].value, file.losses) == ("0.00", None, [])


def test_correcting_a_formula_gives_values_and_says_so(workbook):
    file = amended(workbook, {(1, "sum"): "9"})
    assert "E5 held a formula" in file.losses[0]
    book = openpyxl.load_workbook(io.BytesIO(file.contents))
    assert book.sheetnames == ["Notes", "R&D"]
    assert [cell.value for cell in book["R&D"]["E"]] == [None, None, "sum", 1.5, 9, 1.5]


def test_parquet_keeps_its_types(tmp_path):
    table = pl.DataFrame({"id": [1, 2], "staff": [9007199254740993, 5], "x": [0.5, 1.5]})
    table.write_parquet(tmp_path / "in.parquet")
    file = amended(tmp_path / "in.parquet", {(1, "staff"): "6"})
    assert pl.read_parquet(file.contents).rows() == [(1, 9007199254740993, 0.5), (2, 6, 1.5)]


@pytest.mark.parametrize(
    ("pattern", "key", "column", "layout"),
    [
        ("eia861m/*2020.xlsx", "State", "TOTAL Sales", {"sheet": "Sales Ultimate Cust. -States"}),
        ("eia7a_coal/*.xls", "MSHA ID", "Average Employees", {}),
    ],
)
def test_an_agencys_workbook_reads_the_same_but_for_the_new_number(
    tmp_path, pattern, key, column, layout
):
    path = min(shared("data").glob(pattern))
    file = amended(path, {(5, column): "123"}, key, **layout)
    (tmp_path / file.name).write_bytes(file.contents)
    before, after = (
        read_table(one, key=key, layout=Layout(**layout)) for one in (path, tmp_path / file.name)
    )
    before.table[5, column] = 123
    assert after.table.equals(before.table)
    assert after.notes == before.notes
