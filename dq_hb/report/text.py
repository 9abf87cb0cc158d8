"""Users' text, made safe for the formats that would otherwise act on it."""

import io
import re

import polars as pl


def csv(table: pl.DataFrame, *, byte_order_mark: bool = False) -> bytes:
    """CSV in which no text can be taken for a formula: such cells get a leading apostrophe."""
    text = pl.col(pl.String)
    risky = text.str.contains(r"^[=+\-@\t\r]") & text.cast(pl.Float64, strict=False).is_null()
    safe = table.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
    safe, buffer = safe.rename(lambda name: re.sub(r"^(?=[=+\-@])", "'", name)), io.BytesIO()
    safe.write_csv(buffer, include_bom=byte_order_mark)
    return buffer.getvalue()


def markdown(text: str) -> str:
    """Text that Markdown shows as it is, also inside a table."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))


def printable(text: str) -> str:
    """Text with nothing in it that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
