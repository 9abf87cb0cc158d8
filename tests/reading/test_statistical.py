"""SAS, Stata and SPSS files. Stata's come from pandas, which shares no code with the reader."""

import gzip
import json
import struct
import sys
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal
from upath import UPath

import dq_hb
from dq_hb.explorer.tuning.data_files import DataFiles
from dq_hb.reading.amending.files import amend
from dq_hb.reading.statistical import files
from dq_hb.survey import Archive, Decision, Layout, Review, decide, finalise, read_table
from tests.surveys import Office, cli, responses

WRITERS = {
    "old.dta": lambda table, path: table.to_stata(path, write_index=False, version=114),
    "new.dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "plain.sav": pyreadstat.write_sav,
    "packed.sav": lambda table, path: pyreadstat.write_sav(table, path, row_compress=True),
    "packed.zsav": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "five.xpt": lambda table, path: pyreadstat.write_xport(table, path, file_format_version=5),
    "eight.XPT": pyreadstat.write_xport,
    "plain.sas7bdat": pyreadstat.write_sas7bdat,
}
each_kind = pytest.mark.parametrize("name", WRITERS)
TABLE = pd.DataFrame(
    {
        "id": [1001.0, 1002.0, 123456789012.0],
        "town": ["Köln  ", "", "NA"],
        "zip": ["01234", "  ", " 99"],
        "revenue": [1234.5, np.nan, -20],
    }
)
AS_CSV = "id,town,zip,revenue\n1001,Köln,01234,1234.5\n1002,,,\n123456789012,NA,99,-20\n"


def written(folder, name, table=TABLE):
    WRITERS[name](table, folder / name)
    return folder / name


def column(path, name="x", **settings):
    return read_table(path, layout=Layout(**settings)).table[name].to_list()


@each_kind
def test_reads_like_the_same_table_as_csv(tmp_path, name):
    (tmp_path / "x.csv").write_text(AS_CSV, "utf-8")
    expected = read_table(tmp_path / "x.csv", key="id").table
    path = written(tmp_path, name)
    sheet = read_table(path, key="id")
    assert_frame_equal(sheet.table, expected)
    assert sheet.types["id"] == pl.Int64


def test_in_an_archive(tmp_path):
    path = written(tmp_path, "new.dta")
    (tmp_path / "x.dta.gz").write_bytes(gzip.compress(path.read_bytes()))
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.write(path, path.name)
    for name in ("x.dta.gz", "x.zip"):
        assert column(tmp_path / name, "revenue") == [1234.5, None, -20]


def test_statas_floats_have_the_digits_that_were_typed(tmp_path):
    table = pd.DataFrame({"id": 1, "x": np.float32([0.3, 1234.56, 123456792, np.nan])})
    assert column(written(tmp_path, "new.dta", table)) == [0.3, 1234.56, 123456792, None]


@pytest.mark.parametrize("name", ["new.dta", "x.parquet"])
def test_a_balance_in_single_precision_is_checked_to_its_digits(tmp_path, name):
    a, b = np.float32([0.1, 1234567.1, 5]), np.float32([0.2, 76543210, 5])
    table = pd.DataFrame({"id": [1, 2, 3], "a": a, "b": b, "total": a + b + np.float32([0, 0, 1])})
    WRITERS.get(name, pd.DataFrame.to_parquet)(table, tmp_path / name)
    (tmp_path / "rules.txt").write_text("a + b == total")
    options = ["--key", "id", "--rules", tmp_path / "rules.txt", "--format", "json"]
    assert [flag["id"] for flag in json.loads(cli("check", tmp_path / name, *options).out)] == ["3"]


@pytest.mark.parametrize("unit", ["td", "tw", "tm", "tq", "th", "tc"])
def test_statas_dates(tmp_path, unit):
    days = [datetime(2024, 1, 1), datetime(1959, 1, 1), datetime(2023, 7, 2 if unit == "tw" else 1)]
    table = pd.DataFrame({"id": 1, "x": pd.to_datetime([*days, None])})
    table.to_stata(tmp_path / "x.dta", write_index=False, convert_dates={"x": unit})
    sheet = read_table(tmp_path / "x.dta")
    assert [text and text[:10] for text in sheet.table["x"]] == [
        *(f"{day:%F}" for day in days),
        None,
    ]
    assert sheet.types["x"] == (pl.Datetime("us") if unit == "tc" else pl.Date)


SAS_DAY = (date(2024, 3, 1) - date(1960, 1, 1)).days
SPSS_DAY = (date(2024, 3, 1) - date(1582, 10, 14)).days * 86_400


@pytest.mark.parametrize(
    ("suffix", "display", "number", "expected"),
    [
        (".xpt", "DATE9.", SAS_DAY, "2024-03-01"),
        (".xpt", "MONYY7.", SAS_DAY, "2024-03-01"),
        (".xpt", "YYQ6.", SAS_DAY, "2024-03-01"),
        (".xpt", "DATETIME20.", SAS_DAY * 86_400 + 3600, "2024-03-01 01:00:00.000000"),
        (".xpt", "TIME8.", 37.5 * 3600, "37:30:00"),
        (".xpt", "DOLLAR8.", SAS_DAY, SAS_DAY),
        (".xpt", "DATE9.", 1e30, 1e30),
        (".sav", "EDATE10", SPSS_DAY, "2024-03-01"),
        (".sav", "MOYR8", SPSS_DAY, "2024-03-01"),
        (".sav", "DATETIME20", SPSS_DAY + 3600, "2024-03-01 01:00:00.000000"),
        (".sav", "TIME8", 30_600, "08:30:00"),
        (".dta", "%tcHH:MM", 30_600_000, "08:30:00"),
        (".dta", "%ty", 2024, 2024),
    ],
)
def test_a_display_format_makes_a_date_or_a_time(tmp_path, suffix, display, number, expected):
    write = {".xpt": pyreadstat.write_xport, ".sav": pyreadstat.write_sav, ".dta": pyreadstat.write_dta}[suffix]  # fmt: skip
    path = tmp_path / f"x{suffix}"
    write(pd.DataFrame({"id": 1, "x": [number, np.nan]}), path, variable_format={"x": display})
    assert column(path) == [expected, None]


def with_special_missing(folder, name):
    """A file whose x is 5, a special missing value and 7, and that value's code."""
    table = pd.DataFrame({"id": [1, 2, 3], "x": [5, 999.0, 7]})
    path = folder / name
    if name.endswith(".sav"):
        pyreadstat.write_sav(table, path, missing_ranges={"x": [{"lo": 990, "hi": 999}, -1]})
        return path, "999"
    # The bytes of 999 are replaced by those that each format's specification gives for .A.
    old, new = {
        ".dta": (struct.pack("<d", 999), struct.pack("<Q", 0x7FE0010000000000)),
        ".sas7bdat": (struct.pack("<d", 999), struct.pack("<Q", 0xFFFFBE0000000000)),
        ".xpt": (bytes.fromhex("433e700000000000"), b"A" + bytes(7)),
    }[path.suffix]
    contents = written(folder, name, table).read_bytes()
    assert contents.count(old) == 1
    path.write_bytes(contents.replace(old, new))
    return path, ".A"


@pytest.mark.parametrize("name", ["new.dta", "plain.sav", "plain.sas7bdat", "five.xpt"])
def test_a_special_missing_value_is_no_number(tmp_path, name):
    assert column(with_special_missing(tmp_path, name)[0]) == [5, None, 7]


@pytest.mark.parametrize("name", ["new.dta", "plain.sav", "plain.sas7bdat"])
def test_a_special_missing_value_can_be_given_a_meaning(tmp_path, name):
    path, code = with_special_missing(tmp_path, name)
    assert column(path, codes={code: 0}) == [5, 0, 7]
    assert column(path, "x not applicable", codes={code: "not applicable"}) == [False, True, False]


def test_text_that_is_declared_missing_is_blank(tmp_path):
    table = pd.DataFrame({"id": [1, 2], "x": ["DK", "yes"]})
    pyreadstat.write_sav(table, tmp_path / "x.sav", missing_ranges={"x": ["DK"]})
    assert column(tmp_path / "x.sav") == [None, "yes"]


def test_labelled_answers_and_ids_keep_their_numbers(tmp_path):
    labels = {"id": {1001: "Acme", 1002: "Best"}, "x": {0: "no", 1: "yes"}}
    table = pd.DataFrame({"id": [1001, 1002], "x": [1, 0]})
    table.to_stata(tmp_path / "x.dta", write_index=False, value_labels=labels)
    assert read_table(tmp_path / "x.dta", key="id").table.rows() == [("1001", 1), ("1002", 0)]


def test_an_encoded_key_is_its_text_as_its_numbers_differ_between_files(tmp_path):
    for firms in (["Acme", "Best", "Cox"], ["Best", "Cox"]):
        path = written(tmp_path, "new.dta", pd.DataFrame({"id": pd.Categorical(firms), "x": 1.5}))
        sheet = read_table(path, key="id")
        assert sheet.table["id"].to_list() == firms
    copy = amend(path, Layout(), sheet, {(2, "x"): "7"})
    assert (copy.name, len(copy.losses)) == ("new corrected.parquet", 1)
    assert pl.read_parquet(copy.contents).rows() == [("Best", 1.5), ("Cox", 7)]


@pytest.mark.parametrize("texts", [["Jan", "Feb", "Mar"], ["2023", "2024"], list("gfedcba")])
def test_encoded_periods_and_long_lists_are_their_text(tmp_path, texts):
    path = written(tmp_path, "new.dta", pd.DataFrame({"id": 1, "x": pd.Categorical(texts)}))
    assert read_table(path, labels="x").table["x"].to_list() == texts


def test_an_encoding_that_the_file_does_not_state(tmp_path):
    path = written(tmp_path, "five.xpt")
    path.write_bytes(path.read_bytes().replace("Köln".encode(), "Köln ".encode("cp1252")))
    with pytest.raises(dq_hb.DataError, match="Set encoding"):
        read_table(path)
    assert column(path, "town", encoding="cp1252") == ["Köln", None, "NA"]


@each_kind
def test_a_file_that_is_cut_short_or_misnamed(tmp_path, name):
    path = written(tmp_path, name, responses("a", units=3000))
    contents = path.read_bytes()
    for damaged in (contents[: len(contents) // 2 + 1], AS_CSV.encode()):
        path.write_bytes(damaged)
        with pytest.raises(dq_hb.DataError, match=f"{name}: is cut short"):
            read_table(path, key="id")
    (tmp_path / "x.csv").write_bytes(contents)
    with pytest.raises(dq_hb.DataError, match=r"name does not say|is not .*text"):
        read_table(tmp_path / "x.csv")


def test_a_crash_of_the_parser_is_an_error_about_the_file(tmp_path, monkeypatch):
    (tmp_path / "crash.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setattr(files, "_PARSER", tmp_path / "crash.py")
    with pytest.raises(dq_hb.DataError, match=r"plain.sav: .*is damaged.* crashed"):
        read_table(written(tmp_path, "plain.sav"))


def test_a_transport_file_of_two_tables(tmp_path):
    path = written(tmp_path, "five.xpt")
    path.write_bytes(path.read_bytes() + path.read_bytes()[240:])
    with pytest.raises(dq_hb.DataError, match="several tables"):
        read_table(path)


@pytest.mark.parametrize("name", ["new.dta", "five.xpt"])  # the second does not state its length
def test_the_limit_on_cells(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "MAX_SHEET_CELLS", 11)
    with pytest.raises(dq_hb.DataError, match="more than 11 cells"):
        read_table(written(tmp_path, name))


def test_without_the_extra(tmp_path, monkeypatch):
    path = written(tmp_path, "new.dta")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(dq_hb.DataError, match=r"new.dta: is a Stata file.*'dq-hb\[readstat\]'"):
        read_table(path)


def numbered(period, **errors):
    return responses(period, **errors).assign(id=np.arange(1000.0, 1060))


@pytest.mark.parametrize("name", ["new.dta", "packed.zsav", "plain.sas7bdat"])
def test_init_and_run_on_years_and_months_that_are_doubles(tmp_path, name):
    months = [numbered("a").assign(month=1.0), numbered("b", U07=1000).assign(month=2.0)]
    path = written(tmp_path, name, pd.concat(months).assign(year=2024.0))
    assert cli("init", path, "--dir", tmp_path).code == 0
    [flag] = json.loads(cli("run", tmp_path / "survey.yaml", "--format", "json").out)
    assert (flag["period"], flag["id"]) == ("2024-02", "1007")


def test_check_and_impute_against_a_csv(tmp_path):
    numbered("a").astype({"id": int}).to_csv(tmp_path / "prior.csv", index=False)
    table = numbered("b", U07=1000)
    table.loc[3, "revenue"] = np.nan
    given = [written(tmp_path, "five.xpt", table), "--prior", tmp_path / "prior.csv", "--key", "id"]
    flags = json.loads(cli("check", *given, "--column", "revenue", "--format", "json").out)
    assert [flag["id"] for flag in flags] == ["1007"]
    said = cli("impute", *given, "--column", "revenue", "--out", tmp_path / "out.csv")
    assert said.code == 0, said.err
    imputed = pl.read_csv(tmp_path / "out.csv").filter(id=1003)["revenue"].item()
    assert imputed == pytest.approx(numbered("b").revenue[3], rel=0.2)


def test_responses_and_finals_in_object_storage(tmp_path):
    bucket = UPath(f"memory://{tmp_path.name}")
    for target, name, table in [
        ("finals/2024-01.sav", "plain.sav", numbered("a")),
        ("in/2024-02.dta", "new.dta", numbered("b", U07=1000)),
    ]:
        (bucket / target).write_bytes(written(tmp_path, name, table).read_bytes())
    source = {"path": f"{bucket}/in/{{period}}.dta"}
    office = Office(tmp_path, source=source, finals={"path": f"{bucket}/finals/{{period}}.sav"})
    [flag] = json.loads(office.cli("run", "--format", "json").out)
    assert flag["id"] == "1007"


def test_a_correction_keeps_its_digits_in_a_column_of_floats(tmp_path):
    office = Office(tmp_path, source={"path": "in/{period}.dta"})
    written(tmp_path, "new.dta", numbered("a").astype({"revenue": "float32", "id": "float32"})).rename(tmp_path / "in/2024-01.dta")  # fmt: skip
    archive = Archive(office.survey)
    decide(Review(archive, "2024-01"), [Decision("correct", "1007", "asked", "revenue", 123456789.12)], "test")  # fmt: skip
    finalise(archive, "2024-01")
    assert office.cli("export", "2024-01", "--out", tmp_path / "x.parquet").code == 0
    assert pl.read_parquet(tmp_path / "x.parquet").filter(id=1007)["revenue"].item() == 123456789.12


def test_the_tuning_pages_read_uploads(tmp_path):
    paths = [written(tmp_path, "plain.sav", numbered("b")), written(tmp_path, "new.dta", numbered("a"))]  # fmt: skip
    uploads = DataFiles.read(paths, Layout())
    assert uploads.key == ("id",)
    assert [sheet.table["id"][0] for sheet in uploads.sheets.values()] == ["1000", "1000"]
