"""Numbers as people write them. What cannot be read is a fault, never a missing value."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from dq_hb.data.exact import fits_float, with_cells
from dq_hb.reading.cells import column_text, numbers_and_text
from dq_hb.reading.layout import NOT_APPLICABLE, Layout

_MISSING_MARKS = (
    *("", ".", "..", "...", "…", ":", "-", "--", "\u2013", "\u2014"),
    *("na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "<na>", "\\n"),
)
_LETTER = re.compile(r"[^\W\de]")  # any but the e of an exponent
_SPACE_OR_APOSTROPHE = r"[\s'\u2019]"
# The first rows mostly prove the decimal mark, which saves searching them all.
_FIRST_ROWS = 1000
# From here on, a float cannot hold every whole number.
_INEXACT_FROM = 2**53


def _number_pattern(decimal: str) -> str:
    """A pattern for a number with this decimal mark, whose digits the other mark may group."""
    separator = "," if decimal == "." else "."
    in_thousands = rf"[1-9]\d{{0,2}}([{separator}]\d{{3}})+"
    in_lakhs = rf"[1-9]\d?([{separator}]\d\d)+[{separator}]\d{{3}}"  # 12,34,567
    whole_part = rf"([0-9]+|{in_thousands}|{in_lakhs})"
    return rf"^[+-]?({whole_part}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


def _undecorated(text: pl.Series) -> pl.Series:
    """Text without currency signs and spaced thousands, and with (20) and 20- written as -20."""
    text = text.str.replace_all(r"[$€£¥]", "").str.strip_chars()
    text = text.str.replace(r"^\((.*)\)$|^(.+)-$|^[-\u2212]\s*(.+)$", "-${1}${2}${3}")
    spaced_number = rf"^[+-]?\d{{1,3}}({_SPACE_OR_APOSTROPHE}\d{{3}})+([.,]\d*)?$"
    is_spaced = text.str.contains(spaced_number).fill_null(False)
    if not is_spaced.any():
        return text
    return text.str.replace_all(_SPACE_OR_APOSTROPHE, "").zip_with(is_spaced, text)


def plain_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Text that has this decimal mark, spelt like -1234.5. It is null where it is no number."""
    digits = _undecorated(text)
    is_number = digits.str.contains(_number_pattern(decimal))
    separator = "." if decimal == "," else ","
    plain = digits.str.replace_all(separator, "", literal=True).str.replace(",", ".", literal=True)
    return pl.select(pl.when(is_number).then(plain)).to_series()


def _code_values(layout: Layout) -> dict[str, float | None]:
    """The value of every code, in lower case. It is None for missing and for "not applicable"."""
    declared = {
        code.strip().lower(): None if isinstance(meaning, str) else meaning
        for code, meaning in layout.codes.items()
    }
    return dict.fromkeys(_MISSING_MARKS) | declared


def inapplicable_rows(column: pl.Series, layout: Layout) -> pl.Series | None:
    """Whether each cell has a code for "not applicable", or None if there is no such code."""
    codes = [
        code.strip().lower() for code, meaning in layout.codes.items() if meaning == NOT_APPLICABLE
    ]
    if not codes:
        return None
    words = column_text(column).str.strip_chars().str.to_lowercase().fill_null("")
    numeric_codes = pl.Series(codes).cast(pl.Float64, strict=False).drop_nulls().implode()
    numbers = words.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return words.is_in(codes) | numbers.is_in(numeric_codes).fill_null(False)


def rows_of_words(column: pl.Series, layout: Layout) -> pl.Series:
    """The rows, of a short column, that are plainly neither numbers nor codes."""
    _, text = numbers_and_text(column)
    if text is None:
        return pl.Series(dtype=pl.UInt32)
    codes = _code_values(layout)
    words = [(cell or "").strip().lower() for cell in text.to_list()]
    rows = [row for row, word in enumerate(words) if _LETTER.search(word) and word not in codes]
    return pl.Series(rows, dtype=pl.UInt32)


@dataclass(frozen=True)
class ParsedNumbers:
    """A column read as numbers.

    Attributes:
        values: The numbers.
        faults: The rows that could not be read.
        ambiguous: Whether some of those only lack a known decimal mark.
    """

    values: pl.Series
    faults: pl.Series
    ambiguous: bool = False


@dataclass(frozen=True)
class NumberColumn:
    """One column's cells, which may be plain numbers, numbers as people write them, or codes."""

    cells: pl.Series
    layout: Layout

    @cached_property
    def _text(self) -> pl.Series:
        """The cells that the file holds as text. It is empty for a column of numbers alone."""
        _, text = numbers_and_text(self.cells)
        return pl.Series(dtype=pl.String) if text is None else text

    @cached_property
    def _plain_values(self) -> pl.Series:
        """The text as numbers, where it is as plain as 1234.5."""
        return self._text.cast(pl.Float64, strict=False)

    @cached_property
    def _rows_not_plain(self) -> pl.Series:
        if self._plain_values.null_count() == self._text.null_count():
            return pl.Series(dtype=pl.UInt32)
        return (self._plain_values.is_null() & self._text.is_not_null()).arg_true()

    @cached_property
    def _codes(self) -> dict[str, float | None]:
        return _code_values(self.layout)

    @property
    def has_commas(self) -> bool:
        rows = self._rows_not_plain
        return bool(len(rows) and self._text.gather(rows).str.contains(",", literal=True).any())

    @cached_property
    def proven_decimal(self) -> str | None:
        """The decimal mark that most of the values which allow only one mark have, if any."""
        for text in (self._text.head(_FIRST_ROWS), self._text):
            marked = _undecorated(text.filter(text.str.contains("[.,]")))
            fits_point = marked.str.contains(_number_pattern("."))
            fits_comma = marked.str.contains(_number_pattern(","))
            for_point = int((fits_point & ~fits_comma).sum())
            for_comma = int((fits_comma & ~fits_point).sum())
            if for_point != for_comma:
                return "." if for_point > for_comma else ","
        return None

    @property
    def looks_like_codes(self) -> bool:
        """Whether digits would be lost in reading it as numbers, as with a postcode."""
        if not len(self._text):
            return False
        starts_with_zero = self._text.filter(self._text.str.starts_with("0"))
        if starts_with_zero.str.contains(r"^0\d+$").any():
            return True
        largest = self._plain_values.abs().max()
        return isinstance(largest, float) and _INEXACT_FROM <= largest < float("inf")

    def parse(self, decimal: str | None) -> ParsedNumbers:
        """Read with a decimal mark. With None, a value that needs one is a fault."""
        parsed = self._parse_text(decimal)
        values = parsed.values
        numbers, _ = numbers_and_text(self.cells)
        if numbers is not None:
            if not numbers.dtype.is_integer() and fits_float(numbers):
                numbers = numbers.cast(float)
            values = numbers.cast(float).fill_null(values) if len(self._text) else numbers
        values = self._apply_numeric_codes(values)
        if values.dtype.is_float() and values.is_nan().any():
            values = values.fill_nan(None)
        return ParsedNumbers(values, parsed.faults, parsed.ambiguous)

    def _parse_text(self, decimal: str | None) -> ParsedNumbers:
        if decimal == ".":
            rows = self._rows_not_plain
        else:  # 1.234 is not as plain as it looks
            has_point = self._text.str.contains(".", literal=True)
            rows = (self._plain_values.is_null() | has_point).arg_true()
        if not len(rows):
            return ParsedNumbers(self._plain_values, faults=rows)

        text = self._text.gather(rows).fill_null("")
        digits = plain_numbers(text, decimal or ".")
        is_number = digits.is_not_null()
        ambiguous = False
        if decimal is None:
            needs_mark = is_number & text.str.contains("[.,]")
            is_number = is_number & ~needs_mark
            ambiguous = bool(needs_mark.any())
        numbers = digits.cast(pl.Float64, strict=False)

        words = text.str.strip_chars().str.to_lowercase()
        is_code = words.is_in(list(self._codes))
        meanings = words.replace_strict(self._codes, default=None, return_dtype=pl.Float64)
        values = self._plain_values.clone().scatter(rows, meanings.zip_with(is_code, numbers))
        return ParsedNumbers(values, rows.filter(~(is_code | is_number)), ambiguous)

    def _apply_numeric_codes(self, values: pl.Series) -> pl.Series:
        """Replace the codes that are themselves numbers, such as -999."""
        if not self.layout.codes:  # none of the usual marks is a number
            return values
        as_numbers = pl.Series(list(self._codes)).cast(pl.Float64, strict=False).fill_nan(None)
        pairs = zip(as_numbers, self._codes.values(), strict=True)
        codes = {code: meaning for code, meaning in pairs if code is not None}
        if not codes:
            return values
        if fits_float(values):
            return values.cast(pl.Float64).replace(codes)
        # Only the coded cells may pass through a float, which would round the others.
        rows = values.cast(pl.Float64).is_in(list(codes)).arg_true()
        meanings = values.gather(rows).cast(pl.Float64).replace(codes)
        return with_cells(values, rows.to_list(), meanings)
