"""CSV and its relatives, through PyArrow's parser."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, zip_longest
from typing import IO, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from dq_hb.errors import DataError, counted
from dq_hb.reading.cells import OPEN_QUOTE, Cells
from dq_hb.reading.header import Header, Row, find_header
from dq_hb.reading.layout import TOP_ROWS, Layout
from dq_hb.stats.blocks import in_threads

# Opens a file at its start, as often as it is called.
Opener = Callable[[], IO[bytes]]

_DELIMITERS = ",;\t|"
# How much text is searched for the delimiter and the header.
_TOP_CHARACTERS = 2**19
# The parser's threads take this much each, and no row may be longer.
_BLOCK_BYTES = 4 * 2**20
_SCAN_BYTES = 2**18
# More rows of the wrong width than this are no footnotes, so parsing stops.
_MOST_RAGGED_ROWS = 1000
# An open quote can make one row of the rest of a file, which the csv module would refuse.
_LONGEST_RAGGED_ROW = 10_000
# Plain numbers or blanks, each ended by a null character, which no file's top has.
_PLAIN_NUMBERS = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:e[-+]?[0-9]++)?)?\0)*+")
_POINT_MAY_GROUP_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def read_delimited(opener: Opener, place: str, layout: Layout, wanted: Sequence[str]) -> Cells:
    """The cells of a text file. The names of the `wanted` columns help to find its header."""
    try:
        return _read(opener, place, layout, wanted)
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        with opener() as file:
            _require_encoding(file.read(), layout)
        raise DataError(f"cannot be read as delimited text: {str(error)[:200]}") from None


def _read(opener: Opener, place: str, layout: Layout, wanted: Sequence[str]) -> Cells:
    top = _read_top(opener, layout)
    header = find_header(top.rows, layout, wanted)
    first_rows = top.rows[header.end :]
    width = _usual_width(header, first_rows)
    names = (header.names + [""] * width)[:width]
    if not first_rows:
        return Cells(place, names, [pl.Series(dtype=pl.String)] * width)

    body = _Body(opener, layout.encoding, top.delimiter, width, top.last_lines[header.end - 1])
    amounts = _plain_amounts(first_rows, names, layout, wanted)
    parsed = body.parse_quickly(amounts)
    ragged: list[arrow_csv.InvalidRow] = []
    if parsed is None:
        amounts = []
        parsed, ragged = body.parse_carefully()

    converted = in_threads(_convert, parsed.columns, len(parsed))
    table = pl.DataFrame({str(position): column for position, (column, _) in enumerate(converted)})
    tidy = {position for position, (_, is_tidy) in enumerate(converted) if is_tidy and not ragged}
    if body.has_quotes and any(
        _may_hold_rows(column, top.delimiter, width) for column in parsed.columns
    ):
        body.require_closed_quotes()
    table, faults = body.with_ragged_rows(table, ragged)
    if len(table) and str(table[-1, -1]).endswith(("\n", "\r")):
        faults[len(table) - 1] = OPEN_QUOTE
    return Cells(
        place,
        names,
        table.get_columns(),
        first_row=header.end + 1,
        ragged=faults,
        point_is_decimal=top.delimiter == ",",
        decimal="." if amounts else None,
        tidy=tidy,
        delimiter=top.delimiter,
    )


class _Top(NamedTuple):
    """The first rows of a file, and the line on which each ends, as a row may span several."""

    delimiter: str
    rows: list[Row]
    last_lines: list[int]


def _read_top(opener: Opener, layout: Layout) -> _Top:
    with io.TextIOWrapper(opener(), layout.encoding, newline="") as file:
        text = file.read(_TOP_CHARACTERS).removeprefix("\ufeff")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DataError(
            f"is not a text file, as line {line} has a null character. If it is one, remove that, "
            "or set encoding, perhaps to utf-16."
        )
    lines = list(islice(io.StringIO(text, newline=""), 2 * TOP_ROWS))
    delimiter = layout.delimiter or max(_DELIMITERS, key=lambda mark: _regularity(lines, mark))
    reader = csv.reader(lines, delimiter=delimiter)
    rows: list[Row] = []
    last_lines = []
    for row in islice(reader, TOP_ROWS):
        rows.append(row)
        last_lines.append(reader.line_num)
    return _Top(delimiter, rows, last_lines)


def _regularity(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How many rows the delimiter splits into the commonest number of fields, and that number."""
    if not any(delimiter in line for line in lines):
        return 0, 0
    try:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1)
    except csv.Error:
        return 0, 0
    return max(((rows, width) for width, rows in widths.items()), default=(0, 0))


def _usual_width(header: Header, rows: Sequence[Row]) -> int:
    """How many fields a row has. It may end with a delimiter that the header lacks, or lack one."""
    last_named = max((number for number, name in enumerate(header.names, 1) if name), default=1)
    widths = Counter(
        len(row) for row in rows if len(row) >= last_named and not any(row[len(header.names) :])
    )
    if not widths:
        return len(header.names)
    [(commonest, _)] = widths.most_common(1)
    return commonest


def _plain_amounts(
    rows: Sequence[Row], names: list[str], layout: Layout, wanted: Sequence[str]
) -> list[int]:
    """The positions of columns that begin with numbers like 12.5, which the parser can convert.

    Whole numbers may be codes with leading zeros further down, so they are left as text.
    """
    if layout.decimal == ",":
        return []
    amounts = []
    columns = zip_longest(*rows, fillvalue="")
    for position, (name, cells) in enumerate(zip(names, columns, strict=False)):
        is_label = name in wanted and name not in layout.numbers
        is_plain = _PLAIN_NUMBERS.fullmatch("\0".join(cells) + "\0")
        has_decimal_point = any(
            "." in cell and not _POINT_MAY_GROUP_THOUSANDS.fullmatch(cell) for cell in cells
        )
        if is_plain and has_decimal_point and not is_label:
            amounts.append(position)
    return amounts


@dataclass(frozen=True)
class _Body:
    """The rows below a file's header. A ragged one has more or fewer fields than `width`."""

    opener: Opener
    encoding: str
    delimiter: str
    width: int
    lines_above: int

    @cached_property
    def has_quotes(self) -> bool:
        """Without any, every line is a row, which the parser finds in a fifth less time."""
        with self.opener() as file:
            return any(b'"' in block for block in iter(lambda: file.read(_SCAN_BYTES), b""))

    def parse_quickly(self, amounts: list[int]) -> pa.Table | None:
        """Parse in threads, or give None if the file is not as simple throughout as at its top.

        Threads know no row numbers.
        """
        ragged: list[arrow_csv.InvalidRow] = []
        try:
            table = self._parse(amounts, ragged, threaded=True)
        except pa.ArrowInvalid:
            return None
        return None if ragged else table

    def parse_carefully(self) -> tuple[pa.Table, list[arrow_csv.InvalidRow]]:
        """The rows of the right width, as text, and the ragged ones."""
        ragged: list[arrow_csv.InvalidRow] = []
        try:
            table = self._parse([], ragged, threaded=False)
        except pa.ArrowInvalid:
            if len(ragged) > _MOST_RAGGED_ROWS:
                raise DataError(f"row {ragged[0].number} {_describe_ragged(ragged[0])}") from None
            self.require_closed_quotes()  # PyArrow does not say which row outgrew a block
            raise
        return table, ragged

    def require_closed_quotes(self) -> None:
        """Refuse a quote that runs on to another field's, or far down the file. This is slow."""
        with io.TextIOWrapper(self.opener(), self.encoding, newline="") as file:
            reader = csv.reader(file, delimiter=self.delimiter, strict=True)
            for number in count(1):
                first_line = reader.line_num + 1
                try:
                    next(reader)
                except StopIteration:
                    return
                except csv.Error:  # within one line, as in `"Acme" Ltd`, it loses nothing
                    if reader.line_num > first_line:
                        raise DataError(f"row {number} {OPEN_QUOTE}") from None

    def _parse(
        self, amounts: list[int], ragged: list[arrow_csv.InvalidRow], *, threaded: bool
    ) -> pa.Table:
        """The rows of the right width. The others are added to `ragged`."""

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.append(row)
            return "skip" if len(ragged) <= _MOST_RAGGED_ROWS else "error"

        types = {
            str(position): pa.float64() if position in amounts else pa.string()
            for position in range(self.width)
        }
        read_options = arrow_csv.ReadOptions(
            use_threads=threaded,
            skip_rows=self.lines_above,
            column_names=list(types),
            encoding=self.encoding,
            block_size=_BLOCK_BYTES,
        )
        parse_options = arrow_csv.ParseOptions(
            delimiter=self.delimiter,
            newlines_in_values=self.has_quotes,  # or a block could end inside a value
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )
        convert_options = arrow_csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True
        )
        with self.opener() as file:
            return arrow_csv.read_csv(file, read_options, parse_options, convert_options)

    def with_ragged_rows(
        self, table: pl.DataFrame, ragged: list[arrow_csv.InvalidRow]
    ) -> tuple[pl.DataFrame, dict[int, str]]:
        """The table with the ragged rows back in their places, and by index what is wrong.

        Those that turn out to be no footnote are refused later.
        """
        pieces = []
        faults = {}
        start = 0
        for ragged_above, row in enumerate(ragged):
            index = row.number - self.lines_above - 1
            reader = csv.reader([row.text[:_LONGEST_RAGGED_ROW]], delimiter=self.delimiter)
            fields = next(reader, [])
            if len(fields) < table.width or any(field.strip() for field in fields[table.width :]):
                faults[index] = _describe_ragged(row)
            padded = [field or None for field in fields] + [None] * table.width
            end = index - ragged_above
            pieces.append(table[start:end])
            pieces.append(pl.DataFrame([padded[: table.width]], table.schema, orient="row"))
            start = end
        return pl.concat([*pieces, table[start:]], rechunk=False), faults


def _convert(column: pa.ChunkedArray) -> tuple[pl.Series, bool]:
    """A column for Polars, and whether it is sure to be tidy."""
    series = pl.Series(pl.from_arrow(column, rechunk=False))
    return series, column.type != pa.string() or all(map(_is_tidy, column.chunks))


def _may_hold_rows(column: pa.ChunkedArray, delimiter: str, width: int) -> bool:
    """Whether a cell has a line break and a row's delimiters, as it has after a stray quote."""
    if column.type != pa.string():
        return False
    for chunk in column.chunks:
        if (np.frombuffer(chunk.buffers()[2], np.uint8) == ord("\n")).any():
            cells = pl.Series(chunk)
            if (cells.str.count_matches(delimiter, literal=True) >= width - 1).any():
                return True
    return False


def _is_tidy(chunk: pa.StringArray) -> bool:
    """Whether no cell has a stray space or an accent, or is like 1.0 or 1E+11. Raw bytes tell."""
    _, offset_buffer, text_buffer = chunk.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(chunk) + 1)
    text = text_buffer.to_pybytes()
    if not text.isascii():
        return False
    may_be_space = np.frombuffer(text, np.int8) <= ord(" ")
    if may_be_space.any():
        for first_or_last_bytes in (offsets, offsets - 1):
            if may_be_space.take(first_or_last_bytes, mode="clip").any():
                return False
    # The search for a single byte is much the faster, so it goes first.
    has_point_zero = b"." in text and b".0" in text
    return not (has_point_zero or b"+" in text)


def _describe_ragged(row: arrow_csv.InvalidRow) -> str:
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
            "in Western Europe and the Americas, or utf-16 for its Unicode text. Or save the file "
            "as UTF-8, which a survey's frame and id_map must be."
        ) from None
