"""A store's folder: tables named by their contents, and a cache of what was read from sources.

What is put there stays in memory until `keep`, so looking writes nothing. A table is on disk before
any row refers to it, so a crash can leave an unused file but never a partial period.
"""

import io
import json
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from dq_hb.errors import DamageError, StoreError
from dq_hb.survey.store.contents import contents_digest
from dq_hb.survey.store.files import write_whole
from dq_hb.survey.store.record import Record, sqlite_in

# A file's footer has this, and then a digest of its name and its other bytes. Checking that is
# several times as fast as working out the digest of its contents.
_SEAL, _SEAL_LENGTH = b"dq_hb seal ", 64


class Store:
    """One survey's part of a store. Several surveys may share the folder and the database."""

    def __init__(self, folder: Path, database: sa.URL | None, survey: str) -> None:
        if not (database or isinstance(folder, Path)):
            raise StoreError("a store at a URL needs a database: set database to its URL")
        self.folder, self.record = folder, Record(database or sqlite_in(folder), survey)
        self._new_tables: dict[str, bytes] = {}
        self._new_memos: dict[str, Any] = {}
        # A record is made before its first table, so look again: that may just have happened.
        if not self.record.exists() and self.versions() and not self.record.exists():
            raise StoreError(
                f"{folder} holds tables, but their record, {self.record.place}, is empty or gone. "
                "Restore it from a backup, or correct `database`. To start afresh without the "
                "decisions, choose another `store`."
            )
        self.record.upgrade()

    def path(self, version: str) -> Path:
        return self.folder / "tables" / f"{version}.parquet"

    def versions(self) -> set[str]:
        """The tables that have a file."""
        return {path.stem for path in (self.folder / "tables").glob("*.parquet")}

    def put(self, table: pl.DataFrame, version: str | None = None) -> str:
        """Hold a table, and give its version. One that is given is a lost table's of format 1."""
        version = version or contents_digest(table)
        if version not in self._new_tables:
            self._new_tables[version] = _sealed(table, version)
        return version

    def get(self, version: str) -> pl.DataFrame:
        # The stored file comes first, so that the order of the rows is always the same.
        try:
            return pl.read_parquet(self._read(version))
        except DamageError:
            if version not in self._new_tables:
                raise
            return pl.read_parquet(self._new_tables[version])

    def damage(self, version: str) -> str | None:
        """What is wrong with a table's file, if anything is."""
        try:
            self._read(version)
        except DamageError as error:
            return str(error)
        return None

    def has(self, version: str) -> bool:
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
        self._new_memos[name] = value

    def recall(self, name: str) -> Any:
        """What was remembered under a name, or None."""
        if name in self._new_memos:
            return self._new_memos[name]
        with suppress(OSError, ValueError):
            return json.loads(self._memo_path(name).read_bytes())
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
            write_whole(self._memo_path(name), json.dumps(self._new_memos.pop(name)).encode())


def _sealed(table: pl.DataFrame, version: str) -> bytes:
    buffer = io.BytesIO()
    table.rechunk().write_parquet(buffer, metadata={"seal": _SEAL.decode() + "0" * _SEAL_LENGTH})
    place, seal = _seal_for(buffer.getvalue(), version)
    buffer.getbuffer()[place] = seal
    return buffer.getvalue()


def _seal_for(data: bytes, version: str) -> tuple[slice, bytes]:
    """Where a file's seal is, and what it should say."""
    start = data.rfind(_SEAL) + len(_SEAL)
    digest = sha256(version.encode())
    digest.update(memoryview(data)[:start])
    digest.update(memoryview(data)[start + _SEAL_LENGTH :])
    return slice(start, start + _SEAL_LENGTH), digest.hexdigest().encode()


def _is_whole(data: bytes, version: str) -> bool:
    if data.rfind(_SEAL) >= 0:
        place, seal = _seal_for(data, version)
        if data[place] == seal:
            return True
    if sha256(data).hexdigest()[:32] == version:  # format 1 named a table by its file's bytes
        return True
    try:  # some other program may have written the same table again
        return contents_digest(pl.read_parquet(data)) == version
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return False
