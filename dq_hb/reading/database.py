"""Connections to a database by URL."""

import os
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dq_hb.errors import DefinitionError

# How long a writer waits for SQLite's lock.
_LOCK_TIMEOUT_SECONDS = 120
_BAD_URL = "the database URL should look like postgresql://user@host/name or sqlite:///file.db"


def database_url(text: str, folder: Path) -> sa.URL:
    """A URL from a definition. A relative SQLite path starts at the definition's folder."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise DefinitionError(_BAD_URL) from None
    if url.get_backend_name() == "sqlite" and "uri" not in url.query:
        return url.set(database=os.path.normpath(folder / (url.database or "")))
    return url


def make_engine(url: str | sa.URL, *, read_only: bool = False) -> sa.Engine:
    """An engine that keeps no connection open, so that there is nothing to close or to fork."""
    url = sa.make_url(url)
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    options: dict[str, Any] = {}
    if url.get_backend_name() == "sqlite":
        options["connect_args"] = {"timeout": _LOCK_TIMEOUT_SECONDS}
        if read_only and not Path(url.database or "").is_file():
            raise DefinitionError(f"the database {url.database} does not exist")
    elif url.get_backend_name() == "postgresql":
        # A stricter default would hide the rows that were added while a writer waited for the lock.
        options["isolation_level"] = "READ COMMITTED"
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, **options)
    except ImportError as error:
        extra = "the postgres extra of dq-hb" if error.name == "psycopg" else error.name
        raise DefinitionError(f"the database's driver is missing: install {extra}") from None
    except sa.exc.ArgumentError:
        raise DefinitionError(_BAD_URL) from None


def explain(error: sa.exc.SQLAlchemyError) -> str:
    """The database's own words, without the statement and its values."""
    driver_error = getattr(error, "orig", None)
    return str(driver_error or error).strip().splitlines()[0]
