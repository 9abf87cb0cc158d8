"""Edits that need every unit of the earlier periods too, run on the driver."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from dq_hb.data import provenance
from dq_hb.data.panel import Key, Panel
from dq_hb.engine.base_result import BaseResult, Overlap
from dq_hb.engine.blanks import Blanks
from dq_hb.engine.check import Check, Outcome
from dq_hb.engine.summary import Counts, Summary
from dq_hb.spark.matched import column


class GatheredResult(BaseResult):
    """Like a `SparkResult`, but the key and the figures were fetched to reach it."""

    bounds = None

    def __init__(self, check: Check, current: DataFrame, prior: Any, key: Key) -> None:
        self.check, self.edit, self._session = check, check.edit, current.sparkSession
        figures = check.edit.number_columns
        names = [*([key] if isinstance(key, str) else key or ()), *figures]
        names += [
            *provenance.markers(figures),
            *(check.row_condition.columns if check.row_condition else ()),
        ]

        def fetch(table: Any) -> Any:
            if not isinstance(table, DataFrame):
                return table
            wanted = [column(name) for name in table.columns if name in names]
            return pl.DataFrame(table.select(*wanted).toArrow())

        if isinstance(prior, Mapping):
            prior = {lag: fetch(prior[lag]) for lag in check.edit.lags if lag in prior}
        self._result = check.apply(Panel(fetch(current), fetch(prior), key))

    @cached_property
    def units(self) -> DataFrame:
        return self._session.createDataFrame(pl.from_pandas(self._result.units).to_arrow())

    @property
    def flags(self) -> DataFrame:
        return self.units.filter(sql.col("status") == "flagged").orderBy(sql.desc("score"))

    @property
    def counts(self) -> Counts:
        return self._result.counts

    @property
    def _overlap(self) -> Overlap | None:
        return self._result._overlap

    @property
    def _key_mismatch(self) -> str | None:
        return self._result._key_mismatch

    def _count_blanks(self) -> list[Blanks]:
        return self._result._count_blanks()

    @property
    def failure(self) -> str | None:
        return self._result.failure

    @property
    def summary(self) -> Summary:
        return self._result.summary

    @property
    def outcome(self) -> Outcome:
        return self.check.outcome(self)

    def unpersist(self) -> None:
        """Nothing is kept on the cluster."""
