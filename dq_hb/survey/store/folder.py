"""A store's folder: tables named by their contents, and a cache of what was read from sources.

What is put there stays in memory until `keep`, so looking writes nothing. A table is on disk before
any row refers to it, so a crash can leave an unused file but never a partial period.
"""

import io
import json
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl
import sqlalchemy as sa

from dq_hb.errors import DamageError, StoreError
from dq_hb.survey.store.contents import contents_digest
from dq_hb.survey.store.files import write_whole
from dq_hb.survey.store.record import Record, sqlite_in

# A file's footer has this prefix, and then its seal: a digest of its name and its other bytes.
# Checking the seal is several times as fast as working out the digest of the contents.
_SEAL_PREFIX = b"dq_hb seal "
_SEAL_LENGTH = 64  # a SHA-256 digest in hexadecimal


class Store:
    """One survey's part of a store. Several surveys may share the folder and the database."""

    def __init__(self, folder: Path, record: Record) -> None:
        self.folder = folder
        self.record = record
        self._new_tables: dict[str, bytes] = {}
        self._new_memos: dict[str, Any] = {}

    @classmethod
    def open(cls, folder: Path, database: sa.URL | None, survey: str) -> Self:
        """Open a store, and migrate its record. A store that has lost its record is refused."""
        if not (database or isinstance(folder, Path)):
            raise StoreError("a store at a URL needs a database: set database to its URL")
        record = Record(database or sqlite_in(folder), survey)
        store = cls(folder, record)
        # A record is made before its first table. Another process may have made both just now,
        # so the record is looked for a second time.
        if not record.exists() and store.versions() and not record.exists():
            raise StoreError(
                f"{folder} holds tables, but their record, {record.place}, is empty or gone. "
                "Restore it from a backup, or correct `database`. To start afresh without the "
                "decisions, choose another `store`."
            )
        record.upgrade()
        return store

    def path(self, version: str) -> Path:
        """Where a table's file is, or will be once it is kept."""
        return self.folder / "tables" / f"{version}.parquet"

    def versions(self) -> set[str]:
        """The tables that have a file."""
        return {path.stem for path in (self.folder / "tables").glob("*.parquet")}

    def put(self, table: pl.DataFrame, version: str | None = None) -> str:
        """Hold a table until `keep` writes it, and give its version.

        `version` is for restoring a lost table of format 1, which named tables in another way.
        """
        version = version or contents_digest(table)
        if version not in self._new_tables:
            self._new_tables[version] = _sealed(table, version)
        return version

    def get(self, version: str) -> pl.DataFrame:
        """A table. If its file is missing or has changed, `DamageError` is raised."""
        # The stored file comes first, so that the order of the rows is always the same.
        try:
            data = self._read(version)
        except DamageError:
            if version not in self._new_tables:
                raise
            data = self._new_tables[version]
        return pl.read_parquet(data).rechunk()  # or each use of a column's numbers would copy them

    def damage(self, version: str) -> str | None:
        """What is wrong with a table's file, if anything is."""
        try:
            self._read(version)
        except DamageError as error:
            return str(error)
        return None

    def has(self, version: str) -> bool:
        """Whether `get` can give the table."""
        return version in self._new_tables or not self.damage(version)

    def _read(self, version: str) -> bytes:
        path = self.path(version)
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            raise DamageError(f"{path} is missing") from None
        except OSError as error:
            raise StoreError(f"{path} cannot be read: {error.strerror or error}") from None
        if not _is_whole(data, version):
            raise DamageError(f"{path} has changed since it was stored")
        return data

    def remember(self, name: str, value: object) -> None:
        """Put a JSON value in the cache."""
        self._new_memos[name] = value

    def recall(self, name: str) -> Any:
        """What was remembered under a name, or None."""
        if name in self._new_memos:
            return self._new_memos[name]
        try:
            return json.loads(self._memo_path(name).read_bytes())
        except (OSError, ValueError):
            return None

    def _memo_path(self, name: str) -> Path:
        return self.folder / "cache" / f"{name}.json"

    def keep(self) -> None:
        """Write all that has been put and remembered, and so mend any damaged copy of it."""
        self.record.prepare()
        for version in list(self._new_tables):
            if self.damage(version):
                write_whole(self.path(version), self._new_tables[version])
            del self._new_tables[version]
        for name in list(self._new_memos):
            memo = self._new_memos.pop(name)
            write_whole(self._memo_path(name), json.dumps(memo).encode())


class _Seal(NamedTuple):
    """Where in a file its seal is, and what the seal should say."""

    place: slice
    digest: bytes


def _sealed(table: pl.DataFrame, version: str) -> bytes:
    """A table as a Parquet file with its seal."""
    buffer = io.BytesIO()
    placeholder = _SEAL_PREFIX.decode() + "0" * _SEAL_LENGTH
    table.rechunk().write_parquet(buffer, metadata={"seal": placeholder})
    seal = _seal_for(buffer.getvalue(), version)
    buffer.getbuffer()[seal.place] = seal.digest
    return buffer.getvalue()


def _seal_for(data: bytes, version: str) -> _Seal:
    start = data.rfind(_SEAL_PREFIX) + len(_SEAL_PREFIX)
    end = start + _SEAL_LENGTH
    digest = sha256(version.encode())
    digest.update(memoryview(data)[:start])
    digest.update(memoryview(data)[end:])
    return _Seal(slice(start, end), digest.hexdigest().encode())


def _is_whole(data: bytes, version: str) -> bool:
    """Whether a file holds the table that it is named after. The quickest test comes first."""
    if data.rfind(_SEAL_PREFIX) >= 0:  # the footer is at the end
        seal = _seal_for(data, version)
        if data[seal.place] == seal.digest:
            return True
    if sha256(data).hexdigest()[:32] == version:  # format 1 named a table by its file's bytes
        return True
    try:  # some other program may have written the same table again
        return contents_digest(pl.read_parquet(data)) == version
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return False
