"""A table whose columns already have types, as Parquet, Arrow and data frames do."""

from collections.abc import Sequence

import polars as pl

from dq_hb.reading.cells import Cells, cell_text
from dq_hb.reading.header import name_columns
from dq_hb.reading.layout import Layout


def cells_of_table(table: pl.DataFrame, place: str, layout: Layout, wanted: Sequence[str]) -> Cells:
    """The table's cells as numbers or text, with each column's type noted beside it."""
    names = name_columns([table.columns], layout, wanted)
    types = {
        position: dtype
        for position, dtype in enumerate(table.dtypes)
        if not (dtype.is_nested() or dtype in (pl.Binary, pl.Null))
    }
    return Cells(place, names, [_as_numbers_or_text(column) for column in table], types=types)


def _as_numbers_or_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric():
        return column
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return pl.Series([cell_text(cell) or None for cell in column.to_list()], dtype=pl.String)
    return column.cast(pl.String)
