"""DuckDB, whose file only one process at a time may have open for writing."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import polars as pl
import sqlalchemy as sa

from dq_hb.reading.databases.session import DatabaseError, Session, quoted

# How long to wait for another process to close the file. A tick of the sensor has a minute.
_READER_WAIT_SECONDS = 20
_WRITER_WAIT_SECONDS = 120
_RETRY_SECONDS = 0.05
# Threads share one database, in which two changes to a table conflict and do not queue.
_ONE_THREAD = threading.RLock()


@contextmanager
def connect(url: sa.URL, *, writing: bool) -> Iterator["Duckdb"]:
    """A transaction, which is committed unless the block fails. The file is then closed."""
    try:
        with _ONE_THREAD, _open_when_free(url, writing=writing) as connection:
            connection.execute("BEGIN" if writing else "BEGIN TRANSACTION READ ONLY")
            yield Duckdb(connection)
            connection.commit()
    except duckdb.Error as error:
        raise DatabaseError(error) from None


def _open_when_free(url: sa.URL, *, writing: bool) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + (_WRITER_WAIT_SECONDS if writing else _READER_WAIT_SECONDS)
    while True:
        try:
            if connection := _open(url, writing=writing):
                return connection
            obstacle = (
                "this process has the file open with other settings. Close that connection, or "
                "give its settings in the URL, as in duckdb:///file.duckdb?threads=4."
            )
        except duckdb.IOException as error:
            if "lock" not in str(error) and "already open" not in str(error):
                raise
            obstacle = f"another process has the file open. {error}"
        if time.monotonic() > deadline:
            raise DatabaseError(obstacle)
        time.sleep(_RETRY_SECONDS)


def _open(url: sa.URL, *, writing: bool) -> duckdb.DuckDBPyConnection | None:
    """A connection, or None if the process has one whose settings are unknown.

    All of a process's connections to a file must have the same settings. dbt's are the defaults,
    and Dagster's resources give their name.
    """
    settings: dict[str, Any] = dict(url.query)
    for read_only in [False] if writing else [True, False]:
        for config in (settings, {"custom_user_agent": "dagster"} | settings):
            try:
                return duckdb.connect(str(url.database), read_only=read_only, config=config)
            except duckdb.ConnectionException:
                continue
    return None


class Duckdb(Session):
    TEXT = "VARCHAR"
    WIDE_NUMBERS = ("DOUBLE", "DECIMAL(38,18)")

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def run(self, statement: str) -> Sequence[Sequence[Any]]:
        return self._connection.execute(statement).fetchall()

    def stage(self, table: str, rows: pl.DataFrame) -> list[str]:
        self._connection.register("dq_hb_arrow", rows.to_arrow())
        self.run(f"CREATE TEMPORARY TABLE {table} AS FROM dq_hb_arrow")
        return list(self.column_types(table).values())

    def prepare(self, schema: str | None, table: str) -> str:
        # Without the database's name, a schema that is named like the file would be ambiguous.
        [[database, default_schema]] = self.run("SELECT current_database(), current_schema()")
        schema = schema or default_schema
        self.run(f"CREATE SCHEMA IF NOT EXISTS {quoted(database, schema)}")
        return quoted(database, schema, table)

    def column_types(self, table: str) -> dict[str, str]:
        return {name: kind for name, kind, *_ in self.run(f"DESCRIBE {table}")}

    def survives(self, table: str, column: str, present: str, to: str) -> bool:
        there = f"TRY_CAST(CAST({column} AS VARCHAR) AS {to})"
        back = f"TRY_CAST(CAST({there} AS VARCHAR) AS {present})"
        return not self.run(f"SELECT 1 FROM {table} WHERE {back} IS DISTINCT FROM {column} LIMIT 1")
