"""Open a file of any supported kind, within the limits on size."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

import polars as pl

from dq_hb.errors import DataError, listing, located, suggest
from dq_hb.reading.cells import Cells, spell
from dq_hb.reading.delimited import read_delimited
from dq_hb.reading.header import name_columns
from dq_hb.reading.layout import EXPANDED_BYTES, EXPANSION, MAX_BYTES, MAX_CELLS, Layout
from dq_hb.reading.workbook import read_workbook

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
# How other kinds of file begin.
_SIGNATURES = {
    b"PK\x03\x04": "a workbook (.xlsx) or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook (.xls)",
    b"\x1f\x8b": "a gzip archive (.gz)",
    b"PAR1": "a Parquet file",
    b"%PDF": "a PDF",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
}


def read_cells(path: Path, layout: Layout, wanted: Sequence[str]) -> Cells:
    """The cells of a file, whose kind is told by its name."""
    with located(path):
        try:
            size = path.stat().st_size
            if path.is_dir():
                raise DataError("is a folder, not a file")
            if not size:
                raise DataError("is empty")
            if size > MAX_BYTES:
                raise DataError(f"is larger than {MAX_BYTES // 2**30} GiB")
            limit = min(MAX_BYTES, max(EXPANDED_BYTES, EXPANSION * size))
            return _read(lambda: path.open("rb"), path.name, str(path), limit, layout, wanted)
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise DataError(f"is cut short, or is not what its name says: {error}") from None
        except (NotImplementedError, RuntimeError) as error:  # how zipfile reports a password
            raise DataError(f"cannot be unpacked: {error}") from None
        except FileNotFoundError:
            raise DataError("does not exist") from None
        except OSError as error:
            raise DataError(f"cannot be read: {error.strerror or error}") from None


def _read(
    opener: Callable[[], IO[bytes]],
    name: str,
    place: str,
    limit: int,
    layout: Layout,
    wanted: Sequence[str],
) -> Cells:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in (".gz", ".zip", *_WORKBOOKS, *_PARQUET):
        with opener() as file:
            start = file.read(16)
        for signature, kind in _SIGNATURES.items():
            if start.startswith(signature):
                raise DataError(f"is {kind}, which its name does not say")
        return read_delimited(opener, place, layout, wanted)

    with opener() as file:
        data = file.read()
    if suffix in _PARQUET:
        return _read_parquet(data, place, layout, wanted)
    if suffix in _WORKBOOKS:
        if data.startswith(b"PK"):
            _require_modest(zipfile.ZipFile(io.BytesIO(data)), limit)
        return read_workbook(data, place, layout, wanted)
    if suffix == ".gz":
        name, data = name[:-3], gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        if len(data) > limit:
            raise _expands(limit)
    else:
        archive = zipfile.ZipFile(io.BytesIO(data))
        name, layout = _member(archive, layout)
        if archive.getinfo(name).file_size > limit:
            raise _expands(limit)
        place, data = f"{place}, file {name!r}", archive.open(name).read(limit)
    if name.lower().endswith((".gz", ".zip")):
        raise DataError("holds another archive. Unpack it first.")
    return _read(lambda: io.BytesIO(data), name, place, limit, layout, wanted)


def _expands(limit: int) -> DataError:
    return DataError(f"expands past the limit for a file of its size, {limit // 2**20:,} MiB")


def _require_modest(archive: zipfile.ZipFile, limit: int) -> None:
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise _expands(limit)
    # This stops at the stated sizes, so it also exposes a member that understates its own.
    if damaged := archive.testzip():
        raise DataError(f"is damaged, in its part {damaged}")


def _member(archive: zipfile.ZipFile, layout: Layout) -> tuple[str, Layout]:
    """The table in an archive, and the layout with `sheet` removed if that chose it."""
    names = [
        name
        for name in archive.namelist()
        if name.lower().endswith(_TEXT + _WORKBOOKS + _PARQUET) and "__MACOSX" not in name
    ]
    if layout.sheet in names:
        return layout.sheet, layout.replace(sheet=None)
    names = [name for name in names if not name.lower().endswith(".txt")] or names
    if len(names) == 1:
        return names[0], layout
    if layout.sheet and names:
        raise DataError(f"has no file {layout.sheet!r}. {suggest(layout.sheet, names)}")
    held = f"several tables: {listing(names)}. Set sheet to one of them." if names else "no table"
    raise DataError(f"holds {held}")


def _read_parquet(data: bytes, place: str, layout: Layout, wanted: Sequence[str]) -> Cells:
    try:
        scan = pl.scan_parquet(data)
        if scan.select(pl.len()).collect().item() * len(scan.collect_schema()) > MAX_CELLS:
            raise DataError(f"has more than {MAX_CELLS:,} cells")
        table = scan.collect()
    except pl.exceptions.PolarsError as error:
        raise DataError(f"is cut short, or is not Parquet: {error}") from None
    names = name_columns([table.columns], layout, wanted)
    types = {
        position: kind
        for position, kind in enumerate(table.dtypes)
        if not (kind.is_nested() or kind in (pl.Binary, pl.Null))
    }
    return Cells(place, names, [_plain(column) for column in table], types=types)


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric():
        return column
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return pl.Series([spell(cell) or None for cell in column.to_list()], dtype=pl.String)
    return column.cast(pl.String)
