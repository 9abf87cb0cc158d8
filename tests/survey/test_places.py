"""Places that a definition names: URLs of files, buckets, and servers that do not answer."""

import socket
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from dq_hb.reading import database
from dq_hb.survey.store import record
from tests.surveys import Office, responses

JAN = "2024-01"


@pytest.mark.parametrize("scheme", ["file://", "file://localhost"])
def test_every_path_may_be_a_file_url(tmp_path, scheme):
    folder = tmp_path / "our survey"
    url = folder.as_uri().replace("file://", scheme)
    office = Office(
        folder,
        source={"path": f"{url}/in/{{period}}.csv"},
        finals={"path": f"{url}/final {{period}}.csv"},
        suites=f"{url}/suite.yaml",
        store=f"{url}/kept",
        frame=f"{url}/frame.csv",
        id_map=f"{url}/ids.csv",
    )
    responses(JAN).replace({"id": {"U00": "old"}}).to_csv(folder / f"final {JAN}.csv", index=False)
    (folder / "ids.csv").write_text("period,old,new\n2024-02,old,U00\n")
    office.deliver("2024-02")[["id"]].to_csv(folder / "frame.csv", index=False)
    assert len(office.published("2024-02")) == 60
    assert "old" in office.final(JAN).index
    assert (folder / "kept/store.sqlite").exists()


def with_database(tmp_path, role, url):
    """A survey whose source, record or warehouse is at a URL."""
    settings = {
        "source": {"url": url, "table": "t", "period": "period"},
        "database": url,
        "warehouse": {"url": url},
    }
    office = Office(tmp_path, **{role: settings[role]})
    office.deliver(JAN)
    return office


@pytest.mark.parametrize("role", ["source", "database", "warehouse"])
def test_a_server_that_never_answers(tmp_path, role):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        url = f"postgresql://user@{address}/db?connect_timeout=2"
        run = with_database(tmp_path, role, url).cli("run", JAN)
    assert run.code == 2
    assert address in run.err
    assert "timeout expired" in run.err


@pytest.mark.parametrize(
    ("role", "lock"),
    [
        ("source", "LOCK TABLE t"),
        ("database", "LOCK TABLE dq_hb_tables"),
        ("database", f"SELECT pg_advisory_xact_lock({record._LOCK_NUMBER})"),
        ("warehouse", "LOCK TABLE firms_checks"),
    ],
)
def test_a_lock_that_is_never_released(tmp_path, postgres, monkeypatch, role, lock):
    monkeypatch.setattr(database, "_LOCK_TIMEOUT_SECONDS", 0.1)
    engine = database.make_engine(postgres)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE t (id text, name text, revenue real, period text)")
    office = with_database(tmp_path, role, postgres)
    office.cli("run", JAN)
    office.deliver(JAN, U07=2)
    with engine.begin() as holder:
        holder.exec_driver_sql(lock)
        run = office.cli("run", JAN)
    assert run.code == 2
    assert "lock timeout" in run.err


@pytest.mark.parametrize(("options", "limit"), [("", "2min"), ("-c lock_timeout=1h", "1h")])
def test_a_limit_on_locks_that_is_set_already_stands(postgres, options, limit):
    url = sa.make_url(postgres).update_query_dict({"options": options, "keepalives_idle": "5"})
    with database.make_engine(url).begin() as connection:
        database.limit_lock_waits(connection)
        assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == limit
        given = connection.connection.driver_connection.info.get_parameters()
    assert (given["keepalives_idle"], given["keepalives_count"]) == ("5", "6")


def test_a_locked_sqlite_file(tmp_path):
    office = with_database(tmp_path, "database", "sqlite:///record.db?timeout=0.1")
    with closing(sqlite3.connect(tmp_path / "record.db")) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        assert "record.db: database is locked" in office.cli("run", JAN).err
