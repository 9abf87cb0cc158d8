"""One way to reach the columns of a pandas or Polars table, without changing it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from dq_hb.data.pandas_versions import independent_copy, spelt, text_array
from dq_hb.errors import DataError, suggest
from dq_hb.stats import Floats, Ints, Mask

Frame: TypeAlias = pd.DataFrame | pl.DataFrame | pl.LazyFrame
Key: TypeAlias = str | Sequence[str] | None
Rows: TypeAlias = Ints | slice
ALL = slice(None)
NO_ROWS: Ints = np.zeros(0, np.intp)


def key_columns(key: Key) -> tuple[str, ...]:
    """The columns of a key, however it was written."""
    return (key,) if isinstance(key, str) else tuple(dict.fromkeys(key or ()))


class Table:
    """A user's pandas or Polars table, and what to call it in messages."""

    # Whether it keeps the copies that make a column quick to use again: in one piece, or as floats.
    _keeps_copies = True

    def __init__(self, frame: Frame, name: str) -> None:
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        if not isinstance(frame, pd.DataFrame | pl.DataFrame):
            raise DataError(f"{name} is a {type(frame).__name__}, not a pandas or Polars table")
        # Results are built on demand, so they must not see later changes to the user's table.
        self.frame = independent_copy(frame) if isinstance(frame, pd.DataFrame) else frame.clone()
        self.name = name
        self._found: dict[str, pd.Series[Any] | pl.Series] = {}
        self._labels: dict[str, pl.Series] = {}
        self._has_numbers: dict[str, bool] = {}
        self._numbers: dict[str, Floats] = {}
        self._widened: dict[str, pl.Series] = {}
        # What provenance has made of the marker columns, which every edit asks about.
        self.marks: dict[str, Mask] = {}

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def columns(self) -> list[str]:
        """The names of the columns, and of a pandas table's index levels."""
        if isinstance(self.frame, pl.DataFrame):
            return self.frame.columns
        names = [*self.frame.columns.tolist(), *self.frame.index.names]
        return [str(name) for name in names if name is not None]

    def has(self, name: str) -> bool:
        """Whether there is such a column."""
        return name in self._names

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.columns)

    def _column(self, name: str) -> "pd.Series[Any] | pl.Series":
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def _find(self, name: str) -> "pd.Series[Any] | pl.Series":
        if isinstance(self.frame, pl.DataFrame):
            if self.has(name):  # Polars makes a new list of its columns each time that it is asked
                return self.frame.get_column(name)
        elif name in self.frame.columns:
            column = self.frame[name]
            if isinstance(column, pd.DataFrame):
                raise DataError(f"{self.name} has several columns named {name!r}")
            return column
        elif name in self.frame.index.names:
            return pd.Series(self.frame.index.get_level_values(name))
        raise DataError(f"{self.name} has no column {name!r}. {suggest(name, self.columns)}")

    def series(self, name: str, rows: Rows = ALL) -> "pd.Series[Any]":
        """A column for pandas, in the user's own type."""
        return pd.Series(self.cells(name, rows), copy=False)

    def cells(self, name: str, rows: Rows = ALL) -> ExtensionArray:
        """The array of `series`, which is quicker to get."""
        column = self._column(name)
        if isinstance(column, pd.Series):
            if rows is ALL or column.dtype != "str" or name not in self._labels:
                return cast(ExtensionArray, column.array[rows])
            column = self._labels[name]  # Polars gathers text several times as fast
        cells: ExtensionArray
        if column.dtype == pl.Int128:  # which Arrow lacks
            cells = pd.array(column[rows].to_list(), object)
        elif column.dtype == pl.String:
            cells = text_array(column[rows].to_arrow())
        else:
            cells = column[rows].to_arrow().to_pandas().array
        return cells

    def pandas(self) -> pd.DataFrame:
        """The whole table for pandas. Do not change it."""
        return self.frame if isinstance(self.frame, pd.DataFrame) else self.frame.to_pandas()

    def labels(self, names: Sequence[str]) -> pl.DataFrame:
        """Columns that identify rather than measure, for Polars."""
        for name in set(names) - self._labels.keys():
            labels = _as_labels(self._column(name)).alias(name)
            self._labels[name] = labels.rechunk() if self._keeps_copies else labels
        return pl.DataFrame([self._labels[name] for name in names])

    def is_numeric(self, name: str) -> bool:
        """Whether a column has a type of number. Numbers that are held as text do not count."""
        return _is_numeric(self._column(name))

    def is_float32(self, name: str) -> bool:
        """Whether a column is of 32-bit floats, which hold only about seven digits."""
        return _is_float32(self._column(name))

    def has_numbers(self, name: str) -> bool:
        """Whether there is such a column, and `numbers` can read it."""
        if not self.has(name):
            return False
        if name not in self._has_numbers:
            try:
                self._has_numbers[name] = self.is_numeric(name) or self.numbers(name).size > 0
            except DataError:
                self._has_numbers[name] = False
        return self._has_numbers[name]

    def numbers(self, name: str) -> Floats:
        """A column as floats, with NaN for missing. Text that is no number is refused."""
        if name not in self._numbers:
            numbers = self._as_numbers(name)
            if not (self._keeps_copies and isinstance(self.frame, pl.DataFrame)):
                return numbers
            numbers.flags.writeable = False
            self._numbers[name] = numbers
        return self._numbers[name]

    def _as_numbers(self, name: str) -> Floats:
        column = self._column(name)
        if _is_float32(column):
            if name not in self._widened:
                self._widened[name] = widened(_as_labels(column))
            column = self._widened[name]
        elif not _is_numeric(column):
            text = as_text(_as_labels(column)).str.strip_chars()
            column = text.cast(pl.Float64, strict=False)
            unreadable = (column.is_null() & text.is_not_null()).arg_true()
            if len(unreadable):
                raise DataError(
                    f"column {name!r} of {self.name} should hold numbers, but row "
                    f"{unreadable[0]} (counting from 0) has {text[unreadable[0]]!r}"
                )
        if isinstance(column, pl.Series):
            return (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()
        return column.to_numpy(np.float64, na_value=np.nan)

    def is_blank(self, name: str) -> Mask:
        """Which cells of a column of any type are missing, or are text of nothing but spaces."""
        column = self.labels([name]).to_series()
        if column.dtype == pl.String:
            column = column.str.strip_chars().replace("", None)
        return column.is_null().to_numpy()

    def is_empty(self, name: str) -> bool:
        """Whether every cell of a column is blank."""
        return not self.labels([name]).to_series().count()

    def index(self, rows: Rows, key: Sequence[str]) -> "pd.Index[Any]":
        """The user's row labels, so that a result lines up with their table."""
        if isinstance(self.frame, pd.DataFrame) and not set(key) & set(self.frame.index.names):
            return self.frame.index[rows]
        return pd.RangeIndex(len(self))[rows]


def _is_numeric(column: "pd.Series[Any] | pl.Series") -> bool:
    if isinstance(column, pl.Series):
        return column.dtype.is_numeric()
    return column.dtype.kind in "iuf"


def _is_float32(column: "pd.Series[Any] | pl.Series") -> bool:
    if isinstance(column, pl.Series):
        return column.dtype == pl.Float32
    return column.dtype.kind == "f" and getattr(column.dtype, "itemsize", None) == 4


def widened(column: pl.Series) -> pl.Series:
    """32-bit floats as the decimals that they stand for: 0.3, and not 0.30000001192."""
    decimals = column.cast(pl.String).cast(pl.Float64)
    # A whole number is held exactly, and may have more digits than it takes to tell it apart.
    return column.cast(pl.Float64).zip_with((column == column.round()).fill_null(False), decimals)


def nearest_float32(numbers: Floats) -> Floats:
    """What some numbers would be read as, once stored in a column of 32-bit floats."""
    return widened(pl.Series(numbers).cast(pl.Float32)).to_numpy()


def _as_labels(column: "pd.Series[Any] | pl.Series") -> pl.Series:
    if isinstance(column, pd.Series):
        column = _from_pandas(column)
    if column.dtype.is_float():
        return column.fill_nan(None)
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum, pl.Null) else column


def _from_pandas(column: "pd.Series[Any]") -> pl.Series:
    """A column for Polars, as text if Polars has no type for its values."""
    is_mixed = column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed")
    if not (is_mixed or _holds_ranges(column)):
        with suppress(OverflowError):  # an integer of more than 64 bits
            return pl.from_pandas(column)
    return pl.from_pandas(spelt(column).str.removesuffix(".0"))


def _holds_ranges(column: "pd.Series[Any]") -> bool:
    """Whether the values are pandas' intervals, as `pd.qcut` gives, or its periods."""
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return isinstance(values.dtype, pd.IntervalDtype | pd.PeriodDtype)


def as_text(column: pl.Series) -> pl.Series:
    """Labels as text, with 123.0 spelt 123."""
    if column.dtype == pl.Duration:
        return column.dt.to_string("polars")
    text = column.cast(pl.String)
    if not (column.dtype.is_float() or column.dtype.is_decimal()):
        return text
    if column.dtype.is_float() and not (column.abs() >= 1e15).any():  # none has an exponent
        return text.str.strip_suffix(".0")
    whole = column.cast(pl.Int128, strict=False)
    return whole.cast(pl.String).zip_with((whole == column).fill_null(False), text)


def joined(labels: pl.DataFrame) -> pl.Series:
    """Each row's labels as people write them, such as 14328/CA."""
    parts = [text.fill_null("") if text.has_nulls() else text for text in map(as_text, labels)]
    if len(parts) == 1:
        return parts[0]
    return pl.DataFrame(parts).select(pl.concat_str(pl.all(), separator="/")).to_series()


def unit_names(keys: pl.DataFrame) -> pl.Series:
    """Each key as `joined` spells it, with quotes around a part that would make it ambiguous."""
    if keys.width == 1:
        return joined(keys)
    parts = []
    for part in map(as_text, keys):
        ambiguous = part.str.contains('[/"]').fill_null(False)
        if ambiguous.any():
            quoted = '"' + part.str.replace_all('"', '""', literal=True) + '"'
            part = quoted.zip_with(ambiguous, part).alias(part.name)
        parts.append(part)
    return joined(pl.DataFrame(parts))


def unit_name(parts: Sequence[str | None]) -> str:
    """One key as `unit_names` spells it."""
    if len(parts) > 1 and any(part and ("/" in part or '"' in part) for part in parts):
        keys = pl.DataFrame([parts], [(str(n), pl.String) for n in range(len(parts))], orient="row")
        return str(unit_names(keys).item())
    return "/".join(part or "" for part in parts)


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows of plain Python values, with None for what JSON cannot hold."""
    columns = []
    for _, column in frame.items():
        if column.dtype.kind == "f":
            column = column.where(np.isfinite(column))
        elif column.dtype.kind in "Mm" or _holds_ranges(column):
            column = spelt(column)
        try:
            columns.append(pa.array(column, from_pandas=True).to_pylist())
        except OverflowError:  # an integer of more than 64 bits
            columns.append(column.where(column.notna(), None).tolist())
    names = [str(name) for name in frame.columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
