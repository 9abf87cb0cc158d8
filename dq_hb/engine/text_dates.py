"""Dates and times that a file holds as text."""

import re
from contextlib import suppress
from datetime import datetime

import polars as pl

from dq_hb.errors import DataError

ISO_DATE = r"^\s*\d{4}-\d\d-\d\d([ T]\d|\s*$)"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}|[A-Za-z]{3,9} \d\d?,? \d{4}"
)
ANY_DATE = rf"^\s*({_DAY})(?:[ T](\d\d?:.*?))?\s*$"
_PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def read_dates(texts: list[str]) -> list[datetime | None]:
    """Each text's moment, or None. The texts together must settle whether the day comes first."""
    day_first = [_read(text, "%d %m %Y") for text in texts]
    series = pl.Series(texts, dtype=pl.String)
    if not series.str.contains(r"^\s*\d\d?[-/]\d\d?[-/]").any():
        return day_first
    month_first = [_read(text, "%m %d %Y") for text in texts]
    if day_first.count(None) != month_first.count(None):
        return min(day_first, month_first, key=lambda moments: moments.count(None))
    for text, by_day, by_month in zip(texts, day_first, month_first, strict=True):
        if by_day != by_month:
            raise DataError(
                f"nothing tells the day from the month in {text!r}. Write dates as 2020-01-31."
            )
    return day_first


def _read(text: str, numeric_format: str) -> datetime | None:
    if not (match := re.match(ANY_DATE, text)):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip())
    words = " ".join(re.findall(r"\w+", match[1]))
    clock = re.sub(r"^(\d):", r"0\1:", match[2] or "00:00")
    for day_format in (numeric_format, *_PLAIN_FORMATS):
        with suppress(ValueError):
            day = datetime.strptime(words, day_format).date()
            return datetime.fromisoformat(f"{day} {clock}")
    return None
