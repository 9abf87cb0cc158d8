"""DuckDB, whose file only one process at a time may have open for writing."""

import json
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import polars as pl
import sqlalchemy as sa

from dq_hb.reading.cells import Cells
from dq_hb.reading.databases.session import (
    PLAIN_NUMBER,
    BusyError,
    DatabaseError,
    Session,
    SqlColumn,
    quoted,
)
from dq_hb.reading.layout import Layout
from dq_hb.reading.typed import cells_of_table

# How long to wait for another process to close the file. A tick of the sensor has a minute.
_READER_WAIT_SECONDS = 20
_WRITER_WAIT_SECONDS = 120
_RETRY_SECONDS = 0.05
# Threads share one database, in which two changes to a table conflict and do not queue.
_ONE_THREAD = threading.RLock()
# Any other type is fetched as text.
_ARROW_TYPE = re.compile(
    r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)|HUGEINT|FLOAT|DOUBLE|DECIMAL\(.*\)"
    r"|VARCHAR|BOOLEAN|DATE|TIMESTAMP[\w ]*"
)
_CHANGING_FUNCTION = re.compile(
    r'"(now|today|age|ago|(get_)?current_\w+|transaction_timestamp|random|\w*uuid\w*|get(env|variable))"'
)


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
            raise BusyError(obstacle)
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

    def describe(self, query: str) -> list[tuple[str, str]]:
        return [(name, kind) for name, kind, *_ in self.run(f"DESCRIBE ({query})")]

    def cells(self, query: str) -> Cells:
        relation = self._connection.sql(query)
        columns = [
            f"#{number}{'' if _ARROW_TYPE.fullmatch(str(kind)) else '::VARCHAR'} AS c{number}"
            for number, kind in enumerate(relation.types, 1)
        ]
        table = pl.DataFrame(relation.project(", ".join(columns)).to_arrow_table())
        # They come in the connection's zone, which must not make another version of a period.
        table = table.with_columns(pl.col(pl.Datetime("us", "*")).dt.convert_time_zone("UTC"))
        return cells_of_table(table, "", Layout(), ())

    def checksum(self, columns: Sequence[SqlColumn]) -> str:
        # `hash` is quicker, but gives 0 and -1 the same hash if they are wide decimals.
        row = ", ".join(f"{column.alias}::VARCHAR" for column in columns)
        return f"sum(md5_number_lower(to_json([{row}])))::VARCHAR"

    def is_odd_text(self, column: SqlColumn) -> str:
        return f"NOT regexp_matches({column.alias}::VARCHAR, '{PLAIN_NUMBER}')"

    def is_self_contained(self, query: str) -> bool:
        plan_of_query = f"json_serialize_plan({self.literal(query)}, optimize := false)"
        [[plan, database]] = self.run(f"SELECT {plan_of_query}, current_database()")
        databases = re.findall(r'"catalog":("[^"]+")', plan)
        return (
            not json.loads(plan)["error"]
            and plan.count('"LOGICAL_GET"') == plan.count('"seq_scan"')
            and set(databases) <= {json.dumps(database, ensure_ascii=False), '"system"'}
            and not _CHANGING_FUNCTION.search(plan)
        )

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
