"""Changing some cells of a column without losing a digit of the others."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dq_hb.data.table import as_text, widened
from dq_hb.stats import Ints

_MOST_DIGITS = 38


def fits_float(column: pl.Series) -> bool:
    """Whether every number of a column would keep its digits as a float."""
    if column.dtype.is_float():
        return True
    if column.dtype.is_integer():
        return not (column.cast(pl.Float64).abs() >= 2**53).any()
    again = as_text(column.cast(pl.Float64)).cast(column.dtype, strict=False)
    return bool(again.eq_missing(column).all())


def with_cells(column: pl.Series, rows: Sequence[int] | Ints, new: pl.Series) -> pl.Series:
    """The column with new values, which may be spelt as text. Its type widens only if it must."""
    if column.dtype == pl.Boolean and set(new.drop_nulls()) <= {"true", "false"}:
        new = new.cast(pl.String) == "true"
        kind: pl.DataType = pl.Boolean()
    elif not column.dtype.is_numeric():
        kind = pl.String()
    elif column.dtype == pl.Float32:
        new = new.cast(pl.Float64)
        fits = widened(new.cast(pl.Float32)).eq_missing(new).all()
        column = column if fits else widened(column)
        kind = column.dtype
    elif column.dtype.is_float():
        kind = pl.Float64()
    else:
        new = as_text(new)
        kind = _type_for(column, new)
    # Polars 1 cannot scatter decimals, so each row is taken from the old values or the new.
    sources = np.arange(len(column))
    sources[np.asarray(rows, np.intp)] = len(column) + np.arange(len(rows))
    return pl.concat([column.cast(kind), new.cast(kind)]).gather(sources)


def _type_for(column: pl.Series, new: pl.Series) -> pl.DataType:
    """The narrowest type that holds a column of integers or decimals, and some new values."""
    scale = column.dtype.scale if isinstance(column.dtype, pl.Decimal) else 0
    decimals = max([scale, *(len(text.partition(".")[2]) for text in new.drop_nulls())])
    if decimals == scale:
        candidates = [column.dtype, pl.Int64()] if column.dtype.is_integer() else [column.dtype]
        for kind in candidates:
            if all(part.cast(kind, strict=False).count() == part.count() for part in (column, new)):
                return kind
    if column.dtype.is_integer() and fits_float(column):
        return pl.Float64()
    return pl.Decimal(_MOST_DIGITS, decimals)
