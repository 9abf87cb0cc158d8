"""One transaction in a database, and the SQL that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import polars as pl


class DatabaseError(Exception):
    """The database's own words. Whoever opened the session says what they were about."""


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
