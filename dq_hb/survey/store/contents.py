"""A digest of what a table holds, whatever the order of its rows and columns or its file's bytes.

Stores depend on it, so it uses nothing that a library may change between releases.
"""

import json
from collections.abc import Iterator
from hashlib import sha256

import numpy as np
import polars as pl
import pyarrow as pa

from dq_hb.stats.blocks import in_threads


def contents_digest(table: pl.DataFrame) -> str:
    """The name under which a table is stored, which is also called its version."""
    names = sorted(table.columns)
    header = [len(table), [[name, _type_name(table[name])] for name in names]]
    columns = [_plain(table[name]).alias(str(place)) for place, name in enumerate(names)]
    order = _canonical_order(columns)
    digests = in_threads(lambda column: _digest(column.gather(order)), columns, len(table))
    return sha256(json.dumps([header, digests]).encode()).hexdigest()[:32]


def _type_name(column: pl.Series) -> str:
    """Arrow's name for the type, except where Polars may choose among several of Arrow's."""
    if column.dtype == pl.String:
        return "text"
    if column.dtype in (pl.Categorical, pl.Enum):
        return "category"
    return "int128" if column.dtype == pl.Int128 else str(column.clear().to_arrow().type)


def _plain(column: pl.Series) -> pl.Series:
    """The column as floats, 64-bit integers or text."""
    if column.dtype.is_float():
        return column.cast(pl.Float64).fill_nan(None).replace(-0.0, 0.0)
    physical = column if column.dtype in (pl.Categorical, pl.Enum) else column.to_physical()
    fits = physical.dtype.is_integer() and physical.dtype not in (pl.UInt64, pl.Int128)
    return physical.cast(pl.Int64 if fits or column.dtype == pl.Boolean else pl.String)


def _canonical_order(columns: list[pl.Series]) -> pl.Series:
    """The rows in ascending order of the columns, with blanks first."""
    table = pl.DataFrame(columns)
    return table.select(pl.arg_sort_by(table.columns, nulls_last=False)).to_series()


def _digest(column: pl.Series) -> str:
    digest = sha256()
    for part in _bytes_of(column):
        digest.update(part)
    return digest.hexdigest()


def _bytes_of(column: pl.Series) -> Iterator[bytes | memoryview]:
    """Which cells are blank, and then the other values. Text is preceded by its lengths."""
    yield np.packbits(column.is_null().to_numpy()).tobytes()
    values = column.drop_nulls().rechunk()
    if values.dtype != pl.String:
        yield values.to_numpy().astype("<f8" if values.dtype.is_float() else "<i8").tobytes()
        return
    lengths = values.str.len_bytes().to_numpy()
    yield lengths.astype("<u4").tobytes()
    if size := int(lengths.sum(dtype=np.int64)):
        yield memoryview(values.to_arrow().cast(pa.large_string()).buffers()[2])[:size]
