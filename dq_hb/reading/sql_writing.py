"""Replace some of a table's rows in SQLite, PostgreSQL or DuckDB."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from dq_hb.errors import DefinitionError, StoreError, without_secrets
from dq_hb.reading.database import database_file
from dq_hb.reading.databases.connecting import connect, has_session
from dq_hb.reading.databases.session import DatabaseError, Session, quoted

# The temporary table in which the database compares the new rows with its columns' types.
_STAGED = "dq_hb_new_rows"


class _NewColumn(NamedTuple):
    """A column of the new rows, with its name and its type in the temporary table."""

    values: pl.Series
    staged: str
    kind: str


def replace_rows(
    url: sa.URL, table: str, schema: str | None, rows: pl.DataFrame, matching: Mapping[str, str]
) -> None:
    """In one transaction, delete the rows that match and insert others, by column name.

    The schema, the table and its columns are made as they are needed. A column that cannot hold a
    new value exactly is widened. Several processes may write at once, and take turns.

    Args:
        url: The database, as `database_url` gives it.
        table: The table's name.
        schema: Its schema, or None for the connection's. SQLite has none, and passes over it.
        rows: The new rows. They are given any column of `matching` that they lack.
        matching: The value that each of some columns has in the rows to delete.

    Raises:
        StoreError: Nothing was changed, as the database refused, or no type holds both a column's
            old values and its new ones.
    """
    place = f"{url}, table {table}"
    if not has_session(url):
        raise StoreError(
            without_secrets(f"{place}: only SQLite, PostgreSQL and DuckDB can be written to")
        )
    rows = rows.with_columns(
        pl.repeat(value, len(rows), dtype=pl.String, eager=True).alias(name)
        for name, value in matching.items()
        if name not in rows.columns
    )
    try:
        if file := database_file(url):
            file.parent.mkdir(parents=True, exist_ok=True)
        with connect(url, writing=True) as session:
            columns = _stage(session, rows)
            _replace(session, session.prepare(schema or None, table), columns, matching)
    except (DatabaseError, DefinitionError, OSError) as error:
        raise StoreError(without_secrets(f"{place}: {error}")) from None


def _stage(session: Session, rows: pl.DataFrame) -> list[_NewColumn]:
    staged = pl.DataFrame(
        [_in_common_type(column).alias(f"c{position}") for position, column in enumerate(rows)]
    )
    types = session.stage(_STAGED, staged)
    return list(map(_NewColumn, rows, staged.columns, types))


def _in_common_type(column: pl.Series) -> pl.Series:
    """The column in a type that databases have, or else as text."""
    dtype = column.dtype
    if dtype.is_integer():
        for wide in (pl.Int64(), pl.Decimal(38, 0)):
            if (widened := column.cast(wide, strict=False)).count() == column.count():
                return widened
    elif dtype in (pl.Float64, pl.Decimal, pl.Boolean, pl.Binary, pl.Date):
        return column
    elif dtype.is_float():
        return column.cast(pl.String).cast(pl.Float64)  # so that 0.1 stays 0.1
    elif dtype in (pl.Datetime, pl.Time):
        if _has_nanoseconds(column):
            return column.dt.to_string("iso")
        return column if dtype == pl.Time else column.dt.cast_time_unit("us")
    elif dtype == pl.Duration:
        return column.dt.to_string("iso")
    elif dtype.is_nested():
        cells = [
            None if cell is None else json.dumps(cell, default=str) for cell in column.to_list()
        ]
        return pl.Series(cells, dtype=pl.String)
    return column.cast(pl.String)


def _has_nanoseconds(times: pl.Series) -> bool:
    return bool((times.dt.nanosecond() % 1000 != 0).any())


def _replace(
    session: Session, table: str, columns: list[_NewColumn], matching: Mapping[str, str]
) -> None:
    names = [quoted(column.values.name) for column in columns]
    identities = [session.column_identity(column.values.name) for column in columns]
    for name, identity in zip(names, identities, strict=True):
        if identities.count(identity) > 1:
            raise DatabaseError(f"the database cannot tell column {name} from another. Rename it.")
    typed = [f"{name} {column.kind}" for name, column in zip(names, columns, strict=True)]
    session.create(table, ", ".join(typed))
    types = session.column_types(table)
    present = {session.column_identity(name): kind for name, kind in types.items()}
    values = []
    for column, identity in zip(columns, identities, strict=True):
        kind = _make_room(session, table, column, present.get(identity))
        values.append(column.staged if kind == column.kind else session.cast(column.staged, kind))
    conditions = [f"{quoted(name)} = {session.literal(value)}" for name, value in matching.items()]
    session.run(f"DELETE FROM {table} WHERE {' AND '.join(conditions) or 'true'}")
    session.run(
        f"INSERT INTO {table} ({', '.join(names)}) SELECT {', '.join(values)} FROM {_STAGED}"
    )


def _make_room(session: Session, table: str, column: _NewColumn, present: str | None) -> str:
    """Add or widen a table's column so that it holds the new values, and give its type."""
    name = quoted(column.values.name)
    if present is None:
        session.run(f"ALTER TABLE {table} ADD {name} {column.kind}")
        return column.kind
    if present == column.kind or not column.values.count():
        return present

    def holds_new_values(kind: str) -> bool:
        return session.survives(_STAGED, column.staged, column.kind, kind)

    # A column that has only ever been blank was made as text for want of a better type.
    is_placeholder = present == session.TEXT and not session.run(
        f"SELECT 1 FROM {table} WHERE {name} IS NOT NULL LIMIT 1"
    )
    if not is_placeholder and holds_new_values(present):
        return present
    wider = session.WIDE_NUMBERS if column.values.dtype.is_numeric() else ()
    for kind in (column.kind, *wider):
        if holds_new_values(kind) and session.survives(table, name, present, kind):
            try:
                session.retype(table, name, kind)
            except Exception as error:
                why = f"column {name} must change from {present} to {kind} for the new values"
                raise DatabaseError(f"{why}, but: {error}") from None
            return kind
    raise DatabaseError(
        f"column {name} is {present}, which cannot hold the new values exactly, and its old values "
        f"do not fit {column.kind}. Change its type."
    )
