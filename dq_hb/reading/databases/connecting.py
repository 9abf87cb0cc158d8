"""Open a session in whichever database a URL names."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec

import sqlalchemy as sa

from dq_hb.errors import DefinitionError
from dq_hb.reading.database import explain, make_engine, require_file
from dq_hb.reading.databases import sqlite
from dq_hb.reading.databases.session import DatabaseError, Session

_SQLITE = ("sqlite", "sqlite+pysqlite")
_POSTGRESQL = ("postgres", "postgresql", "postgresql+psycopg")


def has_session(url: sa.URL) -> bool:
    """Whether it is SQLite, PostgreSQL or DuckDB, with the driver that dq_hb uses for it."""
    return url.drivername in (*_SQLITE, *_POSTGRESQL, "duckdb")


@contextmanager
def connect(url: sa.URL, *, writing: bool = False) -> Iterator[Session]:
    """One transaction. A reader sees one state of the database throughout, and cannot write.

    Raises:
        DatabaseError: With the first line of what the database said.
    """
    try:
        with _transaction(url, writing=writing) as session:
            yield session
    except (sa.exc.SQLAlchemyError, DatabaseError) as error:
        kind = type(error) if isinstance(error, DatabaseError) else DatabaseError
        raise kind(explain(error)) from None


def _transaction(url: sa.URL, *, writing: bool) -> AbstractContextManager[Session]:
    # The other drivers are extras, so they are imported only once they are known to be there.
    if url.drivername in _SQLITE:
        return sqlite.connect(url, writing=writing)
    if url.drivername in _POSTGRESQL:
        engine = make_engine(url)
        from dq_hb.reading.databases import postgresql

        return postgresql.connect(engine, writing=writing)
    if not find_spec("duckdb"):
        raise DefinitionError("the database's driver is missing: install the duckdb extra of dq-hb")
    from dq_hb.reading.databases import duckdb

    if not writing:
        require_file(url)
    return duckdb.connect(url, writing=writing)
