"""Edits that need every unit of the earlier periods too, run on the driver."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import polars as pl
from pyspark.sql import DataFrame, SparkSession

from dq_hb.data import provenance
from dq_hb.data.panel import Panel, Prior
from dq_hb.data.table import Frame, Key, key_columns
from dq_hb.engine.base_result import Overlap
from dq_hb.engine.blanks import Blanks
from dq_hb.engine.check import Check
from dq_hb.engine.result import Result
from dq_hb.engine.summary import Counts, Summary
from dq_hb.spark.periods import SparkPrior, column
from dq_hb.spark.result import SparkResult


class GatheredResult(SparkResult):
    """A local result, for which the key and the figures were fetched from the cluster."""

    def __init__(self, check: Check, result: Result, session: SparkSession) -> None:
        super().__init__(check)
        self._result = result
        self._session = session

    @classmethod
    def of(cls, check: Check, current: DataFrame, prior: SparkPrior, key: Key) -> Self:
        figures = check.edit.number_columns
        names = {*key_columns(key), *figures, *provenance.markers(figures)}
        if check.row_condition:
            names.update(check.row_condition.columns)

        def fetch(table: DataFrame | Frame) -> Frame:
            if not isinstance(table, DataFrame):
                return table
            wanted = [column(name) for name in table.columns if name in names]
            return pl.DataFrame(table.select(*wanted).toArrow())

        earlier: Prior = None
        if isinstance(prior, Mapping):
            earlier = {lag: fetch(prior[lag]) for lag in check.edit.lags if lag in prior}
        elif prior is not None:
            earlier = fetch(prior)
        return cls(check, check.apply(Panel(fetch(current), earlier, key)), current.sparkSession)

    @cached_property
    def units(self) -> DataFrame:
        return self._session.createDataFrame(pl.from_pandas(self._result.units).to_arrow())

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
