"""A digest of what a table holds, whatever the order of its rows and columns or its file's bytes.

Stores depend on it, so it uses nothing that a library may change between releases.
"""

import json
from collections.abc import Iterator
from hashlib import sha256

import numpy as np
import polars as pl
import pyarrow as pa

from dq_hb.stats import Ints
from dq_hb.stats.blocks import in_threads


def contents_digest(table: pl.DataFrame) -> str:
    """The name under which a table is stored, which is also called its version."""
    names = sorted(table.columns)
    types = table.schema
    type_names = {dtype: _type_name(dtype) for dtype in set(types.values())}
    header = [len(table), [[name, type_names[types[name]]] for name in names]]
    columns = [_plain(table[name]).alias(str(place)) for place, name in enumerate(names)]
    # One query serves all columns, as a table may have hundreds.
    floats = pl.col(pl.Float64).fill_nan(None).replace(-0.0, 0.0)
    plain = pl.DataFrame(columns).with_columns(floats)
    order = _canonical_order(plain).to_numpy().astype(np.intp)
    digests = in_threads(lambda column: _digest(column, order), plain.get_columns(), len(table))
    return sha256(json.dumps([header, digests]).encode()).hexdigest()[:32]


def _type_name(dtype: pl.DataType) -> str:
    """Arrow's name for the type, except where Polars may choose among several of Arrow's."""
    if dtype == pl.String:
        return "text"
    if dtype in (pl.Categorical, pl.Enum):
        return "category"
    return "int128" if dtype == pl.Int128 else str(pl.Series(dtype=dtype).to_arrow().type)


def _plain(column: pl.Series) -> pl.Series:
    """The column as floats, 64-bit integers or text."""
    if column.dtype.is_float():
        return column.cast(pl.Float64)
    physical = column if column.dtype in (pl.Categorical, pl.Enum) else column.to_physical()
    fits = physical.dtype.is_integer() and physical.dtype not in (pl.UInt64, pl.Int128)
    return physical.cast(pl.Int64 if fits or column.dtype == pl.Boolean else pl.String)


def _canonical_order(table: pl.DataFrame) -> pl.Series:
    """The rows in ascending order of the columns, with blanks first."""
    return table.select(pl.arg_sort_by(table.columns, nulls_last=False)).to_series()


def _digest(column: pl.Series, order: Ints) -> str:
    digest = sha256()
    for part in _bytes_of(column, order):
        digest.update(part)
    return digest.hexdigest()


def _bytes_of(column: pl.Series, order: Ints) -> Iterator[bytes | memoryview]:
    """Which cells are blank, and then the other values. Text is preceded by its lengths."""
    is_blank = np.zeros(order.size, bool)
    if column.has_nulls():
        is_blank = column.is_null().to_numpy()[order]
    yield np.packbits(is_blank).tobytes()
    rows = order[~is_blank]
    if column.dtype != pl.String:
        # With blanks, NumPy would get integers as floats.
        numbers = (column if column.dtype.is_float() else column.fill_null(0)).to_numpy()
        yield numbers[rows].astype("<f8" if column.dtype.is_float() else "<i8").tobytes()
        return
    values = column.gather(rows).rechunk()
    lengths = values.str.len_bytes().to_numpy()
    yield lengths.astype("<u4").tobytes()
    if size := int(lengths.sum(dtype=np.int64)):
        yield memoryview(values.to_arrow().cast(pa.large_string()).buffers()[2])[:size]
