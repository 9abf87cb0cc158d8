"""Tables as other assets and IO managers give and take them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa

from dq_hb.data.table import Frame, Table

# With NumPy's types, a column that is blank in one period would get another type in the database.
_NULLABLE_TYPES = {
    pa.large_string(): pd.StringDtype(),
    pa.string(): pd.StringDtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.int32(): pd.Int32Dtype(),
    pa.int64(): pd.Int64Dtype(),
}


def as_frame(loaded: Any, name: str) -> Frame:
    """What an IO manager has loaded, as one table. Several partitions come as a mapping."""
    if isinstance(loaded, Mapping):
        parts = [as_polars(part, name) for part in loaded.values()]
        return pl.concat(parts, how="diagonal_relaxed") if parts else pl.DataFrame()
    if isinstance(loaded, pa.Table):
        return pl.DataFrame(loaded)
    return Table(loaded, name).frame


def as_polars(loaded: Any, name: str) -> pl.DataFrame:
    table = Table(as_frame(loaded, name), name)
    return table.frame if isinstance(table.frame, pl.DataFrame) else table.labels(table.columns)


def for_database(table: pl.DataFrame) -> pd.DataFrame:
    """A pandas table whose columns keep their types, however many blanks they have."""
    return table.to_pandas(types_mapper=_NULLABLE_TYPES.get)
