"""PostgreSQL, to and from which rows travel by COPY."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import polars as pl
import psycopg
import sqlalchemy as sa
from psycopg import sql

from dq_hb.reading.databases.session import DatabaseError, Session, quoted

# "dq_hbw" in ASCII, which other users of the database are unlikely to lock.
_LOCK_NUMBER = 0x64715F686277
# The server cuts a longer name short.
_NAME_BYTES = 63
_ROWS_AT_ONCE = 100_000
_TYPES = {
    pl.Int64: "bigint",
    pl.Float64: "double precision",
    pl.Decimal: "numeric",
    pl.Boolean: "boolean",
    pl.Binary: "bytea",
    pl.String: "text",
    pl.Date: "date",
    pl.Time: "time without time zone",
    pl.Datetime: "timestamp without time zone",
}


@contextmanager
def connect(engine: sa.Engine, *, writing: bool) -> Iterator["Postgresql"]:
    """A transaction, which is committed unless the block fails."""
    try:
        with engine.begin() as connection:
            driver = cast(psycopg.Connection[Any], connection.connection.driver_connection)
            if writing:
                # Values are converted by way of text, which must have all of their digits.
                driver.execute("SET LOCAL extra_float_digits = 3; SET LOCAL timezone = 'UTC'")
            else:
                driver.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield Postgresql(driver)
    except psycopg.Error as error:
        raise DatabaseError(error) from None


class Postgresql(Session):
    TEXT = "text"
    WIDE_NUMBERS = ("double precision", "numeric")

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def run(self, statement: str) -> Sequence[Sequence[Any]]:
        cursor = self._connection.execute(statement)
        return cursor.fetchall() if cursor.description else []

    def literal(self, value: str | float) -> str:
        return sql.quote(str(value), self._connection)

    def stage(self, table: str, rows: pl.DataFrame) -> list[str]:
        types = [_type_name(dtype) for dtype in rows.dtypes]
        columns = [f"{quoted(name)} {kind}" for name, kind in zip(rows.columns, types, strict=True)]
        self.run(f"CREATE TEMPORARY TABLE {table} ({', '.join(columns)}) ON COMMIT DROP")
        rows = rows.with_columns(("\\x" + pl.col(pl.Binary).bin.encode("hex")).name.keep())
        statement = f"COPY {table} FROM STDIN (FORMAT csv, ENCODING 'UTF8')"
        with self._connection.cursor().copy(statement) as copy:
            for some in rows.iter_slices(_ROWS_AT_ONCE):
                copy.write(some.write_csv(include_header=False, quote_style="non_numeric").encode())
        return types

    def prepare(self, schema: str | None, table: str) -> str:
        self.run(f"SELECT pg_advisory_xact_lock({_LOCK_NUMBER})")
        if schema:
            # IF NOT EXISTS would need the right to make schemas, even where this one is there.
            [[found]] = self.run(f"SELECT to_regnamespace({self.literal(quoted(schema))})")
            if not found:
                self.run(f"CREATE SCHEMA {quoted(schema)}")
        return quoted(schema, table)

    def create(self, table: str, columns: str) -> None:
        if not self.column_types(table):  # a writer may lack the right to make tables
            super().create(table, columns)

    def column_types(self, table: str) -> dict[str, str]:
        columns = self.run(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
            f"WHERE attrelid = to_regclass({self.literal(table)}) "
            "AND attnum > 0 AND NOT attisdropped"
        )
        return {name: kind for name, kind in columns}  # noqa: C416 (the rows are no pairs to mypy)

    def column_identity(self, name: str) -> str:
        return name.encode()[:_NAME_BYTES].decode(errors="ignore")

    def survives(self, table: str, column: str, present: str, to: str) -> bool:
        there = self.cast(column, to)
        # A direct cast from a float to numeric keeps only 15 digits.
        back = self.cast(there, present) if to == "double precision" else f"{there}::{present}"
        try:
            with self._connection.transaction():
                changed = f"SELECT 1 FROM {table} WHERE {back} IS DISTINCT FROM {column} LIMIT 1"
                return not self.run(changed)
        except (psycopg.DataError, psycopg.errors.CannotCoerce):
            return False


def _type_name(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return "timestamp with time zone"
    return _TYPES[dtype.base_type()]
