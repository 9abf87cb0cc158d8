"""Users' text, made safe for the formats that would otherwise act on it."""

import io
import re
import string

import polars as pl

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
# All but the tab and the newline.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def csv(table: pl.DataFrame, *, byte_order_mark: bool = False) -> bytes:
    """CSV in which no text can be taken for a formula: such cells get a leading apostrophe."""
    text = pl.col(pl.String)
    is_number = text.cast(pl.Float64, strict=False).is_not_null()
    like_formula = text.str.contains(r"^[=+\-@\t\r]") & ~is_number
    safe = table.with_columns(pl.when(like_formula).then("'" + text).otherwise(text).name.keep())
    safe = safe.rename(lambda name: re.sub(r"^(?=[=+\-@])", "'", name))
    buffer = io.BytesIO()
    safe.write_csv(buffer, include_bom=byte_order_mark)
    return buffer.getvalue()


def markdown(text: str) -> str:
    """Text that Markdown shows as it is, also inside a table."""
    one_line = " ".join(text.split())
    return _PUNCTUATION.sub(r"\\\g<0>", one_line)


def printable(text: str) -> str:
    """Text with nothing in it that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)
