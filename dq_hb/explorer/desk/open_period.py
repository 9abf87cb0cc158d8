"""A period as the desk shows it, and the watch that keeps it current."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.panel import Baseline
from dq_hb.data.table import unit_name, unit_names
from dq_hb.engine.groups import GroupResult
from dq_hb.errors import DataError, DqHbError, suggest
from dq_hb.explorer.desk.watch import Watch
from dq_hb.report.flags import callbacks, flag_table, units_to_call_back
from dq_hb.report.state import restate
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.entries import rows_of
from dq_hb.survey.definition import Survey
from dq_hb.survey.review.review import Review
from dq_hb.survey.review.settling import rows_in
from dq_hb.survey.review.status import PeriodStatus, status_of
from dq_hb.survey.store.entries import Entries, Entry
from dq_hb.survey.store.schema import DECISIONS
from dq_hb.survey.totals.totals import Totals

_MOST_UNFLAGGED = 10
# A column with more different labels than this is not offered as a breakdown.
_MOST_LABELS = 200


class Progress(NamedTuple):
    """How many units have been reviewed, lie below the cut-off, and wait."""

    reviewed: int
    below_cut_off: int
    waiting: int


@dataclass(frozen=True, eq=False)
class OpenPeriod:
    """A checked period with all that its pages need. It does not change.

    Attributes:
        flags: The report's table of flags.
        queue: The report's callback list, whole.
        overall: The overall totals.
        history: By lag, each earlier period with its units matched.
    """

    review: Review
    status: PeriodStatus
    flags: pl.DataFrame
    queue: pl.DataFrame
    totals: Totals
    overall: pl.DataFrame
    history: dict[int, Baseline]

    @classmethod
    def of(cls, review: Review) -> Self:
        flags = flag_table(review)
        totals = Totals(review)
        history = {}
        with suppress(DqHbError):  # repeated keys, say, which the checks report
            history = review.panel.history(review.baselines.tables)
        queue = callbacks(flags, len(flags))
        return cls(review, status_of(review), flags, queue, totals, totals.table(), history)

    @property
    def title(self) -> str:
        return self.review.archive.calendar.title(self.review.period)

    @cached_property
    def progress(self) -> Progress:
        waiting = set(self.queue["row"])
        below = set(rows_in(self.review.below_cut_off).tolist()) - waiting
        reviewed = set(self.review.decisions.rows.tolist()) - waiting - below
        return Progress(len(reviewed), len(below), len(waiting))

    def total(self, column: str) -> float | None:
        totals = self.overall.filter(column=column)["total"]
        return totals[0] if len(totals) else None

    def edit(self, name: str) -> GroupResult:
        """The findings of a group of checks, or of one check."""
        groups = self.review.result.groups
        if name in groups:
            return groups[name]
        for group in groups.values():
            if name in group.findings:
                return GroupResult(group.group, {name: group.findings[name]})
        raise DataError(f"{self.title} has no edit {name!r}. {suggest(name, groups)}")

    def queue_of(self, edit: str) -> pl.DataFrame:
        """The units that an edit has open flags on or, given no name, the whole queue."""
        if not edit:
            return self.queue
        flags = self.flags.filter(pl.col("edit").is_in(list(self.edit(edit).findings)))
        return callbacks(flags, len(flags))

    @cached_property
    def error_below(self) -> dict[int, float]:
        """By row in the queue, the largest share of a total that later flags should leave wrong."""
        rows, _ = self.review.ranked_flagged_units()
        if not rows.size:
            return {}
        return dict(self.review.selection(np.sort(rows)).table()["error_left"].items())  # type: ignore[arg-type]

    @cached_property
    def unflagged(self) -> list[dict[str, Any]]:
        """The first few units of selective editing that are not in the queue."""
        if self.review.stops:
            return []
        budget = len(self.queue) + self.progress.below_cut_off + _MOST_UNFLAGGED
        try:
            units = units_to_call_back(self.review, budget, None, self.flags)
        except DataError:  # no edit could run
            return []
        others = units.filter(~pl.col("unit").is_in(self.flags["unit"].implode()))
        return others.head(_MOST_UNFLAGGED).to_dicts()

    @cached_property
    def breakdowns(self) -> list[tuple[str, ...]]:
        """The survey's own, and then each other column of a few labels."""
        units = provenance.without_marks(self.review.units)
        most = min(_MOST_LABELS, len(units) / 2)
        labels = units.select(pl.selectors.string())
        others = [(column.name,) for column in labels if 1 < column.n_unique() <= most]
        return list(dict.fromkeys([*self.totals.breakdowns, *others]))

    def row_of(self, unit: str) -> int:
        key = self.review.survey.key
        rows = rows_of(self.review.units, key, [unit]).get(unit, [])
        if len(rows) != 1:
            problem = "more than one row" if rows else "no unit"
            raise DataError(f"{self.title} has {problem} with {'/'.join(key)} {unit!r}.")
        return rows[0]

    def units_like(self, text: str) -> pl.DataFrame:
        """The units whose key or name has some text in it. One with that very key comes first."""
        units, survey = self.review.units, self.review.survey
        names = units[survey.label].cast(pl.String) if survey.label else None
        table = pl.DataFrame({"unit": unit_names(units.select(survey.key)), "name": names})
        text = text.strip().lower()
        spelt = pl.col("unit", "name").cast(pl.String).str.to_lowercase()
        found = table.filter(pl.any_horizontal(spelt.str.contains(text, literal=True)))
        return found.sort(pl.col("unit").str.to_lowercase() != text, maintain_order=True)

    def entries_on(self, unit: str) -> list[Entry]:
        """What has been decided on a unit in any period, latest first."""
        # Quotes matter only among the few whose parts spell the same.
        spelt = pl.col("unit").list.eval(pl.element().fill_null("")).list.join("/")
        alike = self.entries.where(spelt.str.replace_all('"', "") == unit.replace('"', ""))
        return [entry for entry in reversed(alike) if unit_name(entry.unit) == unit]

    @cached_property
    def entries(self) -> Entries:
        """The survey's decisions in this period and in its baselines, oldest first."""
        return Entries.merged([self.review.entries, *self.review.baselines.decisions.values()])


class PeriodWatch(Watch[OpenPeriod]):
    """Follows one period.

    Attributes:
        writing: Held by whoever writes through the latest review, whose archive two threads share.
    """

    def __init__(self, survey: Survey, period: str) -> None:
        super().__init__()
        self.survey = survey
        self.period = period
        self.writing = threading.Lock()
        self._earlier_decision = 0

    def load(self, before: OpenPeriod | None) -> OpenPeriod:
        archive = Archive(self.survey)
        # The totals are compared with the last period's as corrected, even before that is final,
        # and a unit's page has its notes from all of the baselines.
        earlier = [archive.calendar.shift(self.period, -lag) for lag in {1, *archive.lags}]
        earlier_decision = archive.record.last_number(DECISIONS, *earlier)
        if before and earlier_decision == self._earlier_decision:
            before = self.follow(before)
            if self._is_unchanged(before.review, archive):
                return before
        self._earlier_decision = earlier_decision
        return OpenPeriod.of(Review(archive, self.period))

    def follow(self, before: OpenPeriod) -> OpenPeriod:
        review = before.review
        if review.archive.record.last_number(DECISIONS, self.period) == review.inputs.decision:
            return before
        return OpenPeriod.of(review.with_latest_decisions())

    def _is_unchanged(self, review: Review, archive: Archive) -> bool:
        """Whether the deliveries, the suite and the final are still those of a review."""
        inputs = replace(archive.inputs(self.period), decision=review.inputs.decision)
        finals = [source.final(self.period) for source in (archive, review.archive)]
        now, then = ((final.version, final.basis) if final else None for final in finals)
        return inputs == review.inputs and now == then

    def record_outcome(self) -> None:
        """Put the latest outcome on record and on the reports, as every route does."""
        if isinstance(self.latest, OpenPeriod):
            review = self.latest.review
            with self.writing:
                review.record()
            restate(review.archive, self.period, review)
