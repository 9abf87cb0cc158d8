"""SQLite, in which each value has a type of its own."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import polars as pl
import sqlalchemy as sa

from dq_hb.data.exact import fits_float
from dq_hb.reading.database import make_engine
from dq_hb.reading.databases.session import DatabaseError, Session, quoted

_TYPES = {
    pl.Int64: "INTEGER",
    pl.Float64: "REAL",
    pl.Boolean: "BOOLEAN",
    pl.Binary: "BLOB",
    pl.String: "TEXT",
}


@contextmanager
def connect(url: sa.URL, *, writing: bool) -> Iterator["Sqlite"]:
    """A transaction, which is committed unless the block fails."""
    try:
        with make_engine(url, read_only=not writing).begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield Sqlite(cast(sqlite3.Connection, connection.connection.driver_connection))
    except sqlite3.Error as error:
        raise DatabaseError(error) from None


class Sqlite(Session):
    TEXT = "TEXT"
    WIDE_NUMBERS = ("REAL", "NUMERIC")

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, statement: str) -> Sequence[Sequence[Any]]:
        return self._connection.execute(statement).fetchall()

    def literal(self, value: str | float) -> str:
        # A column that was declared without a type does not convert text to a number.
        return super().literal(value) if isinstance(value, str) else repr(value)

    def stage(self, table: str, rows: pl.DataFrame) -> list[str]:
        rows = pl.DataFrame([_in_sqlites_types(column) for column in rows])
        types = [_TYPES[dtype.base_type()] for dtype in rows.dtypes]
        columns = [f"{quoted(name)} {kind}" for name, kind in zip(rows.columns, types, strict=True)]
        self.run(f"CREATE TEMPORARY TABLE {table} ({', '.join(columns)})")
        places = ", ".join("?" * rows.width)
        self._connection.executemany(f"INSERT INTO {table} VALUES ({places})", rows.iter_rows())
        return types

    def prepare(self, schema: str | None, table: str) -> str:
        return quoted(table)  # the file is the only schema, and the transaction has locked it

    def column_types(self, table: str) -> dict[str, str]:
        return {name: kind for _, name, kind, *_ in self.run(f"PRAGMA table_info({table})")}

    def cast(self, column: str, to: str) -> str:
        return f"CAST({column} AS {to})" if to else column

    def survives(self, table: str, column: str, present: str, to: str) -> bool:
        # Each + keeps SQLite from converting one side to the other's type.
        back = self.cast(self.cast(column, to), present)
        return not self.run(f"SELECT 1 FROM {table} WHERE +{back} IS NOT +{column} LIMIT 1")

    def retype(self, table: str, column: str, to: str) -> None:
        self.run(f"ALTER TABLE {table} ADD dq_hb_retyped {to}")
        self.run(f"UPDATE {table} SET dq_hb_retyped = {self.cast(column, to)}")
        self.run(f"ALTER TABLE {table} DROP {column}")
        self.run(f"ALTER TABLE {table} RENAME dq_hb_retyped TO {column}")


def _in_sqlites_types(column: pl.Series) -> pl.Series:
    """SQLite has neither dates nor decimals."""
    if column.dtype.base_type() in _TYPES:
        return column
    if column.dtype.is_temporal():
        return column.dt.to_string("iso")
    text = column.cast(pl.String)
    return text.cast(pl.Float64) if fits_float(column) else text
