"""Row conditions compare in the column's type."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

import dq_hb
from tests.surveys import cli

DAYS = [date(2019, 12, 31), date(2020, 1, 1), date(2020, 1, 2), None]
MIDNIGHTS = pl.Series(DAYS).cast(pl.Datetime("ns"))
TOKYO = MIDNIGHTS.dt.replace_time_zone("Asia/Tokyo")
BIG = 90000000000000001


def comparison(operator, parameter):
    column = {"name": "d"}
    return {"type": "comparison", "column": column, "operator": operator, "parameter": parameter}


def suite(condition):
    return dq_hb.Suite([dq_hb.Check(dq_hb.Range("x", min=0), row_condition=condition)])


def in_scope(condition, **columns):
    """The rows that are flagged, when every row is out of range. pandas must agree with Polars."""
    table = pl.DataFrame(columns).with_row_index("row").with_columns(x=-9)
    frames = (table, table.to_pandas(use_pyarrow_extension_array=True))
    ours, theirs = (sorted(suite(condition).run(frame, key="row").flags.row) for frame in frames)
    assert ours == theirs
    return ours


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        MIDNIGHTS,
        TOKYO,
        MIDNIGHTS.cast(pl.String),
        TOKYO.cast(pl.String),
        ["2019-12-31", "2020-01-01T00:00", "2020-1-2", "unknown"],
        ["31/12/2019", "01/01/2020", "02/01/2020", None],
        ["12/31/2019", "1/1/2020 0:00", "1/2/2020", None],
        ["31.12.2019", "01.01.2020", "02.01.2020", None],
        ["31 Dec 2019", "January 1, 2020", "2-Jan-2020", None],
    ],
)
@pytest.mark.parametrize("day", ["2020-01-01", "2020-01-01T00:00:00", date(2020, 1, 1)])
def test_dates(column, day):
    expected = {"<=": [0, 1], "<": [0], "==": [1], "!=": [0, 2, 3], ">": [2]}
    assert {sign: in_scope(comparison(sign, day), d=column) for sign in expected} == expected
    assert in_scope(comparison("IN", [day]), d=column) == [1]


def test_a_pandas_datetime_column():
    table = pd.DataFrame({"d": pd.to_datetime(["2020-01-01", "2020-01-02"]), "x": -9})
    result = suite(comparison("<=", "2020-01-01")).run(table)
    assert list(result.units.reason == "out_of_scope") == [False, True]
    assert len(result.flags) == 1


@pytest.mark.parametrize(
    ("column", "operator", "parameter", "rows"),
    [
        (TOKYO, "==", "2019-12-31T15:00:00Z", [1]),
        (TOKYO.cast(pl.String), "==", datetime(2019, 12, 31, 15, tzinfo=UTC), [1]),
        (DAYS, "<", "2020-01-01 12:00", [0, 1]),
        ([time(9), time(14)], ">", "9:30", [1]),
        ([BIG, BIG + 1, None], "NOT_IN", [BIG], [1, 2]),
        ([BIG, BIG + 1], "==", str(BIG), [0]),
        ([BIG, BIG + 1], ">", f"{BIG}.5", [1]),
        ([BIG, BIG + 1], "<", 10**40, [0, 1]),
        ([str(BIG), str(BIG + 1), "A1"], "NOT_IN", [BIG], [1, 2]),
        ([str(BIG), str(BIG + 1)], "NOT_IN", [str(BIG)], [1]),
        ([f"{10**40}", f"{10**40 + 1}"], "==", 10**40, [0]),
        (["007", "7.0", "A", "8"], "IN", [7, "A"], [0, 1, 2]),
        (["007", "7"], "==", "7", [1]),
        (["9", "10", "NA"], ">", 9, [1]),
        ([1, 2, 3], "<", 2.5, [0, 1]),
        ([1, 2], "NOT_IN", [], [0, 1]),
        (pl.Series([0.1, 0.2], dtype=pl.Float32), "<=", 0.1, [0]),
        ([Decimal("0.10"), Decimal("0.20")], "==", 0.1, [0]),
        ([Decimal("0.1"), Decimal("0.10000000000000000001")], ">", 0.1, [1]),
        ([True, False, None], "==", True, [0]),
        ([True, False, None], "!=", "True", [1, 2]),
        ([True, False], "==", 0, [1]),
        (["TRUE", "False", "true"], "==", True, [0, 2]),
        ([1, 0], "==", True, [0]),
        (["a", "b"], ">", "a", [1]),
        (pl.Series([None, None], dtype=pl.Float64), "!=", "2020-01-01", [0, 1]),
    ],
)
def test_other_types(column, operator, parameter, rows):
    assert in_scope(comparison(operator, parameter), d=column) == rows


@pytest.mark.parametrize(
    ("column", "operator", "other", "rows"),
    [
        (MIDNIGHTS, "<=", [date(2020, 1, 1)] * 4, [0, 1]),
        (TOKYO, "==", TOKYO.dt.convert_time_zone("UTC"), [0, 1, 2]),
        (DAYS, ">=", ["2020-01-01 00:00:00"] * 4, [1, 2]),
        (["31/12/2019", "13/01/2020"], "<", ["2020-01-01"] * 2, [0]),
        ([BIG, BIG, BIG, None], "!=", [str(BIG), str(BIG + 1), "A", "1"], [1, 2]),
    ],
)
def test_two_columns(column, operator, other, rows):
    condition = {"type": "column_comparison", "column": {"name": "d"}, "operator": operator}
    assert in_scope(condition | {"other_column": {"name": "e"}}, d=column, e=other) == rows


@pytest.mark.parametrize(
    ("column", "operator", "parameter", "message"),
    [
        (DAYS, "<=", "2020-13-01", "column 'd' needs a date, .* not '2020-13-01'"),
        (DAYS, "==", 2020, "needs a date"),
        (["2020-01-01"], "<=", "soon", "needs a date"),
        (MIDNIGHTS, "<=", "2020-01-01T00:00Z", "has no time zone"),
        ([1, 2], "NOT_IN", [1, "two"], "needs a number to compare with, not 'two'"),
        ([True], "==", "maybe", "needs true or false"),
        (["01/02/2020"], "<=", "2020-01-15", "nothing tells the day from the month"),
        (["2020-01-01", "2020-02-30"], "<=", "2020-03-01", "has '2020-02-30', which is not a date"),
        (["5", "1,200"], ">", 1000, "has '1,200', which is not a number"),
        (["CA", "TX"], "==", True, "has 'CA', which is not true or false"),
        ([1], "IN", [[1]], "a parameter is a number"),
    ],
)
def test_what_cannot_be_read_is_an_error(column, operator, parameter, message):
    with pytest.raises(dq_hb.DqHbError, match=message):
        in_scope(comparison(operator, parameter), d=column)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_dates_in_a_file(tmp_path, suffix):
    table = pd.DataFrame({"id": list("abcd"), "d": MIDNIGHTS.to_pandas(), "x": -9})
    write = {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[suffix]
    write(path := tmp_path / f"data.{suffix}", index=False)
    suite(comparison("<=", "2020-01-01")).save(tmp_path / "suite.yaml")
    run = cli("check", path, "--key", "id", "--suite", tmp_path / "suite.yaml", "--format", "json")
    assert [row["id"] for row in json.loads(run.out)] == ["a", "b"]
