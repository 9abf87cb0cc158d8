"""Quoted line breaks, wherever the parser's blocks happen to end."""

import csv
import io
import random

import pytest

import dq_hb
from dq_hb.reading import delimited
from dq_hb.reading.amending.files import amend
from dq_hb.survey import Layout, read_table


def addresses(path, padding, last=""):
    """Over 4 MiB, in which the second line of each row looks like a row."""
    rows = "".join(f'u{n:06},"12 High Street\nLeeds, England"\n' for n in range(120_000))
    path.write_text(f"id,address\nfirst,{'x' * padding}\n{rows}{last}")
    return path


@pytest.mark.parametrize("padding", [1, 11, 21, 31])
def test_no_unit_vanishes_from_a_long_file(tmp_path, padding):
    table = read_table(addresses(tmp_path / "x.csv", padding), key="id").table
    assert table["id"].to_list() == ["first", *(f"u{n:06}" for n in range(120_000))]
    assert table["address"][1:].unique().to_list() == ["12 High Street\nLeeds, England"]


def test_messages_count_rows_as_a_spreadsheet_does(tmp_path):
    with pytest.raises(dq_hb.DataError, match="row 120003 has 3 fields"):
        read_table(addresses(tmp_path / "x.csv", 1, last="a,b,c\nd,e\n"), key="id")


@pytest.mark.parametrize("rows_after", [3, 3000, 50_000])
def test_an_open_quote_is_named_however_much_follows(tmp_path, monkeypatch, rows_after):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1024)
    (tmp_path / "x.csv").write_text('id,name\n1,a\n2,"b\n' + "3,c\n" * rows_after)
    with pytest.raises(dq_hb.DataError, match="row 3 opens a quote that is never closed"):
        read_table(tmp_path / "x.csv", key="id")


@pytest.mark.parametrize("later", ['"d"', '"d'])
def test_a_stray_quote_does_not_swallow_the_rows_up_to_the_next(tmp_path, later):
    (tmp_path / "x.csv").write_text(f'id,name,x\n1,"a" Ltd,1\n2,"b,2\n3,c,3\n4,{later},4\n5,e,5\n')
    with pytest.raises(dq_hb.DataError, match="row 3 opens a quote that is never closed"):
        read_table(tmp_path / "x.csv", key="id")


@pytest.mark.parametrize("seed", range(20))
def test_reading_and_amending_agree_with_the_csv_module(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", draw.randrange(200, 400))
    pieces = ["\n", "\nLeeds,1.5,", '"', ",", "a", "\n\n"]
    rows = [[f"u{n}", f"{n}.5", f"a{''.join(draw.choices(pieces, k=3))}z"] for n in range(300)]
    text = io.StringIO()
    csv.writer(text).writerows([["id", "x", "note"], *rows])
    path = tmp_path / "x.csv"
    path.write_bytes(text.getvalue().encode())

    sheet = read_table(path, key="id")
    assert sheet.table.rows() == [(unit, float(x), note) for unit, x, note in rows]
    rows[250][1] = "7"
    amended = amend(path, Layout(), sheet, {(sheet.rows[250], "x"): "7"}).contents.decode()
    assert list(csv.reader(io.StringIO(amended, newline="")))[1:] == rows
