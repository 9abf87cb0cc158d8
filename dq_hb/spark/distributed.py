"""The result of an edit that judged the units where they are, on the executors."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import polars as pl
from pyspark.sql import DataFrame

from dq_hb.data.table import ALL, Rows
from dq_hb.edits.adaptive_hb.run import ANSWERS
from dq_hb.edits.hb.pairs import MEDIAN_RATIO
from dq_hb.engine.base_result import Overlap
from dq_hb.engine.blanks import Blanks, blanks
from dq_hb.engine.check import Check
from dq_hb.engine.reasons import Verdict
from dq_hb.engine.result import Result
from dq_hb.engine.summary import Counts, Summary
from dq_hb.spark.matched import Figures, Layout, Matched
from dq_hb.spark.result import SparkResult
from dq_hb.spark.spread import Spread


def judged_rows(result: Result, rows: Rows) -> pl.DataFrame:
    """Some rows of a part's `units`, with the key in the types that it came in."""
    panel = result.panel
    return panel.keys[rows].hstack(pl.from_pandas(result.table(rows).drop(columns=[*panel.key])))


class Report(NamedTuple):
    """What the driver is told of a result, or of a part of one.

    Attributes:
        reasons: The edit's reasons, in the order in which a summary gives them.
    """

    counts: Counts
    reasons: list[str | None]
    notes: list[str]
    failure: str | None

    @classmethod
    def of(cls, result: Result) -> Self:
        judgement = result.judgement
        reasons = judgement.reason_names.to_list()
        return cls(result.counts, reasons, list(judgement.notes()), result.failure)

    @classmethod
    def of_all(cls, parts: Sequence[Self]) -> Self:
        """The report of the whole survey. A note that some parts lack is of their own strata."""
        counts: Counter[Verdict] = Counter()
        for part in parts:
            counts.update(part.counts)
        first = parts[0]
        verdicts = sorted(counts, key=lambda verdict: first.reasons.index(verdict.reason))
        return first._replace(
            counts={verdict: counts[verdict] for verdict in verdicts},
            notes=[note for note in first.notes if all(note in part.notes for part in parts)],
        )


@dataclass(frozen=True)
class Judged:
    """What the cluster has of one check.

    Attributes:
        layout: The units, as the check needs them.
        overall: The figures of the whole survey, or None if one task judges it all.
        flags: Each part's flags, which are cached.
    """

    layout: Layout
    overall: Figures | None
    flags: Spread[pl.DataFrame]
    report: Report


class DistributedResult(SparkResult):
    """The flags are cached, and the other tables are made from the cached units when read."""

    def __init__(
        self, check: Check, matched: Matched, judged: Judged, unpersist: Callable[[], None]
    ) -> None:
        super().__init__(check)
        self._matched = matched
        self._judged = judged
        self._unpersist = unpersist

    @cached_property
    def units(self) -> DataFrame:
        return self._table(_units)

    @cached_property
    def _unordered_flags(self) -> DataFrame:
        return self._judged.flags.rows(self._example(_units))

    @property
    def bounds(self) -> DataFrame | None:
        overall = self._judged.overall or {}
        if MEDIAN_RATIO in overall and self.edit.label_columns:
            return self._table(_bounds_of_strata)
        if MEDIAN_RATIO in overall or ANSWERS in overall:
            return self._table(lambda result: pl.from_pandas(result.bounds)).limit(1)
        return None

    @property
    def counts(self) -> Counts:
        return self._judged.report.counts

    @property
    def failure(self) -> str | None:
        return self._judged.report.failure

    @property
    def summary(self) -> Summary:
        notes = [self.unchecked or self._key_mismatch, *self._judged.report.notes, self.failure]
        return Summary.of(self.counts, self._matched.exits(self.check), notes)

    def unpersist(self) -> None:
        self._unpersist()

    @property
    def _overlap(self) -> Overlap | None:
        return self._matched.overlap(self.check)

    @property
    def _key_mismatch(self) -> str | None:
        return self._matched.key_mismatch(self.check)

    def _count_blanks(self) -> list[Blanks]:
        check = self.check  # the executors must not be sent `self`
        parts = self._matched.by_key.map(
            lambda panel: blanks(check.scoped(panel), check.edit.number_columns), {}
        )
        return [
            column[0]._replace(
                blank=sum(part.blank for part in column),
                units=sum(part.units for part in column),
                had_values=any(part.had_values for part in column),
            )
            for column in zip(*parts.collect(), strict=True)
        ]

    def _table(self, make: Callable[[Result], pl.DataFrame]) -> DataFrame:
        check = self.check  # the executors must not be sent `self`
        tables = self._judged.layout.map(
            lambda panel: make(check.apply(panel)), self._judged.overall
        )
        return tables.rows(self._example(make))

    def _example(self, make: Callable[[Result], pl.DataFrame]) -> pl.DataFrame:
        return make(self.check.apply(self._judged.layout.no_units.panel(self._judged.overall)))


def _units(result: Result) -> pl.DataFrame:
    return judged_rows(result, ALL)


def _bounds_of_strata(result: Result) -> pl.DataFrame:
    labels = result.panel.table.labels(result.edit.label_columns)
    return pl.from_pandas(result.bounds).cast(labels.schema)
