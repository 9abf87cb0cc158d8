"""Open a file of any supported kind, within the limits on size."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import polars as pl

from dq_hb.errors import DataError, listing, located
from dq_hb.reading.cells import Cells
from dq_hb.reading.delimited import Opener, read_delimited
from dq_hb.reading.layout import EXPANDED_BYTES, EXPANSION, MAX_BYTES, MAX_CELLS, Layout
from dq_hb.reading.sheet_names import matching, none_matches
from dq_hb.reading.statistical import files as statistical
from dq_hb.reading.typed import cells_of_table
from dq_hb.reading.workbook import read_workbook

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_TABLES = _TEXT + _WORKBOOKS + _PARQUET + statistical.SUFFIXES
_ARCHIVES = (".gz", ".zip")
SUFFIXES = _TABLES + _ARCHIVES
# How the kinds of file that are not delimited text begin.
_SIGNATURES = {
    b"PK\x03\x04": "a workbook (.xlsx) or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook (.xls)",
    b"\x1f\x8b": "a gzip archive (.gz)",
    b"PAR1": "a Parquet file",
    bytes(12) + b"\xc2\xea\x81\x60": "a SAS file (.sas7bdat)",
    b"HEADER RECORD*******LIB": "a SAS transport file (.xpt)",
    b"<stata_dta>": "a Stata file (.dta)",
    b"$FL2": "an SPSS file (.sav)",
    b"$FL3": "an SPSS file (.zsav)",
    b"%PDF": "a PDF",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
}


class _File(NamedTuple):
    """A file that is stored, or has been unpacked. `place` is what messages call it."""

    name: str
    place: str
    open: Opener

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def read_bytes(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)


def read_cells(path: Path, layout: Layout, wanted: Sequence[str]) -> Cells:
    """The cells of a file, whose kind is told by its name.

    The names of the `wanted` columns help to find the sheet and the header.
    """
    with located(path):
        try:
            size = path.stat().st_size
            if path.is_dir():
                raise DataError("is a folder, not a file")
            if not size:
                raise DataError("is empty")
            if size > MAX_BYTES:
                raise DataError(f"is larger than {MAX_BYTES // 2**30} GiB")
            return _read(path, layout, wanted)
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise DataError(f"is cut short, or is not what its name says: {error}") from None
        except (NotImplementedError, RuntimeError) as error:  # how zipfile reports a password
            raise DataError(f"cannot be unpacked: {error}") from None
        except FileNotFoundError:
            raise DataError("does not exist") from None
        except OSError as error:
            raise DataError(f"cannot be read: {error.strerror or error}") from None


def unpacked(path: Path, layout: Layout) -> tuple[str, bytes]:
    """The name and contents of a file that has been read, or of the table that is packed in it."""
    file, _ = _open(path, layout)
    return PurePosixPath(file.name).name, file.read_bytes()


def _most_bytes(path: Path) -> int:
    """How large a file may be once it is unpacked."""
    return min(MAX_BYTES, max(EXPANDED_BYTES, EXPANSION * path.stat().st_size))


def _open(path: Path, layout: Layout) -> tuple[_File, Layout]:
    file = _File(path.name, str(path), lambda: path.open("rb"))
    if file.suffix == ".gz":
        return _gunzip(file, _most_bytes(path)), layout
    if file.suffix == ".zip":
        return _unzip(file, _most_bytes(path), layout)
    return file, layout


def _read(path: Path, layout: Layout, wanted: Sequence[str]) -> Cells:
    file, layout = _open(path, layout)
    if file.suffix in _PARQUET:
        return _read_parquet(file, layout, wanted)
    if file.suffix in statistical.SUFFIXES:
        data = file.read_bytes()
        return statistical.read_statistical(data, file.suffix, file.place, layout, wanted)
    if file.suffix in _WORKBOOKS:
        data = file.read_bytes()
        if data.startswith(b"PK"):  # all but .xls are zip archives
            _require_size_within(zipfile.ZipFile(io.BytesIO(data)), _most_bytes(path))
        return read_workbook(data, file.place, layout, wanted)

    start = file.read_bytes(max(map(len, _SIGNATURES)))
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            raise DataError(f"is {kind}, which its name does not say")
    return read_delimited(file.open, file.place, layout, wanted)


def _gunzip(file: _File, most_bytes: int) -> _File:
    data = gzip.GzipFile(fileobj=io.BytesIO(file.read_bytes())).read(most_bytes + 1)
    if len(data) > most_bytes:
        raise _expands_too_far(most_bytes)
    return _unpacked(file.name[: -len(".gz")], file.place, data)


def _unzip(file: _File, most_bytes: int, layout: Layout) -> tuple[_File, Layout]:
    """The table in a zip archive, and the layout with only what is left to choose its sheet."""
    archive = zipfile.ZipFile(io.BytesIO(file.read_bytes()))
    name, sheets = _choose_member(archive, layout.sheets)
    layout = layout.replace(sheet=sheets)
    if archive.getinfo(name).file_size > most_bytes:
        raise _expands_too_far(most_bytes)
    data = archive.open(name).read(most_bytes)
    return _unpacked(name, f"{file.place}, file {name!r}", data), layout


def _unpacked(name: str, place: str, data: bytes) -> _File:
    if name.lower().endswith(_ARCHIVES):
        raise DataError("holds another archive. Unpack it first.")
    return _File(name, place, lambda: io.BytesIO(data))


def _choose_member(archive: zipfile.ZipFile, declared: Sequence[str]) -> tuple[str, list[str]]:
    """The archive's one table, or the one that is declared, and the declared names of sheets."""
    members = [
        name
        for name in archive.namelist()
        if name.lower().endswith(_TABLES) and "__MACOSX" not in name
    ]
    if not members:
        raise DataError("holds no table")
    # A .txt beside other tables is most likely a note about them.
    notes = [name for name in members if name.lower().endswith(".txt")]
    tables = [name for name in members if name not in notes] or members
    chosen = matching(declared, members, hidden=set(members) - set(tables))
    sheets = [entry for entry in declared if not entry.lower().endswith(_TABLES)]
    if len(tables) == 1:
        return (chosen or tables)[0], sheets
    if len(chosen) == 1:
        return chosen[0], [entry for entry in sheets if not matching([entry], chosen)]
    if declared and not chosen:
        raise none_matches("file", declared, tables)
    raise DataError(f"holds several tables: {listing(chosen or tables)}. Set sheet to one of them.")


def _expands_too_far(most_bytes: int) -> DataError:
    return DataError(f"expands past the limit for a file of its size, {most_bytes // 2**20:,} MiB")


def _require_size_within(archive: zipfile.ZipFile, most_bytes: int) -> None:
    if sum(member.file_size for member in archive.infolist()) > most_bytes:
        raise _expands_too_far(most_bytes)
    # This stops at the stated sizes, so it also exposes a member that is larger than it says.
    if damaged := archive.testzip():
        raise DataError(f"is damaged, in its part {damaged}")


def _read_parquet(file: _File, layout: Layout, wanted: Sequence[str]) -> Cells:
    try:
        scan = pl.scan_parquet(file.read_bytes())
        height = scan.select(pl.len()).collect().item()
        if height * len(scan.collect_schema()) > MAX_CELLS:
            raise DataError(f"has more than {MAX_CELLS:,} cells")
        table = scan.collect()
    except pl.exceptions.PolarsError as error:
        raise DataError(f"is cut short, or is not Parquet: {error}") from None
    return cells_of_table(table, file.place, layout, wanted)
