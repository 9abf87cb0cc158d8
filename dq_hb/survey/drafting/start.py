"""Guess the period at which a survey should start."""

from statistics import median
from typing import NamedTuple

import polars as pl

from dq_hb.errors import counted
from dq_hb.survey.calendar import Calendar

# A period is mostly blank if under this share of the usual number of units has a figure. The usual
# number is that of so many latest periods.
_FILLED_SHARE = 0.5
_LATEST_PERIODS = 5
# Until the edits have seen each day of the week twice, a weekend may look like a bad delivery.
_DAYS_OF_HISTORY = 15


class Start(NamedTuple):
    """Where a survey's data starts, and where its editing does.

    Attributes:
        first_filled: The first period that is not mostly blank.
        first_edited: The first period to edit. Those before it are only history.
        notes: Why that is not the very first period, if it is not.
    """

    first_filled: str
    first_edited: str
    notes: list[str]


def guess_start(tables: dict[str, pl.DataFrame], figures: list[str], calendar: Calendar) -> Start:
    """Pass over early periods that are mostly blank, and leave the edits enough history."""
    answering = {period: _units_with_a_figure(table, figures) for period, table in tables.items()}
    usual = median(list(answering.values())[-_LATEST_PERIODS:])
    first = next(period for period, units in answering.items() if units >= _FILLED_SHARE * usual)
    blank = [units for period, units in answering.items() if period < first]
    filled = [period for period in tables if period >= first]

    # Against a mostly blank period, nearly every unit would be flagged as a newcomer.
    history = 1 if blank else 0
    if calendar.frequency == "daily":
        history = _DAYS_OF_HISTORY
    earliest = calendar.shift(first, history)
    start = next((period for period in filled if period >= earliest), filled[-1])

    notes = []
    if blank:
        notes.append(
            f"The data really starts at {first}. Before that, no period has figures for more than "
            f"{counted(max(blank), 'unit')}, where {usual:,.0f} are usual now."
        )
    if start > first:
        notes.append(f"Editing starts at {start}, so that the edits have a history to go by.")
    return Start(first, start, notes)


def _units_with_a_figure(table: pl.DataFrame, figures: list[str]) -> int:
    is_filled = [table[name].is_not_null() for name in figures if name in table.columns]
    return int(pl.select(pl.any_horizontal(False, *is_filled).sum()).item())
