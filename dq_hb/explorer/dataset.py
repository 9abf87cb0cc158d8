"""One period to explore, whether it is a survey's or came from files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property

import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.data.table import unit_names
from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Check
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError
from dq_hb.reading.guessing.columns import guess_measures
from dq_hb.reading.header import respelling
from dq_hb.survey.archive.entries import Cell, Entry
from dq_hb.survey.review.decision import Decision

# How many periods back the explorer looks.
MOST_LAGS = 60
_MOST_STRATA = 1000


class Earlier(Mapping[int, pl.DataFrame]):
    """Earlier periods by lag, each loaded when first needed and spelt like the current one."""

    def __init__(
        self, titles: Mapping[int, str], load: Callable[[int], pl.DataFrame], like: pl.DataFrame
    ) -> None:
        def respelt(lag: int) -> pl.DataFrame:
            table = load(lag)
            return table.rename(respelling(table.columns, like.columns))

        self.titles, self._load = titles, cache(respelt)

    def __getitem__(self, lag: int) -> pl.DataFrame:
        if lag not in self.titles:
            raise KeyError(lag)
        return self._load(lag)

    def __iter__(self) -> Iterator[int]:
        return iter(self.titles)

    def __len__(self) -> int:
        return len(self.titles)


class Dataset(ABC):
    """A period's table, its earlier periods, and its place in the audit trail.

    Attributes:
        title: What to call the period.
        periods: The others that could be opened, by name, with their titles.
        notes: What the reader or the survey left out.
        unread: Why some columns that look like amounts are not on offer.
    """

    name: str
    title: str
    period: str
    periods: Mapping[str, str]
    table: pl.DataFrame
    earlier: Earlier
    key: tuple[str, ...]
    label: str | None
    season: int | None
    notes: list[str]
    unread: Sequence[str] = ()
    decisions: Mapping[Cell, Entry]

    @property
    def checks(self) -> dict[str, Check]:
        """The suite that the period is checked by, if there is one."""
        return {}

    def other_flags(self, row: int) -> list[str]:
        """What that suite has to say about a unit."""
        return []

    @abstractmethod
    def at(self, period: str) -> "Dataset":
        """Another of the `periods`."""

    @abstractmethod
    def decide(self, row: int, decision: Decision, check: Check) -> None:
        """Record a decision on a unit that `check` may have flagged."""

    @abstractmethod
    def trail(self) -> list[Entry]:
        """Every decision on the period, oldest first."""

    @abstractmethod
    def states(self) -> dict[int, str]:
        """By number, whether each of those decisions stands, was replaced or has lapsed."""

    @cached_property
    def panel(self) -> Panel:
        names = self.earlier.titles
        return Panel(self.table, self.earlier, self.key, name=self.title, prior_names=names)

    @cached_property
    def units(self) -> pl.Series:
        """What each unit is called: its key, or else its place in the table."""
        if self.key:
            return unit_names(self.table.select(self.key))
        return "row " + pl.int_range(1, len(self.table) + 1, eager=True).cast(pl.String)

    @cached_property
    def titles(self) -> pl.Series:
        """The same, with the respondent's name."""
        if not self.label:
            return self.units
        name = self.table[self.label].cast(pl.String)
        return pl.select(
            pl.concat_str(self.units, name, separator=" ", ignore_nulls=True)
        ).to_series()

    @cached_property
    def variables(self) -> list[str]:
        """The columns of numbers, with those that look like amounts first."""
        numbers = [
            n for n, kind in self.table.schema.items() if kind.is_numeric() and n not in self.key
        ]
        return list(dict.fromkeys([*guess_measures([self.table], self.key), *numbers]))

    @cached_property
    def stratifiers(self) -> list[str]:
        most = min(_MOST_STRATA, len(self.table) / 2)
        return [column.name for column in self.table if 1 < column.n_unique() <= most]

    @property
    def starts(self) -> dict[str, Check]:
        """The checks that can be taken up and tuned."""
        return {name: check for name, check in self.checks.items() if type(check.edit) is HB}

    def textbook_check(self) -> Check:
        """Plain HB of the first amount."""
        variables = [name for own in self.checks.values() for name in own.edit.number_columns]
        column, *others = dict.fromkeys([*variables, *self.variables, ""])
        if column and self.earlier and self.key:
            return Check(HB(column, lag=min(self.earlier)))
        if len(others) < 2:
            raise DataError(
                f"{self.title} needs two columns of numbers, or one and an earlier period. "
                + " ".join([*self.unread, *self.notes])
            )
        return Check(HB(column, against=others[0]))

    def suite(self, check: Check, replacing: str | None) -> Suite:
        """The period's suite, with a check in the place of one of its own, or added."""
        checks = [check if name == replacing else own for name, own in self.checks.items()]
        return Suite(checks if replacing in self.checks else [*checks, check])

    def history(self, row: int, column: str) -> dict[str, float | None]:
        """A unit's value in each earlier period, oldest first, and then in this one."""
        values: dict[str, float | None] = {}
        for lag in sorted(self.earlier if self.key else (), reverse=True):
            if column in self.earlier[lag].columns and self.earlier[lag][column].dtype.is_numeric():
                table = self.earlier[lag].select(*self.key, column)
                own = table.filter(unit_names(table.select(self.key)) == self.units[row])
                values[self.earlier.titles[lag]] = own[0, column] if len(own) == 1 else None
        return values | {self.title: self.table[row, column]}
