"""Connections to a database by URL."""

from pathlib import Path

import sqlalchemy as sa

from dq_hb.errors import DefinitionError

# Seconds that a writer waits for SQLite's lock.
_PATIENCE = 120


def make_engine(url: str | sa.URL, *, read_only: bool = False) -> sa.Engine:
    """An engine that keeps no connection open, so that there is nothing to close or to fork."""
    try:
        url = sa.make_url(url)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        sqlite = url.get_backend_name() == "sqlite"
        if sqlite and read_only and not Path(url.database or "").is_file():
            raise DefinitionError(f"the database {url.database} does not exist")
        options = {"timeout": _PATIENCE} if sqlite else {}
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)
    except ImportError as error:
        extra = "the postgres extra of dq-hb" if error.name == "psycopg" else error.name
        raise DefinitionError(f"the database's driver is missing: install {extra}") from None
    except sa.exc.ArgumentError:
        raise DefinitionError(
            "the database URL should look like postgresql://user@host/name or sqlite:///file.db"
        ) from None


def explain(error: sa.exc.SQLAlchemyError) -> str:
    """The database's own words, without the statement and its values."""
    return str(getattr(error, "orig", None) or error).strip().splitlines()[0]
