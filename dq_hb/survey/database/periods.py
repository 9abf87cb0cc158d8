"""The periods in a database's rows. Each is fetched when it is needed, and again if it changes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice

from dq_hb.errors import DataError
from dq_hb.reading.cells import Cells
from dq_hb.reading.reader import Sheet
from dq_hb.reading.sql_groups import find_groups, having
from dq_hb.survey.database.overview import Overview, RowPeriods
from dq_hb.survey.database.watching import WatchedTable
from dq_hb.survey.submission import Submission

# A job that has had to fetch so many times is going through all of the periods.
_SINGLE_FETCHES = 6
# The most that one query fetches, unless a single period is larger.
_MOST_PERIODS = 100
_MOST_ROWS = 1_000_000


@dataclass(eq=False)
class DatabasePeriods(Mapping[str, Submission]):
    """A table's periods. To list them fetches no rows, and to get one may raise `DataError`.

    Attributes:
        watched: The table, and what the store remembers of it.
        row_periods: Tells its periods apart.
        overview: What it had when it was last looked at.
        submit: Puts one period's rows in the store.
    """

    watched: WatchedTable
    row_periods: RowPeriods
    overview: Overview
    submit: Callable[[Sheet], Submission]
    _known: dict[str, Submission | DataError] = field(default_factory=dict, init=False)
    _fetches: int = field(default=0, init=False)
    _outage: DataError | None = field(default=None, init=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self.overview["periods"])

    def __len__(self) -> int:
        return len(self.overview["periods"])

    def __getitem__(self, period: str) -> Submission:
        if self._needs_fetching(period):
            # Without an index each fetch scans the table, so a long job takes ever more at once.
            ahead = 2 ** (self._fetches - _SINGLE_FETCHES + 2) if self._is_long_job else 0
            later = (name for name in self if name > period and self._needs_fetching(name))
            self._fetch(self._first_batch([period, *islice(later, min(ahead, _MOST_PERIODS))]))
        known = self._known[period]
        if isinstance(known, DataError):
            raise DataError(*known.args)  # a new one, as callers add their place to its message
        return known

    @property
    def _is_long_job(self) -> bool:
        return self._fetches >= _SINGLE_FETCHES

    def read_ahead(self, periods: Iterable[str]) -> None:
        """Fetch together those of some periods that are not in the store as they now are."""
        pending = sorted(periods)
        while pending := list(filter(self._needs_fetching, pending)):
            self._fetch(self._first_batch(pending))

    def _needs_fetching(self, period: str) -> bool:
        if period in self._known or period not in self.overview["periods"]:
            return False
        remembered = self.watched.memos.recall(self._memo_name(period))
        if isinstance(remembered, str):
            self._known[period] = DataError(remembered)
        elif remembered:
            self._known[period] = Submission(**remembered)
        return not remembered

    def _memo_name(self, period: str) -> str:
        overview = self.overview
        contents = overview["periods"][period]["fingerprint"], overview["reading"]
        place = self.watched.table.place
        return self.watched.memos.name("rows", place, period, contents, overview["day_first"])

    def _first_batch(self, periods: Sequence[str]) -> list[str]:
        batch: list[str] = []
        rows = 0
        for period in periods[:_MOST_PERIODS]:
            rows += self.overview["periods"][period]["size"]
            if batch and rows > _MOST_ROWS:
                break
            batch.append(period)
        return batch

    def _fetch(self, periods: list[str]) -> None:
        """Learn what some periods hold. After a failure, the database is not waited for again."""
        self._fetches += 1
        try:
            if self._outage:
                raise self._outage
            if not self._try_fetch(periods, insist=False):
                row_periods = self.row_periods
                self.overview = self.watched.findings(row_periods.group_by, row_periods.overview)
                self._try_fetch(
                    [period for period in periods if period in self.overview["periods"]],
                    insist=True,
                )
        except DataError as error:
            self._outage = error
            raise

    def _try_fetch(self, periods: list[str], *, insist: bool) -> bool:
        """Fetch some periods, unless they have changed since the overview was made.

        With `insist`, they are fetched even so, as a query that reads the clock always differs.
        """
        if not periods:
            return True
        expected = self.overview["periods"]
        day_first = self.overview["day_first"]
        with self.watched.open() as table:
            by = self.row_periods.group_by(table)
            condition = " OR ".join(having(table, by, expected[name]["values"]) for name in periods)
            found = self.row_periods.of_groups(table, find_groups(table, by, condition), day_first)
            unchanged = [period for period in periods if found.get(period) == expected[period]]
            if unchanged != periods and not insist:
                return False
            rows = table.rows(condition)
        rows_by_period = self.row_periods.split(rows, day_first)
        for period in periods:
            if period not in rows_by_period:
                self._known[period] = DataError(f"{rows.place}: changed while it was being read")
                continue
            known = self._known[period] = self._read(rows_by_period[period])
            if period in unchanged:
                memo = str(known) if isinstance(known, DataError) else asdict(known)
                self.watched.memos.remember(self._memo_name(period), memo)
        return True

    def _read(self, rows: Cells) -> Submission | DataError:
        try:
            return self.submit(self.row_periods.interpret(self.overview["examples"], rows))
        except DataError as error:
            return error
