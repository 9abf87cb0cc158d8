"""The earlier periods that one period is checked against."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.engine.edit import Edit
from dq_hb.errors import BaselineError
from dq_hb.survey.archive.archive import Archive, Inputs
from dq_hb.survey.store.entries import Entries


@dataclass(frozen=True)
class Baselines:
    """The earlier periods that a check may read.

    Attributes:
        archive: Where they come from.
        period: The period that is being checked.
        periods: The name of each earlier period, by lag.
        tables: The table of each one that is at hand, by lag.
        decisions: Each one's decisions, by its name.
    """

    archive: Archive
    period: str
    periods: dict[int, str]
    tables: dict[int, pl.DataFrame]
    decisions: dict[str, Entries]

    @classmethod
    def load(cls, archive: Archive, period: str, inputs: Inputs) -> Self:
        """Read the versions that `inputs` names."""
        periods = {lag: archive.calendar.shift(period, -lag) for lag in archive.lags}
        decisions = archive.record.decisions_in(list(periods.values()))
        tables = {}
        for lag, earlier in periods.items():
            if version := inputs.baselines[earlier]:
                decided = decisions[earlier]
                tables[lag] = archive.baseline(earlier, version, current=period, entries=decided)
        return cls(archive, period, periods, tables, decisions)

    def panel(self, table: pl.DataFrame) -> Panel:
        """A table of the current period, with these baselines as its history."""
        archive = self.archive
        names = {}
        for lag, period in self.periods.items():
            kind = "responses" if period in archive.unreviewed else "final"
            names[lag] = f"the {kind} of {period}"
        titles = {lag: archive.calendar.title(period) for lag, period in self.periods.items()}
        key = archive.survey.key
        return Panel(table, self.tables, key, name=self.period, prior_names=names, titles=titles)

    def stand_in(self, edit: Edit) -> int | None:
        """The lag that serves an edit if none of the periods that it asks for is at hand."""
        if not edit.lags or not self.tables:
            return None
        if any(lag in self.tables for lag in edit.lags):
            return None
        wanted = edit.lags[0]
        # In a survey's first year, last month must not pass for a last year that never was.
        if self.periods[wanted] < self.archive.survey.first and max(self.tables) < wanted:
            return None
        return self._nearest_at_hand(wanted)

    def _nearest_at_hand(self, wanted: int) -> int:
        """The lag with a table that is nearest to the wanted one. A tie goes to the older."""
        return min(self.tables, key=lambda lag: (abs(lag - wanted), -lag))

    def used_by(self, edit: Edit) -> list[str]:
        """The periods that an edit compares with, nearest first."""
        if stand_in := self.stand_in(edit):
            return [self.periods[stand_in]]
        return [self.periods[lag] for lag in edit.lags if lag in self.tables]

    def require(self, edit: Edit) -> None:
        """Refuse to run an edit whose baseline is unusable, or is owed and has no stand-in."""
        if not edit.lags:
            return
        archive = self.archive
        for lag, table in self.tables.items():
            archive.require_numbers(self.periods[lag], "final", table, edit.earlier_columns)
        if self.used_by(edit):
            return
        for lag in edit.lags:
            period = self.periods[lag]
            if archive.survey.expects(period):
                why = archive.unreadable.get(period, "finalise it first")
                raise BaselineError(f"the baseline, {period}, is not final: {why}")

    @property
    def awaited(self) -> list[str]:
        """The periods that the edits need most and that are not final yet."""
        return [self.periods[lag] for lag in self._awaited_lags]

    @property
    def _awaited_lags(self) -> list[int]:
        return [
            lag
            for lag in self.archive.checks.nearest_lags
            if lag not in self.tables and self.archive.survey.expects(self.periods[lag])
        ]

    @property
    def notes(self) -> list[str]:
        """Sentences on where the history is not what one would assume."""
        return [*self._notes_on_stand_ins(), *self._notes_on_early_history()]

    def _notes_on_stand_ins(self) -> list[str]:
        if not self.tables:
            return []
        unreadable = self.archive.unreadable
        notes = []
        for lag in self._awaited_lags:
            period = self.periods[lag]
            stand_in = self.periods[self._nearest_at_hand(lag)]
            why = f" ({unreadable[period]})" if period in unreadable else ""
            notes.append(
                f"{period} is not final{why}, so {stand_in} serves in its place. "
                f"{self.period} is checked again once it is."
            )
        return notes

    def _notes_on_early_history(self) -> list[str]:
        """Sentences on the periods before the survey's start."""
        archive = self.archive
        early = sorted(period for period in self.periods.values() if period < archive.survey.first)
        unreviewed = [period for period in early if period in archive.unreviewed]
        notes = []
        if unreviewed:
            first, last = unreviewed[0], unreviewed[-1]
            span = first if first == last else f"{first} to {last}"
            notes.append(f"The history from before the start, {span}, is unreviewed.")
        for period in early:
            if period in archive.unreadable:
                notes.append(f"{period} is left out of the history: {archive.unreadable[period]}")
        return notes
