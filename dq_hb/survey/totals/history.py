"""The totals of earlier periods, and the rows behind the two that a period is compared with."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from dq_hb.data.id_map import with_new_ids
from dq_hb.data.panel import Panel
from dq_hb.errors import DqHbError
from dq_hb.stats import Floats, Ints
from dq_hb.survey.archive.absent import with_decided_rows
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.entries import Entry, corrected
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.review.review import Review
from dq_hb.survey.totals.domains import Domains
from dq_hb.survey.totals.sheet import Sheet, find_rows

# A day is compared with the same day of the week.
PERIODS_IN_YEAR = {"daily": 364, "weekly": 52, "monthly": 12, "quarterly": 4, "annual": 1}
# How far back a total's history goes, unless two seasons are longer.
_FEWEST_PERIODS_READ = 25


class Earlier(NamedTuple):
    """A period to compare with.

    Attributes:
        period: Its name.
        sheet: Its rows, or None if there are none to be had.
        note: A sentence on why, or on why they are not a final's.
    """

    period: str
    sheet: Sheet | None
    note: str | None = None


class _Past(NamedTuple):
    """An earlier period's domains, and by column, their totals."""

    domains: Domains
    totals: dict[str, Floats]


@dataclass(eq=False)
class _Kept:
    """What has been worked out about the earlier periods."""

    sheets: dict[str, Sheet] = field(default_factory=dict)
    pasts: dict[tuple[str, tuple[str, ...]], _Past | None] = field(default_factory=dict)
    successors: dict[Sheet, tuple[pl.DataFrame, Ints]] = field(default_factory=dict)


# The reviews that follow each decision share their panel, and so all of this.
_KEPT: WeakKeyDictionary[Panel, _Kept] = WeakKeyDictionary()


class _Source(NamedTuple):
    """A period's final or, if it has none, its responses and the decisions on them."""

    version: Version
    entries: Sequence[Entry] = ()

    @property
    def name(self) -> str:
        version = self.version
        return repr([version.period, version.version, version.source_parts, len(self.entries)])


@dataclass(frozen=True)
class History:
    """The periods before the one under review."""

    review: Review
    _kept: _Kept

    @classmethod
    def of(cls, review: Review) -> Self:
        return cls(review, _KEPT.setdefault(review.panel, _Kept()))

    def earlier(self, lag: int) -> Earlier:
        """The period that is so many before this one."""
        period = self._period(lag)
        try:
            source = self._source(period)
            if not source:
                return Earlier(period, None, f"There is nothing for {period} to compare with.")
            if source.name not in self._kept.sheets:
                self._kept.sheets[source.name] = self._sheet(source)
        except DqHbError as error:
            return Earlier(period, None, f"{period} cannot be compared with: {error}")
        sheet = self._kept.sheets[source.name]
        if source.version.kind == "final":
            return Earlier(period, sheet)
        note = f"{period} is not final, so its totals are of its responses, with any corrections."
        return Earlier(period, sheet, note)

    def _period(self, lag: int) -> str:
        review = self.review
        return review.baselines.periods.get(lag) or review.survey.calendar.shift(
            review.period, -lag
        )

    def _source(self, period: str) -> _Source | None:
        if period not in self._periods_held:
            return None
        archive = self.review.archive
        if final := archive.final(period):
            return _Source(final)
        if period in map(archive.calendar.parse, archive.survey.gaps):
            return None
        return _Source(archive.responses(period), archive.decisions(period))

    @cached_property
    def _periods_held(self) -> set[str]:
        archive = self.review.archive
        return {
            *archive.final_periods,
            *archive.holdings.periods("responses"),
            *archive.inbox.periods,
        }

    def _sheet(self, source: _Source) -> Sheet:
        archive = self.review.archive
        survey = archive.survey
        version, entries = source
        units = archive.table(version.version)
        if entries:
            units = with_decided_rows(units, entries, survey)
            units = corrected(units, archive.fates(version.period, entries, units).standing)
        return Sheet.of(archive, version, *survey.set_apart(units))

    def successors(self, earlier: Earlier, now: Sheet) -> Ints:
        """For each row of an earlier period, the row that its unit has or is part of now, or -1."""
        before, key = earlier.sheet, self.review.survey.key
        assert before is not None
        if not (before.has_labels(key) and now.has_labels(key)):
            return np.full(len(before), -1)
        keys_now = _with_role(now.labels(key), now)
        known = self._kept.successors.get(before)
        if not (known and known[0].equals(keys_now)):
            keys = before.labels(key)
            for new_ids in self.review.archive.id_changes(earlier.period, self.review.period):
                keys = with_new_ids(keys, new_ids)
            known = keys_now, find_rows(keys_now, _with_role(keys, before))
            self._kept.successors[before] = known
        return known[1]

    def totals(self, domains: Domains, columns: list[str]) -> Floats:
        """The earlier totals by column, lag from 1, and domain. NaN is for those not known."""
        season = self.review.survey.calendar.season or 0
        depth = max(2 * season + 1, _FEWEST_PERIODS_READ)
        totals = np.full((len(columns), depth, domains.count), np.nan)
        for lag in range(1, depth + 1):
            with suppress(DqHbError):  # a period that cannot be read only shortens the history
                if past := self._past(lag, domains.by):
                    rows = domains.places_among(past.domains)
                    for place, column in enumerate(columns):
                        if column in past.totals:
                            totals[place, lag - 1] = np.append(past.totals[column], 0)[rows]
        return totals

    def _past(self, lag: int, by: tuple[str, ...]) -> _Past | None:
        period, pasts = self._period(lag), self._kept.pasts
        # A baseline cannot change under a panel, so it need not be looked up again.
        is_baseline = lag in self.review.baselines.tables
        if is_baseline and (period, by) in pasts:
            return pasts[period, by]
        source = self._source(period)
        if not source:
            return None
        name = period if is_baseline else source.name
        if (name, by) not in pasts:
            pasts[name, by] = _past_of(self._sheet_at(lag, source), self.review.archive, by)
        return pasts[name, by]

    def _sheet_at(self, lag: int, source: _Source) -> Sheet:
        """A period's rows, from the edits' own table where that has them as they were."""
        archive, tables = self.review.archive, self.review.baselines.tables
        has_merged_units = archive.id_changes(source.version.period, self.review.period)
        if lag in tables and not has_merged_units:
            return Sheet.of(archive, source.version, tables[lag])
        return self._sheet(source)


def _past_of(sheet: Sheet, archive: Archive, by: tuple[str, ...]) -> _Past | None:
    if not sheet.has_labels(by):
        return None
    domains, (groups,) = Domains.of(by, [(sheet.labels(by), len(sheet))])
    columns = filter(sheet.has_total, archive.figures)
    return _Past(domains, {name: groups.sum(sheet.amounts(name)) for name in columns})


def _with_role(keys: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    """Keys with one more part, so that an adjustment is never taken for a unit."""
    return keys.with_columns(pl.Series("role of " + "".join(keys.columns), sheet.is_adjustment))
