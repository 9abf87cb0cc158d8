"""The record's logs as they are in the present format. `migrations` makes them."""

from typing import Any
from unicodedata import normalize

import sqlalchemy as sa

FORMAT_VERSION = 3

_schema = sa.MetaData()
FORMAT = sa.Table("dq_hb_format", _schema, sa.Column("version", sa.Integer, nullable=False))


class _Key(sa.TypeDecorator[list[str | None]]):
    """A unit's key. Format 1 may hold ü as two characters, where files are now read with one."""

    impl = sa.JSON
    cache_ok = True

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> list[str | None]:
        return [part and normalize("NFC", part) for part in value]


def _log(name: str, *more: sa.Column[Any], texts: list[str], documents: list[str]) -> sa.Table:
    """A table with the columns that every log has, and further ones of text and of JSON."""
    columns: list[sa.Column[Any]] = [sa.Column("id", sa.Integer, primary_key=True)]
    columns += [sa.Column(text, sa.Text) for text in ["survey", "period", "at", "who", *texts]]
    columns += [sa.Column(document, sa.JSON) for document in documents]
    return sa.Table(f"dq_hb_{name}", _schema, *columns, *more)


# Each version of a period's responses or final.
TABLES = _log(
    "tables",
    texts=["kind", "version", "origin", "definition", "frequency"],
    documents=["basis", "parts"],
)
# Each different outcome of checking a period.
CHECKS = _log("checks", texts=[], documents=["inputs", "edits"])
# Each decision on a value, and each acceptance of a stopped delivery.
DECISIONS = _log(
    "decisions",
    sa.Column("unit", _Key),
    texts=["column", "action", "old", "new", "note", "route"],
    documents=["edits", "basis", "replaces"],
)
