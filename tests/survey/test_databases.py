"""A source in a database: what is read, what is noticed, and that it means what it always did."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa

import dq_hb
from dq_hb import DataError
from dq_hb.errors import UnsettledError
from dq_hb.reading import database, sql
from dq_hb.reading.databases import duckdb as duckdb_sessions
from dq_hb.reading.sql_writing import replace_rows
from dq_hb.survey import Archive
from dq_hb.survey.database import opening
from tests.reading.databases import execute, url  # noqa: F401
from tests.surveys import Office, responses

# ruff: noqa: F811
MONTHS = [f"2024-{month:02}" for month in range(1, 13)]
JAN, FEB, MAR = MONTHS[:3]
only_duckdb = pytest.mark.parametrize("url", ["duckdb"], indirect=True)
with_zones = pytest.mark.parametrize("url", ["postgresql", "duckdb"], indirect=True)


@pytest.fixture(autouse=True)
def precise_file_times(monkeypatch):
    monkeypatch.setattr(sql, "_CLOCK_TICK_SECONDS", 0)


def load(url, table, name="t"):
    replace_rows(url, name, None, pl.from_pandas(table), {})


def months(periods=MONTHS[:3]):
    return pd.concat(responses(period).assign(period=period) for period in periods)


def survey_of(folder, url, source=(), **settings):
    source = {"url": url.render_as_string(False), "period": "period"} | dict(source)
    if "query" not in source:
        source.setdefault("table", "t")
    return Office(folder, source=source, **settings)


def tick(office):
    """Look at every period as the sensor does, and give the versions of its responses."""
    archive = office.archive
    versions = {period: archive.inputs(period).responses for period in archive.periods}
    archive.keep()
    return versions


class Reads:
    """The statements that were run on a source's table, and the rows that were fetched."""

    def __init__(self):
        self.statements, self.fetches = [], []

    @property
    def periods(self):
        return sorted({period for table in self.fetches for period in table["period"]})


@contextmanager
def watching():
    reads, select, rows = Reads(), sql.OpenTable.select, sql.OpenTable.rows

    def watch_select(table, *args):
        reads.statements.append(args)
        return select(table, *args)

    def watch_rows(table, *args):
        cells = rows(table, *args)
        reads.fetches.append(pl.DataFrame(dict(zip(cells.names, cells.columns, strict=True))))
        return cells

    with patch.multiple(sql.OpenTable, select=watch_select, rows=watch_rows):
        yield reads


def read_whole(office):
    """Each period's tables, by reading every row through SQLAlchemy as other databases are."""
    with patch.object(opening, "has_session", return_value=False):
        return submissions(office)


def submissions(office):
    inbox = office.archive.inbox
    found = {period: inbox.get(period) for period in inbox.periods}
    assert not inbox.errors
    return {period: (one.version, one.parts, one.origin) for period, one in found.items()}


def test_a_job_fetches_only_its_period_and_its_baselines(tmp_path, url):
    load(
        url, months([f"{year}{month[4:]}" for year in (2021, 2022, 2023, 2024) for month in MONTHS])
    )
    office = survey_of(tmp_path, url, start="2021-01", finals="source")
    needed = sorted(
        [JAN, *(office.archive.calendar.shift(JAN, -lag) for lag in office.archive.lags)]
    )
    with watching() as reads:
        assert office.cli("run", JAN).code == 0
    assert reads.periods == needed
    assert len(needed) < 30
    assert sum(map(len, reads.fetches)) == 60 * len(needed)
    assert len(reads.fetches) == 2


def test_an_idle_tick_does_not_read_the_table(tmp_path, url):
    load(url, months(MONTHS))
    execute(url, "CREATE VIEW v AS SELECT *, upper(name) AS loud, sales + 1 AS more FROM t")
    office = survey_of(tmp_path, url, {"table": "v"})
    with watching() as reads:
        first = tick(office)
    assert sum(map(len, reads.fetches)) == 60 * 12
    assert len(reads.fetches) < 12
    # Other tests may write to the same PostgreSQL server, which is seen only by its stamp.
    stamps, stamp = [], sql.SqlTable.stamp
    with patch.object(
        sql.SqlTable, "stamp", lambda table: stamps.append(stamp(table)) or stamps[-1]
    ):
        for _ in range(100):
            with watching() as reads:
                assert tick(office) == first
            assert not reads.fetches
            if len(set(stamps)) < len(stamps):
                break
    assert reads.statements == []

    execute(url, "CREATE TABLE other (x INTEGER)")
    with watching() as reads:
        assert tick(office) == first
    assert len(reads.statements) == 1


OF_FEB = f"period = '{FEB}'"
CHANGES = {
    "a swap that keeps counts and sums": [
        "CREATE TABLE pair AS SELECT id, sales FROM t WHERE id IN ('U01', 'U02') AND " + OF_FEB,
        "UPDATE t SET sales = (SELECT sales FROM pair WHERE pair.id <> t.id) WHERE id IN ('U01', 'U02') AND " + OF_FEB,
    ],
    "a text cell": [f"UPDATE t SET name = 'Firm u07' WHERE id = 'U07' AND {OF_FEB}"],
    "the last digit": [f"UPDATE t SET revenue = revenue * 1.0000000000000004 WHERE id = 'U07' AND {OF_FEB}"],
    "a blank": [f"UPDATE t SET sales = NULL WHERE id = 'U07' AND {OF_FEB}"],
    "a row twice more": [f"INSERT INTO t SELECT * FROM t WHERE id = 'U07' AND {OF_FEB}"] * 2,
    "a table replaced as dbt does": [
        f"CREATE TABLE t__dbt_tmp AS SELECT * FROM t WHERE NOT (id = 'U07' AND {OF_FEB}) ORDER BY sales",
        "DROP VIEW v",
        "ALTER TABLE t RENAME TO t__dbt_backup",
        "ALTER TABLE t__dbt_tmp RENAME TO t",
        "DROP TABLE t__dbt_backup",
        "CREATE VIEW v AS SELECT * FROM t",
    ],
}  # fmt: skip


def test_every_change_is_seen_and_only_its_period_is_fetched(tmp_path, url):
    load(url, months())
    execute(url, "CREATE VIEW v AS SELECT * FROM t")
    query = (
        "WITH a AS (SELECT * FROM v WHERE name LIKE 'F%' AND name <> ':x?') SELECT * FROM a; -- all"
    )
    sources = [{"table": "t"}, {"table": "v"}, {"query": query}]
    offices = [survey_of(tmp_path / str(i), url, source) for i, source in enumerate(sources)]
    seen = [tick(office) for office in offices]
    for change, statements in CHANGES.items():
        execute(url, *statements)
        for place, office in enumerate(offices):
            with watching() as reads:
                now = tick(office)
            assert [period for period in now if now[period] != seen[place][period]] == [FEB], change
            assert reads.periods == [FEB], change
            seen[place] = now


def test_a_write_that_is_still_in_the_log_is_seen(tmp_path, url):
    load(url, months())
    office = survey_of(tmp_path, url)
    is_duckdb = url.drivername == "duckdb"
    theirs = (
        duckdb.connect(url.database) if is_duckdb else database.make_engine(url).raw_connection()
    )
    if url.drivername == "sqlite":
        theirs.execute("PRAGMA journal_mode = WAL")
    versions = {tick(office)[FEB]}
    for value in (1, 2, 3):
        theirs.execute(f"UPDATE t SET sales = {value} WHERE {OF_FEB}")
        assert is_duckdb or tick(office)[FEB] in versions  # not yet committed
        theirs.commit()
        versions.add(tick(office)[FEB])
    theirs.close()
    assert len(versions) == 4


def test_a_file_that_has_only_just_changed_has_no_stamp(tmp_path, monkeypatch):
    monkeypatch.setattr(sql, "_CLOCK_TICK_SECONDS", 3600)
    url = sa.make_url(f"sqlite:///{tmp_path}/new.db")
    load(url, months())
    assert sql.SqlTable(url, "t", None).stamp() is None


@pytest.mark.parametrize("expression", ["random()", "current_timestamp", "current_date"])
def test_a_view_that_changes_by_itself_is_always_looked_at(tmp_path, url, expression):
    load(url, months([JAN]))
    execute(url, f"CREATE VIEW v AS SELECT *, {expression} AS extra FROM t")
    office = survey_of(tmp_path, url, {"table": "v"})
    tick(office)
    with watching() as reads:
        assert len(office.archive.table(tick(office)[JAN])) == 60
    assert reads.statements


@only_duckdb
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_view_of_a_file_is_seen_to_change(tmp_path, url, suffix):
    path = tmp_path / f"outside.{suffix}"
    versions = set()
    for sales in (1, 2):
        getattr(months().assign(sales=sales), f"to_{suffix}")(path, index=False)
        if not versions:
            execute(url, f"CREATE VIEW t AS FROM '{path}'")
        versions.add(tick(survey_of(tmp_path, url))[FEB])
    assert len(versions) == 2


def test_a_change_between_the_look_and_the_fetch_leaves_no_wrong_memo(tmp_path, url):
    load(url, months())
    office = survey_of(tmp_path, url)
    original = submissions(office)[FEB]
    archive = office.archive
    assert archive.periods == [JAN, FEB, MAR]
    execute(url, f"UPDATE t SET sales = -sales WHERE {OF_FEB}")
    assert archive.table(archive.responses(FEB).version)["sales"].max() < 0
    archive.keep()
    execute(url, f"UPDATE t SET sales = -sales WHERE {OF_FEB}")
    assert submissions(office)[FEB] == original


def test_an_empty_table_and_a_deleted_period(tmp_path, url):
    load(url, months())
    office = survey_of(tmp_path, url)
    before = tick(office)
    execute(url, f"DELETE FROM t WHERE {OF_FEB}")
    assert tick(office) == before
    assert office.archive.notes(FEB) == ["The source no longer has this period."]
    execute(url, "DELETE FROM t")
    assert tick(office) == before
    assert submissions(survey_of(tmp_path / "new", url)) == {}


@pytest.mark.parametrize(
    ("period", "query"),
    [
        (["y", "m"], "SELECT *, 2024 AS y, CAST(substr(period, 6) AS INTEGER) AS m FROM t"),
        (["n"], "SELECT *, CAST(replace(period, '-', '') AS DOUBLE PRECISION) AS n FROM t"),
        (["the day"], """SELECT *, CASE WHEN id < 'U30' THEN ' 01/' ELSE '28/' END || substr(period, 6) || '/2024' AS "the day" FROM t"""),
    ],
)  # fmt: skip
def test_other_ways_to_spell_periods(tmp_path, url, period, query):
    load(url, months())
    archive = survey_of(tmp_path, url, {"query": query, "period": period}).archive
    with watching() as reads:
        table = archive.table(archive.responses(FEB).version)
    assert table["revenue"].to_list() == list(responses(FEB).revenue)
    assert (archive.periods, reads.periods) == ([JAN, FEB, MAR], [FEB])


@with_zones
@pytest.mark.parametrize(("zone", "in_february"), [(None, ["c", "d"]), ("Asia/Tokyo", ["b", "c"])])
def test_the_connections_zone_has_no_say(tmp_path, url, monkeypatch, zone, in_february):
    moments = ["01-31 14:59:59.9", "01-31 15:00", "02-01 00:00", "02-29 23:30"]
    values = [f"('{id}', 1, TIMESTAMPTZ '2024-{at}:00+00')".replace(".9:00", ".9") for id, at in zip("abcd", moments, strict=True)]  # fmt: skip
    execute(
        url,
        f"CREATE TABLE t AS SELECT * FROM (VALUES {', '.join(values)}) AS v(id, revenue, period)",
    )
    for theirs in ("UTC", "America/Los_Angeles", "Pacific/Auckland"):
        monkeypatch.setenv("PGTZ", theirs)
        with duckdb.connect(url.database if url.drivername == "duckdb" else "") as connection:
            connection.execute(f"SET GLOBAL timezone = '{theirs}'")
            archive = survey_of(tmp_path, url, label=None, timezone=zone).archive
            assert archive.table(archive.responses(FEB).version)["id"].to_list() == in_february


def test_a_wide_table(tmp_path, url):
    wide = months().pivot(index=["id", "name"], columns="period", values="revenue")
    load(url, wide.add_prefix("in ").reset_index().assign(spare=1))
    source = {"period": [], "wide": {"revenue": "in {period}"}, "columns": []}
    office = survey_of(tmp_path, url, source)
    before = tick(office)
    with watching() as reads:
        assert tick(office) == before
    assert not reads.fetches
    execute(url, f"""UPDATE t SET "in {MAR}" = 5 WHERE id = 'U01'""")
    after = tick(office)
    assert [period for period in before if before[period] != after[period]] == [MAR]
    assert office.archive.table(after[MAR]).columns == ["id", "name", "revenue"]


def test_finals_from_another_table(tmp_path, url):
    load(url, months())
    load(url, months([JAN]).assign(sales=7.0), "finals")
    office = survey_of(tmp_path, url, finals={"table": "finals"})
    assert office.cli("run", FEB).code == 0
    assert set(office.final(JAN).sales) == {7}
    assert office.archive.final(FEB) is None


def test_a_part_fetches_and_notices_only_its_rows(tmp_path, url):
    table = months()
    load(url, table.assign(Region=np.where(table.id < "U20", "north", "south")))
    office = survey_of(tmp_path, url, parts={"region": ["north", "south"]})

    def north():
        archive = Archive(office.survey.only("north"))
        with watching() as reads:
            assert len(archive.table(archive.responses(FEB).version)) == 20
        archive.keep()
        return sum(map(len, reads.fetches))

    assert north() == 20
    execute(url, "UPDATE t SET sales = 1 WHERE id = 'U30'")
    assert north() == 0
    execute(url, f"""UPDATE t SET "Region" = 'west' WHERE id = 'U30' AND {OF_FEB}""")
    with pytest.raises(DataError, match="1 row with the region 'west', which is not among"):
        north()


def test_other_parts_files_are_not_unread(tmp_path):
    office = Office(
        tmp_path, source={"path": "in/sales {period}_{region}.csv"}, parts={"region": ["s", "n"]}
    )
    for region in "snw":
        responses(JAN).to_csv(tmp_path / "in" / f"sales {JAN}_{region}.csv")
    for survey in office.survey.each_part():
        assert [path.name for path in Archive(survey).inbox.unread] == [f"sales {JAN}_w.csv"]


@pytest.mark.parametrize(("columns", "carried"), [(None, ["sales", 'a "%b']), ([], []), ('A "%b', ['a "%b'])])  # fmt: skip
def test_only_the_columns_that_are_named_are_fetched(tmp_path, url, columns, carried):
    table = months().assign(**{'a "%b': "x", "w": 1.0}).rename(columns={"revenue": "Turn Over"})
    load(url, table, 'odd "% name')
    source = {"table": 'odd "% name', "columns": columns, "rename": {"turnover": "revenue"}}
    office = survey_of(tmp_path, url, source, weight="w")
    expected = {"id", "name", "revenue", "period", "w", *carried}
    if url.drivername != "duckdb":
        assert submissions(office) == read_whole(office)
    with watching() as reads:
        assert set(office.published(JAN).columns) == expected
    assert set(reads.fetches[0].columns) == expected

    dq_hb.Suite([dq_hb.Range("sales", min=0)]).save(tmp_path / "suite.yaml")
    assert "sales" in office.archive.table(tick(office)[FEB]).columns


def test_the_columns_that_a_pattern_matches_are_fetched(tmp_path, url):
    load(url, months().assign(sales_online=1.0))
    checks = [dq_hb.Range.across("sales*", min=0)]
    office = survey_of(tmp_path, url, {"columns": []}, checks=checks)
    table = office.archive.table(tick(office)[JAN])
    assert table.columns == ["id", "name", "sales", "period", "sales_online"]


@pytest.mark.parametrize(("columns", "items"), [(None, ["revenue", "sales"]), ([], ["revenue"])])
def test_a_long_table(tmp_path, url, columns, items):
    load(url, months().melt(["id", "name", "period"], var_name="Item"))
    source = {"long": {"item": "item", "value": "value"}, "columns": columns, "numbers": "revenue"}
    archive = survey_of(tmp_path, url, source).archive
    with watching() as reads:
        table = archive.table(archive.responses(FEB).version)
    assert table.drop("period").equals(pl.from_pandas(responses(FEB)[["id", "name", *items]]))
    assert reads.periods == [FEB]


def test_columns_apply_to_files_too(tmp_path):
    office = Office(tmp_path, source={"path": "in/{period}.csv", "columns": []})
    office.deliver(JAN)
    assert office.published(JAN).columns == ["id", "name", "revenue"]
    office.redefine(source={"path": "in/{period}.csv", "columns": ["sails"]})
    assert "has no column 'sails'. Did you mean 'sales'?" in office.cli("run", JAN).err


@pytest.mark.parametrize(
    ("statement", "source", "message"),
    [
        ("UPDATE t SET period = 'Fbe' WHERE id = 'U01'", {}, "table t: 3 rows, period: 'Fbe' is no monthly"),
        ("UPDATE t SET period = NULL WHERE id = 'U01'", {}, "table t: 3 rows, period: '' is no monthly"),
        ("UPDATE t SET period = '' WHERE id = 'U01'", {}, "table t: 3 rows, period: '' is no monthly"),
        ("UPDATE t SET id = NULL WHERE id = 'U01'", {}, "table t: has 1 row with no id"),
        ("SELECT 1", {"period": "perod"}, "table t: has no column 'perod'. Did you mean 'period'?"),
        ("SELECT 1", {"columns": "sails"}, "table t: has no column 'sails'. Did you mean 'sales'?"),
        ("SELECT 1", {"table": "absent"}, "table absent: "),
        ("SELECT 1", {"query": "DELETE FROM t"}, "the query: "),
    ],
)  # fmt: skip
def test_faults_name_their_place(tmp_path, url, statement, source, message):
    load(url, months())
    execute(url, statement)
    run = survey_of(tmp_path, url, source).cli("run", JAN)
    assert (run.code, execute(url, "SELECT count(*) FROM t")) == (2, [(180,)])
    assert message in run.err


def test_a_fault_in_one_period_spares_the_others_and_is_remembered(tmp_path, url):
    load(url, months())
    execute(
        url,
        f"UPDATE t SET id = NULL WHERE id = 'U01' AND {OF_FEB}",
        "INSERT INTO t (id) VALUES (NULL)",
    )
    office = survey_of(tmp_path, url)
    for fetched in ([FEB], []):
        archive = office.archive
        assert archive.responses(JAN)
        with watching() as reads, pytest.raises(DataError, match="1 row with no id"):
            archive.responses(FEB)
        archive.keep()
        assert reads.periods == fetched


def test_a_damaged_table_is_fetched_again(tmp_path, url):
    load(url, months())
    office = survey_of(tmp_path, url)
    version = tick(office)[FEB]
    office.archive.store.path(version).unlink()
    assert len(office.archive.table(version)) == 60


# What a column's cells may be, in SQL. Each period draws from a few of them.
TEXTS = [
    "'12'",
    "'1.50'",
    "'007'",
    "'abc'",
    "''",
    "' '",
    "'n/a'",
    "'1,234.5'",
    "'-3'",
    "'a\"b,\nc'",
]
CELLS = {
    "sqlite": {
        "TEXT": TEXTS,
        "INTEGER": ["1", "-5", "9007199254740993"],
        "REAL": ["1", "0.1", "1e300"],
        "NUMERIC": ["1", "2", "2.5", "'W'"],
        "": ["1", "'1'", "0.5", "x'00ff'", "'2024-01-01'"],
    },
    "postgresql": {
        "text": TEXTS,
        "varchar(9)": ["'12'", "'13'", "'012'"],
        "char(3)": ["'1'", "'ab'"],
        "bigint": ["1", "-5", "9007199254740993"],
        "real": ["1", "0.1", "'NaN'", "'-Infinity'"],
        "float8": ["0.30000000000000004", "1e300"],
        "numeric": ["1", "1.5", "1.250", "123456789012345678.9", "1e25", "'NaN'"],
        "numeric(20, 8)": ["0", "0.00000001", "12.5"],
        "boolean": ["true", "false"],
        "date": ["'2024-01-01'", "'1999-12-31'"],
        "time": ["'01:02'", "'01:02:03.5'"],
        "timestamp": ["'2024-01-01'", "'2024-01-01 01:02:03.25'"],
        "timestamptz": ["'2024-01-01 00:00+00'", "'2024-07-01 01:02:03.25+05'"],
        "interval": ["'1 day'", "'2 hours'"],
        "uuid": ["'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"],
        "jsonb": ["""'{"a": 1}'""", "'[1]'"],
        "integer[]": ["'{1,2}'", "'{}'"],
        "bytea": ["'\\x00ff'"],
    },
}


def fill_at_random(url, seed):
    random = np.random.default_rng(seed)
    kinds = [*CELLS[url.drivername].items()] * 3
    columns = "".join(f", c{place} {kind}" for place, (kind, _) in enumerate(kinds))
    key = random.choice(["TEXT", "INTEGER", "NUMERIC"])
    pools = [random.choice([*cells, "NULL", "NULL"], 3) for _, cells in kinds]
    rows = []
    for period in MONTHS[:3]:
        draws = [random.choice(pool, 2) for pool in pools]
        for unit in range(1, 4):
            rows.append(f"('{unit}', '{period}', {', '.join(map(random.choice, draws))})")
    execute(
        url,
        "DROP TABLE IF EXISTS t",
        f"CREATE TABLE t (id {key}, period TEXT{columns})",
        f"INSERT INTO t VALUES {', '.join(rows)}",
    )


@pytest.mark.parametrize("url", CELLS, indirect=True)
def test_a_period_alone_is_stored_as_it_is_from_the_whole_table(tmp_path, url, monkeypatch):
    monkeypatch.setenv("PGTZ", "Europe/Paris")
    office = survey_of(tmp_path, url, label="c1")
    for seed in range(6):
        fill_at_random(url, seed)
        assert submissions(office) == read_whole(office), seed


@only_duckdb
def test_duckdbs_types_and_a_relative_path(tmp_path, url, monkeypatch):
    execute(
        url,
        "CREATE SCHEMA marts",
        "CREATE TABLE marts.t AS SELECT n AS id, 'Firm' AS name, DATE '2024-01-15' AS period, "
        "(n * 1.25)::DECIMAL(18, 3) AS revenue, true AS audited, INTERVAL 1 MONTH AS gap, [n] AS list, "
        "'a'::ENUM('a') AS kind, NULL::VARCHAR AS blank, TIME '01:02:03.5' AS sent FROM range(1, 4) AS r(n)",
    )
    monkeypatch.chdir("/")
    office = survey_of(tmp_path, url.set(database="team.duckdb"), {"table": "marts.t"})
    [first, *_] = execute(url, "SELECT * REPLACE (gap::TEXT AS gap, list::TEXT AS list, sent::TEXT AS sent) FROM marts.t")  # fmt: skip
    assert office.published(JAN).row(0) == first


@only_duckdb
@pytest.mark.parametrize(
    "options", [{}, {"read_only": True}, {"config": {"custom_user_agent": "dagster"}}]
)
def test_a_duckdb_file_that_this_process_has_open(tmp_path, url, options):
    load(url, months())
    with duckdb.connect(url.database, **options) as theirs:
        assert list(tick(survey_of(tmp_path, url))) == [JAN, FEB, MAR]
        assert theirs.execute("SELECT count(*) FROM t").fetchall() == [(180,)]


@only_duckdb
def test_another_process_is_waited_for_and_is_not_kept_out(tmp_path, url, monkeypatch):
    load(url, months())
    office = survey_of(tmp_path, url)
    archive = office.archive
    assert archive.responses(JAN)
    script = f"import duckdb; c = duckdb.connect({url.database!r}); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as other:
        assert other.stdout.readline()
        with monkeypatch.context() as impatient:
            impatient.setattr(duckdb_sessions, "_READER_WAIT_SECONDS", 0)
            with pytest.raises(UnsettledError, match="another process has the file open"):
                archive.responses(FEB)
        other.stdin.write(b"\n")
        other.stdin.flush()
        assert office.archive.responses(FEB)


def test_a_server_that_never_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_CONNECT_TIMEOUT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = sa.make_url(f"postgresql://user@127.0.0.1:{silent.getsockname()[1]}/db")
        assert "timeout expired" in survey_of(tmp_path, url).cli("run", JAN).err
