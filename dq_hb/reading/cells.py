"""A table's cells as a file holds them, before they are given a meaning."""

import datetime
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import polars as pl

from dq_hb.data.table import as_text

# A fault that no footnote excuses, because the quote may have swallowed the rows after it.
OPEN_QUOTE = "opens a quote that is never closed"
_NUMBERS = (int, float, Decimal)
_TYPES: dict[type, pl.DataType] = {
    bool: pl.Boolean(),
    datetime.date: pl.Date(),
    datetime.time: pl.Time(),
}


@dataclass(frozen=True)
class Cells:
    """The rows below a header.

    Attributes:
        place: The file, and the sheet if there is one, for messages.
        names: The header's name for each column, which may be empty or repeated.
        columns: Each is text, numbers, or a struct of both where a workbook mixes them.
        first_row: The number that a spreadsheet would show beside the first row.
        ragged: For text rows with too few or too many fields, by index, what is wrong.
        point_is_decimal: Whether 1.234 can be taken at face value.
        decimal: The decimal mark of the columns that the parser has converted already.
        tidy: The positions of columns known to have no stray space, and no 1.0 or 1E+11.
        types: By position, the type that the source gives a column, if it has types.
    """

    place: str
    names: list[str]
    columns: list[pl.Series]
    first_row: int = 1
    ragged: dict[int, str] = field(default_factory=dict)
    point_is_decimal: bool = True
    decimal: str | None = None
    tidy: set[int] = field(default_factory=set)
    types: dict[int, pl.DataType] = field(default_factory=dict)


def spell(cell: Any) -> str:
    """A cell of a workbook or a database as text."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    # An error such as #DIV/0! has its text in `value`.
    return "" if cell is None else str(getattr(cell, "value", cell))


def cells_of(
    place: str, names: list[str], rows: Iterable[Sequence[Any]], first_row: int = 1
) -> Cells:
    """Rows of Python values, from a workbook or a database."""
    columns, types = [], {}
    for position, values in enumerate(list(zip(*rows, strict=True)) or [()] * len(names)):
        classes = set(map(type, values)) - {type(None)}
        columns.append(_column(values, classes))
        if kind := _type_of(values, classes, columns[-1]):
            types[position] = kind
    return Cells(place, names, columns, first_row, types=types)


def _type_of(values: Sequence[Any], classes: set[type], column: pl.Series) -> pl.DataType | None:
    if datetime.datetime in classes and classes <= {datetime.datetime, datetime.date}:
        is_zoned = any(getattr(value, "tzinfo", None) for value in values)
        return pl.Datetime("us", "UTC" if is_zoned else None)
    if column.dtype != pl.Struct:
        return column.dtype
    return _TYPES.get(next(iter(classes))) if len(classes) == 1 else None


def _column(values: Sequence[Any], classes: set[type]) -> pl.Series:
    if classes in ({float}, {int}, {str}):
        return pl.Series(values)
    if classes == {Decimal} and all(value is None or value.is_finite() for value in values):
        scale = max(-value.as_tuple().exponent for value in values if value is not None)
        with suppress(pl.exceptions.PolarsError):  # more digits than any table's type can hold
            return pl.Series([spell(value) or None for value in values]).cast(
                pl.Decimal(38, max(scale, 0))
            )
    numbers = [float(value) if type(value) in _NUMBERS else None for value in values]
    text = [None if type(value) in _NUMBERS else spell(value) or None for value in values]
    schema = {"number": pl.Float64, "text": pl.String}
    return pl.DataFrame({"number": numbers, "text": text}, schema).to_struct()


def split(column: pl.Series) -> tuple[pl.Series | None, pl.Series | None]:
    """The cells that the file holds as numbers, and those that it holds as text."""
    if column.dtype == pl.Struct:
        return column.struct.field("number"), column.struct.field("text")
    return (column, None) if column.dtype.is_numeric() else (None, column)


def text_of(column: pl.Series) -> pl.Series:
    """Every cell as text, with None for an empty one."""
    numbers, text = split(column)
    if numbers is None or text is None:
        return as_text(column)
    return text.fill_null(as_text(numbers))
