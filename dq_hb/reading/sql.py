"""A table or a query in a database."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import sqlalchemy as sa

from dq_hb.errors import DataError, OutageError, UnsettledError, without_secrets
from dq_hb.reading.cells import Cells, cells_from_rows
from dq_hb.reading.database import database_file, explain, make_engine, with_driver
from dq_hb.reading.databases.connecting import connect
from dq_hb.reading.databases.session import (
    BusyError,
    DatabaseError,
    Session,
    SqlColumn,
    UnreachableError,
    quoted,
)
from dq_hb.reading.layout import MAX_SHEET_CELLS

# What SQLite and DuckDB add to a file's name for the changes that are not yet in it.
_LOG_SUFFIXES = ("-wal", "-journal", ".wal", ".wal.checkpoint")
# File systems keep times coarsely, so a second write this soon might leave them as they are.
_CLOCK_TICK_SECONDS = 2
_CLOSING_SEMICOLON = re.compile(r";(?:\s|;|--[^\n']*(?:\n|$))*\Z")

# From a table's names for its columns, the name to read each needed one under, by position.
ChooseColumns = Callable[[list[str]], dict[int, str]]


@dataclass(frozen=True)
class OpenTable:
    """A table or a query within one transaction.

    Attributes:
        session: The transaction.
        place: The database and the table, for messages.
        query: What selects all of its rows.
        width: How many columns it has.
        columns: Those that are needed.
    """

    session: Session
    place: str
    query: str
    width: int
    columns: list[SqlColumn]

    def select(self, expressions: Sequence[str], clauses: str = "") -> Cells:
        """The result of selecting from it, with its columns called by their aliases."""
        aliases = ", ".join(map(_alias, range(self.width)))
        return self.session.cells(
            f"WITH dq_hb_source({aliases}) AS ({self.query}) "
            f"SELECT {', '.join(expressions)} FROM dq_hb_source {clauses}"
        )

    def rows(self, condition: str = "true") -> Cells:
        """The needed columns of the rows that meet a condition."""
        cells = self.select([column.alias for column in self.columns], f"WHERE {condition}")
        return replace(cells, place=self.place, names=[column.name for column in self.columns])


@dataclass(frozen=True)
class SqlTable:
    """A table, which may be written `schema.table`, or else a query."""

    url: sa.URL
    table: str | None
    query: str | None

    @property
    def place(self) -> str:
        origin = f"table {self.table}" if self.table else "the query"
        return without_secrets(f"{with_driver(self.url)}, {origin}")

    @property
    def _select_all(self) -> str:
        if not self.table:
            # The line break ends a comment, which would swallow whatever encloses the query.
            return _CLOSING_SEMICOLON.sub("", str(self.query)) + "\n"
        most_splits = 2 if self.url.drivername == "duckdb" else 1
        return f"SELECT * FROM {quoted(*self.table.rsplit('.', most_splits))}"

    def stamp(self) -> str | None:
        """Something cheap that differs after any write to the database, if there is any."""
        if file := database_file(self.url):
            return _file_stamp(file)
        with self._session() as session:
            return session.stamp(self._select_all)

    @contextmanager
    def open(self, choose: ChooseColumns) -> Iterator[OpenTable]:
        """The table as it stands at one moment, in SQLite, PostgreSQL or DuckDB."""
        with self._session() as session:
            described = session.describe(self._select_all)
            columns = [
                SqlColumn(name, _alias(position), described[position][1])
                for position, name in choose([name for name, _ in described]).items()
            ]
            yield OpenTable(session, self.place, self._select_all, len(described), columns)

    @contextmanager
    def _session(self) -> Iterator[Session]:
        try:
            with connect(self.url) as session:
                yield session
        except BusyError as error:
            raise UnsettledError(f"{self.place}: {error}") from None
        except UnreachableError as error:
            raise OutageError(f"{self.place}: {error}") from None
        except DatabaseError as error:
            raise DataError(f"{self.place}: {error}") from None

    def read_whole(self, choose: ChooseColumns, *, all_columns: bool) -> Cells:
        """Every row, from any database that SQLAlchemy knows."""
        options = {"stream_results": True, "no_parameters": True}
        try:
            with self._connection() as connection:
                statement = self._portable_select(connection, choose, all_columns=all_columns)
                result = connection.exec_driver_sql(statement, execution_options=options)
                names = list(choose(list(result.keys())).values())
                most_rows = MAX_SHEET_CELLS // len(names)
                rows = result.fetchmany(most_rows + 1)
        except sa.exc.SQLAlchemyError as error:
            raise DataError(f"{self.place}: {explain(error)}") from None
        if len(rows) > most_rows:
            raise DataError(
                f"{self.place}: has more than {MAX_SHEET_CELLS:,} cells. Export it as Parquet."
            )
        return cells_from_rows(self.place, names, rows)

    def _connection(self) -> sa.Connection:
        try:
            return make_engine(self.url, read_only=True).connect()
        except sa.exc.DBAPIError as error:
            raise OutageError(f"{self.place}: {explain(error)}") from None

    def _portable_select(
        self, connection: sa.Connection, choose: ChooseColumns, *, all_columns: bool
    ) -> str:
        # SQLAlchemy knows each database's quotes, and which names are better without them.
        def quote(name: str) -> str:
            # The driver gets no parameters, so it would not undo the doubling of a percent sign.
            return connection.dialect.identifier_preparer.quote(name).replace("%%", "%")

        if self.table:
            schema, _, name = self.table.rpartition(".")
            origin = ".".join(quote(part) for part in (schema, name) if part)
        else:
            origin = f"({self._select_all}) dq_hb_source"
        if all_columns:
            return self.query or f"SELECT * FROM {origin}"
        no_rows = f"SELECT * FROM {origin} WHERE 1 = 0"
        result = connection.exec_driver_sql(no_rows, execution_options={"no_parameters": True})
        names = list(result.keys())
        chosen = [quote(names[position]) for position in choose(names)]
        return f"SELECT {', '.join(chosen)} FROM {origin}"


def _alias(position: int) -> str:
    return f"c{position}"


def _file_stamp(path: Path) -> str | None:
    """The sizes and times of a database's file and its logs, unless they have only just changed."""
    try:
        path = path.resolve()
        status = path.stat()
        logs = [Path(f"{path}{suffix}") for suffix in _LOG_SUFFIXES]
        files = [status, *(log.stat() for log in logs if log.exists())]
    except OSError:  # to connect will say what is wrong
        return None
    written = [file for file in files if file.st_size]  # a mere reader makes an empty log
    # A copy may keep the original's modification time, but not its change time.
    times = [status.st_ctime, *(file.st_mtime for file in written)]
    if any(abs(time.time() - changed) < _CLOCK_TICK_SECONDS for changed in times):
        return None
    return repr([status.st_ctime_ns, [(file.st_size, file.st_mtime_ns) for file in written]])
