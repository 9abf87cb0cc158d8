"""Connections to a database by URL."""

import os
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dq_hb.errors import DefinitionError

# How long a writer waits for SQLite's lock.
_LOCK_TIMEOUT_SECONDS = 120
# How long a server has to answer a new connection. psycopg would wait for over two minutes.
_CONNECT_TIMEOUT_SECONDS = 10
_BAD_URL = "the database URL should look like postgresql://user@host/name or sqlite:///file.db"


def database_url(text: str, folder: Path) -> sa.URL:
    """A URL from a definition. A relative file's path starts at the definition's folder."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise DefinitionError(_BAD_URL) from None
    if file := database_file(url):
        return url.set(database=os.path.normpath(folder / file))
    return url


def database_file(url: sa.URL) -> Path | None:
    """The file of an SQLite or DuckDB database."""
    if url.get_backend_name() in ("sqlite", "duckdb") and "uri" not in url.query:
        return Path(url.database or "")
    return None


def require_file(url: sa.URL) -> None:
    """Refuse a database whose file is not there, as to connect would make an empty one."""
    if not Path(url.database or "").is_file():
        raise DefinitionError(f"the database {url.database} does not exist")


def with_driver(url: sa.URL) -> sa.URL:
    """A URL with psycopg as its driver, if it is PostgreSQL's and names none."""
    is_bare = url.drivername in ("postgres", "postgresql")
    return url.set(drivername="postgresql+psycopg") if is_bare else url


def make_engine(url: str | sa.URL, *, read_only: bool = False) -> sa.Engine:
    """An engine that keeps no connection open, so that there is nothing to close or to fork."""
    url = with_driver(sa.make_url(url))
    options: dict[str, Any] = {}
    if url.get_backend_name() == "sqlite":
        options["connect_args"] = {"timeout": _LOCK_TIMEOUT_SECONDS}
        if read_only:
            require_file(url)
    elif url.get_backend_name() == "postgresql":
        # A stricter default would hide the rows that were added while a writer waited for the lock.
        options["isolation_level"] = "READ COMMITTED"
        is_set = "connect_timeout" in url.query or "PGCONNECT_TIMEOUT" in os.environ
        if url.get_driver_name().startswith("psycopg") and not is_set:
            options["connect_args"] = {"connect_timeout": _CONNECT_TIMEOUT_SECONDS}
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, **options)
    except ImportError as error:
        extra = "the postgres extra of dq-hb" if error.name == "psycopg" else error.name
        raise DefinitionError(f"the database's driver is missing: install {extra}") from None
    except sa.exc.ArgumentError:
        raise DefinitionError(_BAD_URL) from None


def explain(error: Exception) -> str:
    """The database's own words, without the statement and its values."""
    driver_error = getattr(error, "orig", None)
    return str(driver_error or error).strip().splitlines()[0]
