"""The periods before the one under review: their rows, their totals and what became of units."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from dq_hb.data.id_map import with_new_ids
from dq_hb.data.matching import first_matches, look_up
from dq_hb.data.panel import Panel
from dq_hb.errors import DqHbError
from dq_hb.stats import Floats, Ints
from dq_hb.stats.groups import Groups
from dq_hb.survey.archive.absent import with_decided_rows
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.placing import corrected
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.entries import NO_ENTRIES, Entries
from dq_hb.survey.totals.domains import Domains
from dq_hb.survey.totals.sheet import Sheet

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


@dataclass(eq=False)
class _Kept:
    """What has been worked out about the earlier periods.

    Attributes:
        periods: By lag, each period as it was first read.
        totals: By breakdown, the domains and the columns that were asked for, and their totals.
        successors: By period, the current keys, and the row among them of each of its rows.
    """

    periods: dict[int, Earlier] = field(default_factory=dict)
    totals: dict[tuple[str, ...], tuple[Domains, list[str], Floats]] = field(default_factory=dict)
    successors: dict[str, tuple[pl.DataFrame, Ints]] = field(default_factory=dict)


# The reviews that follow each decision share their panel, and so their history.
_KEPT: WeakKeyDictionary[Panel, _Kept] = WeakKeyDictionary()


@dataclass(frozen=True)
class History:
    """Each earlier period's final or, if it has none, its responses as corrected so far."""

    review: Review
    _kept: _Kept

    @classmethod
    def of(cls, review: Review) -> Self:
        return cls(review, _KEPT.setdefault(review.panel, _Kept()))

    def earlier(self, lag: int) -> Earlier:
        """The period that is so many before this one."""
        if lag not in self._kept.periods:
            period = self.review.survey.calendar.shift(self.review.period, -lag)
            try:
                earlier = self._read(period, lag)
            except DqHbError as error:
                earlier = Earlier(period, None, f"{period} cannot be compared with: {error}")
            self._kept.periods[lag] = earlier
        return self._kept.periods[lag]

    def _read(self, period: str, lag: int) -> Earlier:
        archive = self.review.archive
        if final := archive.final(period):
            return Earlier(period, self._sheet(final, lag))
        if period not in self._periods_received:
            return Earlier(period, None, f"There is nothing for {period} to compare with.")
        sheet = self._sheet(archive.responses(period), lag, archive.decisions(period))
        note = f"{period} is not final, so its totals are of its responses, with any corrections."
        return Earlier(period, sheet, note)

    @cached_property
    def _periods_received(self) -> set[str]:
        archive = self.review.archive
        periods = archive.holdings.periods("responses") | archive.inbox.periods
        return periods.difference(map(archive.calendar.parse, archive.survey.gaps))

    def _sheet(self, version: Version, lag: int, entries: Entries = NO_ENTRIES) -> Sheet:
        review = self.review
        archive, survey, period = review.archive, review.survey, version.period
        # The edits' table saves a reading, unless it has added up merged units, weights and all.
        is_at_hand = review.inputs.baselines.get(period) == version.version
        if is_at_hand and not entries and not archive.id_changes(period, review.period):
            return Sheet.of(archive, version, review.baselines.tables[lag])
        units = archive.table(version.version)
        if entries:
            units = with_decided_rows(units, entries, survey)
            units = corrected(units, archive.fates(period, entries, units).standing)
        return Sheet.of(archive, version, *survey.set_apart(units))

    def successors(self, earlier: Earlier, now: Sheet) -> Ints:
        """For each row of an earlier period, the row that its unit has or is part of now, or -1."""
        before, key = earlier.sheet, self.review.survey.key
        assert before is not None
        if not (before.has_labels(key) and now.has_labels(key)):
            return np.full(len(before), -1)
        keys_now = _with_role(now.labels(key), now)
        known = self._kept.successors.get(earlier.period)
        if not (known and known[0].equals(keys_now)):
            keys = before.labels(key)
            for new_ids in self.review.archive.id_changes(earlier.period, self.review.period):
                keys = with_new_ids(keys, new_ids)
            known = keys_now, first_matches(_with_role(keys, before), keys_now)
            self._kept.successors[earlier.period] = known
        return known[1]

    def totals(self, domains: Domains, columns: list[str]) -> Floats:
        """The earlier totals by column, lag from 1, and domain. NaN is for those not known."""
        known = self._kept.totals.get(domains.by)
        if not (known and known[0].labels.equals(domains.labels) and known[1] == columns):
            depth = max(2 * (self.review.survey.calendar.season or 0) + 1, _FEWEST_PERIODS_READ)
            sheets = [self.earlier(lag).sheet for lag in range(1, depth + 1)]
            totals = np.stack([_totals_of(sheet, domains, columns) for sheet in sheets], axis=1)
            known = self._kept.totals[domains.by] = domains, columns, totals
        return known[2]


def _totals_of(sheet: Sheet | None, domains: Domains, columns: list[str]) -> Floats:
    totals = np.full((len(columns), domains.count), np.nan)
    if sheet is None or not sheet.has_labels(domains.by):
        return totals
    groups = Groups.single(len(sheet))
    if domains.by:
        # One more group takes the rows of domains that are no longer there.
        codes = look_up(sheet.labels(domains.by), domains.labels)
        groups = Groups(np.where(codes < 0, domains.count, codes), domains.count + 1)
    for place, column in enumerate(columns):
        if sheet.has_total(column):
            totals[place] = groups.sum(sheet.amounts(column))[: domains.count]
    return totals


def _with_role(keys: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    """Keys with one more part, so that an adjustment is never taken for a unit."""
    return keys.with_columns(pl.Series("role of " + "".join(keys.columns), sheet.is_adjustment))
