"""What a survey keeps: tables as Parquet files, and an append-only record in a database.

A file is named by its contents and is complete before any row refers to it, so a crash can leave
an unused file but never a partial period.
"""

import datetime
import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from dq_hb.errors import StoreError
from dq_hb.survey.database import explain, make_engine

FORMAT_VERSION = 1
_LOCK = 0x64715F6862  # any number that other users of a PostgreSQL database are unlikely to take

_schema = sa.MetaData()
_format = sa.Table("dq_hb_format", _schema, sa.Column("version", sa.Integer, nullable=False))


def _log(name: str, *columns: sa.Column[Any]) -> sa.Table:
    return sa.Table(
        f"dq_hb_{name}",
        _schema,
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(own, sa.Text, nullable=False) for own in ("survey", "period", "at", "who")),
        *columns,
        sa.Index(f"dq_hb_{name}_by_period", "survey", "period"),
    )


def _texts(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text) for name in names]


# Each version of a period's responses or final.
TABLES = _log("tables", *_texts("kind", "version", "origin"), sa.Column("basis", sa.JSON))
# Each different outcome of checking a period.
CHECKS = _log("checks", sa.Column("inputs", sa.JSON), sa.Column("edits", sa.JSON))
DECISIONS = _log(
    "decisions",
    sa.Column("unit", sa.JSON),
    *_texts("column", "action", "old", "new", "note", "route"),
    sa.Column("edits", sa.JSON),
)


class Store:
    """One survey's part of a store. Several surveys may share the folder and the database."""

    def __init__(self, folder: Path, database: str | None, survey: str) -> None:
        self.folder, self.survey = folder, survey
        if not database:
            if not isinstance(folder, Path):
                raise StoreError("a store at a URL needs a database: set database to its URL")
            with _writing(folder):
                folder.mkdir(parents=True, exist_ok=True)
        sqlite = sa.URL.create("sqlite", database=str(folder / "store.sqlite"))
        self._engine = make_engine(database or sqlite)
        if self._engine.name not in ("sqlite", "postgresql"):
            raise StoreError(f"the store needs SQLite or PostgreSQL, not {self._engine.name}")
        self._open()

    def _open(self) -> None:
        with self._connect() as connection:
            ready = sa.inspect(connection).has_table(_format.name)
            version = connection.scalar(sa.select(_format.c.version)) if ready else None
        if version is None:
            with self.transaction() as transaction:
                version = _create(transaction.connection)
        if version > FORMAT_VERSION:
            raise StoreError(
                f"the store at {self._engine.url} has format {version}, and this dq_hb reads "
                f"formats up to {FORMAT_VERSION}. Upgrade dq_hb."
            )

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            raise StoreError(f"{self._engine.url}: {explain(error)}") from None

    @contextmanager
    def transaction(self) -> Iterator["Records"]:
        """Read and add records while no one else can add any. All of them land, or none."""
        with self._connect() as connection:
            if self._engine.name == "sqlite":
                connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
            yield Records(connection, self.survey)

    def rows(self, log: sa.Table, **equal: object) -> list[sa.Row[Any]]:
        """The survey's records, oldest first."""
        with self._connect() as connection:
            return Records(connection, self.survey).rows(log, **equal)

    def put(self, table: pl.DataFrame) -> str:
        """Keep a table, and give its version."""
        buffer = io.BytesIO()
        table.rechunk().write_parquet(buffer)
        version = _digest(buffer.getvalue())
        if not self.path(version).exists():
            write_whole(self.path(version), buffer.getvalue())
        return version

    def get(self, version: str) -> pl.DataFrame:
        path = self.path(version)
        try:
            data = path.read_bytes()
        except OSError as error:
            raise StoreError(f"{path} cannot be read: {error.strerror or error}") from None
        if _digest(data) != version:
            raise StoreError(f"{path} has changed since it was stored. Restore it from a backup.")
        return pl.read_parquet(data)

    def path(self, version: str) -> Path:
        return self.folder / "tables" / f"{version}.parquet"


class Records:
    """The survey's records, within one transaction."""

    def __init__(self, connection: sa.Connection, survey: str) -> None:
        self.connection, self.survey = connection, survey

    def rows(self, log: sa.Table, **equal: object) -> list[sa.Row[Any]]:
        """A list among the values matches any of its items."""
        query = sa.select(log).filter_by(survey=self.survey).order_by(log.c.id)
        for name, value in equal.items():
            column = log.c[name]
            query = query.where(column.in_(value) if isinstance(value, list) else column == value)
        return list(self.connection.execute(query))

    def add(self, log: sa.Table, *rows: dict[str, Any]) -> None:
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
        self.connection.execute(
            log.insert(), [{"survey": self.survey, "at": now} | r for r in rows]
        )


def _create(connection: sa.Connection) -> int:
    """Make the tables, unless another process just has, and give their format."""
    if sa.inspect(connection).has_table(_format.name):
        return int(connection.execute(sa.select(_format.c.version)).scalar_one())
    _schema.create_all(connection)
    connection.execute(_format.insert().values(version=FORMAT_VERSION))
    refusal = "'the record is append-only'"
    if connection.engine.name == "sqlite":
        events, action = ["UPDATE", "DELETE"], f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
    else:
        events, action = ["UPDATE", "DELETE", "TRUNCATE"], "EXECUTE FUNCTION dq_hb_refuse()"
        connection.exec_driver_sql(
            "CREATE OR REPLACE FUNCTION dq_hb_refuse() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION {refusal}; END $$"
        )
    for log in (TABLES, CHECKS, DECISIONS):
        for event in events:
            trigger = f"CREATE TRIGGER {log.name}_no_{event} BEFORE {event} ON {log.name} {action}"
            connection.exec_driver_sql(trigger)
    return FORMAT_VERSION


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror or error}") from None


def write_whole(path: Path, data: bytes) -> None:
    """Write a file that is either complete and on disk, or absent."""
    with _writing(path):
        if not isinstance(path, Path):  # object stores show an upload only when it is complete
            path.write_bytes(data)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        if os.name == "posix":
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
