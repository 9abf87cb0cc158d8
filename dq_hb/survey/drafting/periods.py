"""Guess how some files tell their periods apart."""

import os
import re
from collections.abc import Collection, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple

import polars as pl

from dq_hb.errors import DataError
from dq_hb.reading.header import respelling
from dq_hb.reading.reader import Sheet
from dq_hb.survey.calendar import Calendar, Frequency
from dq_hb.survey.source import Source
from dq_hb.survey.templates import PERIOD, WORD

_YEAR = r"(?:19|20)\d\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_LAST = rf"(?:(?<![a-z]){_MONTH}|q[1-4])[-_ ]?{_YEAR}"
_YEAR_FIRST = rf"{_YEAR}(?:[-_ ]?(?:q[1-4]|[wm]\d\d|{_MONTH}|\d\d(?:[-_]?\d\d)?))?"
_PERIOD_IN_NAME = re.compile(rf"(?<!\d)(?:{_YEAR_LAST}|{_YEAR_FIRST})(?!\d)", re.IGNORECASE)
_FINALS_NAME = re.compile(r"rv\b|revis|final", re.IGNORECASE)
# The sets of columns that may hold a period, the most precise first.
_PERIOD_COLUMNS = (
    ("year|yr", "month|mon", "day"),
    ("year|yr", "month|mon|quarter|qtr|week"),
    ("period|date|month|quarter|week",),
    ("year|yr",),
    ("day|dt|ds|timestamp|time_period",),
)
# Dates that are usually fewer days apart than this are days. One close pair may be a late return.
_DAILY_DAYS_APART = 4
# Dates that are fewer days apart than this rule out any longer period.
_DAYS_APART: dict[Frequency, int] = {"weekly": 21, "monthly": 80, "quarterly": 330}


class PeriodGuess(NamedTuple):
    """How some files seem to tell their periods apart.

    Attributes:
        source: The settings of the survey's source.
        finals_path: The path of the finals, if some files look like them.
        frequency: How long a period seems to be.
        example: One period, as the files spell it.
    """

    source: dict[str, Any]
    finals_path: str | None
    frequency: Frequency
    example: str


def guess_periods(sheets: dict[Path, Sheet], folder: Path) -> PeriodGuess:
    """Look for periods in the headers, in a column, and in the files' paths from `folder`."""
    paths = [Path(os.path.relpath(path, folder)) for path in sheets]
    # A late file may have too few rows to judge by, so the longest one leads.
    tables = sorted((sheet.table for sheet in sheets.values()), key=len, reverse=True)
    tables = [table.rename(respelling(table.columns, tables[0].columns)) for table in tables]
    in_paths = _templates([path.as_posix() for path in paths])
    in_headers = {
        template: texts
        for template, texts in _templates(tables[0].columns).items()
        if len(texts) > 1
    }
    columns = _period_columns(tables)
    rows_differ = _has_several_periods(tables, columns)
    every_path_has_period = sum(map(len, in_paths.values())) == len(paths)

    source: dict[str, Any] = {"path": _glob(paths)}
    finals_path = None
    if in_headers and not rows_differ:
        source["wide"] = {_figure_name(template): template for template in in_headers}
        texts = set().union(*in_headers.values())
    elif columns and (rows_differ or len(in_paths) != 1):
        source["period"] = columns
        texts = _period_texts(Source(**source), tables)
    elif every_path_has_period:
        finals = [template for template in in_paths if _FINALS_NAME.search(template)]
        if len(in_paths) > 1 and len(finals) == 1:
            [finals_path] = finals
            del in_paths[finals_path]
        source["path"] = _common_template(list(in_paths))
        texts = set().union(*in_paths.values())
    else:
        raise DataError(
            "nothing tells the periods apart. Put each file's period in its name (2021-10.csv), "
            "or in a column called period."
        )
    return PeriodGuess(source, finals_path, _frequency(texts), example=min(texts))


def split_periods(sheets: Sequence[Sheet]) -> tuple[Calendar, dict[str, Sheet]] | None:
    """The periods inside some sheets, if one of them has several, told apart by a column.

    A period that is in several sheets is taken from the first.
    """
    tables = [sheet.table for sheet in sheets]
    columns = _period_columns(tables)
    if not _has_several_periods(tables, columns):
        return None
    source = Source(path="*", period=columns)
    calendar = Calendar(_frequency(_period_texts(source, tables)))
    periods: dict[str, Sheet] = {}
    for sheet in reversed(sheets):
        periods |= source.split(sheet, calendar)
    return calendar, periods


def _has_several_periods(tables: list[pl.DataFrame], columns: list[str]) -> bool:
    return bool(columns) and any(table.select(columns).n_unique() > 1 for table in tables)


def _period_texts(source: Source, tables: list[pl.DataFrame]) -> set[str]:
    return {text for table in tables for text in source.period_texts(table)}


def _templates(names: list[str]) -> dict[str, list[str]]:
    """Names with their last period replaced by `{period}`, and the periods that each one had."""
    templates: dict[str, list[str]] = {}
    for name in names:
        if periods := list(_PERIOD_IN_NAME.finditer(name)):
            last = periods[-1]
            template = name[: last.start()] + PERIOD + name[last.end() :]
            templates.setdefault(template, []).append(last.group())
    return templates


def _figure_name(header_template: str) -> str:
    return header_template.replace(PERIOD, "").strip(" _-()") or "value"


def without_periods(text: str) -> str:
    """A name with * in place of each period in it."""
    return _PERIOD_IN_NAME.sub("*", text)


def common_pattern(texts: Collection[str]) -> str:
    """The whole words that the texts share at their ends, with * for the rest."""
    if len(set(texts)) == 1:
        return next(iter(texts))
    # A year that they happen to share would shut out next year's files.
    word_lists = [WORD.findall(without_periods(text)) for text in texts]
    start = _shared_start(word_lists)
    if all(words == start for words in word_lists):
        return "".join(start)
    rests_backwards = [words[len(start) :][::-1] for words in word_lists]
    end = reversed(_shared_start(rests_backwards))
    return re.sub(r"\*+", "*", "".join([*start, "*", *end]))


def _shared_start(word_lists: list[list[str]]) -> list[str]:
    shared = takewhile(lambda words: len(set(words)) == 1, zip(*word_lists, strict=False))
    return [words[0] for words in shared]


def _glob(paths: list[Path]) -> str:
    """One pattern that matches all of the paths."""
    if len({len(path.parts) for path in paths}) > 1:
        raise DataError("the files should be in one folder, or in folders side by side")
    levels = zip(*(path.parts for path in paths), strict=True)
    return "/".join(common_pattern(names) for names in levels)


def _common_template(templates: list[str]) -> str:
    before, after = zip(*(template.split(PERIOD) for template in templates), strict=True)
    return common_pattern(before) + PERIOD + common_pattern(after)


def _period_columns(tables: list[pl.DataFrame]) -> list[str]:
    """The columns whose names and few values suggest a period."""
    first = tables[0]
    names = [name for name in first.columns if all(name in table.columns for table in tables)]
    names = [name for name in names if first[name].n_unique() <= len(first) / 2]
    for patterns in _PERIOD_COLUMNS:
        matches = [_names_like(pattern, names) for pattern in patterns]
        if all(matches):
            return [matching[0] for matching in matches]
    return []


def _names_like(pattern: str, names: list[str]) -> list[str]:
    """The names that are such a word, perhaps dressed as in "Report month" or "Week ending"."""
    dressed = rf"((data|ref\w*|report\w*|survey)[ _]?)?({pattern})([ _]?end\w*)?"
    return [name for name in names if re.fullmatch(dressed, name, re.IGNORECASE)]


def _frequency(texts: set[str]) -> Frequency:
    """The longest period that keeps the texts apart, and that they do not rule out."""
    if all(re.fullmatch(rf"(fy ?)?{_YEAR}", text, re.IGNORECASE) for text in texts):
        return "annual"
    if all(re.search(r"(?<![a-z])q\d", text, re.IGNORECASE) for text in texts):
        return "quarterly"
    if all(re.search(r"(?<![a-z])w\d", text, re.IGNORECASE) for text in texts):
        return "weekly"
    monthly = Calendar("monthly")
    day_first = monthly.day_order(texts) is not False
    days = sorted({day for text in texts if (day := monthly.day(text, day_first))})
    if len(days) < 2:
        return "monthly"
    gaps = [(later - earlier).days for earlier, later in pairwise(days)]
    if median_high(gaps) < _DAILY_DAYS_APART:
        return "daily"
    for frequency, days_apart in _DAYS_APART.items():
        if min(gaps) < days_apart:
            return frequency
    return "annual"
