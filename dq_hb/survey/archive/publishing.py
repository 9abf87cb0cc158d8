"""A final as it is handed out: in its source's types, with the rows that are no respondents."""

from collections.abc import Mapping

import pandas as pd
import polars as pl

from dq_hb.data.table import as_text


def for_publication(
    final: pl.DataFrame, others: pl.DataFrame | None, types: Mapping[str, pl.DataType]
) -> pl.DataFrame:
    """A final followed by the `others`, which are no respondents, in the source's `types`."""
    if others is not None:
        final = pl.concat([final, _typed_like(others, final)], how="diagonal_relaxed")
    return final.with_columns(
        _in_type(final[name], dtype) for name, dtype in types.items() if name in final.columns
    )


def _typed_like(others: pl.DataFrame, final: pl.DataFrame) -> pl.DataFrame:
    """The other rows with numbers where the final has numbers, so that those do not become text."""
    return others.with_columns(
        column.cast(pl.Float64, strict=False)
        for column in others
        if column.dtype == pl.String and final.schema.get(column.name, pl.Null()).is_numeric()
    )


def _in_type(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The column in that type or, if some corrected value would not survive that, as it is."""
    converted = _converted(as_text(column), dtype).alias(column.name)
    if converted.null_count() > column.null_count():
        return column
    if column.dtype.is_numeric() and dtype.is_numeric():
        same_digits = as_text(converted).cast(column.dtype, strict=False).eq_missing(column)
        same_number = converted.cast(column.dtype, strict=False).eq_missing(column)
        if not (same_digits | same_number).all():
            return column
    return converted


def _converted(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The values that some text spells, with nulls for any that are not of that type."""
    if dtype == pl.Boolean:
        words = {"true": True, "false": False}
        return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=dtype)
    if dtype == pl.Time:
        return text.str.to_time("%H:%M:%S%.f", strict=False)
    if dtype == pl.Date:
        return text.str.to_date("%Y-%m-%d", strict=False)
    if isinstance(dtype, pl.Datetime):
        moments = pd.to_datetime(text.to_pandas(), format="ISO8601", utc=True, errors="coerce")
        in_utc = pl.from_pandas(moments).cast(pl.Datetime(dtype.time_unit, "UTC"))
        if dtype.time_zone:
            return in_utc.dt.convert_time_zone(dtype.time_zone)
        return in_utc.dt.replace_time_zone(None)
    return text.cast(dtype, strict=False)
