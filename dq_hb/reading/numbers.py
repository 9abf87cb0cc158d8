"""Numbers as people write them. What cannot be read is a fault, never a missing value."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from dq_hb.data.exact import fits_float, with_cells
from dq_hb.reading.cells import split, text_of
from dq_hb.reading.layout import NOT_APPLICABLE, Layout

MISSING = (
    *("", ".", "..", "...", "…", ":", "-", "--", "\u2013", "\u2014"),
    *("na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "<na>", "\\n"),
)
_LETTER = re.compile(r"[^\W\de]")  # but for the e of an exponent
_SPACE = r"[\s'\u2019]"


def _pattern(decimal: str) -> str:
    """A number with this decimal mark, whose thousands the other mark may separate."""
    other = "," if decimal == "." else "."
    grouped = rf"[1-9]\d{{0,2}}([{other}]\d{{3}})+|[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}}"
    return rf"^[+-]?(([0-9]+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


def _bare(text: pl.Series) -> pl.Series:
    """Without currency signs and spaced thousands, and with the sign in front."""
    text = text.str.replace_all(r"[$€£¥]", "").str.strip_chars()
    text = text.str.replace(r"^\((.*)\)$|^(.+)-$|^[-\u2212]\s*(.+)$", "-${1}${2}${3}")
    spaced = text.str.contains(rf"^[+-]?\d{{1,3}}({_SPACE}\d{{3}})+([.,]\d*)?$").fill_null(False)
    return text.str.replace_all(_SPACE, "").zip_with(spaced, text) if spaced.any() else text


def _codes(layout: Layout) -> dict[str, float | None]:
    declared = {
        code.strip().lower(): None if isinstance(meaning, str) else meaning
        for code, meaning in layout.codes.items()
    }
    return dict.fromkeys(MISSING) | declared


def inapplicable_rows(column: pl.Series, layout: Layout) -> pl.Series | None:
    """Whether each cell has a code for "not applicable", or None if there is no such code."""
    codes = [
        code.strip().lower() for code, means in layout.codes.items() if means == NOT_APPLICABLE
    ]
    if not codes:
        return None
    words = text_of(column).str.strip_chars().str.to_lowercase().fill_null("")
    numbers = pl.Series(codes).cast(pl.Float64, strict=False).drop_nulls().implode()
    as_numbers = words.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return words.is_in(codes) | as_numbers.is_in(numbers).fill_null(False)


def wordy_rows(column: pl.Series, layout: Layout) -> pl.Series:
    """The rows, of a short column, that are plainly neither numbers nor codes."""
    text, codes = split(column)[1], _codes(layout)
    words = [(cell or "").strip().lower() for cell in ([] if text is None else text.to_list())]
    rows = [n for n, word in enumerate(words) if _LETTER.search(word) and word not in codes]
    return pl.Series(rows, dtype=pl.UInt32)


@dataclass(frozen=True)
class Reading:
    """A column's numbers, the rows that could not be read, and why not."""

    values: pl.Series
    faults: pl.Series
    ambiguous: bool = False


class NumberColumn:
    """One column's cells, sorted into plain numbers, codes, and the rest."""

    def __init__(self, column: pl.Series, layout: Layout) -> None:
        self._native, text = split(column)
        self._text = pl.Series(dtype=pl.String) if text is None else text
        self._plain = self._text.cast(pl.Float64, strict=False)
        self._codes = _codes(layout)

    @cached_property
    def _odd(self) -> pl.Series:
        """Rows whose text is no plain number."""
        if self._plain.null_count() == self._text.null_count():
            return pl.Series(dtype=pl.UInt32)
        return (self._plain.is_null() & self._text.is_not_null()).arg_true()

    @cached_property
    def has_commas(self) -> bool:
        return bool(self._text.gather(self._odd).str.contains(",", literal=True).any())

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the column's own values prove, if any."""
        for text in (self._text.head(1000), self._text):
            bare = _bare(text.filter(text.str.contains("[.,]")))
            point, comma = (bare.str.contains(_pattern(mark)) for mark in ".,")
            votes = int((point & ~comma).sum()) - int((comma & ~point).sum())
            if votes:
                return "." if votes > 0 else ","
        return None

    def read(self, decimal: str | None) -> Reading:
        """Read with a decimal mark. With None, a value that needs one is a fault."""
        rows = self._odd
        if decimal != ".":
            rows = (self._plain.is_null() | self._text.str.contains(".", literal=True)).arg_true()
        values, faults, ambiguous = self._plain, rows.clear(), False
        if len(rows):
            text = self._text.gather(rows).fill_null("")
            words, bare = text.str.strip_chars().str.to_lowercase(), _bare(text)
            coded = words.is_in(list(self._codes))
            valid = bare.str.contains(_pattern(decimal or "."))
            if decimal is None:
                unsure = valid & bare.str.contains("[.,]")
                valid, ambiguous = valid & ~unsure, bool(unsure.any())
            bare = bare.str.replace_all("." if decimal == "," else ",", "", literal=True)
            parsed = bare.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            meant = words.replace_strict(self._codes, default=None, return_dtype=pl.Float64)
            values = values.clone().scatter(rows, meant.zip_with(coded, parsed))
            faults = rows.filter(~(coded | valid))
        if self._native is not None:
            native = self._native
            if not native.dtype.is_integer() and fits_float(native):
                native = native.cast(float)
            values = native.cast(float).fill_null(values) if len(self._text) else native
        return Reading(self._decoded(values), faults, ambiguous)

    def _decoded(self, values: pl.Series) -> pl.Series:
        """Apply the codes that are themselves numbers, such as -999."""
        codes = pl.Series(list(self._codes)).cast(pl.Float64, strict=False).fill_nan(None)
        pairs = zip(codes, self._codes.values(), strict=True)
        if numeric := {code: value for code, value in pairs if code is not None}:
            if fits_float(values):
                values = values.cast(pl.Float64).replace(numeric)
            else:
                rows = values.cast(pl.Float64).is_in(list(numeric)).arg_true()
                meant = values.gather(rows).cast(pl.Float64).replace(numeric)
                values = with_cells(values, rows.to_list(), meant)
        return (
            values.fill_nan(None) if values.dtype.is_float() and values.is_nan().any() else values
        )

    @property
    def looks_like_codes(self) -> bool:
        """Whether digits would be lost in reading it as numbers, as with a postcode."""
        padded = self._text.filter(self._text.str.starts_with("0")).str.contains(r"^0\d+$").any()
        largest = self._plain.abs().max()
        return bool(padded) or (isinstance(largest, float) and 2**53 <= largest < float("inf"))
