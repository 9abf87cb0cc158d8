"""Read some of a database table's rows just as they would be read with all the others.

A column is read as a whole: one postcode with a leading zero keeps them all as text, and a column
that is blank this month still has its type. So the database picks a few examples from each column,
and they are read together with the rows.
"""

import base64
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from dq_hb.errors import DataError
from dq_hb.reading.cells import Cells, as_decimals, column_text, numbers_and_text
from dq_hb.reading.layout import Layout
from dq_hb.reading.numbers import NumberColumn
from dq_hb.reading.reader import Sheet, interpret
from dq_hb.reading.sql import OpenTable

# A statement may select only so many expressions.
_COLUMNS_AT_ONCE = 300
_MOST_ODD_TEXTS = 1000
_MIXED = pl.Schema({"number": pl.Float64, "text": pl.String})


class _Column(NamedTuple):
    """Some cells of a column, with the type that the source gives them."""

    cells: pl.Series
    dtype: pl.DataType | None


def find_examples(table: OpenTable, layout: Layout, labels: Collection[str]) -> Cells:
    """A few values of each column. Those of `labels` are text whatever they look like."""
    examples = []
    for start in range(0, len(table.columns), _COLUMNS_AT_ONCE):
        picks = list(map(table.session.examples, table.columns[start : start + _COLUMNS_AT_ONCE]))
        found = iter(_columns(table.select([pick for some in picks for pick in some])))
        examples += [_stacked([next(found) for _ in some]) for some in picks]
    for position, column in enumerate(table.columns):
        if column.name not in labels and _is_text_of_numbers(examples[position].cells, layout):
            odd_texts = table.select(
                [f"DISTINCT CAST({column.alias} AS TEXT)"],
                f"WHERE {table.session.is_odd_text(column)} ORDER BY 1 LIMIT {_MOST_ODD_TEXTS}",
            )
            examples[position] = _stacked([examples[position], *_columns(odd_texts)])
    # One more than the longest, so that no example is in a last row, which might pass for a total.
    height = max(len(cells) for cells, _ in examples) + 1
    padded = [
        _Column(pl.concat([cells, cells.clear(height - len(cells))]), dtype)
        for cells, dtype in examples
    ]
    return _as_cells(table.place, [column.name for column in table.columns], padded)


def _is_text_of_numbers(cells: pl.Series, layout: Layout) -> bool:
    """Whether some cells have text, none of which rules out that their column holds numbers."""
    _, text = numbers_and_text(cells)
    if text is None or not text.count():
        return False
    column = NumberColumn(cells, layout)
    return any(not len(column.parse(mark).faults) for mark in ".,")


def interpret_with(
    examples: Cells, rows: Cells, key: Sequence[str], labels: Sequence[str], layout: Layout
) -> Sheet:
    """Some rows as `interpret` would read them within the table that the examples are from."""
    if len(rows.columns) != len(examples.columns):
        raise DataError(f"{rows.place}: changed while it was being read")
    count = len(rows.columns[0])
    columns = []
    for name, ours, others in zip(rows.names, _columns(rows), _columns(examples), strict=True):
        if name in key:
            others = others._replace(cells=_without_blanks(others.cells))
        columns.append(_stacked([ours, others]))

    def reworded(message: str) -> str:
        def place(row: re.Match[str]) -> str:
            return row[0] if int(row[1]) <= count else "in the table"

        return re.sub(r"in row (\d+)", place, message)

    try:
        sheet = interpret(_as_cells(rows.place, rows.names, columns), key, labels, layout)
    except DataError as error:
        raise DataError(reworded(str(error))) from None
    is_ours = sheet.rows <= count
    return replace(
        sheet,
        table=sheet.table.filter(is_ours),
        rows=sheet.rows.filter(is_ours),
        problems={name: reworded(why) for name, why in sheet.problems.items()},
    )


def _without_blanks(keys: pl.Series) -> pl.Series:
    """Examples of a key with 0 for each blank, as a row must have a key."""
    is_filled = column_text(keys).str.strip_chars().fill_null("") != ""
    zeros = pl.zeros(len(keys), pl.Int64, eager=True)
    return keys.zip_with(
        is_filled, _mixed(zeros) if keys.dtype == pl.Struct else zeros.cast(keys.dtype)
    )


def _stacked(parts: Sequence[_Column]) -> _Column:
    """Parts of one column, in the form that their cells would have had if fetched together."""
    filled = [part for part in parts if _has_values(part.cells)] or parts[:1]
    forms = {part.cells.dtype for part in filled}
    dtypes = {part.dtype for part in filled}
    if len(forms) == 1:
        blank = filled[0].cells
        cells = [part if _has_values(part) else blank.clear(len(part)) for part, _ in parts]
        return _Column(pl.concat(cells), dtypes.pop() if len(dtypes) == 1 else None)
    scales = [form.scale for form in forms if isinstance(form, pl.Decimal)]
    if len(scales) == len(forms):
        decimals = as_decimals(pl.concat([column_text(part) for part, _ in parts]), max(scales))
        if decimals is not None:
            return _Column(decimals, decimals.dtype)
    return _Column(pl.concat([_mixed(part) for part, _ in parts]), None)


def _has_values(cells: pl.Series) -> bool:
    return any(part is not None and part.count() for part in numbers_and_text(cells))


def _mixed(cells: pl.Series) -> pl.Series:
    """Cells in the form of a column that has both numbers and text."""
    numbers, text = numbers_and_text(cells)
    if numbers is not None and numbers.dtype.is_decimal():
        numbers = numbers.cast(pl.String)  # from which the nearest float is certain
    blank = pl.repeat(None, len(cells), eager=True)
    fields = {
        "number": blank if numbers is None else numbers,
        "text": blank if text is None else text.replace("", None),
    }
    return pl.DataFrame(fields).cast(_MIXED).to_struct()


def _columns(cells: Cells) -> list[_Column]:
    return [_Column(column, cells.types.get(place)) for place, column in enumerate(cells.columns)]


def _as_cells(place: str, names: list[str], columns: Sequence[_Column]) -> Cells:
    types = {position: dtype for position, (_, dtype) in enumerate(columns) if dtype}
    return Cells(place, names, [cells for cells, _ in columns], types=types)


def packed(examples: Cells) -> list[str]:
    """The columns and the types of some examples, as text for a memo."""
    columns = {str(position): cells for position, cells in enumerate(examples.columns)}
    types = {str(position): dtype for position, dtype in examples.types.items()}
    tables = [pl.DataFrame(columns), pl.DataFrame(schema=types)]
    return [base64.b64encode(table.write_ipc(None).getvalue()).decode() for table in tables]


def unpacked(texts: Sequence[str]) -> Cells:
    """The examples that were `packed`, without their place and their names."""
    columns, types = (pl.read_ipc(base64.b64decode(text)) for text in texts)
    by_position = {int(position): dtype for position, dtype in types.schema.items()}
    return Cells("", [""] * columns.width, columns.get_columns(), types=by_position)
