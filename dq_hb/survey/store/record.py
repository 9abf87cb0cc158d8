"""The append-only record of deliveries, outcomes, decisions and finals."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dq_hb.errors import StoreError
from dq_hb.reading.database import explain, make_engine
from dq_hb.survey.store.files import writing
from dq_hb.survey.store.schema import FORMAT, FORMAT_VERSION

Row = sa.Row[Any]

_LOCK = 0x64715F6862  # any number that other users of a PostgreSQL database are unlikely to take


def sqlite_in(folder: Path) -> sa.URL:
    """Where a store's record is, unless a definition names a database."""
    return sa.URL.create("sqlite", database=str(folder / "store.sqlite"))


class Record:
    """One survey's rows in a database, which is made when the first of them is added."""

    def __init__(self, url: sa.URL, survey: str) -> None:
        self.survey, self._engine = survey, make_engine(url)
        if self._engine.name not in ("sqlite", "postgresql"):
            raise StoreError(f"the store needs SQLite or PostgreSQL, not {self._engine.name}")
        self._format = 0

    @property
    def place(self) -> str:
        return str(self._file or self._engine.url)

    @property
    def _file(self) -> Path | None:
        url = self._engine.url
        is_file = self._engine.name == "sqlite" and "uri" not in url.query
        return Path(url.database or "") if is_file else None

    def exists(self) -> bool:
        if self._format < FORMAT_VERSION and (not self._file or self._file.exists()):
            with self._connect() as connection:
                self._format = self._read_format(connection)
        return self._format > 0

    def upgrade(self) -> None:
        """Migrate a record of an earlier format. One that cannot be written is read as it is."""
        if self.exists() and self._format < FORMAT_VERSION:
            with suppress(StoreError):
                self.prepare()

    def prepare(self) -> None:
        """Make the record, or migrate it."""
        if self._format < FORMAT_VERSION:
            with self.transaction():
                pass

    def _read_format(self, connection: sa.Connection) -> int:
        if not sa.inspect(connection).has_table(FORMAT.name):
            return 0
        found = connection.scalar(sa.select(FORMAT.c.version))
        if found is None:
            raise StoreError(f"{self.place} has been emptied. Restore it from a backup.")
        if found > FORMAT_VERSION:
            raise StoreError(
                f"the store at {self.place} has format {found}, and this dq_hb reads formats up "
                f"to {FORMAT_VERSION}. Upgrade dq_hb."
            )
        return int(found)

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            raise StoreError(f"{self.place}: {explain(error)}") from None

    @contextmanager
    def transaction(self) -> Iterator["Transaction"]:
        """Read and add rows while no one else can add any. All of them land, or none."""
        if self._file:
            with writing(self._file):
                self._file.parent.mkdir(parents=True, exist_ok=True)
        with self._connect() as connection:
            if self._engine.name == "sqlite":
                connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
            if self._format < FORMAT_VERSION:
                # Another process may have done this while we waited for the lock.
                found = self._read_format(connection)
                if found < FORMAT_VERSION:
                    from dq_hb.survey.store.migrations import migrate  # Alembic is slow to import

                    migrate(connection, found)
            yield Transaction(connection, self.survey)
        self._format = FORMAT_VERSION

    def rows(self, log: sa.Table, **equal: object) -> list[Row]:
        """The survey's rows, oldest first. A list among the values matches any of its items."""
        return self.rows_of_any_survey(log, survey=self.survey, **equal)

    def rows_of_any_survey(self, log: sa.Table, **equal: object) -> list[Row]:
        if not self.exists():
            return []
        with self._connect() as connection:
            stored = set(log.c.keys())
            if self._format < FORMAT_VERSION:
                stored = {column["name"] for column in sa.inspect(connection).get_columns(log.name)}
            columns = [c if c.name in stored else sa.null().label(c.name) for c in log.c]
            return _matching(connection, log, sa.select(*columns), equal)

    def damage(self) -> list[str]:
        """What SQLite finds wrong with its own file. A server looks after itself."""
        if self._engine.name != "sqlite" or not self.exists():
            return []
        with self._connect() as connection:
            found = connection.exec_driver_sql("PRAGMA integrity_check").scalars()
            return [f"{self.place}: {fault}" for fault in found if fault != "ok"]


class Transaction:
    """The survey's rows, while the record is locked."""

    def __init__(self, connection: sa.Connection, survey: str) -> None:
        self._connection, self._survey = connection, survey

    def rows(self, log: sa.Table, **equal: object) -> list[Row]:
        return _matching(self._connection, log, sa.select(log), equal | {"survey": self._survey})

    def add(self, log: sa.Table, *rows: dict[str, Any]) -> None:
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
        stamped = [row | {"survey": self._survey, "at": now} for row in rows]
        self._connection.execute(log.insert(), stamped)


def _matching(
    connection: sa.Connection, log: sa.Table, query: sa.Select[Any], equal: dict[str, object]
) -> list[Row]:
    for name, value in equal.items():
        column = log.c[name]
        query = query.where(column.in_(value) if isinstance(value, list) else column == value)
    return list(connection.execute(query.order_by(log.c.id)))
