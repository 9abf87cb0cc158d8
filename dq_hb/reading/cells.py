"""A table's cells as a file holds them, before they are given a meaning."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import polars as pl

from dq_hb.data.table import as_text

# A fault that no footnote excuses, because the quote may have swallowed the rows after it.
OPEN_QUOTE = "opens a quote that is never closed"
_NUMBER_CLASSES = (int, float, Decimal)
# Values of these classes are read as text, and the column's type is noted beside it.
_DTYPE_OF_CLASS: dict[type, pl.DataType] = {
    bool: pl.Boolean(),
    datetime.date: pl.Date(),
    datetime.time: pl.Time(),
}
# The most digits that a decimal column of Polars or Parquet holds.
_DECIMAL_DIGITS = 38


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
        tidy: The positions of columns known to have no stray space, accent, 1.0 or 1E+11.
        types: By position, the type that the source gives a column, if it has types.
        worksheet: The name of the sheet, if the file is a workbook.
        delimiter: What separates the fields, if the file is text.
        encoded: By position, the text that a column's numbers stand in for in this one file.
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
    worksheet: str | None = None
    delimiter: str | None = None
    encoded: dict[int, pl.Series] = field(default_factory=dict)


def cell_text(cell: Any) -> str:
    """A cell of a workbook or a database as text."""
    if cell is None:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    # An error such as #DIV/0! has its text in `value`.
    return str(getattr(cell, "value", cell))


def cells_from_rows(
    place: str, names: list[str], rows: Iterable[Sequence[Any]], first_row: int = 1
) -> Cells:
    """The cells of some rows of Python values, as a workbook or a database gives them."""
    values_by_column = list(zip(*rows, strict=True))
    if not values_by_column:
        values_by_column = [()] * len(names)
    columns = []
    types = {}
    for position, values in enumerate(values_by_column):
        classes = set(map(type, values)) - {type(None)}
        column = _as_series(values, classes)
        columns.append(column)
        if dtype := _source_dtype(values, classes, column):
            types[position] = dtype
    return Cells(place, names, columns, first_row, types=types)


def _source_dtype(
    values: Sequence[Any], classes: set[type], column: pl.Series
) -> pl.DataType | None:
    """The type that all of a column's values have, or None if they are mixed."""
    if datetime.datetime in classes and classes <= {datetime.datetime, datetime.date}:
        is_zoned = any(getattr(value, "tzinfo", None) for value in values)
        return pl.Datetime("us", "UTC" if is_zoned else None)
    if column.dtype != pl.Struct:
        return column.dtype
    if len(classes) == 1:
        [only_class] = classes
        return _DTYPE_OF_CLASS.get(only_class)
    return None


def _as_series(values: Sequence[Any], classes: set[type]) -> pl.Series:
    """A column of one type if the values allow it, or else a struct of a number and a text."""
    if classes in ({float}, {int}, {str}):
        return pl.Series(values)
    if classes == {Decimal} and all(value is None or value.is_finite() for value in values):
        scale = max(-value.as_tuple().exponent for value in values if value is not None)
        digits = pl.Series([None if value is None else f"{value:f}" for value in values])
        if (decimals := as_decimals(digits, max(scale, 0))) is not None:
            return decimals
    numbers = [float(value) if type(value) in _NUMBER_CLASSES else None for value in values]
    texts = ("" if type(value) in _NUMBER_CLASSES else cell_text(value) for value in values)
    fields = {"number": numbers, "text": [text or None for text in texts]}
    return pl.DataFrame(fields, {"number": pl.Float64, "text": pl.String}).to_struct()


def as_decimals(column: pl.Series, scale: int) -> pl.Series | None:
    """A column with so many decimals, or None if it has more digits than a table can hold."""
    try:
        return column.cast(pl.Decimal(_DECIMAL_DIGITS, scale))
    except pl.exceptions.PolarsError:
        return None


def numbers_and_text(column: pl.Series) -> tuple[pl.Series | None, pl.Series | None]:
    """The cells that the file holds as numbers, and those that it holds as text."""
    if column.dtype == pl.Struct:
        return column.struct.field("number"), column.struct.field("text")
    if column.dtype.is_numeric():
        return column, None
    return None, column


def column_text(column: pl.Series) -> pl.Series:
    """Every cell of a column as text, with None for an empty one."""
    numbers, text = numbers_and_text(column)
    if numbers is None or text is None:
        return as_text(column)
    return text.fill_null(as_text(numbers))
