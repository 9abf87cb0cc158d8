"""What a user can declare about a file, and the limits on its size."""

import codecs
from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from dq_hb.engine.model import EMPTY, Converted, Model, Several, as_sequence, default

MAX_BYTES = 4 * 2**30
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_COLUMNS = 16_384
# A compressed file may grow to this size, or by this factor if that is more.
EXPANDED_BYTES = 64 * 2**20
EXPANSION = 200
# The header must be within this many rows of the top.
TOP_ROWS = 200
NOT_APPLICABLE = "not applicable"
# What a code stands for. None is a missing value.
Meaning = float | Literal["not applicable"] | None


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"{name!r} is no known encoding. Try cp1252 or utf-16.") from None


def _listed_codes_mean_missing(codes: object) -> object:
    if not isinstance(codes, list | tuple):
        return codes
    if not all(isinstance(code, Hashable) for code in codes):
        raise ValueError("a code is a number or text")
    return dict.fromkeys(codes)


def _tab_by_name(delimiter: object) -> object:
    if delimiter == "\0":
        raise ValueError("the null character cannot separate fields")
    return "\t" if delimiter in ("tab", "\\t") else delimiter


def _lone_name_unwrapped(sheet: object) -> object:
    names = as_sequence(sheet)
    return names if len(names) > 1 else next(iter(names), None)


_Sheet = Annotated[str | tuple[str, ...] | None, BeforeValidator(_lone_name_unwrapped)]
_Character = Annotated[str, Field(min_length=1, max_length=1)]
_Delimiter = Annotated[_Character | None, BeforeValidator(_tab_by_name)]
_Codes = Annotated[dict[str, Meaning], BeforeValidator(_listed_codes_mean_missing)]


class Long(Model):
    """The two columns of a long table, which has a row for each unit and item.

    Attributes:
        item: The column that says what a row is about. Each of its values becomes a column.
        value: The column that fills those.
    """

    item: str = Field(kw_only=False)
    value: str = Field(kw_only=False)

    def model_post_init(self, context: Any, /) -> None:
        if self.item == self.value:
            raise ValueError("item and value must be different columns")


def _pair_as_long(long: object) -> object:
    return Long(*long) if isinstance(long, tuple) else long


_Long = Annotated[Long | None, BeforeValidator(_pair_as_long)]


class Layout(Model):
    """How to read a file. Nothing is needed unless the file is ambiguous.

    Attributes:
        sheet: The sheet of a workbook, or the file in a zip archive. Where its name differs between
            files, list the names, or write `*` for any text. A hidden sheet must be named in full.
        header_row: The first row of the header, counting from 1.
        header_rows: How many rows the header has.
        rename: New names for columns. A name that a file lacks is passed over.
        delimiter: The character that separates the fields of a text file, or "tab".
        encoding: The encoding of a text file, such as cp1252 or utf-16. Any but UTF-8 also
            overrules the one that a SAS, Stata or SPSS file states.
        decimal: The decimal mark, for a file whose numbers do not settle it.
        codes: What text in a number column means: a number, None for missing, or "not applicable".
            A list makes each entry mean missing.
        numbers: Columns that must be numbers, whatever they look like. An item of a long table
            that is listed here is blank if no row has it.
        day_first: Whether 01/02/2021 is in February.
        long: For a table with a row for each unit and item, the columns that hold the item and
            its value, such as `{"item": "variable", "value": "amount"}`. The items become columns.
    """

    sheet: Converted[_Sheet, str | int | Sequence[str | int] | None] = default(None)
    header_row: int | None = Field(default=None, ge=1, le=TOP_ROWS)
    header_rows: int | None = Field(default=None, ge=1, le=10)
    rename: dict[str, str] = Field(default_factory=dict)
    delimiter: _Delimiter = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    decimal: Literal[".", ","] | None = None
    codes: Converted[_Codes, Mapping[Any, Meaning] | Sequence[str | float]] = default(
        Field(default_factory=dict)
    )
    numbers: Several[str] = EMPTY
    day_first: bool | None = None
    long: Converted[_Long, Long | Mapping[str, str] | tuple[str, str] | None] = default(None)

    @property
    def sheets(self) -> tuple[str, ...]:
        """The names and patterns under `sheet`."""
        return tuple(as_sequence(self.sheet or None))
