"""Edits that judge the units where they are, on the executors."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import polars as pl
from pyspark.sql import DataFrame

from dq_hb.data.panel import Panel
from dq_hb.edits.hb.pairs import MEDIAN_RATIO
from dq_hb.engine.base_result import Overlap
from dq_hb.engine.blanks import Blanks, blanks
from dq_hb.engine.check import Check
from dq_hb.engine.reasons import Status, Verdict
from dq_hb.engine.summary import Counts, Summary
from dq_hb.spark.matched import Matched
from dq_hb.spark.overall import overall_figures
from dq_hb.spark.result import SparkResult


class DistributedResult(SparkResult):
    """`overall` has the figures of the whole survey, or is None if one executor judges it all."""

    def __init__(
        self, check: Check, matched: Matched, overall: Mapping[str, Any] | None, units: DataFrame
    ) -> None:
        super().__init__(check)
        self._matched = matched
        self._overall = overall
        self._units = units

    @classmethod
    def of(cls, check: Check, matched: Matched) -> Self:
        def judge(panel: Panel) -> pl.DataFrame:
            units = check.apply(panel).units.drop(columns=list(panel.key))
            return panel.keys.hstack(pl.from_pandas(units))

        overall = overall_figures(check, matched)
        units = matched.apply(judge, overall, check.edit.label_columns).persist()
        return cls(check, matched, overall, units)

    @property
    def units(self) -> DataFrame:
        return self._units

    @property
    def bounds(self) -> DataFrame | None:
        if self._overall is None or MEDIAN_RATIO not in self._overall:
            return None
        check = self.check  # the executors must not be sent `self`
        by = check.edit.label_columns

        def fitted(panel: Panel) -> pl.DataFrame:
            figures = pl.from_pandas(check.apply(panel).bounds.drop(columns=list(by)))
            return figures.select(*panel.table.labels(by)[:1], pl.all())

        bounds = self._matched.apply(fitted, self._overall, by)
        return bounds if by else bounds.limit(1)

    @cached_property
    def counts(self) -> Counts:
        rows = self.units.groupBy("status", "reason").count().collect()
        return {Verdict(Status(status), reason): units for status, reason, units in sorted(rows)}

    @property
    def summary(self) -> Summary:
        overlap = self._overlap
        exits = overlap.baseline_units - overlap.matched if overlap else 0
        return Summary.of(self.counts, exits, [self.unchecked])

    def unpersist(self) -> None:
        self.units.unpersist()
        self._matched.unpersist()

    @cached_property
    def _overlap(self) -> Overlap | None:
        return self._matched.overlap(self.check)

    def _count_blanks(self) -> list[Blanks]:
        check = self.check  # the executors must not be sent `self`
        schema = {"column": pl.String, "blank": pl.Int64, "units": pl.Int64, "had": pl.Boolean}

        def count(panel: Panel) -> pl.DataFrame:
            counts = blanks(check.scoped(panel), check.edit.number_columns)
            return pl.DataFrame(counts, schema, orient="row")

        totals = self._matched.apply(count, {}).groupBy("column", "had").sum("blank", "units")
        by_column = {
            name: Blanks(name, blank, units, had) for name, had, blank, units in totals.collect()
        }
        return [by_column[name] for name in check.edit.number_columns]
