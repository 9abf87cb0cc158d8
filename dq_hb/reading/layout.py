"""What a user can declare about a file, and the limits on its size."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from dq_hb.engine.model import EMPTY, Model, Several

MAX_BYTES = 4 * 2**30
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_COLUMNS = 16_384
# A compressed file may grow to this size, or by this factor if that is more.
EXPANDED_BYTES, EXPANSION = 64 * 2**20, 200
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


def _missing_codes(codes: Any) -> Any:
    return dict.fromkeys(codes) if isinstance(codes, list | tuple) else codes


def _tab(delimiter: Any) -> Any:
    return "\t" if delimiter in ("tab", "\\t") else delimiter


class Layout(Model):
    """How to read a file. Nothing is needed unless the file is ambiguous.

    Attributes:
        sheet: The sheet of a workbook, or the file in a zip archive.
        header_row: The first row of the header, counting from 1.
        header_rows: How many rows the header has.
        rename: New names for columns. A name that a file lacks is passed over.
        delimiter: What separates the fields of a text file.
        encoding: The encoding of a text file.
        decimal: The decimal mark.
        codes: What text in a number column means: a number, None for missing, or "not applicable".
            A list makes each entry mean missing.
        numbers: Columns that must be numbers, whatever they look like.
        day_first: Whether 01/02/2021 is in February.
    """

    sheet: str | None = None
    header_row: int | None = Field(default=None, ge=1, le=TOP_ROWS)
    header_rows: int | None = Field(default=None, ge=1, le=10)
    rename: dict[str, str] = Field(default_factory=dict)
    delimiter: Annotated[str | None, BeforeValidator(_tab), Field(min_length=1, max_length=1)] = (
        None
    )
    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    decimal: Literal[".", ","] | None = None
    codes: Annotated[dict[str, Meaning], BeforeValidator(_missing_codes)] = Field(
        default_factory=dict
    )
    numbers: Several[str] = EMPTY
    day_first: bool | None = None
