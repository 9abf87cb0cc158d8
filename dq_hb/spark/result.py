"""Run edits on Spark, and what comes back."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from dq_hb.data.panel import Key, Panel
from dq_hb.engine.base_result import BaseResult, Overlap
from dq_hb.engine.blanks import Blanks, blanks
from dq_hb.engine.check import Check, Outcome
from dq_hb.engine.edit import Edit
from dq_hb.engine.reasons import Status, Verdict
from dq_hb.engine.suite import Suite
from dq_hb.engine.summary import (
    Counts,
    Summary,
)
from dq_hb.errors import UncheckedWarning
from dq_hb.spark.gathered import GatheredResult
from dq_hb.spark.matched import Matched
from dq_hb.spark.overall import overall_figures


class SparkResult(BaseResult):
    """One edit's verdicts. `units`, `flags` and `bounds` are Spark DataFrames, as in `Result`."""

    def __init__(self, check: Check, matched: Matched) -> None:
        self.check, self.edit, self._matched = check, check.edit, matched
        self._overall = overall_figures(check, matched)

        def judge(panel: Panel) -> pl.DataFrame:
            units = check.apply(panel).units.drop(columns=list(panel.key))
            return panel.keys.hstack(pl.from_pandas(units))

        self.units = matched.apply(judge, self._overall, check.edit.label_columns).persist()

    def unpersist(self) -> None:
        """Free the cluster's copies of the join and of `units`."""
        self.units.unpersist()
        self._matched.unpersist()

    @property
    def flags(self) -> DataFrame:
        return self.units.filter(sql.col("status") == "flagged").orderBy(sql.desc("score"))

    @property
    def bounds(self) -> DataFrame | None:
        """What was fitted, a row per stratum, for HB and fitted ratios. Otherwise None."""
        check, by = self.check, self.check.edit.label_columns
        if self._overall is None or "median ratio" not in self._overall:
            return None

        def fitted(panel: Panel) -> pl.DataFrame:
            figures = pl.from_pandas(check.apply(panel).bounds.drop(columns=list(by)))
            return figures.select(*panel.table.labels(by)[:1], pl.all())

        bounds = self._matched.apply(fitted, self._overall, by)
        return bounds if by else bounds.limit(1)

    @cached_property
    def counts(self) -> Counts:
        rows = self.units.groupBy("status", "reason").count().collect()
        return {Verdict(Status(status), reason): units for status, reason, units in sorted(rows)}

    @cached_property
    def _overlap(self) -> Overlap | None:
        return self._matched.overlap(self.check)

    def _count_blanks(self) -> list[Blanks]:
        check = self.check

        def count(panel: Panel) -> pl.DataFrame:
            found = blanks(check.scoped(panel), check.edit.number_columns)
            schema = {"column": pl.String, "blank": pl.Int64, "units": pl.Int64, "had": pl.Boolean}
            return pl.DataFrame(found, schema, orient="row")

        totals = self._matched.apply(count, {}).groupBy("column", "had").sum("blank", "units")
        found = {name: Blanks(name, n, units, had) for name, had, n, units in totals.collect()}
        return [found[name] for name in check.edit.number_columns]

    @property
    def summary(self) -> Summary:
        matched, earlier = self._overlap or (0, 0)
        return Summary.of(self.counts, earlier - matched, [self.unchecked])

    @property
    def outcome(self) -> Outcome:
        return self.check.outcome(self)


AnyResult = SparkResult | GatheredResult


@dataclass(frozen=True)
class SparkSuiteResult:
    """Each check's result by name, and all of their flags with an `edit` column."""

    results: Mapping[str, AnyResult]

    def __getitem__(self, name: str) -> AnyResult:
        return self.results[name]

    def unpersist(self) -> None:
        """Free the cluster's copies of the join and of every check's `units`."""
        for result in self.results.values():
            result.unpersist()

    @property
    def flags(self) -> DataFrame:
        parts = [
            own.flags.select(sql.lit(name).alias("edit"), "*") for name, own in self.results.items()
        ]
        stacked = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), parts)
        return stacked.orderBy(sql.desc("score"))

    @property
    def passed(self) -> bool:
        """Every check judged its units, and found nothing to fail on."""
        return all(result.outcome is Outcome.PASSED for result in self.results.values())

    @property
    def blocked(self) -> bool:
        """A hard edit failed, or found its column mostly blank."""
        hard = [result for result in self.results.values() if result.check.hard]
        return any(result.outcome is Outcome.FAILED or result.blank for result in hard)


def judge(suite: Suite, current: DataFrame, prior: Any, key: Key) -> dict[str, AnyResult]:
    if len(suite.nearest_lags) > 1 and not isinstance(prior, Mapping | None):
        prior = {suite.nearest_lags[0]: prior}  # last month must not pass for last year
    by_unit = {name: check for name, check in suite.checks.items() if not check.edit.judges_blanks}
    results: dict[str, AnyResult] = {}
    if by_unit:
        matched = Matched(Suite(by_unit.values()), current, prior, key)
        results = {name: SparkResult(check, matched) for name, check in by_unit.items()}
    return {
        name: results.get(name) or GatheredResult(check, current, prior, key)
        for name, check in suite.checks.items()
    }


def run_suite(suite: Suite, current: DataFrame, prior: Any = None, *, key: Key) -> SparkSuiteResult:
    """`Suite.run` for a Spark DataFrame. `prior` may hold Spark, pandas or Polars tables."""
    results = judge(suite, current, prior, key)
    for name, result in results.items():
        if result.unchecked:
            warnings.warn(f"{name}: {result.unchecked}", UncheckedWarning, 2)
    return SparkSuiteResult(results)


def run(edit: Edit, current: DataFrame, prior: Any = None, *, key: Key) -> AnyResult:
    """`Edit.run` for a Spark DataFrame."""
    [result] = run_suite(Suite([edit]), current, prior, key=key).results.values()
    return result
