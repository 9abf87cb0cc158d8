"""One period to explore, whether it is a survey's or came from files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.data.table import unit_names
from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Check, Finding
from dq_hb.errors import DataError
from dq_hb.reading.amending.files import Amended
from dq_hb.reading.guessing.columns import guess_measures
from dq_hb.reading.header import respelling
from dq_hb.survey.archive.fates import Fates
from dq_hb.survey.archive.placing import Placed
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.store.entries import NO_ENTRIES, Entries

# How many periods back the explorer looks.
_MOST_LAGS = 60
# A column with more different values than this is not offered for strata.
_MOST_STRATA = 1000


def periods_before(calendar: Calendar, period: str) -> dict[int, str]:
    """By lag, the earlier periods that the explorer looks for."""
    return {lag: calendar.shift(period, -lag) for lag in range(1, _MOST_LAGS + 1)}


def row_names(count: int) -> pl.Series:
    """What the units of a table without a key are called."""
    return "row " + pl.int_range(1, count + 1, eager=True).cast(pl.String)


class EarlierPeriods(Mapping[int, pl.DataFrame]):
    """Earlier periods by lag. Each is loaded when first needed, and takes the given `spellings`."""

    def __init__(
        self,
        titles: Mapping[int, str],
        load: Callable[[int], pl.DataFrame],
        spellings: Sequence[str],
    ) -> None:
        self.titles = titles
        self._load = load
        self._spellings = spellings
        self._tables: dict[int, pl.DataFrame] = {}

    def __getitem__(self, lag: int) -> pl.DataFrame:
        if lag not in self.titles:
            raise KeyError(lag)
        if lag not in self._tables:
            table = self._load(lag)
            self._tables[lag] = table.rename(respelling(table.columns, self._spellings))
        return self._tables[lag]

    def __iter__(self) -> Iterator[int]:
        return iter(self.titles)

    def __len__(self) -> int:
        return len(self.titles)


@dataclass(kw_only=True, eq=False)
class Dataset(ABC):
    """A period's table, its earlier periods, and its place in the audit trail.

    Attributes:
        name: The name of the survey or of the file.
        title: What to call the period.
        periods: All that could be opened, latest first, with their titles.
        label: The column of respondents' names.
        season: How many periods make a year.
        notes: What the reader or the survey left out.
        unread: Why some columns that look like amounts are not on offer.
        trail: Every decision on the period, oldest first, as of the last `catch_up`.
        fates: What had become of each of them by then.
    """

    name: str
    title: str
    period: str
    periods: Mapping[str, str]
    table: pl.DataFrame
    earlier: EarlierPeriods
    key: tuple[str, ...]
    label: str | None
    season: int | None
    notes: Sequence[str]
    unread: Sequence[str] = ()
    trail: Entries = field(default_factory=lambda: NO_ENTRIES)
    fates: Fates = field(default_factory=Fates)

    @property
    def checks(self) -> dict[str, Check]:
        """The suite that the period is checked by, if there is one."""
        return {}

    @property
    def findings(self) -> dict[str, Finding]:
        """What those checks found, and any others that a survey always runs."""
        return {}

    def suite_flags(self, row: int) -> list[str]:
        """A sentence for each of the period's `checks` that flags a unit."""
        return []

    @abstractmethod
    def at(self, period: str) -> "Dataset":
        """Open another of the `periods`."""

    def renewed(self) -> "Dataset":
        """The period opened anew if its data or its suite has changed, or else this dataset."""
        return self

    @abstractmethod
    def catch_up(self) -> None:
        """Read the decisions that have been made since, by any route."""

    @abstractmethod
    def plain_number(self, text: str) -> str:
        """What a reviewer typed, in the spelling that a `Decision` takes."""

    @abstractmethod
    def decide(self, row: int, decision: Decision, check: Check) -> list[str]:
        """Record a decision on a unit that `check` may have flagged, and give any cautions."""

    @abstractmethod
    def corrected_file(self) -> Amended:
        """The file that holds the period, with the corrections that now stand."""

    @property
    def last_decision(self) -> int:
        """The number of the latest decision in the trail, or 0."""
        return self.trail.last_number

    @property
    def decisions(self) -> Placed:
        """The decisions in force on the table's values."""
        # A survey has further rows for units that sent nothing.
        standing = self.fates.standing
        return standing.only(standing.rows < len(self.table))

    @cached_property
    def panel(self) -> Panel:
        names = self.earlier.titles
        return Panel(self.table, self.earlier, self.key, name=self.title, prior_names=names)

    @property
    def can_look_back(self) -> bool:
        """Whether there is an earlier period, and a key to match its units by."""
        return bool(self.earlier and self.key)

    @cached_property
    def units(self) -> pl.Series:
        """What each unit is called: its key, or else its place in the table."""
        if self.key:
            return unit_names(self.table.select(self.key))
        return row_names(len(self.table))

    @cached_property
    def titles(self) -> pl.Series:
        """What each unit is called, followed by the respondent's name if there is one."""
        if not self.label:
            return self.units
        names = self.table[self.label].cast(pl.String)
        titles = pl.concat_str(self.units, names, separator=" ", ignore_nulls=True)
        return pl.select(titles).to_series()

    @cached_property
    def variables(self) -> list[str]:
        """The columns of numbers, with those that look like amounts first."""
        amounts = guess_measures([self.table], self.key)
        numbers = [
            name
            for name, dtype in self.table.schema.items()
            if dtype.is_numeric() and name not in self.key
        ]
        return list(dict.fromkeys([*amounts, *numbers]))

    @cached_property
    def stratum_columns(self) -> list[str]:
        """The columns that could form strata, with two units or more in an average one."""
        most = min(_MOST_STRATA, len(self.table) / 2)
        return [column.name for column in self.table if 1 < column.n_unique() <= most]

    def textbook_check(self) -> Check:
        """Plain HB of the first amount, against the nearest earlier period or the next amount."""
        checked = [name for check in self.checks.values() for name in check.edit.number_columns]
        columns = [name for name in dict.fromkeys([*checked, *self.variables]) if name]
        if columns and self.can_look_back:
            return Check(HB(columns[0], lag=min(self.earlier)))
        if len(columns) < 2:
            raise DataError(
                f"{self.title} needs two columns of numbers, or one and an earlier period. "
                + " ".join([*self.unread, *self.notes])
            )
        return Check(HB(columns[0], against=columns[1]))

    def history(self, row: int, column: str) -> dict[str, float | None]:
        """A unit's value in each earlier period, oldest first, and then in this one."""
        values: dict[str, float | None] = {}
        lags = sorted(self.earlier, reverse=True) if self.key else []
        for lag in lags:
            table = self.earlier[lag]
            if column in table.columns and table[column].dtype.is_numeric():
                is_unit = unit_names(table.select(self.key)) == self.units[row]
                matches = table[column].filter(is_unit)
                values[self.earlier.titles[lag]] = matches[0] if len(matches) == 1 else None
        return values | {self.title: self.table[row, column]}
