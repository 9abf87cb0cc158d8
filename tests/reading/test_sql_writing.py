"""Replacing a period's rows in a team's database."""

import datetime
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from decimal import Decimal

import duckdb
import polars as pl
import pytest
import sqlalchemy as sa

from dq_hb import StoreError
from dq_hb.reading.sql_writing import replace_rows
from tests.reading.databases import execute, url, write_periods  # noqa: F401

# ruff: noqa: F811
LONG = 2**53 + 1


def write(url, period, **columns):
    replace_rows(url, "t", None, pl.DataFrame(columns), {"period": period})


def test_a_period_is_replaced_and_columns_go_by_name(url):
    write(url, "jan", id=["a", "b"], x=[1, 2])
    write(url, "feb", id=["a", "b"], x=[3, 4])
    write(url, "feb", new=[0.5], id=["c"])
    rows = execute(url, "SELECT period, id, x, new FROM t ORDER BY period, id")
    assert rows == [("feb", "c", None, 0.5), ("jan", "a", 1, None), ("jan", "b", 2, None)]


def test_an_empty_frame_makes_the_table_and_clears_the_period(url):
    empty = pl.Series(dtype=pl.Null)
    write(url, "jan", x=empty)
    assert execute(url, "SELECT period, x FROM t") == []
    write(url, "jan", x=[1.5])
    assert execute(url, "SELECT x FROM t") == [(1.5,)]
    write(url, "jan", x=empty)
    assert execute(url, "SELECT x FROM t") == []


def test_names_and_text_stay_text(url):
    name, long_name = 'a"; DROP TABLE t; -- %s :b ?', "é" * 40
    texts = ["", None, "it's", 'a "b",\r\nc', "\\.", "\\N", "NULL", "007", "%s", "é😀"]
    rows = pl.DataFrame({name: texts, long_name: range(len(texts))})
    for _ in range(2):
        replace_rows(url, name, "my schema", rows, {"order": "o'\\"})
    schema = "" if url.drivername == "sqlite" else '"my schema".'
    table = schema + '"' + name.replace('"', '""') + '"'
    stored = execute(url, f"SELECT * FROM {table} ORDER BY 2")
    assert stored == [(text, number, "o'\\") for number, text in enumerate(texts)]


def test_each_type_arrives(url):
    moment = datetime.datetime(2024, 2, 1, 3, 4, 5, 6)
    values = [True, moment.date(), moment.time(), moment, moment.replace(tzinfo=datetime.UTC)]
    values += [Decimal("1234567890123456789.25"), b"\0\xff", 0.1 + 0.2, float("inf"), LONG]
    columns = {f"c{place}": [value, None] for place, value in enumerate(values)}
    columns["single"] = pl.Series([0.1, None], dtype=pl.Float32)
    columns["category"] = pl.Series(["a", None], dtype=pl.Categorical)
    columns["list"] = [["a", "b"], None]
    columns["nanoseconds"] = pl.Series([1, None]).cast(pl.Datetime("ns"))
    write(url, "jan", **columns)
    if url.drivername == "sqlite":
        values[1:6] = map(str, values[1:6])
    values += [0.1, "a", '["a", "b"]', "1970-01-01 00:00:00.000000001"]
    rows = execute(url, "SELECT * FROM t ORDER BY c0 IS NULL")
    assert rows == [(*values, "jan"), (*[None] * len(values), "jan")]


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("INTEGER", 1, 2.5),
        ("INTEGER", 1, 2.0),
        ("INTEGER", 1, LONG),
        ("NUMERIC(6, 2)", 1.25, 0.125),
        ("NUMERIC(6, 2)", 1.25, 7),
        ("NUMERIC(6, 2)", 1.25, 0.1 + 0.2),
        ("REAL", 0.5, 1234567.891),
        ("DOUBLE PRECISION", 0.5, LONG),
        ("BIGINT", LONG, 0.5),
        ("VARCHAR(3)", "abc", "abcdef"),
        ("INTEGER", 12, "007"),
    ],
)
def test_a_column_is_widened_and_no_value_is_rounded(url, kind, old, new):
    execute(url, f"CREATE TABLE t (period TEXT, x {kind})", f"INSERT INTO t VALUES ('a', {old!r})")
    write(url, "b", x=[new])
    stored = [x for (x,) in execute(url, "SELECT x FROM t ORDER BY period")]
    assert stored == [str(old) if isinstance(new, str) else old, new]


def test_a_value_that_nothing_can_hold_changes_nothing(url):
    execute(url, "CREATE TABLE t (period TEXT, x BIGINT)", "INSERT INTO t VALUES ('a', 5)")
    new = 1e-300 if url.drivername == "duckdb" else b"\xff"
    execute(url, f"INSERT INTO t VALUES ('b', {LONG})")
    if url.drivername == "postgresql":
        new = datetime.date(2024, 1, 1)
    if url.drivername == "sqlite":
        execute(url, "CREATE INDEX on_x ON t (x)")
    with pytest.raises(StoreError, match='table t: column "x"'):
        write(url, "a", added=[1], x=[new])
    assert execute(url, "SELECT * FROM t ORDER BY period") == [("a", 5), ("b", LONG)]


@pytest.mark.parametrize("in_threads", [False, True])
def test_several_writers_at_once(url, processes, in_threads):
    pool = ThreadPoolExecutor(3) if in_threads else ProcessPoolExecutor(3, processes)
    with pool:
        list(pool.map(write_periods, [url.render_as_string(False)] * 3, "abc"))
    table = "t" if url.drivername == "sqlite" else "new.t"
    counts = execute(url, f"SELECT period, turn, count(*) FROM {table} GROUP BY 1, 2 ORDER BY 1")
    assert counts == [(f"{name}-{turn % 2}", turn, 50) for name in "abc" for turn in (2, 1)]


@pytest.mark.parametrize("config", [{}, {"custom_user_agent": "dagster"}])
def test_a_duckdb_file_that_this_process_has_open(tmp_path, config):
    url = sa.make_url(f"duckdb:///{tmp_path}/team.duckdb")
    with duckdb.connect(url.database, config=config) as theirs:
        replace_rows(url, "t", "team", pl.DataFrame({"x": [1]}), {"period": "jan"})
        assert theirs.execute("FROM team.team.t").fetchall() == [(1, "jan")]


def test_an_error_has_no_password(postgres):
    url = sa.make_url(postgres).set(password="hunter2", database="absent")
    with pytest.raises(StoreError, match="does not exist") as raised:
        write(url.update_query_dict({"sslpassword": "hunter2"}), "jan", x=[1])
    assert "hunter2" not in repr(raised.value)
