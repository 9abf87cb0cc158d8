"""What an edit or a suite found on Spark."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from dq_hb.engine.base_result import BaseResult
from dq_hb.engine.check import Check, Outcome
from dq_hb.engine.reasons import Status
from dq_hb.engine.summary import Summary

_FLAGS_PER_TASK = 500_000


class SparkResult(BaseResult):
    """One edit's verdicts. Its tables are Spark DataFrames with the columns of a `Result`'s."""

    def __init__(self, check: Check) -> None:
        self.check = check
        self.edit = check.edit

    @property
    @abstractmethod
    def units(self) -> DataFrame:
        """A row for each unit, with its status and reason."""

    @property
    def flags(self) -> DataFrame:
        """The flagged units, highest score first."""
        return _ranked(self._unordered_flags, self.count(Status.FLAGGED))

    @property
    def _unordered_flags(self) -> DataFrame:
        return self.units.filter(sql.col("status") == Status.FLAGGED.value)

    @property
    def bounds(self) -> DataFrame | None:
        """What was fitted, for HB, AdaptiveHB and fitted ratios. Otherwise None."""
        return None

    @property
    @abstractmethod
    def summary(self) -> Summary:
        """The counts of each status and reason."""

    @property
    def outcome(self) -> Outcome:
        """Whether the check passes."""
        return self.check.outcome(self)

    def unpersist(self) -> None:
        """Free whatever the cluster keeps for this result."""


@dataclass(frozen=True)
class SparkSuiteResult:
    """Each check's result on Spark. `result["revenue_hb"]` is that edit's own result."""

    results: Mapping[str, SparkResult]

    def __getitem__(self, name: str) -> SparkResult:
        return self.results[name]

    def unpersist(self) -> None:
        """Free the cluster's copies of the matched units and of every check's flags."""
        for result in self.results.values():
            result.unpersist()

    @property
    def flags(self) -> DataFrame:
        """Every edit's flags, highest score first, with an `edit` column."""
        parts = [
            result._unordered_flags.select(sql.lit(name).alias("edit"), "*")
            for name, result in self.results.items()
        ]
        stacked = reduce(
            lambda upper, lower: upper.unionByName(lower, allowMissingColumns=True), parts
        )
        return _ranked(stacked, sum(one.count(Status.FLAGGED) for one in self.results.values()))

    @property
    def passed(self) -> bool:
        """Every check judged its units, and found nothing to fail on."""
        return all(result.outcome is Outcome.PASSED for result in self.results.values())

    @property
    def blocked(self) -> bool:
        """A hard edit failed, or found its column mostly blank."""
        hard = [result for result in self.results.values() if result.check.hard]
        return any(result.outcome is Outcome.FAILED or result.blank for result in hard)


def _ranked(flags: DataFrame, count: int) -> DataFrame:
    """Some flags by score. Where one task will do, Spark need not sample and shuffle them."""
    return flags.coalesce(count // _FLAGS_PER_TASK + 1).orderBy(sql.desc("score"))
