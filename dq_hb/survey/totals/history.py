"""The totals of earlier periods, and the rows behind the two that a period is compared with."""

from contextlib import suppress
from dataclasses import dataclass, field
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
from dq_hb.survey.archive.entries import corrected
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.review.review import Review
from dq_hb.survey.totals.domains import Domains
from dq_hb.survey.totals.sheet import Sheet, rows_in

# A day is compared with the same day of the week.
PERIODS_IN_YEAR = {"daily": 364, "weekly": 52, "monthly": 12, "quarterly": 4, "annual": 1}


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

    labels: pl.DataFrame
    totals: dict[str, Floats]


@dataclass(eq=False)
class _Kept:
    """What has been worked out about the earlier periods."""

    sheets: dict[tuple[str, int], Sheet] = field(default_factory=dict)
    pasts: dict[tuple[str, str, tuple[str, ...]], _Past | None] = field(default_factory=dict)
    successors: dict[Sheet, tuple[pl.DataFrame, Ints]] = field(default_factory=dict)


# The reviews that follow each decision share their soft edits' panel, and so all of this.
_KEPT: WeakKeyDictionary[Panel, _Kept] = WeakKeyDictionary()


@dataclass(frozen=True)
class History:
    """The periods before the one under review."""

    review: Review
    _kept: _Kept

    @classmethod
    def of(cls, review: Review) -> Self:
        for finding in review.result.findings.values():
            if finding.result and not finding.check.hard:
                return cls(review, _KEPT.setdefault(finding.result.panel, _Kept()))
        return cls(review, _Kept())

    def earlier(self, lag: int) -> Earlier:
        """A period's final or, if it has none, its responses as they have been corrected so far."""
        archive = self.review.archive
        period = archive.calendar.shift(self.review.period, -lag)
        try:
            if final := archive.final(period):
                return Earlier(period, self._sheet(final))
            if period not in {*archive.periods, *archive.inbox.periods}:
                return Earlier(
                    period, None, f"There are no responses for {period} to compare with."
                )
            note = (
                f"{period} is not final, so its totals are of its responses, with any corrections."
            )
            return Earlier(period, self._sheet(archive.responses(period)), note)
        except DqHbError as error:
            return Earlier(period, None, f"{period} cannot be compared with: {error}")

    def _sheet(self, version: Version) -> Sheet:
        archive = self.review.archive
        entries = archive.decisions(version.period) if version.kind == "responses" else []
        name = (repr(version), len(entries))
        if name not in self._kept.sheets:
            units = archive.table(version.version)
            if entries:
                units = with_decided_rows(units, entries, archive.survey)
                units = corrected(units, archive.fates(version.period, entries, units).standing)
            self._kept.sheets[name] = Sheet.of(archive, version, units)
        return self._kept.sheets[name]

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
            known = keys_now, rows_in(keys_now, _with_role(keys, before))
            self._kept.successors[before] = known
        return known[1]

    def totals(self, domains: Domains, columns: list[str]) -> Floats:
        """The baselines' totals by column, lag from 1, and domain. NaN is for those not known."""
        periods = self.review.baselines.periods
        totals = np.full((len(columns), max(periods, default=0), domains.count), np.nan)
        for lag in self.review.baselines.tables:
            if past := self._past(lag, domains.by):
                rows = rows_in(past.labels, domains.labels) if domains.by else np.zeros(1, int)
                for place, column in enumerate(columns):
                    if column in past.totals:
                        totals[place, lag - 1] = np.append(past.totals[column], 0)[rows]
        return totals

    def _past(self, lag: int, by: tuple[str, ...]) -> _Past | None:
        period = self.review.baselines.periods[lag]
        name = (period, str(self.review.inputs.baselines[period]), by)
        if name not in self._kept.pasts:
            self._kept.pasts[name] = None
            with suppress(DqHbError):  # a damaged period only shortens the history
                self._kept.pasts[name] = _past_of(self._baseline(lag), self.review.archive, by)
        return self._kept.pasts[name]

    def _baseline(self, lag: int) -> Sheet:
        review = self.review
        archive, period = review.archive, review.baselines.periods[lag]
        version = archive.final(period) or archive.responses(period)
        # The edits' table has merged units added up, weights and all.
        has_merged = archive.id_changes(period, review.period)
        units = archive.table(version.version) if has_merged else review.baselines.tables[lag]
        return Sheet.of(archive, version, units)


def _past_of(sheet: Sheet, archive: Archive, by: tuple[str, ...]) -> _Past | None:
    if not sheet.has_labels(by):
        return None
    domains, (groups,) = Domains.of(by, [(sheet.labels(by), len(sheet))])
    columns = filter(sheet.has_total, archive.figures)
    return _Past(domains.labels, {name: groups.sum(sheet.amounts(name)) for name in columns})


def _with_role(keys: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    """Keys with one more part, so that an adjustment is never taken for a unit."""
    return keys.with_columns(pl.Series("role of " + "".join(keys.columns), sheet.is_adjustment))
