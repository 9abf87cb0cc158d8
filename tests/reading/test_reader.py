"""A file as people save it reads like a clean one, or gives a message that names the cause."""

import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import dq_hb
from dq_hb.reading import files
from dq_hb.survey import Layout, read_table
from tests import support  # noqa: F401 (seeds hypothesis)

CLEAN = "id,state,revenue\n007,NA,1234.5\n123,CA,\n124,,-20\n125,TX,1000000\n"
EXPECTED = pl.DataFrame(
    {
        "id": ["007", "123", "124", "125"],
        "state": ["NA", "CA", None, "TX"],
        "revenue": [1234.5, None, -20, 1e6],
    }
)
ROWS = [
    EXPECTED.columns,
    ["007", "NA", 1234.5],
    [123, "CA", "."],
    [124.0, None, -20],
    [" 125", "TX", 1e6],
]


def read(tmp_path, content, name="data.csv", **settings):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, key=["id", "state"], layout=Layout(numbers="revenue", **settings))


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    return written_bytes(book.save)


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return buffer.getvalue()


def written_bytes(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


FORMS = {
    "clean": (CLEAN, {}),
    "tabs": (CLEAN.replace(",", "\t"), {"name": "data.tsv"}),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "dotted thousands": (CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("1000000", "1.000.000"), {}),
    "comma thousands": (CLEAN.replace("1234.5", '"1,234.5"').replace("1000000", '"1,000,000"'), {}),
    "spaced thousands": (CLEAN.replace("1234.5", "1\u00a0234.5").replace("1000000", "1'000'000"), {}),
    "accounting": (CLEAN.replace("-20", "($20.00)").replace("1234.5", " $1234.50 "), {}),
    "byte-order mark and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "CR": (CLEAN.replace("\n", "\r"), {}),
    "titles": ('Monthly survey\n"Two\nlines"\nMade: 2021,by the office\n\n' + CLEAN, {}),
    "blank rows": (CLEAN.replace("\n124", "\n\n,,\n124") + "\n\n", {}),
    "footnotes": (CLEAN + "\nNote: in dollars, rounded\n* revised\nSource: the office,,\n", {}),
    "total": (CLEAN + "Total,,1001214.5\n", {}),
    "header case": (CLEAN.replace("id,state,revenue", " ID,State ,RE_VENUE"), {}),
    "trailing delimiter": (CLEAN.replace("\n", ",\n").replace("revenue,", "revenue"), {}),
    "spelt keys": (CLEAN.replace("123,CA", "123.0, CA").replace("124", " 124"), {}),
    **{f"missing {mark}": (CLEAN.replace("CA,", f"CA,{mark}"), {}) for mark in (".", "NA", "n/a", "-", " ")},
    "declared code": (CLEAN.replace("CA,", "CA,W"), {"codes": ["w"]}),
    "numeric code": (CLEAN.replace("CA,", "CA,-999").replace("-20", "x"), {"codes": {-999: None, "x": -20}}),
    "renamed": (CLEAN.replace("revenue", "REV"), {"rename": {"rev": "revenue", "absent": "x"}}),
    "cp1252": (("Année\n" + CLEAN).encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
    "gzip": (gzip.compress(CLEAN.encode()), {"name": "data.csv.gz"}),
    "zip": (archive({"readme.txt": "hello", "a/data.csv": CLEAN}), {"name": "data.zip"}),
    "zip member": (archive({"a.csv": "x", "b.csv": CLEAN}), {"name": "data.zip", "sheet": "b.csv"}),
    "parquet": (written_bytes(EXPECTED.write_parquet), {"name": "data.parquet"}),
    "ods": (written_bytes(pd.DataFrame(ROWS).to_excel, engine="odf", header=False, index=False), {"name": "data.ods"}),
    "xlsx": (workbook(notes=[["About"]], data=[["Title"], [], *ROWS, [], ["A note"]]), {"name": "data.xlsx"}),
    "chosen sheet": (workbook(a=ROWS[:2], b=ROWS), {"name": "data.xlsx", "sheet": "B"}),
}  # fmt: skip


@pytest.mark.parametrize(("content", "settings"), FORMS.values(), ids=FORMS)
def test_reads_like_the_clean_file(tmp_path, content, settings):
    assert_frame_equal(read(tmp_path, content, **settings).table, EXPECTED)


FAULTS = {
    "text": (CLEAN.replace("-20", "12O"), {}, "column 'revenue' should hold numbers, but has '12O' in row 4"),
    "text after titles": ("Title\n\n" + CLEAN.replace("CA,", "CA,W\n"), {}, "'W' in row 5"),
    "percent": (CLEAN.replace("-20", "20%"), {}, "'20%' in row 4"),
    "error cell": (workbook(s=[*ROWS, [9, "NY", "#DIV/0!"]]), {"name": "x.xlsx"}, "sheet 's': .*'#DIV/0!' in row 6"),
    "1,234": ('id,state,revenue\n1,CA,"1,234"\n2,CA,5\n', {}, "'1,234' in row 2, where .* Set decimal"),
    "1.234": ("id;state;revenue\n1;CA;1.234\n2;CA;5\n", {}, "'1.234' in row 2, where .* Set decimal"),
    "both marks": ("id;state;revenue\n1;CA;1,5\n2;CA;2,5\n3;CA;3.5\n", {}, "'3.5' in row 4"),
    "unquoted comma": (CLEAN.replace("1234.5", "1234,5"), {}, "row 2 has 4 fields where the others have 3"),
    "all unquoted": ("id,state,revenue\n" + "1,CA,1,5\n" * 2000, {}, "row 2 has 4 fields"),
    "truncated": (CLEAN[:-10], {}, "row 5 has 2 fields .* cut short"),
    "open quote": (CLEAN.replace("CA,", 'CA,"1'), {}, "row 3 opens a quote that is never closed"),
    "no key": (CLEAN.replace("124,", ","), {}, "1 row with no id/state: row 4"),
    "rounded id": (CLEAN.replace("124", "1.23457E+11"), {}, "row 4 .* rounded a long id"),
    "missing column": (CLEAN.replace("revenue", "revenues"), {}, "no column 'revenue'. Did you mean 'revenues'"),
    "repeated column": ("id,state,revenue,revenue\n1,CA,1,2\n", {}, "2 columns named 'revenue'"),
    "empty": ("", {}, "is empty"),
    "blank": ("\n\n", {}, "is empty"),
    "header only": ("id,state,revenue\n", {}, "no rows of data"),
    "legacy encoding": ((CLEAN + "9,Qué,1\n").encode("cp1252"), {}, "line 6 is not utf-8 text. Set encoding"),
    "late encoding": ((CLEAN + "9,CA,1\n" * 200_000 + "9,Qué,1\n").encode("cp1252"), {}, "line 200006 is not utf-8"),
    "several sheets": (workbook(a=ROWS, b=ROWS), {"name": "x.xlsx"}, "several sheets that fit: 'a', 'b'. Set sheet"),
    "misspelt sheet": (workbook(sales=ROWS), {"name": "x.xlsx", "sheet": "sale"}, "Did you mean 'sales'"),
    "several members": (archive({"a.csv": CLEAN, "b.csv": CLEAN}), {"name": "x.zip"}, "several tables"),
    "workbook as csv": (workbook(a=ROWS), {}, "is a workbook .* which its name does not say"),
    "csv as workbook": (CLEAN, {"name": "x.xlsx"}, "cannot be read as a workbook"),
    "csv as parquet": (CLEAN, {"name": "x.parquet"}, "is not Parquet"),
    "cut workbook": (workbook(a=ROWS)[:-200], {"name": "x.xlsx"}, "is cut short"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], {"name": "x.csv.gz"}, "is cut short"),
}  # fmt: skip


@pytest.mark.parametrize(("content", "settings", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_names_the_file_and_the_cause(tmp_path, content, settings, message):
    with pytest.raises(dq_hb.DataError, match=message) as raised:
        read(tmp_path, content, **settings)
    assert str(raised.value).startswith(str(tmp_path))


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("9,CA,1.5,", ("9", "CA", 1.5, None)),
        ("9.0,CA ,.,", ("9", "CA", None, None)),
        ('9,CA,"1,000.5",007', ("9", "CA", 1000.5, "007")),
    ],
)
@pytest.mark.parametrize("note", ["5", '"a\n' + "b\n" * 40 + '"'])
def test_a_long_file_that_is_simple_only_at_the_top(tmp_path, last, expected, note):
    rows = "".join(f"{n + 10},CA,{n}.25,{note}\n" for n in range(100_000))
    table = read(tmp_path, f"id,state,revenue,note\n{rows}{last}\n").table
    assert (len(table), table.row(-1)) == (100_001, expected)
    assert table["note"][:-1].n_unique() == 1


def test_the_decimal_mark_is_settled_by_a_setting_or_by_another_column(tmp_path):
    text = "id;state;revenue;other\n1;CA;1,234;{}\n"
    assert read(tmp_path, text.format(1), decimal=",").table["revenue"][0] == 1.234
    assert read(tmp_path, text.format("0,5")).table["revenue"][0] == 1.234
    assert read(tmp_path, text.format("0.5")).table["revenue"][0] == 1234


def test_a_workbooks_numeric_cells_ignore_the_decimal_mark(tmp_path):
    content = workbook(s=[ROWS[0], [1, "CA", 1.234], [2, "CA", "1.234,5"]])
    assert list(read(tmp_path, content, "x.xlsx").table["revenue"]) == [1.234, 1234.5]


def test_a_single_key_or_label_needs_no_brackets(tmp_path):
    (tmp_path / "data.csv").write_text(CLEAN)
    assert_frame_equal(read_table(tmp_path / "data.csv", key="id", labels="state").table, EXPECTED)


def test_other_columns_lose_nothing(tmp_path):
    text = "id,state,revenue,zip,count,long,mixed\n1,CA,1,01234,5,12345678901234567891,W\n2,CA,1,9,.,1,3\n"
    sheet = read(tmp_path, text)
    assert sheet.table.row(0)[3:] == ("01234", 5, "12345678901234567891", "W")
    assert "'W' in row 2" in sheet.problems["mixed"]


@pytest.mark.parametrize("last", ["9,,", "Acme Ltd,,", "9,Total,1"])
def test_a_last_unit_is_no_footnote_or_total(tmp_path, last):
    text = "id,state,revenue\n" + "".join(f"Firm {n},CA,1\n" for n in range(9)) + last
    assert len(read(tmp_path, text).table) == 10


def test_rows_that_are_left_out_are_noted(tmp_path):
    notes = read(tmp_path, CLEAN + "Total,,5\nSource: the office\n").notes
    assert notes == ["Row 6 was left out as a total.", "Row 7 was left out as a footnote."]


@pytest.mark.parametrize("settings", [{}, {"header_rows": 2}, {"header_row": 2, "header_rows": 2}])
def test_a_header_of_several_rows(tmp_path, settings):
    rows = [
        ["Title", *[None] * 4],
        [None, "Homes", None, "Shops", None],
        ["id", "Revenue", "Sales", "Revenue", "Sales"],
        [1, 2, 3, 4, 5],
    ]
    (tmp_path / "x.xlsx").write_bytes(workbook(["B2:C2", "D2:E2"], s=rows))
    pd.DataFrame(rows).to_csv(tmp_path / "x.csv", header=False, index=False)
    for name in ("x.xlsx", "x.csv"):
        layout = Layout(numbers="shops revenue", **settings)
        assert read_table(tmp_path / name, key=["id"], layout=layout).table.to_dicts() == [
            {"id": "1", "Homes Revenue": 2, "Homes Sales": 3, "shops revenue": 4, "Shops Sales": 5}
        ]


def test_a_declared_header_whose_key_is_merged_downwards(tmp_path):
    rows = [["Title"], ["id", "Homes", None], [None, "Revenue", "Sales"], [1, 2, 3]]
    (tmp_path / "x.xlsx").write_bytes(workbook(["A2:A3", "B2:C2"], s=rows))
    layout = Layout(numbers="Homes Sales", header_rows=2)
    assert read_table(tmp_path / "x.xlsx", key=["id"], layout=layout).table.rows() == [("1", 2, 3)]


@given(
    values=st.lists(st.integers(-(10**13), 10**13), min_size=1, max_size=20),
    marks=st.sampled_from([",.", ".,", " ,", " .", "'."]),
    decimals=st.sampled_from([0, 1, 2, 3]),
)
def test_numbers_read_right_or_not_at_all(tmp_path_factory, values, marks, decimals):
    values = np.array(values) / 10**decimals
    spelt = [f"{value:,.{decimals}f}".translate(str.maketrans(",.", marks)) for value in values]
    text = "id;state;revenue\n" + "".join(f"{n};CA;{cell}\n" for n, cell in enumerate(spelt))
    folder = tmp_path_factory.mktemp("numbers")
    assert list(read(folder, text, decimal=marks[1]).table["revenue"]) == list(values)
    try:
        outcome = list(read(folder, text).table["revenue"])
    except dq_hb.DataError as error:
        outcome = str(error)
    assert outcome == list(values) or "Set decimal" in outcome


@pytest.mark.parametrize("name", ["x.csv.gz", "x.zip", "x.xlsx"])
def test_a_small_file_that_expands_hugely(tmp_path, name):
    huge = b"0" * 70 * 2**20
    content = gzip.compress(huge) if name.endswith("gz") else archive({"x.csv": huge})
    with pytest.raises(dq_hb.DataError, match="expands past the limit"):
        read(tmp_path, content, name)


def test_a_small_workbook_that_spans_a_huge_area(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = 1
    book.active["XFD1048576"] = 1
    with pytest.raises(dq_hb.DataError, match="limit"):
        read(tmp_path, written_bytes(book.save), "x.xlsx")


def test_the_limits_on_size(tmp_path, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(dq_hb.DataError, match="larger than 4 GiB"):
        read_table(tmp_path / "big.csv")
    monkeypatch.setattr(files, "MAX_CELLS", 11)
    with pytest.raises(dq_hb.DataError, match="more than 11 cells"):
        read(tmp_path, written_bytes(EXPECTED.write_parquet), "x.parquet")
