"""Numbers that a reviewer types, which may be copied from the respondents' file or from a page."""

from contextlib import suppress

import polars as pl

from dq_hb.errors import DataError, ReviewError
from dq_hb.reading.numbers import plain_numbers
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.entries import MISSING


def as_typed(text: str, archive: Archive, period: str) -> str:
    """What a reviewer typed, as `Decision.new` takes it, by the conventions of a period's file.

    Raises:
        ReviewError: The text is no number, or could be either of two.
    """
    return plain_spelling(text, _decimal_mark(archive, period))


def plain_spelling(text: str, decimal: str | None) -> str:
    """What a reviewer typed, spelt like 1234.5, or "missing".

    Our pages show numbers like 1,234.5, so that spelling is taken whatever the file's is.

    Args:
        text: What was typed.
        decimal: The file's decimal mark, or None if nothing tells.

    Raises:
        ReviewError: The text is no number, or could be either of two.
    """
    text = text.strip()
    if text.lower() == MISSING:
        return MISSING
    by_point = _read(text, ".")
    by_comma = None if decimal == "." else _read(text, ",")
    if by_point and by_comma and by_point != by_comma:
        # No page ends its decimals with a zero, so 8.200 can only be in the file's spelling.
        if decimal == "," and "." in text and by_point.endswith("0"):
            return by_comma
        whole, fraction = sorted((by_point, by_comma), key=lambda number: "." in number)
        raise ReviewError(
            f"{text!r} could be {whole} or {fraction}, as the file's decimal mark "
            f"{'is' if decimal else 'may be'} a comma and this page's is a point. "
            f"Write {whole}, or {fraction.replace('.', ',')}0."
        )
    number = by_point or by_comma
    if not number:
        example = "1234,5" if decimal == "," else "1234.5"
        raise ReviewError(f"{text!r} is no number. Write it like {example}, or write {MISSING}.")
    return number


def _read(text: str, decimal: str) -> str | None:
    number: str | None = plain_numbers(pl.Series([text]), decimal).item()
    return number


def _decimal_mark(archive: Archive, period: str) -> str | None:
    source = archive.survey.source
    if source.decimal:
        return source.decimal
    if not source.path:  # a database or an asset holds numbers, which nobody sees spelt otherwise
        return "."
    # A period can be reviewed from the store after its file has gone or been damaged.
    with suppress(DataError):
        if delivery := archive.inbox.get(period):
            return delivery.decimal
    return None
