"""One transaction in a database, and the SQL that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import polars as pl

from dq_hb.reading.cells import Cells

# A number as a program would write it, which needs no interpreting and has no digit to lose.
PLAIN_NUMBER = r"^(0|-?[1-9][0-9]{0,8})([.][0-9]{0,5}[1-9])?$"


class DatabaseError(Exception):
    """The database's own words. Whoever opened the session says what they were about."""


class BusyError(DatabaseError):
    """Another program has the database's file to itself for now."""


class UnreachableError(DatabaseError):
    """The server does not answer, or gave up on the connection."""


class SqlColumn(NamedTuple):
    """A column of a table or a query.

    Attributes:
        name: What the database calls it.
        alias: What the statements that read it call it, as names may be repeated.
        kind: The database's name for its type.
    """

    name: str
    alias: str
    kind: str

    @property
    def is_timestamp(self) -> bool:
        return self.kind.lower().startswith("timestamp") and not self.kind.endswith("]")


def quoted(*names: str | None) -> str:
    """An identifier, such as a table's name after its schema's, if it has one."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in names if name is not None)


class Session(ABC):
    """One transaction in SQLite, PostgreSQL or DuckDB.

    Attributes:
        TEXT: The database's name for the type of text.
        WIDE_NUMBERS: The types to which a column of numbers may be widened, the best first.
    """

    TEXT: ClassVar[str]
    WIDE_NUMBERS: ClassVar[tuple[str, ...]]

    @abstractmethod
    def run(self, statement: str) -> Sequence[Sequence[Any]]:
        """Run a statement, and give its rows as Python values."""

    def literal(self, value: str | float) -> str:
        """A value in SQL. As text, it takes the type of the column that it is compared with."""
        return "'" + str(value).replace("'", "''") + "'"

    # Reading

    @abstractmethod
    def describe(self, query: str) -> list[tuple[str, str]]:
        """The name and the type of each of a query's columns. No row is read."""

    @abstractmethod
    def cells(self, query: str) -> Cells:
        """A query's rows. Their place and their names are left for the caller to fill in."""

    @abstractmethod
    def checksum(self, columns: Sequence[SqlColumn]) -> str:
        """An aggregate, as text, that changes if any cell of some rows does."""

    def examples(self, column: SqlColumn) -> list[str]:
        """Aggregates that pick the few values of a column which bear on how it is read."""
        return [f"min({column.alias})", f"max({column.alias})"]

    @abstractmethod
    def is_odd_text(self, column: SqlColumn) -> str:
        """The condition that a column has text which is no `PLAIN_NUMBER`."""

    @abstractmethod
    def is_self_contained(self, query: str) -> bool:
        """Whether a query's rows can change only by a write to this database.

        That is not so if it reads the clock, a file or another server, even through a view.
        """

    def stamp(self, query: str) -> str | None:
        """From a server, something that differs after any write that could bear on a query."""
        return None

    # Writing

    @abstractmethod
    def stage(self, table: str, rows: pl.DataFrame) -> list[str]:
        """Put rows in a temporary table, and give the types of its columns."""

    @abstractmethod
    def prepare(self, schema: str | None, table: str) -> str:
        """Wait for other writers, make the schema if need be, and give the table's name in SQL."""

    def create(self, table: str, columns: str) -> None:
        """Make a table with these definitions of columns, unless it is there."""
        self.run(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")

    @abstractmethod
    def column_types(self, table: str) -> dict[str, str]:
        """The type of each of a table's columns."""

    def column_identity(self, name: str) -> str:
        """What is the same for any two names that the database takes for one column."""
        return "".join(letter.lower() if letter.isascii() else letter for letter in name)

    def cast(self, column: str, to: str) -> str:
        """A column in another type. By way of text, any type can become any other."""
        return f"CAST(CAST({column} AS {self.TEXT}) AS {to})"

    @abstractmethod
    def survives(self, table: str, column: str, present: str, to: str) -> bool:
        """Whether all of a column's values would come back unchanged from another type."""

    def retype(self, table: str, column: str, to: str) -> None:
        """Give a column another type."""
        self.run(f"ALTER TABLE {table} ALTER {column} TYPE {to} USING {self.cast(column, to)}")
