"""Which of a table's columns a pattern stands for, and what is reported in place of a lost one."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from enum import Enum, auto
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.data.table import Table
from dq_hb.engine.edit import WILDCARD, Across, Edit
from dq_hb.engine.judgement import Judgement
from dq_hb.errors import DataError, listing

# How many rows tell numbers from words, where a table is too large to fetch.
SAMPLE_ROWS = 1000
# A number as people write it, whether or not the table's reader could make it out.
_LIKE_A_NUMBER = r"^[\s(+\-\u2212$€£¥]*[\d.,'\s]*\d[.,]?([eE][+-]?\d+)?[\s)%$€£¥-]*$"


class Unmatched(Edit):
    """Stands for a pattern that matches nothing, so that its entry cannot pass."""

    pattern: str
    passed_over: tuple[str, ...]

    @property
    def subject(self) -> str:
        return ""

    @property
    def number_columns(self) -> tuple[str, ...]:
        return ()

    def describe(self) -> str:
        return f"Some column of numbers must match {self.pattern}"

    def error(self, table_name: str) -> DataError:
        message = f"{table_name} has no column of numbers that matches {self.pattern!r}."
        if self.passed_over:
            message += f" Text, or not to be judged: {listing(self.passed_over)}."
        return DataError(message)

    def judge(self, panel: Panel) -> Judgement:
        raise self.error(panel.table.name)


class Vanished(Edit):
    """Stands for a column that a pattern matched in the period before, and that is gone."""

    judges_delivery: ClassVar[bool] = True
    judges_blanks: ClassVar[bool] = True

    column: str
    last_seen: str

    @property
    def subject(self) -> str:
        return self.column

    @property
    def subjects(self) -> tuple[str, ...]:
        return ()

    @property
    def number_columns(self) -> tuple[str, ...]:
        return ()

    def describe(self) -> str:
        return f"The column {self.column} must still be there"

    def judge(self, panel: Panel) -> Judgement:
        failure = f"The column {self.column} had numbers in {self.last_seen}, and is gone."
        return replace(Judgement.of(np.full(len(panel), np.nan), flagged={}), failure=failure)


class Resolution(NamedTuple):
    """What an entry stands for in one table.

    Attributes:
        edits: By column, its edit. A pattern that matches nothing has an `Unmatched`.
        text: The columns that fit a pattern by name, but hold words.
    """

    edits: dict[str, Edit]
    text: list[str]


def fits(name: str, patterns: Iterable[str]) -> bool:
    """Whether a name fits any of some patterns. As in a file's header, case does not count."""
    return any(
        re.fullmatch(".*".join(map(re.escape, pattern.split(WILDCARD))), name, re.I | re.S)
        for pattern in patterns
    )


def resolve(across: Across, panel: Panel, ignore: Collection[str]) -> Resolution:
    """The edits for the columns that an entry names, and for those that its patterns match."""
    table = panel.table
    lag, before = next(iter(panel.earlier(panel.nearest_lags()).items()), (0, None))
    names = list(dict.fromkeys([*table.columns, *(before.columns if before else [])]))
    reserved = {*ignore, *panel.key, *across.label_columns, *across.number_columns}
    reserved |= {*provenance.markers(names), provenance.exclusion_marker()}
    edits = {name: across.edit.for_column(name) for name in across.subjects}
    text = []
    for pattern in across.patterns:
        fitting = [name for name in names if fits(name, [pattern])]
        for name in fitting:
            if name in reserved or fits(name, across.except_columns):
                continue
            earlier = _contents(before, name) if before else _Contents.ABSENT
            if not table.has(name):
                if earlier is _Contents.NUMBERS:
                    edits[name] = Vanished(column=name, last_seen=panel.title(lag))
            elif _is_figure(_contents(table, name), earlier):
                edits[name] = across.edit.for_column(name)
            else:
                text.append(name)
        present = tuple(filter(table.has, fitting))
        if edits.keys().isdisjoint(present):
            edits[pattern] = Unmatched(pattern=pattern, passed_over=present)
    return Resolution(edits, list(dict.fromkeys(text)))


class _Contents(Enum):
    ABSENT = auto()
    BLANK = auto()
    NUMBERS = auto()
    WORDS = auto()


def _contents(table: Table, name: str) -> _Contents:
    """What a column is meant to hold. Numbers with stray text among them are still numbers."""
    if not table.has(name):
        return _Contents.ABSENT
    cells = table.labels([name]).to_series().drop_nulls()
    if cells.is_empty():
        return _Contents.BLANK
    if cells.dtype != pl.String:
        return _Contents.NUMBERS if cells.dtype.is_numeric() else _Contents.WORDS
    is_number = cells.str.contains(_LIKE_A_NUMBER)
    # A code such as W may fill most of a column of numbers, but there are few different codes.
    is_numbers = is_number.sum() >= cells.filter(~is_number).n_unique()
    return _Contents.NUMBERS if is_numbers else _Contents.WORDS


def _is_figure(now: _Contents, earlier: _Contents) -> bool:
    """Whether to judge a column. One that is spoilt by text is, so that its check says so."""
    if now is _Contents.BLANK:
        return earlier is not _Contents.WORDS
    return _Contents.NUMBERS in (now, earlier)
