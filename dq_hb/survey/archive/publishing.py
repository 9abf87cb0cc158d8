"""A final as it is handed out: in its source's types, with the rows that are no respondents."""

from collections.abc import Mapping

import pandas as pd
import polars as pl

from dq_hb.data.table import as_text


def for_publication(
    final: pl.DataFrame, others: pl.DataFrame | None, types: Mapping[str, pl.DataType]
) -> pl.DataFrame:
    if others is not None:
        final = pl.concat([final, _typed_like(others, final)], how="diagonal_relaxed")
    return final.with_columns(
        _in_type(final[name], kind) for name, kind in types.items() if name in final.columns
    )


def _typed_like(others: pl.DataFrame, final: pl.DataFrame) -> pl.DataFrame:
    """Rows from another file must not turn a column of numbers into text."""
    return others.with_columns(
        column.cast(pl.Float64, strict=False)
        for column in others
        if column.dtype == pl.String and final.schema.get(column.name, pl.Null()).is_numeric()
    )


def _in_type(column: pl.Series, kind: pl.DataType) -> pl.Series:
    """The column in that type or, if some corrected value would not survive that, as it is."""
    converted = _converted(as_text(column), kind).alias(column.name)
    if converted.null_count() > column.null_count():
        return column
    if column.dtype.is_numeric() and kind.is_numeric():
        as_spelt = as_text(converted).cast(column.dtype, strict=False).eq_missing(column)
        if not (as_spelt | converted.cast(column.dtype, strict=False).eq_missing(column)).all():
            return column
    return converted


def _converted(text: pl.Series, kind: pl.DataType) -> pl.Series:
    """Text as a reader or a reviewer spelt it, with nulls for what is not of that type."""
    if kind == pl.Boolean:
        words = {"true": True, "false": False}
        return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=kind)
    if kind == pl.Time:
        return text.str.to_time("%H:%M:%S%.f", strict=False)
    if kind == pl.Date:
        return text.str.to_date("%Y-%m-%d", strict=False)
    if isinstance(kind, pl.Datetime):
        moments = pd.to_datetime(text.to_pandas(), format="ISO8601", utc=True, errors="coerce")
        in_utc = pl.from_pandas(moments).cast(pl.Datetime(kind.time_unit, "UTC"))
        if kind.time_zone:
            return in_utc.dt.convert_time_zone(kind.time_zone)
        return in_utc.dt.replace_time_zone(None)
    return text.cast(kind, strict=False)
