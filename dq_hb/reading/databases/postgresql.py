"""PostgreSQL, to and from which rows travel by COPY."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, cast

import polars as pl
import psycopg
import pyarrow as pa
import sqlalchemy as sa
from psycopg import sql
from pyarrow import csv

from dq_hb.reading.cells import Cells, as_decimals, cells_from_rows
from dq_hb.reading.database import explain, limit_lock_waits
from dq_hb.reading.databases.session import (
    PLAIN_NUMBER,
    DatabaseError,
    Session,
    SqlColumn,
    UnreachableError,
    quoted,
)

# "dq_hbw" in ASCII, which other users of the database are unlikely to lock.
_LOCK_NUMBER = 0x64715F686277
# The server cuts a longer name short.
_NAME_BYTES = 63
_ROWS_AT_ONCE = 100_000
# Arrow's reader needs each row to lie within one block.
_BLOCK_BYTES = 2**28
_CLOCK = re.compile(r"\b(CURRENT_(DATE|TIME)|LOCALTIME|(now|age|\w+_timestamp|current_setting)\()")
_OUTSIDE_ROWS = re.compile(r"\b(Foreign|Custom|Sample) Scan\b")
# The types whose text Polars reads just as psycopg does.
_DTYPES: dict[str, pl.DataType] = {
    **dict.fromkeys(["smallint", "integer", "bigint"], pl.Int64()),
    **dict.fromkeys(["real", "double precision"], pl.Float64()),
    **dict.fromkeys(["text", "character varying", "bpchar"], pl.String()),
}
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
            limit_lock_waits(connection)
            yield Postgresql(driver)
    except (sa.exc.OperationalError, psycopg.OperationalError) as error:
        raise UnreachableError(explain(error)) from None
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

    def describe(self, query: str) -> list[tuple[str, str]]:
        return [(column.name, kind) for column, kind in self._described(query)]

    def _described(self, query: str) -> list[tuple[psycopg.Column, str]]:
        cursor = self._connection.execute(f"SELECT * FROM ({query}) AS described LIMIT 0")
        columns = cursor.description or []
        kinds = self._connection.execute(
            "SELECT format_type(code, -1) FROM unnest(%s::oid[]) AS code",
            [[column.type_code for column in columns]],
        )
        return [(column, kind) for column, (kind,) in zip(columns, kinds, strict=True)]

    def cells(self, query: str) -> Cells:
        described = self._described(query)
        texts = self._copy_out(query, len(described))
        cells = Cells("", [""] * len(described), [])
        for position, (text, (column, kind)) in enumerate(zip(texts, described, strict=True)):
            values = _parsed(text, kind)
            dtype = None if values is None else values.dtype
            if values is None:
                values, dtype = self._loaded(text, column.type_code)
            cells.columns.append(values)
            if dtype:
                cells.types[position] = dtype
        return cells

    def _copy_out(self, query: str, width: int) -> pl.DataFrame:
        """A query's rows as the server spells them."""
        data = bytearray()
        statement = f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER, ENCODING 'UTF8')"
        with self._connection.cursor().copy(statement) as copy:
            for block in copy:
                data += block
        names = [str(position) for position in range(width)]
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
            csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return pl.DataFrame(table)[1:]

    def _loaded(self, text: pl.Series, type_code: int) -> tuple[pl.Series, pl.DataType | None]:
        """A column of any type as cells, by way of the Python value of each distinct text."""
        transformer = psycopg.adapt.Transformer(self._connection)
        loader = transformer.get_loader(type_code, psycopg.pq.Format.TEXT)
        distinct = text.drop_nulls().unique().sort()
        encoding = self._connection.info.encoding
        rows = [(loader.load(value.encode(encoding)),) for value in distinct]
        cells = cells_from_rows("", [""], [(None,), *rows])
        return cells.columns[0].gather(text.rank("dense").fill_null(0)), cells.types.get(0)

    def checksum(self, columns: Sequence[SqlColumn]) -> str:
        row = ", ".join(column.alias for column in columns)
        return f'sum(hashtextextended(ROW({row})::text COLLATE "C", 0))::text'

    def examples(self, column: SqlColumn) -> list[str]:
        name = column.alias
        if column.kind == "numeric":
            is_long = f"length({name}::text) > 16 AND {name}::float8::text::numeric <> {name}"
            return [
                *super().examples(column),
                f"round(0, max(scale({name})))",  # it has the most decimals of any value
                f"max({name}) FILTER (WHERE {is_long})",  # a float would round it
                f"min(abs({name})) FILTER (WHERE {name} <> 0)",  # a float may need an exponent
            ]
        is_number = column.kind in _DTYPES and _DTYPES[column.kind].is_numeric()
        if is_number or column.is_timestamp or column.kind in ("date", "bpchar"):
            return super().examples(column)
        # Not every type has an order.
        return [f'{end}({name}::text COLLATE "C")::{column.kind}' for end in ("min", "max")]

    def is_odd_text(self, column: SqlColumn) -> str:
        return f"""{column.alias}::text COLLATE "C" !~ '{PLAIN_NUMBER}'"""

    def is_self_contained(self, query: str) -> bool:
        plan = self._plan(query)
        called = [plain or odd for plain, odd in re.findall(r'([\w$]+)\(|"([^"]+)"\(', plan)]
        # Most of the server's own stable functions, such as to_char, depend only on its settings.
        changing = self._connection.execute(
            "SELECT 1 FROM pg_proc WHERE proname = ANY(%s) AND (provolatile = 'v' OR "
            "provolatile = 's' AND (proretset OR pronamespace <> 'pg_catalog'::regnamespace))",
            [called],
        )
        return not (changing.fetchall() or _CLOCK.search(plan) or _OUTSIDE_ROWS.search(plan))

    def stamp(self, query: str) -> str:
        # The snapshot moves whenever a transaction that wrote has ended, anywhere on the server.
        # The counters of pg_stat_user_tables would be narrower, but they lag and can be lost.
        state = self.run(
            "SELECT txid_current_snapshot()::text, pg_last_wal_replay_lsn(), "
            "pg_postmaster_start_time(), current_user, current_setting('timezone')"
        )
        # The plan says which tables the names stand for, and what 'today' is.
        return sha256(repr([state, self._plan(query)]).encode()).hexdigest()

    def _plan(self, query: str) -> str:
        return "\n".join(line for (line,) in self.run(f"EXPLAIN (VERBOSE, COSTS OFF) {query}"))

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


def _parsed(text: pl.Series, kind: str) -> pl.Series | None:
    """A column of one of the usual types as values, or None if it is not that simple."""
    if not text.count():
        return None
    if kind in _DTYPES:
        return text.cast(_DTYPES[kind])
    if kind == "numeric" and not text.str.contains("NaN|Infinity").any():
        scale = text.str.extract(r"\.(\d+)").str.len_bytes().max()
        return as_decimals(text, cast(int, scale or 0))
    return None


def _type_name(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return "timestamp with time zone"
    return _TYPES[dtype.base_type()]
