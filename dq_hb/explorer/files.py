"""A period from files that belong to no survey."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import polars as pl

from dq_hb.data.table import as_text, unit_name
from dq_hb.engine.check import Check
from dq_hb.errors import DataError, listing
from dq_hb.explorer.dataset import MOST_LAGS, Dataset, Earlier
from dq_hb.reading.guessing.columns import guess_key, guess_label, guess_measures
from dq_hb.reading.header import respelling
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import Sheet, read_table
from dq_hb.reading.workbook import SeveralSheetsError
from dq_hb.survey.archive.entries import Cell, Entry
from dq_hb.survey.archive.fates import Fates, in_force, replacements
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.drafting.periods import split_periods
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.decisions import is_news
from dq_hb.survey.store.record import Record, sqlite_in
from dq_hb.survey.store.schema import DECISIONS

# What stands for the survey's name in the store. No survey can have it.
_NO_SURVEY = "(files)"


class Files(Dataset):
    """A file, and perhaps an earlier one. Either may hold several periods, told apart by a column.

    With no `key` it is guessed. `lag` is how far apart two files of one period each are. Decisions
    go to `store`, under a digest of the file.
    """

    _calendar: Calendar | None

    def __init__(
        self,
        paths: Sequence[Path],
        store: Path,
        layout: Layout,
        key: Sequence[str] = (),
        lag: int = 1,
    ) -> None:
        self.paths, self.name = paths, paths[0].name
        self._record = Record(sqlite_in(store), _NO_SURVEY)
        self.lag = lag
        self.sheets: Sequence[str] = ()
        try:
            sheets = [read_table(path, key=key, layout=layout) for path in paths]
        except SeveralSheetsError as error:
            self.sheets, layout = error.sheets, layout.replace(sheet=error.sheets[0])
            sheets = [read_table(path, key=key, layout=layout) for path in paths]
        self.layout, self.notes = layout, []
        self._digest = sha256(paths[0].read_bytes() + repr(layout.sheet).encode()).hexdigest()[:16]
        self.key, others = self._identify(self._split(sheets), key)
        if self.key and not key:  # ids are text, so that they keep their leading zeros
            sheets = [read_table(path, key=self.key, layout=layout) for path in paths]
        if others:
            self.notes.append(f"Rows with {self.key[0]} {listing(others)} are no respondents.")
        self._tables = {
            period: table.filter(~pl.col(self.key[0]).is_in(others).fill_null(False))
            if others
            else table
            for period, table in self._split(sheets).items()
        }
        self.label = guess_label([*self._tables.values()])
        unread = guess_measures([sheets[0].table], self.key, mostly=True)
        self.notes += sheets[0].notes
        self.unread = [why for name, why in sheets[0].problems.items() if name in unread]
        self._open(max(self.periods, default="0"))

    def _split(self, sheets: list[Sheet]) -> dict[str, pl.DataFrame]:
        """Each period's table, oldest first. Files of one period are named 0 and 1."""
        like = sheets[0].table.columns
        sheets = [
            replace(own, table=own.table.rename(respelling(own.table.columns, like)))
            for own in sheets
        ]
        self._calendar, tables = split_periods(sheets) or (None, dict[str, pl.DataFrame]())
        self.season = self._calendar.season if self._calendar else None
        if not self._calendar:
            self.periods = {}
            return {str(lag): sheet.table for lag, sheet in reversed([*enumerate(sheets)])}
        self.periods = {own: self._calendar.title(own) for own in sorted(tables, reverse=True)}
        return dict(sorted(tables.items()))

    def _identify(
        self, periods: dict[str, pl.DataFrame], given: Sequence[str]
    ) -> tuple[tuple[str, ...], list[str]]:
        """The key, and the ids that are no respondents."""
        tables = [*periods.values()]
        try:
            key, others = guess_key(tables, given, ())
        except DataError:
            if given:
                raise DataError(
                    f"{', '.join(given)} does not tell all rows apart. Add a column to the key."
                ) from None
            key, others = [], []
        # An amount may differ in every row, and is still no id.
        if not given and (not key or key[0] in guess_measures(tables, ())):
            if len(tables) > 1:
                self.notes.append("Choose the key, so that units can be matched between periods.")
            return (), []
        return tuple(key), others

    def _open(self, period: str) -> None:
        self.period, self.table, calendar = period, self._tables[period], self._calendar
        if calendar:
            periods = {lag: calendar.shift(period, -lag) for lag in range(1, MOST_LAGS + 1)}
            self.title, titles = self.periods[period], self.periods
        else:
            periods = {self.lag: "1"}
            self.title, titles = self.name, {"1": "the earlier file"}
        known = {lag: titles[own] for lag, own in periods.items() if own in self._tables}
        self.earlier = Earlier(known, lambda lag: self._tables[periods[lag]], self.table)
        self._filed_as = f"{self._digest} {period}"
        self._read_decisions()

    def at(self, period: str) -> "Files":
        if period not in self.periods:
            raise DataError(f"{self.name} has no period {period}")
        other = copy.copy(self)
        for cached in ("panel", "units", "titles", "variables", "stratifiers"):
            with suppress(AttributeError):
                delattr(other, cached)
        other._open(period)
        return other

    def trail(self) -> list[Entry]:
        return self._record.rows(DECISIONS, period=self._filed_as)

    def states(self) -> dict[int, str]:
        return Fates(dict(self.decisions), replaced=replacements(self.trail())).states()

    def _read_decisions(self) -> None:
        self.decisions = {
            Cell(row, entry.column): entry
            for entry in in_force(self.trail())
            if (row := self.units.index_of(unit_name(entry.unit))) is not None
            and entry.column in self.table.columns
        }

    def decide(self, row: int, decision: Decision, check: Check) -> None:
        column = str(decision.column)
        unit = [as_text(self.table[name])[row] for name in self.key] or [self.units[row]]
        entry = decision.entry(
            self._filed_as, unit, column, self.table[row, column], self.table[column].dtype
        )
        entry |= {"route": f"explorer, {self.name}", "edits": [check.label]}
        with self._record.transaction() as record:
            on_column = record.rows(DECISIONS, period=self._filed_as, column=column)
            earlier = [other for other in on_column if other.unit == unit]
            if is_news(entry, decision.replaces, earlier):
                record.add(DECISIONS, entry | {"replaces": [other.id for other in earlier[-1:]]})
        self._read_decisions()
