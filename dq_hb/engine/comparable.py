"""Bring the two sides of a row condition to one type, in which comparing them is exact."""

import re
from collections.abc import Sequence
from datetime import UTC, date, time
from decimal import Decimal
from enum import StrEnum

import polars as pl

from dq_hb.data.table import as_text, widened
from dq_hb.engine.text_dates import ANY_DATE, ISO_DATE, read_dates
from dq_hb.errors import DataError

Pair = tuple[pl.Series, pl.Series]
# A float tells apart any two numbers that are written with no more digits than this.
_FLOAT_DIGITS = 15
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Kind(StrEnum):
    """What values are compared as, in the words that messages use."""

    NUMBER = "a number"
    BOOLEAN = "true or false"
    DATE = "a date, such as 2020-01-31 or 2020-01-31 14:30"
    TIME = "a time of day, such as 14:30:00"
    TEXT = "text"


def with_parameters(column: pl.Series, values: Sequence[object], *, ordered: bool) -> list[Pair]:
    """The column and the values, as a pair for each kind of value. `ordered` is for < and >."""
    texts: dict[Kind, list[str]] = {}
    for value in values:
        kind = _kind_of(column)
        if kind is Kind.TEXT:
            kind = _kind_for_text(column, value, ordered=ordered)
        spelt = int(value) if isinstance(value, bool) and kind is Kind.NUMBER else value
        texts.setdefault(kind, []).append(str(spelt))
    pairs = []
    for kind, spellings in texts.items():
        parameters = pl.Series(spellings)
        left, right = _read_both(column, parameters, kind)
        if right.has_nulls():
            text = parameters.filter(right.is_null())[0]
            raise DataError(f"column {column.name!r} needs {kind} to compare with, not {text!r}")
        _require_readable(column, left, kind, ordered=ordered)
        if kind is Kind.DATE and _has_zone(parameters) and not _has_zone(column):
            raise DataError(f"column {column.name!r} has no time zone, but {spellings[0]!r} has")
        pairs.append((left, right))
    return pairs


def with_column(column: pl.Series, other: pl.Series, *, ordered: bool) -> Pair:
    """Two columns in one type. Text takes the type of the other side."""
    kinds = {_kind_of(column), _kind_of(other)} - {Kind.TEXT}
    if kinds == {Kind.NUMBER, Kind.BOOLEAN}:
        return column.cast(pl.Float64), other.cast(pl.Float64)
    if len(kinds) > 1:
        raise DataError(
            f"column {column.name!r} ({column.dtype}) cannot be compared with column "
            f"{other.name!r} ({other.dtype})"
        )
    if kinds:
        kind = kinds.pop()
    elif ordered and (_has_dates(column) or _has_dates(other)):
        kind = Kind.DATE
    else:
        kind = Kind.TEXT
    if column.dtype == other.dtype and kind is _kind_of(column):
        return column, other
    left, right = _read_both(column, other, kind)
    _require_readable(column, left, kind, ordered=ordered)
    _require_readable(other, right, kind, ordered=ordered)
    return left, right


def _kind_of(column: pl.Series) -> Kind:
    if column.dtype.is_numeric():
        return Kind.NUMBER
    if column.dtype == pl.Boolean:
        return Kind.BOOLEAN
    if column.dtype in (pl.Date, pl.Datetime):
        return Kind.DATE
    if column.dtype == pl.Time:
        return Kind.TIME
    if column.dtype in (pl.Duration, pl.Binary, pl.Object) or column.dtype.is_nested():
        raise DataError(f"column {column.name!r} ({column.dtype}) cannot be compared")
    return Kind.TEXT


def _kind_for_text(column: pl.Series, value: object, *, ordered: bool) -> Kind:
    """Files leave codes, dates and booleans as text, so the value says which the column holds."""
    if isinstance(value, bool):
        return Kind.BOOLEAN
    if isinstance(value, int | float | Decimal):
        return Kind.NUMBER
    if isinstance(value, time):
        return Kind.TIME
    text = str(value)
    if isinstance(value, date) or (re.match(ISO_DATE, text) and read_dates([text])[0]):
        return Kind.DATE
    if ordered and (re.match(ANY_DATE, text) or _has_dates(column)):
        return Kind.DATE
    return Kind.TEXT


def _has_dates(column: pl.Series) -> bool:
    return column.str.contains(ANY_DATE).any()


def _require_readable(column: pl.Series, values: pl.Series, kind: Kind, *, ordered: bool) -> None:
    """Refuse text that would drop out of scope unnoticed. A word such as "unknown" is missing."""
    if column.dtype != pl.String or (kind is Kind.NUMBER and not ordered):
        return  # a code such as A1 simply differs from every number
    unreadable = column.filter(values.is_null() & column.is_not_null())
    if values.count():
        unreadable = unreadable.filter(unreadable.str.contains(r"\d") & ordered)
    if len(unreadable):
        raise DataError(f"column {column.name!r} has {unreadable[0]!r}, which is not {kind}")


def _read_both(first: pl.Series, second: pl.Series, kind: Kind) -> Pair:
    """Both sides as one type, with null for what cannot be read in it."""
    if kind is Kind.NUMBER:
        return _numbers(first, second)
    if kind is Kind.DATE:
        # A time without a zone is read on the other side's clock.
        in_utc = _has_zone(first) and _has_zone(second)
        return _moments(first, in_utc=in_utc), _moments(second, in_utc=in_utc)
    if kind is Kind.BOOLEAN:
        return _booleans(first), _booleans(second)
    if kind is Kind.TIME:
        return _times(first), _times(second)
    return first, second


def _numbers(first: pl.Series, second: pl.Series) -> Pair:
    if first.dtype.is_float() or second.dtype.is_float():
        # In a float32 column, 0.1 is not the 0.1 of a float64.
        narrow = {first.dtype, second.dtype} == {pl.Float32(), pl.String()}
        if narrow:
            return _floats(first).cast(pl.Float32), _floats(second).cast(pl.Float32)
        return _floats(first), _floats(second)
    both = pl.concat([as_text(first), as_text(second)]).str.strip_chars()
    numbers = _floats(both)
    if (both.filter(numbers.is_not_null()).str.len_bytes() > _FLOAT_DIGITS).any():
        whole = both.cast(pl.Int128, strict=False)
        numbers = whole if whole.count() == numbers.count() else _ranks(both, numbers)
    return numbers[: len(first)], numbers[len(first) :]


def _floats(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Float32:
        column = widened(column)
    if column.dtype == pl.String:
        column = column.str.strip_chars()
    return column.cast(pl.Float64, strict=False).fill_nan(None)


def _ranks(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Each number's place in exact order, for those that no type of column can hold."""
    exact = {text: Decimal(text) for text in texts.filter(numbers.is_not_null()).unique()}
    ranks = {number: rank for rank, number in enumerate(sorted(set(exact.values())))}
    by_text = {text: ranks[number] for text, number in exact.items()}
    return texts.replace_strict(by_text, default=None, return_dtype=pl.Int64)


def _booleans(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Boolean:
        return column
    words = column.str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
    return words.replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)


def _times(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Time:
        return column
    with_seconds = column.str.strip_chars().str.replace(r"^(\d\d?:\d\d)$", "${1}:00")
    return with_seconds.str.to_time("%H:%M:%S%.f", strict=False)


def _has_zone(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return column.str.contains(r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)\s*$").any()
    return isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone is not None


def _moments(column: pl.Series, *, in_utc: bool) -> pl.Series:
    """Dates and times without a zone: in UTC, or else as their own clock shows them."""
    if column.dtype != pl.String:
        if _has_zone(column):
            column = column.dt.convert_time_zone("UTC") if in_utc else column
            column = column.dt.replace_time_zone(None)
        return column.cast(pl.Datetime("us"))
    texts = column.drop_nulls().unique(maintain_order=True)
    moments = []
    for text, moment in zip(texts, read_dates(texts.to_list()), strict=True):
        if moment and in_utc:
            if not moment.tzinfo:
                raise DataError(f"{text!r} has no time zone, but the values beside it have")
            moment = moment.astimezone(UTC)
        moments.append(moment.replace(tzinfo=None) if moment else None)
    return column.replace_strict(texts, pl.Series(moments, dtype=pl.Datetime("us")), default=None)
