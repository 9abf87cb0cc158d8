"""SQLite, in which each value has a type of its own."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, cast

import polars as pl
import sqlalchemy as sa

from dq_hb.data.exact import fits_float
from dq_hb.reading.cells import Cells, cells_from_rows
from dq_hb.reading.database import make_engine
from dq_hb.reading.databases.session import BusyError, DatabaseError, Session, SqlColumn, quoted

# Any of the functions of dates may be given 'now'.
_CHANGING_FUNCTION = re.compile(r"(current_|random|date|time|julianday|unixepoch|strftime)\w*\(")
_BETWEEN_ROWS = "\x1e"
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
            driver = cast(sqlite3.Connection, connection.connection.driver_connection)
            driver.execute(f"PRAGMA query_only = {not writing}")
            driver.create_function("dq_hb_digest", 1, _digest)
            yield Sqlite(driver)
    except sqlite3.Error as error:
        kind = BusyError if "database is locked" in str(error) else DatabaseError
        raise kind(error) from None


def _digest(rows: str | None) -> str:
    """A digest of some rows, whatever their order."""
    in_order = sorted((rows or "").split(_BETWEEN_ROWS))
    return sha256(_BETWEEN_ROWS.join(in_order).encode()).hexdigest()[:32]


def _as_one_text(columns: Sequence[SqlColumn]) -> str:
    """A row's cells, joined by halves as SQLite limits how deep an expression may be."""
    if len(columns) == 1:
        return f"quote({columns[0].alias})"
    half = len(columns) // 2
    return f"({_as_one_text(columns[:half])} || ',' || {_as_one_text(columns[half:])})"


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

    def describe(self, query: str) -> list[tuple[str, str]]:
        names: list[str] = []
        for name, *_ in self._connection.execute(f"SELECT * FROM ({query}) LIMIT 0").description:
            stem = re.sub(r":\d+$", "", name)  # a subquery's second id is called id:1
            names.append(stem if stem in names else name)
        return [(name, "") for name in names]

    def cells(self, query: str) -> Cells:
        cursor = self._connection.execute(query)
        return cells_from_rows("", [""] * len(cursor.description), cursor.fetchall())

    def checksum(self, columns: Sequence[SqlColumn]) -> str:
        # SQLite has no hash function of its own.
        return f"dq_hb_digest(group_concat({_as_one_text(columns)}, '{_BETWEEN_ROWS}'))"

    def examples(self, column: SqlColumn) -> list[str]:
        name = column.alias
        extremes = [("max", "integer"), ("max", "real"), ("min", "text"), ("max", "text")]
        return [
            f"{extreme}({name}) FILTER (WHERE typeof({name}) = '{kind}')"
            for extreme, kind in [*extremes, ("max", "blob")]
        ]

    def is_odd_text(self, column: SqlColumn) -> str:
        name = column.alias
        again = f"CAST(CAST({name} AS NUMERIC) AS TEXT)"
        return f"typeof({name}) = 'text' AND ({again} <> +{name} OR length({name}) > 15)"

    def is_self_contained(self, query: str) -> bool:
        return not any(
            step == "VOpen" or ("Func" in step and _CHANGING_FUNCTION.match(operand))
            for _, step, _, _, _, operand, *_ in self.run(f"EXPLAIN {query}")
        )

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
