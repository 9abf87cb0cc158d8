"""Guess how some files tell their periods apart."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

import polars as pl

from dq_hb.errors import DataError
from dq_hb.reading.header import respelling
from dq_hb.reading.reader import Sheet
from dq_hb.survey.calendar import Calendar, Frequency
from dq_hb.survey.source import Source
from dq_hb.survey.templates import PERIOD

_YEAR = r"(?:19|20)\d\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_IN_TEXT = re.compile(
    rf"(?<!\d)(?:(?:(?<![a-z]){_MONTH}|q[1-4])[-_ ]?{_YEAR}|"
    rf"{_YEAR}(?:[-_ ]?(?:q[1-4]|[wm]\d\d|{_MONTH}|\d\d(?:[-_]?\d\d)?))?)(?!\d)",
    re.IGNORECASE,
)
_COLUMNS = (
    (r"year|yr", r"month|mon|quarter|qtr|week"),
    (r"period|date|month|quarter|week",),
    (r"year|yr",),
)


def guess_periods(
    sheets: dict[Path, Sheet], folder: Path, frequency: str | None
) -> tuple[dict[str, dict[str, Any]], str, str]:
    """The settings of the source (and perhaps of the finals), the frequency, and a period."""
    paths = [Path(os.path.relpath(path, folder)) for path in sheets]
    # A late file may have too few rows to judge by, so the longest one leads.
    tables = sorted((sheet.table for sheet in sheets.values()), key=len, reverse=True)
    tables = [table.rename(respelling(table.columns, tables[0].columns)) for table in tables]
    source: dict[str, Any] = {"path": _glob(paths)}
    located = {"source": source}
    named = _templates([path.as_posix() for path in paths])
    columns = _period_columns(tables)
    several = any(table.select(columns).n_unique() > 1 for table in tables) if columns else False
    wide = {own: texts for own, texts in _templates(tables[0].columns).items() if len(texts) > 1}

    if wide and not several:
        source["wide"] = {own.replace(PERIOD, "").strip(" _-()") or "value": own for own in wide}
        texts = {text for own in wide.values() for text in own}
    elif columns and (several or len(named) != 1):
        source["period"] = columns
        texts = {text for table in tables for text in Source(**source).spellings(table)}
    elif sum(map(len, named.values())) == len(paths):
        finals = [own for own in named if re.search(r"rv\b|revis|final", own, re.IGNORECASE)]
        if len(named) > 1 and len(finals) == 1:
            located["finals"] = {"path": finals[0]}
            del named[finals[0]]
        source["path"] = _merge(list(named))
        texts = {text for own in named.values() for text in own}
    else:
        raise DataError(
            "nothing tells the periods apart. Put each file's period in its name (2021-10.csv), "
            "or in a column called period."
        )
    return located, frequency or _frequency(texts), min(texts)


def split_periods(sheets: Sequence[Sheet]) -> tuple[Calendar, dict[str, pl.DataFrame]] | None:
    """The periods inside some tables, if one of them has several, told apart by a column."""
    tables = [sheet.table for sheet in sheets]
    columns = _period_columns(tables)
    if not (columns and any(table.select(columns).n_unique() > 1 for table in tables)):
        return None
    source = Source(path="*", period=columns)
    calendar = Calendar(_frequency({text for table in tables for text in source.spellings(table)}))
    parts = [source.split(sheet, calendar) for sheet in reversed(sheets)]
    return calendar, {period: own.table for part in parts for period, own in part.items()}


def _templates(names: list[str]) -> dict[str, list[str]]:
    """Names with their last period replaced by `{period}`, and the periods that each one had."""
    templates: dict[str, list[str]] = {}
    for name in names:
        if found := list(_IN_TEXT.finditer(name)):
            template = name[: found[-1].start()] + PERIOD + name[found[-1].end() :]
            templates.setdefault(template, []).append(found[-1][0])
    return templates


def _common(texts: Collection[str]) -> str:
    """The whole words that the texts share at their ends, with * for the rest."""
    if len(set(texts)) == 1:
        return next(iter(texts))
    # A year that they happen to share would shut out next year's files.
    words = [re.findall(r"\d+|[^\W\d_]+|.", _IN_TEXT.sub("*", text)) for text in texts]
    start = _shared_start(words)
    if all(text == start for text in words):
        return "".join(start)
    end = _shared_start([text[len(start) :][::-1] for text in words])[::-1]
    return re.sub(r"\*+", "*", "".join([*start, "*", *end]))


def _shared_start(texts: list[list[str]]) -> list[str]:
    shared = takewhile(lambda words: len(set(words)) == 1, zip(*texts, strict=False))
    return [words[0] for words in shared]


def _glob(paths: list[Path]) -> str:
    if len({len(path.parts) for path in paths}) > 1:
        raise DataError("the files should be in one folder, or in folders side by side")
    return "/".join(map(_common, zip(*(path.parts for path in paths), strict=True)))


def _merge(templates: list[str]) -> str:
    before, after = zip(*(template.split(PERIOD) for template in templates), strict=True)
    return _common(before) + PERIOD + _common(after)


def _period_columns(tables: list[pl.DataFrame]) -> list[str]:
    """The columns whose names and few values suggest a period."""
    names = [name for name in tables[0].columns if all(name in table.columns for table in tables)]
    names = [name for name in names if 2 * tables[0][name].n_unique() <= len(tables[0])]
    for patterns in _COLUMNS:
        words = [
            rf"((data|ref\w*|report\w*|survey)[ _]?)?({pattern})([ _]?end\w*)?"
            for pattern in patterns
        ]
        found = [
            next((n for n in names if re.fullmatch(word, n, re.IGNORECASE)), "") for word in words
        ]
        if all(found):
            return found
    return []


def _frequency(texts: set[str]) -> Frequency:
    """The longest period that keeps the texts apart, and that they do not rule out."""
    if all(re.fullmatch(rf"(fy ?)?{_YEAR}", text, re.IGNORECASE) for text in texts):
        return "annual"
    for mark, frequency in (("q", "quarterly"), ("w", "weekly")):
        if all(re.search(rf"(?<![a-z]){mark}\d", text, re.IGNORECASE) for text in texts):
            return "quarterly" if frequency == "quarterly" else "weekly"
    monthly = Calendar("monthly")
    day_first = monthly.day_order(texts) is not False
    days = sorted({day for text in texts if (day := monthly.day(text, day_first))})
    gaps = Counter((later - earlier).days for earlier, later in pairwise(days))
    shortest = min(gaps, default=30)
    return (
        "weekly"
        if shortest < 21
        else "monthly"
        if shortest < 80
        else "quarterly"
        if shortest < 330
        else "annual"
    )
