"""From a file's cells to a table of labels and numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from dq_hb.data import provenance
from dq_hb.errors import DataError, listing, located
from dq_hb.reading.cells import Cells, column_text, numbers_and_text
from dq_hb.reading.columns import ROWS_SHOWN, require_columns, require_filled, tidy_text
from dq_hb.reading.files import read_cells
from dq_hb.reading.layout import Layout
from dq_hb.reading.long import RawTable, widen
from dq_hb.reading.numbers import NumberColumn, ParsedNumbers, inapplicable_rows, rows_of_words
from dq_hb.reading.rows import unit_rows
from dq_hb.stats.blocks import in_threads

# A column with mostly words in so many first rows is not parsed as numbers at all.
_SAMPLE_ROWS = 200


class Form(NamedTuple):
    """Where a table is in its file, by which a cell can be found again.

    Attributes:
        headers: The name of each of the file's columns, from the left.
        worksheet: The name of the sheet, if the file is a workbook.
        delimiter: What separates the fields, if the file is text.
    """

    headers: Sequence[str] = ()
    worksheet: str | None = None
    delimiter: str | None = None


@dataclass(frozen=True)
class Sheet:
    """A table as it was read, with what a message about it needs.

    Attributes:
        place: The file, and the sheet if there is one.
        table: Keys and labels are text. Any other column is numbers if all of its cells are.
        rows: Each row's number in the file. In a long table, it is that of the unit's first row.
        problems: For each column that stayed text, why. It is an error if numbers are needed.
        notes: Sentences on the rows and columns that were left out.
        types: The type that the source gives a column, where the table's is another.
        decimals: For each column of numbers, the decimal mark that it was read by, if any.
        form: Where the table is in its file.
    """

    place: str
    table: pl.DataFrame
    rows: pl.Series
    problems: dict[str, str]
    notes: list[str]
    types: dict[str, pl.DataType] = field(default_factory=dict)
    decimals: dict[str, str] = field(default_factory=dict)
    form: Form = field(default_factory=Form)

    @property
    def decimal(self) -> str | None:
        """The file's decimal mark, if anything tells. A column of commas outweighs plain ones."""
        marks = set(self.decimals.values())
        return "," if "," in marks else next(iter(marks), None)


def read_table(
    path: str | Path,
    *,
    key: str | Sequence[str] = (),
    labels: str | Sequence[str] = (),
    layout: Layout | None = None,
) -> Sheet:
    r"""Read a CSV, workbook, Parquet, SAS, Stata or SPSS file, which may be zipped or gzipped.

    Titles, blank rows, footnotes and totals are left out, and numbers are read as people write
    them. The whole file is read into memory, and it may be at most 4 GiB.

    Args:
        path: The file. Its suffix tells its kind.
        key: The column or columns that identify a unit. They are kept as text, and no row may
            lack them. For a long table of several periods, add the period's column.
        labels: Other columns that must be present, and are kept as text.
        layout: What is declared about the file, such as the columns that must be `numbers`.

    Returns:
        A `Sheet`, whose `table` is a Polars table.

    Raises:
        DataError: If the file cannot be read, is ambiguous, or lacks a column that is named.

    Examples:
        >>> import tempfile
        >>> from pathlib import Path
        >>> from dq_hb.survey import read_table
        >>> text = "id;revenue\n007;1.234,5\n008;n/a\nTotal;1.234,5\n"
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = Path(folder, "2024-01.csv")
        ...     _ = path.write_text(text)
        ...     sheet = read_table(path, key="id")
        >>> sheet.table.rows()
        [('007', 1234.5), ('008', None)]
        >>> sheet.notes
        ['Row 4 was left out as a total.']
    """
    path = Path(path) if isinstance(path, str) else path
    key = [key] if isinstance(key, str) else key
    labels = [labels] if isinstance(labels, str) else labels
    layout = layout or Layout()
    item = [layout.long.item] if layout.long else []
    cells = read_cells(path, layout, [*key, *labels, *item, *layout.numbers])
    return interpret(cells, key, labels, layout)


def interpret(cells: Cells, key: Sequence[str], labels: Sequence[str], layout: Layout) -> Sheet:
    """Keep the rows that are units, and read each column as numbers or as text."""
    long = layout.long
    with located(cells.place):
        needed = [long.item, long.value] if long else [*labels, *layout.numbers]
        require_columns(cells.names, [*key, *needed])
        names = _unique_names(cells.names)
        raw = _raw_table(cells, names, key)
        is_tidy = {names[position] for position in cells.tidy}
        declared = {names[position]: dtype for position, dtype in cells.types.items()}
        if long:
            raw = widen(raw, long, key, labels, layout)
            is_tidy -= raw.item_rows.keys()
            if long.value in declared:
                declared |= dict.fromkeys(raw.item_rows, declared[long.value])

        always_text = {*key, *labels} - set(layout.numbers)
        numbers, problems, decimals = _read_numbers(raw, always_text, cells, layout)
        for name in layout.numbers:
            if name in problems:
                raise DataError(problems[name])

        untidy = raw.cells.drop(*numbers, *is_tidy, strict=False)
        tidied = in_threads(
            lambda column: tidy_text(column, is_label=column.name in always_text),
            untidy.get_columns(),
            len(raw.cells),
        )
        table = raw.cells.with_columns(*numbers.values(), *tidied)
        for name in numbers:
            inapplicable = inapplicable_rows(raw.cells[name], layout)
            if inapplicable is not None and inapplicable.any():
                table = table.with_columns(provenance.inapplicable_marks(name, inapplicable))

        if key:
            require_filled(table.select(key), raw.rows)
        for name in key:
            if name in untidy.columns:
                _require_unrounded_ids(table[name], raw.rows)

    types = {}
    for column in raw.cells:
        as_read = table[column.name]
        dtype = _source_type(column, as_read, declared.get(column.name))
        if dtype and dtype != as_read.dtype:
            types[column.name] = dtype
    form = Form(names, cells.worksheet, cells.delimiter)
    return Sheet(cells.place, table, raw.rows, problems, raw.notes, types, decimals, form)


def _unique_names(names: Sequence[str]) -> list[str]:
    """The names, with its position added to each one that is empty or repeated."""
    uses = Counter(names)
    return [
        name if name and uses[name] == 1 else f"{name} (column {position})".strip()
        for position, name in enumerate(names, 1)
    ]


def _raw_table(cells: Cells, names: Sequence[str], key: Sequence[str]) -> RawTable:
    """The cells of the units, without the columns that have neither a heading nor a value."""
    is_unit, notes = unit_rows(cells, [names.index(name) for name in key])
    if not is_unit.any():
        raise DataError("has a header but no rows of data")
    end = cells.first_row + len(is_unit)
    row_numbers = pl.int_range(cells.first_row, end, dtype=pl.UInt32, eager=True).filter(is_unit)
    raw = pl.DataFrame(
        [column.alias(name) for name, column in zip(names, cells.columns, strict=True)]
    )
    # Numbers that hold only within one file would match units to other units.
    raw = raw.with_columns(
        text.alias(names[position])
        for position, text in cells.encoded.items()
        if names[position] in key
    )
    if not is_unit.all():
        raw = raw.filter(is_unit)
    unnamed = [name for name, heading in zip(names, cells.names, strict=True) if not heading]
    raw = raw.drop(name for name in unnamed if column_text(raw[name]).is_null().all())
    return RawTable(raw, row_numbers, item_rows={}, notes=notes)


def _source_type(
    raw: pl.Series, as_read: pl.Series, declared: pl.DataType | None
) -> pl.DataType | None:
    """The type that a column has in its source, if the source has types."""
    if declared == pl.String:
        # Digits such as a postcode's stay text, but 1,234.50 is an amount.
        is_digits = as_read.dtype.is_numeric() and column_text(as_read).eq_missing(raw).all()
        return declared if is_digits else None
    if declared or as_read.dtype.is_numeric():
        return declared
    numbers, text = numbers_and_text(raw)
    has_text = text is not None and text.count() > 0
    if numbers is None or has_text:
        return None
    # It is a label that a workbook holds as numbers.
    return pl.Int64() if (numbers == numbers.round()).all() else pl.Float64()


def _read_numbers(
    raw: RawTable, always_text: set[str], cells: Cells, layout: Layout
) -> tuple[dict[str, pl.Series], dict[str, str], dict[str, str]]:
    """The columns that read as numbers, why each of the others does not, and the decimal marks."""
    candidates = {}
    problems = {}
    for column in raw.cells.drop(always_text):
        word_rows = rows_of_words(column.head(_SAMPLE_ROWS), layout)
        if len(word_rows) > _SAMPLE_ROWS / 2:
            examples = listing(_first_cells(column, word_rows, raw.rows_of(column.name)))
            problems[column.name] = _not_numbers(column.name, f"{examples} and more")
        else:
            candidates[column.name] = NumberColumn(column, layout)

    numbers = {}
    decimals = {}
    for name, candidate in candidates.items():
        decimal = layout.decimal or _decimal_mark(candidate, candidates.values(), cells)
        parsed = candidate.parse(decimal)
        if len(parsed.faults):
            problems[name] = _describe_faults(raw.cells[name], parsed, raw.rows_of(name))
        elif name not in layout.numbers and candidate.looks_like_codes:
            problems[name] = (
                f"column {name!r} has leading zeros or very long numbers, so it was kept as "
                "text. If it does hold amounts, list it under numbers."
            )
        else:
            numbers[name] = parsed.values.alias(name)
            if decimal:
                decimals[name] = decimal
    return numbers, problems, decimals


def _decimal_mark(
    column: NumberColumn, all_columns: Iterable[NumberColumn], cells: Cells
) -> str | None:
    """The mark that a column proves, or else the one on which the file's other columns agree."""
    if cells.point_is_decimal and not column.has_commas:
        return "."
    if column.proven_decimal:
        return column.proven_decimal
    marks = {cells.decimal, *(other.proven_decimal for other in all_columns)} - {None}
    return marks.pop() if len(marks) == 1 else None


def _first_cells(column: pl.Series, rows: pl.Series, row_numbers: pl.Series) -> list[str]:
    """The first few of some cells, as a message shows them."""
    shown = rows.head(ROWS_SHOWN)
    cells = zip(column_text(column.gather(shown)), row_numbers.gather(shown), strict=True)
    return [f"{text!r} in row {row_number}" for text, row_number in cells]


def _describe_faults(column: pl.Series, parsed: ParsedNumbers, row_numbers: pl.Series) -> str:
    examples = listing(_first_cells(column, parsed.faults, row_numbers), total=len(parsed.faults))
    if parsed.ambiguous:
        return (
            f"column {column.name!r} has {examples}, where nothing tells a decimal mark from a "
            "thousands separator. Set decimal to '.' or ','."
        )
    return _not_numbers(column.name, examples)


def _not_numbers(name: str, examples: str) -> str:
    return (
        f"column {name!r} should hold numbers, but has {examples}. Correct the file, or "
        "declare what the text means under codes."
    )


def _require_unrounded_ids(ids: pl.Series, row_numbers: pl.Series) -> None:
    """Refuse ids such as 1.23457E+11."""
    rounded = ids.str.contains(r"^\d([.,]\d+)?E\+\d+$").arg_true()
    if len(rounded):
        raise DataError(
            f"row {row_numbers[rounded[0]]} has {ids.name} {ids[rounded[0]]!r}: a spreadsheet has "
            "rounded a long id. Export the file again with that column as text."
        )
