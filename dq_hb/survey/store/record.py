"""The append-only record of deliveries, outcomes, decisions and finals."""

import datetime
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from dq_hb.errors import StoreError
from dq_hb.reading.database import explain, limit_lock_waits, make_engine
from dq_hb.survey.store.entries import NO_ENTRIES, Entries, Entry
from dq_hb.survey.store.files import writing
from dq_hb.survey.store.schema import CHECKS, DECISIONS, FORMAT, FORMAT_VERSION

Row = sa.Row[Any]

# "dq_hb" in ASCII, which other users of a PostgreSQL database are unlikely to lock.
_LOCK_NUMBER = 0x64715F6862
# The format of a database that holds no record, or has not been looked at yet.
_NO_FORMAT = 0
_ARRAY_OF_TEXTS = {
    "sqlite": "json_group_array(CAST({} AS TEXT))",
    "postgresql": "CAST(json_agg(CAST({} AS TEXT)) AS TEXT)",
}


def sqlite_in(folder: Path) -> sa.URL:
    """Where a store's record is, unless a definition names a database."""
    return sa.URL.create("sqlite", database=str(folder / "store.sqlite"))


class _Answer:
    """A query's rows, oldest first, from which those of any periods can be picked."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self._by_period: dict[object, list[Row]] = defaultdict(list)
        for row in rows:
            self._by_period[row.period].append(row)

    def of(self, periods: object) -> list[Row]:
        """The rows of a period, or of a list of periods."""
        names = set(periods) if isinstance(periods, list) else {periods}
        rows = [row for name in names for row in self._by_period.get(name, ())]
        return sorted(rows, key=attrgetter("id"))


class Record:
    """One survey's rows in a database, which is made when the first of them is added."""

    def __init__(self, url: sa.URL, survey: str) -> None:
        self.survey = survey
        self._engine = make_engine(url)
        if self._engine.name not in ("sqlite", "postgresql"):
            raise StoreError(f"the store needs SQLite or PostgreSQL, not {self._engine.name}")
        self._format = _NO_FORMAT
        # For each log that is being read only once, the answers by their other conditions.
        self._answers: dict[sa.Table, dict[str, _Answer]] = {}
        # Each period's decisions, while those are being read only once.
        self._decisions: dict[str, Entries] | None = None

    @property
    def place(self) -> str:
        """The database's file or URL, for messages."""
        return str(self._file or self._engine.url)

    @property
    def _file(self) -> Path | None:
        url = self._engine.url
        if self._engine.name == "sqlite" and "uri" not in url.query:
            return Path(url.database or "")
        return None

    def exists(self) -> bool:
        """Whether the record has been made."""
        # To connect to a SQLite file that is not there would make one.
        if self._format < FORMAT_VERSION and not self._lacks_file():
            with self._connect() as connection:
                self._format = self._read_format(connection)
        return self._format > _NO_FORMAT

    def _lacks_file(self) -> bool:
        try:
            return self._file is not None and not self._file.exists()
        except OSError as error:
            raise StoreError(f"{self.place} cannot be read: {error.strerror}") from None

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
            return _NO_FORMAT
        stored_format = connection.scalar(sa.select(FORMAT.c.version))
        if stored_format is None:
            raise StoreError(f"{self.place} has been emptied. Restore it from a backup.")
        if stored_format > FORMAT_VERSION:
            raise StoreError(
                f"the store at {self.place} has format {stored_format}, and this dq_hb reads "
                f"formats up to {FORMAT_VERSION}. Upgrade dq_hb."
            )
        return int(stored_format)

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                if self._engine.name == "postgresql":
                    limit_lock_waits(connection)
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
            self._lock(connection)
            if self._format < FORMAT_VERSION:
                self._migrate(connection)
            yield Transaction(connection, self.survey)
        self._format = FORMAT_VERSION
        # A writer goes on to learn of others' finals, and must know the decisions that are in them.
        for answers in self._answers.values():
            answers.clear()
        self._decisions = None

    def _lock(self, connection: sa.Connection) -> None:
        if self._engine.name == "sqlite":
            connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK_NUMBER)))

    def _migrate(self, connection: sa.Connection) -> None:
        # Another process may have migrated it while this one waited for the lock.
        stored_format = self._read_format(connection)
        if stored_format < FORMAT_VERSION:
            from dq_hb.survey.store.migrations import migrate  # Alembic is slow to import

            migrate(connection, stored_format)

    def rows(self, log: sa.Table, **where: object) -> list[Row]:
        """The survey's rows that have the given values, oldest first.

        A list among the values matches any of its items.
        """
        if log not in self._answers:
            return self.rows_of_any_survey(log, survey=self.survey, **where)
        answers = self._answers[log]
        others = {name: value for name, value in where.items() if name != "period"}
        question = repr(others)
        if question not in answers:
            answers[question] = _Answer(self.rows_of_any_survey(log, survey=self.survey, **others))
        answer = answers[question]
        return answer.of(where["period"]) if "period" in where else list(answer.rows)

    def decisions(self, period: str, *, since: int = 0) -> Entries:
        """A period's decisions, from the one with a given number on."""
        if DECISIONS not in self._answers:
            return self._read_decisions(since, period=period)
        entries = self.decisions_in([period])[period]
        return entries.where(pl.col("id") >= since) if since else entries

    def decisions_in(self, periods: list[str]) -> dict[str, Entries]:
        """The decisions of each of some periods, by one query."""
        if DECISIONS not in self._answers:
            found = _by_period(self._read_decisions(period=periods))
        elif self._decisions is None:
            found = self._decisions = _by_period(self._read_decisions())
        else:
            found = self._decisions
        return {period: found.get(period, NO_ENTRIES) for period in periods}

    def all_decisions(self) -> Entries:
        """The decisions of every period."""
        return self._read_decisions()

    def _read_decisions(self, since: int = 0, **where: object) -> Entries:
        if not self.exists():
            return NO_ENTRIES
        with self._connect() as connection:
            stored = self._stored_columns(connection, DECISIONS)
            return _entries(connection, stored, where | {"survey": self.survey}, since)

    def on_blanks(self, before: str) -> list[Row]:
        """The decisions on blanks, in at least the periods before a given one."""
        if DECISIONS in self._answers:
            return self.rows(DECISIONS, old=None)
        if not self.exists():
            return []
        with self._connect() as connection:
            query = self._select_all(connection, DECISIONS).where(DECISIONS.c.period < before)
            return _matching(connection, DECISIONS, query, {"survey": self.survey, "old": None})

    def last_check(self, period: str) -> Row | None:
        """The latest check of a period. Each decision adds one, so the others are left unread."""
        if CHECKS not in self._answers:
            checks = self._checks(_is_last_check(self.survey, period))
        else:
            answers = self._answers[CHECKS]
            if "last" not in answers:
                answers["last"] = _Answer(self.last_checks())
            checks = answers["last"].of(period)
        return checks[-1] if checks else None

    def last_checks(self) -> list[Row]:
        """The latest check of each delivery of each period, oldest first."""
        delivery = CHECKS.c.inputs["responses"].as_string()
        numbers = sa.select(sa.func.max(CHECKS.c.id)).where(CHECKS.c.survey == self.survey)
        return self._checks(CHECKS.c.id.in_(numbers.group_by(CHECKS.c.period, delivery)))

    def deliveries_checked(self, period: str) -> list[Row]:
        """For each check of a period: when it was, and its inputs' `responses` and `reading`."""
        if not self.exists():
            return []
        inputs = [CHECKS.c.inputs[name].as_string() for name in ("responses", "reading")]
        where: dict[str, object] = {"survey": self.survey, "period": period}
        with self._connect() as connection:
            return _matching(connection, CHECKS, sa.select(CHECKS.c.at, *inputs), where)

    def _checks(self, condition: sa.ColumnElement[bool]) -> list[Row]:
        if not self.exists():
            return []
        with self._connect() as connection:
            return _matching(connection, CHECKS, sa.select(CHECKS).where(condition), {})

    @contextmanager
    def reading_once(self, *logs: sa.Table) -> Iterator[None]:
        """For a look at every period: in this block, one query of a log serves all periods.

        So answers may miss what is added to those logs meanwhile, until the next transaction.
        """
        before = self._answers
        self._answers = {log: {} for log in logs} | before
        try:
            yield
        finally:
            self._answers = before
            if DECISIONS not in before:
                self._decisions = None

    def rows_of_any_survey(self, log: sa.Table, **where: object) -> list[Row]:
        """The rows that have the given values, whichever survey they are of, oldest first."""
        if not self.exists():
            return []
        with self._connect() as connection:
            return _matching(connection, log, self._select_all(connection, log), where)

    def last_number(self, log: sa.Table, *periods: str) -> int:
        """The number of the survey's latest row, or of some periods'. It is 0 if there is none."""
        if periods and log is DECISIONS and log in self._answers:
            # Asked afresh, it could name a decision that `decisions` lacks.
            return max(self.decisions(period).last_number for period in periods)
        if not self.exists():
            return 0
        query = sa.select(sa.func.max(log.c.id)).where(log.c.survey == self.survey)
        if periods:
            query = query.where(log.c.period.in_(periods))
        with self._connect() as connection:
            return connection.scalar(query) or 0

    def periods_since(self, log: sa.Table, number: int, **where: object) -> list[str]:
        """In order, the periods of the rows after a `last_number` that have the given values."""
        if not self.exists():
            return []
        query = sa.select(log.c.period).where(log.c.survey == self.survey, log.c.id > number)
        with self._connect() as connection:
            return sorted({row.period for row in _matching(connection, log, query, where)})

    def _select_all(self, connection: sa.Connection, log: sa.Table) -> sa.Select[Any]:
        """A query for a log, with nulls for any columns that the stored format lacks."""
        stored = self._stored_columns(connection, log)
        columns = [
            column if column.name in stored else sa.null().label(column.name) for column in log.c
        ]
        return sa.select(*columns)

    def _stored_columns(self, connection: sa.Connection, log: sa.Table) -> Collection[str]:
        if self._format == FORMAT_VERSION:
            return log.c.keys()
        return {column["name"] for column in sa.inspect(connection).get_columns(log.name)}

    def damage(self) -> list[str]:
        """What SQLite finds wrong with its own file. A server looks after itself."""
        if self._engine.name != "sqlite" or not self.exists():
            return []
        with self._connect() as connection:
            messages = connection.exec_driver_sql("PRAGMA integrity_check").scalars()
            return [f"{self.place}: {message}" for message in messages if message != "ok"]


class Transaction:
    """The survey's rows, while the record is locked."""

    def __init__(self, connection: sa.Connection, survey: str) -> None:
        self._connection = connection
        self._survey = survey

    def rows(self, log: sa.Table, **where: object) -> list[Row]:
        """The survey's rows that have the given values, oldest first."""
        return _matching(self._connection, log, sa.select(log), where | {"survey": self._survey})

    def decisions(self, period: str, *, since: int = 0) -> Entries:
        """A period's decisions, from the one with a given number on."""
        where: dict[str, object] = {"period": period, "survey": self._survey}
        return _entries(self._connection, Entry._fields, where, since)

    def last_check(self, period: str) -> Row | None:
        """The latest check of a period."""
        query = sa.select(CHECKS).where(_is_last_check(self._survey, period))
        return self._connection.execute(query).first()

    def add(self, log: sa.Table, *rows: dict[str, Any]) -> None:
        """Append rows, stamped with the survey's name and the time."""
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
        stamped = [row | {"survey": self._survey, "at": now} for row in rows]
        self._connection.execute(log.insert(), stamped)


def _matching(
    connection: sa.Connection, log: sa.Table, query: sa.Select[Any], where: dict[str, object]
) -> list[Row]:
    return list(connection.execute(_having(log, query, where).order_by(log.c.id)))


def _having(log: sa.Table, query: sa.Select[Any], where: dict[str, object]) -> sa.Select[Any]:
    for name, value in where.items():
        column = log.c[name]
        query = query.where(column.in_(value) if isinstance(value, list) else column == value)
    return query


def _entries(
    connection: sa.Connection,
    stored: Collection[str],
    where: dict[str, object],
    since: int,
) -> Entries:
    """Fetch each column as one JSON array, so that no Python object is made for any decision."""
    array_of = _ARRAY_OF_TEXTS[connection.engine.name].format
    arrays = [array_of(f'"{name}"' if name in stored else "NULL") for name in Entry._fields]
    query: sa.Select[Any] = sa.select(sa.text(", ".join(arrays))).where(DECISIONS.c.id >= since)
    texts = connection.execute(_having(DECISIONS, query, where)).one()
    if texts[0] in (None, "[]"):
        return NO_ENTRIES
    values = pl.Series(texts).str.json_decode(pl.List(pl.String))
    return Entries.parse(pl.DataFrame(dict(zip(Entry._fields, values, strict=True))))


def _is_last_check(survey: str, period: str) -> sa.ColumnElement[bool]:
    last = _having(
        CHECKS, sa.select(sa.func.max(CHECKS.c.id)), {"survey": survey, "period": period}
    )
    return CHECKS.c.id == last.scalar_subquery()


def _by_period(entries: Entries) -> dict[str, Entries]:
    tables = entries.table.partition_by("period", as_dict=True)
    return {period: Entries(table) for (period,), table in tables.items()}
