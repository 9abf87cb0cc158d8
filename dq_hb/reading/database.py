"""Connections to a database by URL."""

import os
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dq_hb.errors import DefinitionError

# How long to wait for a lock that another connection holds.
_LOCK_TIMEOUT_SECONDS = 120
# How long a server has to answer a new connection. psycopg would wait for over two minutes.
_CONNECT_TIMEOUT_SECONDS = 10
# With these, libpq gives up within two minutes on a machine that has gone, but not on a slow query.
_KEEPALIVES = {"keepalives_idle": 60, "keepalives_interval": 10, "keepalives_count": 6}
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
        options["connect_args"] = _not_in(url, {"timeout": _LOCK_TIMEOUT_SECONDS})
        if read_only:
            require_file(url)
    elif url.get_backend_name() == "postgresql":
        # A stricter default would hide the rows that were added while a writer waited for the lock.
        options["isolation_level"] = "READ COMMITTED"
        if url.get_driver_name().startswith("psycopg"):
            limits = dict(_KEEPALIVES)
            if "PGCONNECT_TIMEOUT" not in os.environ:
                limits["connect_timeout"] = _CONNECT_TIMEOUT_SECONDS
            options["connect_args"] = _not_in(url, limits)
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, **options)
    except ImportError as error:
        extra = "the postgres extra of dq-hb" if error.name == "psycopg" else error.name
        raise DefinitionError(f"the database's driver is missing: install {extra}") from None
    except (sa.exc.ArgumentError, ValueError):
        raise DefinitionError(_BAD_URL) from None


def _not_in(url: sa.URL, defaults: dict[str, int]) -> dict[str, int]:
    """The default options that a URL does not set itself."""
    return {name: value for name, value in defaults.items() if name not in url.query}


def limit_lock_waits(connection: sa.Connection) -> None:
    """Keep a PostgreSQL transaction from waiting for ever, unless it has a limit already."""
    # Not an option of the connection, which poolers refuse and which would hide the role's own.
    connection.exec_driver_sql(
        f"SELECT set_config('lock_timeout', '{_LOCK_TIMEOUT_SECONDS}s', true) "
        "WHERE current_setting('lock_timeout') = '0'"
    )


def explain(error: Exception) -> str:
    """The database's own words, without the statement and its values."""
    driver_error = getattr(error, "orig", None)
    return str(driver_error or error).strip().splitlines()[0]
