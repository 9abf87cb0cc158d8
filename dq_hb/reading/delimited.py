"""CSV and its relatives, through PyArrow's parser."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from dq_hb.errors import DataError, counted
from dq_hb.reading.cells import OPEN_QUOTE, Cells
from dq_hb.reading.header import Row, find_header
from dq_hb.reading.layout import TOP_ROWS, Layout
from dq_hb.stats.blocks import in_threads

_TOP_BYTES = 2**19
_MOST_RAGGED_ROWS = 1000
_PLAIN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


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
    parse = partial(_parse, opener, layout, delimiter, width, skipped)
    amounts = _plain_amounts(rows[header.end :], names, layout, wanted)
    try:
        parsed, ragged = parse(amounts, hopeful=True)
    except pa.ArrowInvalid:
        parsed = None
    if parsed is None or ragged:  # further down, the file is not as simple as at its top
        amounts, (parsed, ragged) = [], parse([], hopeful=False)
    converted = in_threads(_convert, parsed.columns, len(parsed))
    table = pl.DataFrame({str(n): column for n, (column, _) in enumerate(converted)})
    tidy = {n for n, (_, is_tidy) in enumerate(converted) if is_tidy and not ragged}
    table, faults = _with_ragged(table, ragged, delimiter, skipped)
    if len(table) and str(table[-1, -1]).endswith(("\n", "\r")):
        faults[len(table) - 1] = OPEN_QUOTE
    return Cells(
        place,
        names,
        table.get_columns(),
        first_row=header.end + 1,
        ragged=faults,
        point_is_decimal=delimiter == ",",
        decimal="." if amounts else None,
        tidy=tidy,
    )


def _convert(column: pa.ChunkedArray) -> tuple[pl.Series, bool]:
    """A column for Polars, and whether it is tidy, which its raw bytes tell quickly."""
    series = pl.Series(pl.from_arrow(column, rechunk=False))
    for chunk in column.chunks if column.type == pa.string() else ():
        _, offsets, data = chunk.buffers()
        ends, text = np.frombuffer(offsets, np.int32, len(chunk) + 1), data.to_pybytes()
        # As signed bytes, spaces and all that is not ASCII are at most 32.
        odd = np.frombuffer(text, np.int8) <= ord(" ")
        stray = odd.any() and any(odd.take(edge, mode="clip").any() for edge in (ends, ends - 1))
        if stray or b"+" in text or (b"." in text and b".0" in text):
            return series, False
    return series, True


def _plain_amounts(
    rows: Sequence[Row], names: list[str], layout: Layout, wanted: Sequence[str]
) -> list[int]:
    """Columns that begin with numbers like 12.5, which the parser can convert as it goes.

    Whole numbers may be codes with leading zeros further down, so they are left as text.
    """
    amounts = []
    for position, name in enumerate(names if layout.decimal != "," else ()):
        cells = [row[position] for row in rows if len(row) > position and row[position]]
        plain = all(_PLAIN.fullmatch(cell) for cell in cells)
        proof = any("." in cell and not _THOUSANDS.fullmatch(cell) for cell in cells)
        if plain and proof and (name in layout.numbers or name not in wanted):
            amounts.append(position)
    return amounts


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
    amounts: list[int],
    *,
    hopeful: bool,
) -> tuple[pa.Table, list[arrow_csv.InvalidRow]]:
    """The rows of the right width, and the others.

    A `hopeful` parse uses threads, so it knows no row numbers and may trip on a quoted line break.
    """
    names, ragged = [str(n) for n in range(width)], []

    def keep(row: arrow_csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip" if len(ragged) <= _MOST_RAGGED_ROWS else "error"

    try:
        with opener() as file:
            table: pa.Table = arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(
                    use_threads=hopeful,
                    skip_rows=skipped,
                    column_names=names,
                    encoding=layout.encoding,
                    block_size=4 * 2**20,
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=not hopeful,
                    ignore_empty_lines=False,
                    invalid_row_handler=keep,
                ),
                arrow_csv.ConvertOptions(
                    column_types={
                        n: pa.float64() if int(n) in amounts else pa.string() for n in names
                    },
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
    except pa.ArrowInvalid:
        if hopeful or len(ragged) <= _MOST_RAGGED_ROWS:
            raise
        raise DataError(f"row {ragged[0].number} {_fault(ragged[0])}") from None
    return table, ragged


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
    return pl.concat([*parts, table[taken:]], rechunk=False), faults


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
