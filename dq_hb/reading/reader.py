"""From a file's cells to a table of labels and numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from dq_hb.data import provenance
from dq_hb.errors import DataError, counted, listing, located, suggest
from dq_hb.reading.cells import Cells, split, text_of
from dq_hb.reading.files import read_cells
from dq_hb.reading.layout import Layout
from dq_hb.reading.numbers import NumberColumn, Reading, inapplicable_rows, wordy_rows
from dq_hb.reading.rows import unit_rows
from dq_hb.stats.blocks import in_threads

_SAMPLE = 200


@dataclass(frozen=True)
class Sheet:
    """A table as read.

    Attributes:
        place: The file, and the sheet if there is one.
        table: Labels are text. Any other column is numbers if all of its cells are.
        rows: Each row's number in the file.
        problems: For each column that stayed text, why. It is an error if numbers are needed.
        notes: What was left out.
        types: The type that the source gives a column, where the table's is another.
    """

    place: str
    table: pl.DataFrame
    rows: pl.Series
    problems: dict[str, str]
    notes: list[str]
    types: dict[str, pl.DataType] = field(default_factory=dict)


def read_table(
    path: str | Path,
    *,
    key: Sequence[str] = (),
    labels: Sequence[str] = (),
    layout: Layout | None = None,
) -> Sheet:
    """Read a CSV, TSV, workbook or Parquet file, which may be zipped or gzipped.

    Args:
        path: The file.
        key: The columns that identify a unit. They are kept as text, and no row may lack them.
        labels: Other columns that must be present, and are kept as text.
        layout: What is declared about the file, such as the columns that must be `numbers`.
    """
    layout = layout or Layout()
    path = Path(path) if isinstance(path, str) else path
    cells = read_cells(path, layout, [*key, *labels, *layout.numbers])
    return interpret(cells, key, labels, layout)


def interpret(cells: Cells, key: Sequence[str], labels: Sequence[str], layout: Layout) -> Sheet:
    with located(cells.place):
        names = _names(cells, [*key, *labels, *layout.numbers])
        keep, notes = unit_rows(cells, [names.index(name) for name in key])
        if not keep.any():
            raise DataError("has a header but no rows of data")
        rows = pl.int_range(
            cells.first_row, cells.first_row + len(keep), dtype=pl.UInt32, eager=True
        ).filter(keep)
        raw = pl.DataFrame(
            [column.alias(n) for n, column in zip(names, cells.columns, strict=True)]
        )
        raw = raw if keep.all() else raw.filter(keep)
        unnamed = [name for name, own in zip(names, cells.names, strict=True) if not own]
        raw = raw.drop(name for name in unnamed if text_of(raw[name]).is_null().all())

        textual = {*key, *labels} - set(layout.numbers)
        numbers, problems = _numbers(raw.drop(textual), rows, cells, layout)
        untidy = raw.drop(*numbers, *(names[position] for position in cells.tidy), strict=False)
        tidied = in_threads(
            lambda own: _labels(own, exact=own.name not in textual), untidy.get_columns(), len(raw)
        )
        table = raw.with_columns(*numbers.values(), *tidied)
        for name in numbers:
            if (marks := inapplicable_rows(raw[name], layout)) is not None and marks.any():
                table = table.with_columns(provenance.inapplicable_marks(name, marks))
        for name in layout.numbers:
            if name in problems:
                raise DataError(problems[name])
        if key:
            _require_keys(table.select(key), rows)
        for name in set(key) & set(untidy.columns):
            _require_whole_ids(table[name], rows)
    declared = {names[position]: kind for position, kind in cells.types.items()}
    types = {
        column.name: kind
        for column in map(table.get_column, raw.columns)
        if (kind := _source_type(raw[column.name], column, declared.get(column.name)))
        and kind != column.dtype
    }
    return Sheet(cells.place, table, rows, problems, notes, types)


def _source_type(
    raw: pl.Series, read: pl.Series, declared: pl.DataType | None
) -> pl.DataType | None:
    if declared == pl.String:
        # Digits such as a postcode's stay text, but 1,234.50 is an amount.
        return declared if read.dtype.is_numeric() and text_of(read).eq_missing(raw).all() else None
    numbers, text = split(raw)
    if (
        declared
        or read.dtype.is_numeric()
        or numbers is None
        or (text is not None and text.count())
    ):
        return declared
    # A label that a workbook holds as numbers.
    return pl.Int64() if (numbers == numbers.round()).all() else pl.Float64()


def _names(cells: Cells, wanted: Sequence[str]) -> list[str]:
    uses = Counter(cells.names)
    for name in wanted:
        if uses[name] > 1:
            raise DataError(
                f"has {uses[name]} columns named {name!r}. If rows above tell them apart, set "
                "header_rows."
            )
        if not uses[name]:
            raise DataError(f"has no column {name!r}. {suggest(name, filter(None, cells.names))}")
    return [
        name if name and uses[name] == 1 else f"{name} (column {position})".strip()
        for position, name in enumerate(cells.names, 1)
    ]


def _labels(column: pl.Series, *, exact: bool) -> pl.Series:
    """Text without stray spaces. Unless `exact`, 123.0 is 123, as it is in a workbook."""
    text = text_of(column).alias(column.name).str.strip_chars()
    if not exact and text.str.contains(".", literal=True).any():
        text = text.str.replace(r"^(\d+)\.0+$", "${1}")
    return text.replace("", None) if (text == "").any() else text


def _numbers(
    raw: pl.DataFrame, rows: pl.Series, cells: Cells, layout: Layout
) -> tuple[dict[str, pl.Series], dict[str, str]]:
    """The columns that read as numbers, and for each of the others, why it does not."""
    columns, problems = {}, {}
    for column in raw:
        # A look at the top spares the columns of names and addresses the whole treatment.
        words = wordy_rows(column.head(_SAMPLE), layout)
        if len(words) > _SAMPLE / 2:
            problems[column.name] = _problem(column, Reading(column, words), rows, complete=False)
        else:
            columns[column.name] = NumberColumn(column, layout)

    numbers = {}
    for name, own in columns.items():
        plain = cells.point_is_decimal and not own.has_commas
        decimal = layout.decimal or ("." if plain else own.decimal)
        if decimal is None:
            proven = {cells.decimal, *(other.decimal for other in columns.values())} - {None}
            decimal = proven.pop() if len(proven) == 1 else None
        reading = own.read(decimal)
        if len(reading.faults):
            problems[name] = _problem(raw[name], reading, rows, complete=True)
        elif name not in layout.numbers and own.looks_like_codes:
            problems[name] = (
                f"column {name!r} has leading zeros or very long numbers, so it was kept as "
                "text. If it does hold amounts, list it under numbers."
            )
        else:
            numbers[name] = reading.values.alias(name)
    return numbers, problems


def _problem(column: pl.Series, reading: Reading, rows: pl.Series, *, complete: bool) -> str:
    first = reading.faults.head(5)
    places = zip(text_of(column.gather(first)), rows.gather(first), strict=True)
    shown = [f"{text!r} in row {row}" for text, row in places]
    where = listing(shown, total=len(reading.faults)) if complete else f"{listing(shown)} and more"
    if reading.ambiguous:
        return (
            f"column {column.name!r} has {where}, where nothing tells a decimal mark from a "
            "thousands separator. Set decimal to '.' or ','."
        )
    return (
        f"column {column.name!r} should hold numbers, but has {where}. Correct the file, or "
        "declare what the text means under codes."
    )


def _require_keys(keys: pl.DataFrame, rows: pl.Series) -> None:
    if all(column.has_nulls() for column in keys):
        lacking = rows.filter(keys.select(pl.all_horizontal(pl.all().is_null())).to_series())
        if len(lacking):
            raise DataError(
                f"has {counted(len(lacking), 'row')} with no {'/'.join(keys.columns)}: row "
                f"{listing(lacking.head(5).to_list(), total=len(lacking))}"
            )


def _require_whole_ids(column: pl.Series, rows: pl.Series) -> None:
    if len(spoilt := column.str.contains(r"^\d([.,]\d+)?E\+\d+$").arg_true()):
        raise DataError(
            f"row {rows[spoilt[0]]} has {column.name} {column[spoilt[0]]!r}: a spreadsheet has "
            "rounded a long id. Export the file again with that column as text."
        )
