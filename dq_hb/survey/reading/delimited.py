"""CSV and its relatives, through PyArrow's parser."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from typing import IO

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from dq_hb.errors import DataError, counted
from dq_hb.survey.reading.cells import Cells
from dq_hb.survey.reading.header import find_header
from dq_hb.survey.reading.layout import TOP_ROWS, Layout

_TOP_BYTES = 2**20
_MOST_RAGGED_ROWS = 1000


def read_delimited(
    opener: Callable[[], IO[bytes]], place: str, layout: Layout, wanted: Sequence[str]
) -> Cells:
    try:
        return _read(opener, place, layout, wanted)
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        with opener() as file:
            _require_encoding(file.read(), layout)
        raise DataError(f"cannot be read as delimited text: {str(error)[:200]}") from None


def _read(
    opener: Callable[[], IO[bytes]], place: str, layout: Layout, wanted: Sequence[str]
) -> Cells:
    with io.TextIOWrapper(opener(), layout.encoding, newline="") as file:
        text = file.read(_TOP_BYTES).removeprefix("\ufeff")
    if "\0" in text:
        raise DataError("is not a text file. If it is, set encoding, perhaps to utf-16.")
    lines = list(islice(io.StringIO(text, newline=""), 2 * TOP_ROWS))
    delimiter = layout.delimiter or max(",;\t|", key=lambda mark: _regularity(lines, mark))
    reader = csv.reader(lines, delimiter=delimiter)
    top = [(row, reader.line_num) for row in islice(reader, TOP_ROWS)]
    rows = [row for row, _ in top]
    header = find_header(rows, layout, wanted)

    # Rows may end with a delimiter that the header lacks, or the other way round.
    named = max((n + 1 for n, name in enumerate(header.names) if name), default=1)
    widths = Counter(
        len(row)
        for row in rows[header.end :]
        if len(row) >= named and not any(row[len(header.names) :])
    )
    width = widths.most_common(1)[0][0] if widths else len(header.names)
    names = (header.names + [""] * width)[:width]
    if len(rows) <= header.end:
        return Cells(place, names, [pl.Series(dtype=pl.String)] * width)

    skipped = top[header.end - 1][1]
    table, ragged = _parse(opener, layout, delimiter, width, skipped, threads=True)
    if ragged:  # only a single thread knows where they are
        table, ragged = _parse(opener, layout, delimiter, width, skipped, threads=False)
    faults: dict[int, str] = {}
    if ragged:
        table, faults = _with_ragged(table, ragged, delimiter, skipped)
    if len(table) and (table[-1, -1] or "").endswith(("\n", "\r")):
        faults[len(table) - 1] = "opens a quote that is never closed"
    return Cells(place, names, table.get_columns(), header.end + 1, faults, delimiter == ",")


def _regularity(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How many rows the delimiter splits into the commonest number of fields, and that number."""
    try:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1)
    except csv.Error:
        return 0, 0
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _parse(
    opener: Callable[[], IO[bytes]],
    layout: Layout,
    delimiter: str,
    width: int,
    skipped: int,
    *,
    threads: bool,
) -> tuple[pl.DataFrame, list[arrow_csv.InvalidRow]]:
    """The rows of the right width, as text, and the others."""
    names, ragged = [str(n) for n in range(width)], []

    def keep(row: arrow_csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip" if len(ragged) <= _MOST_RAGGED_ROWS else "error"

    try:
        with opener() as file:
            table = arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(
                    use_threads=threads,
                    skip_rows=skipped,
                    column_names=names,
                    encoding=layout.encoding,
                    block_size=4 * 2**20,
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=keep,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
    except pa.ArrowInvalid:
        if len(ragged) <= _MOST_RAGGED_ROWS:
            raise
        if not threads:
            raise DataError(f"row {ragged[0].number} {_fault(ragged[0])}") from None
        return pl.DataFrame(), ragged
    return pl.DataFrame(pl.from_arrow(table, rechunk=False)), ragged


def _with_ragged(
    table: pl.DataFrame, ragged: list[arrow_csv.InvalidRow], delimiter: str, skipped: int
) -> tuple[pl.DataFrame, dict[int, str]]:
    """Put the ragged rows back in their places. Those that are no footnote are refused later."""
    parts, faults, taken = [], {}, 0
    for before, row in enumerate(ragged):
        index = row.number - skipped - 1
        fields = next(csv.reader([row.text[:10_000]], delimiter=delimiter), [])
        if len(fields) < table.width or any(field.strip() for field in fields[table.width :]):
            faults[index] = _fault(row)
        cells = [field or None for field in fields] + [None] * table.width
        parts += [table[taken : index - before]]
        parts += [pl.DataFrame([cells[: table.width]], table.schema, orient="row")]
        taken = index - before
    return pl.concat([*parts, table[taken:]]), faults


def _fault(row: arrow_csv.InvalidRow) -> str:
    if row.actual_columns > row.expected_columns:
        cause = "Put quotes around a value that contains the delimiter."
    else:
        cause = "The file may be cut short, or a quote left open."
    fields = counted(row.actual_columns, "field")
    return f"has {fields} where the others have {row.expected_columns}: {row.text[:60]!r}. {cause}"


def _require_encoding(data: bytes, layout: Layout) -> None:
    try:
        data.decode(layout.encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"line {line} is not {layout.encoding} text. Set encoding: cp1252 for Excel's CSV "
            "in Western Europe and the Americas, or utf-16 for its Unicode text."
        ) from None
