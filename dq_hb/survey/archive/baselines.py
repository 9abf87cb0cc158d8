"""The earlier periods that one period is checked against."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.engine.edit import Edit
from dq_hb.errors import BaselineError
from dq_hb.survey.archive.archive import Archive, Inputs
from dq_hb.survey.store.schema import DECISIONS


@dataclass(frozen=True)
class Baselines:
    """By lag, the name of each earlier period that a check may read, and the tables at hand."""

    archive: Archive
    period: str
    periods: dict[int, str]
    tables: dict[int, pl.DataFrame]

    @classmethod
    def load(cls, archive: Archive, period: str, inputs: Inputs) -> Self:
        periods = {lag: archive.calendar.shift(period, -lag) for lag in archive.lags}
        entries = archive.record.rows(DECISIONS, period=list(periods.values()))
        tables = {}
        for lag, earlier in periods.items():
            if version := inputs.baselines[earlier]:
                decided = [entry for entry in entries if entry.period == earlier]
                tables[lag] = archive.baseline(earlier, version, current=period, entries=decided)
        return cls(archive, period, periods, tables)

    def panel(self, table: pl.DataFrame) -> Panel:
        archive, names = self.archive, {}
        for lag, period in self.periods.items():
            kind = "responses" if period in archive.unreviewed else "final"
            names[lag] = f"the {kind} of {period}"
        titles = {lag: archive.calendar.title(period) for lag, period in self.periods.items()}
        key = archive.survey.key
        return Panel(table, self.tables, key, name=self.period, prior_names=names, titles=titles)

    def stand_in(self, edit: Edit) -> int | None:
        """The lag that serves an edit whose own periods are not at hand."""
        if not edit.lags or self.tables.keys() & set(edit.lags):
            return None
        wanted = edit.lags[0]
        # In a survey's first year, last month must not pass for a last year that never was.
        if (
            self.periods[wanted] < self.archive.survey.first
            and max(self.tables, default=0) < wanted
        ):
            return None
        return min(self.tables, key=lambda lag: (abs(lag - wanted), -lag), default=None)

    def used_by(self, edit: Edit) -> list[str]:
        """The periods that an edit compares with, nearest first."""
        if lag := self.stand_in(edit):
            return [self.periods[lag]]
        return [self.periods[lag] for lag in edit.lags if lag in self.tables]

    def require(self, edit: Edit) -> None:
        """Refuse to run an edit whose baseline is unusable, or is owed and has no stand-in."""
        archive, used = self.archive, self.used_by(edit)
        for lag, table in self.tables.items() if edit.lags else ():
            archive.require_numbers(self.periods[lag], "final", table, edit.earlier_columns)
        for period in [] if used else (self.periods[lag] for lag in edit.lags):
            if archive.survey.expects(period):
                why = archive.unreadable.get(period, "finalise it first")
                raise BaselineError(f"the baseline, {period}, is not final: {why}")

    @property
    def awaited(self) -> list[str]:
        """The periods that the edits need most and that are not final yet."""
        lags = [lag for lag in self.archive.checks.nearest_lags if lag not in self.tables]
        return list(filter(self.archive.survey.expects, (self.periods[lag] for lag in lags)))

    @property
    def notes(self) -> list[str]:
        """Sentences on where the history is not what one would assume."""
        archive, notes = self.archive, []
        for period in self.awaited if self.tables else ():
            lag = next(lag for lag, name in self.periods.items() if name == period)
            nearest = min(self.tables, key=lambda other: (abs(other - lag), -other))
            why = f" ({archive.unreadable[period]})" if period in archive.unreadable else ""
            notes.append(
                f"{period} is not final{why}, so {self.periods[nearest]} serves in its place. "
                f"{self.period} is checked again once it is."
            )
        early = sorted(name for name in self.periods.values() if name < archive.survey.first)
        if unreviewed := [name for name in early if name in archive.unreviewed]:
            span = " to ".join(dict.fromkeys([unreviewed[0], unreviewed[-1]]))
            notes.append(f"The history from before the start, {span}, is unreviewed.")
        notes += [
            f"{name} is left out of the history: {archive.unreadable[name]}"
            for name in early
            if name in archive.unreadable
        ]
        return notes
