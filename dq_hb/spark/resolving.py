"""A suite's patterns of columns, matched against the first rows of Spark DataFrames."""

from collections.abc import Mapping

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from dq_hb.data.panel import Panel
from dq_hb.data.table import Frame, Key, Table
from dq_hb.engine.patterns import SAMPLE_ROWS, Unmatched, fits
from dq_hb.engine.suite import Suite
from dq_hb.spark.periods import SparkPrior


def resolved(
    suite: Suite, current: DataFrame, prior: SparkPrior, key: Key
) -> tuple[Suite, SparkPrior]:
    """The suite for this table, and earlier periods in which any new column is blank."""
    if not suite.patterns:
        return suite, prior
    nearest = prior.get(min(prior, default=1)) if isinstance(prior, Mapping) else prior
    panel = Panel(_sample(current), None if nearest is None else _sample(nearest), key)
    for_table = suite.resolve(panel)
    for edit in for_table.edits:
        if isinstance(edit, Unmatched):
            raise edit.error(panel.table.name)
    matched = [name for name in for_table.earlier_columns if fits(name, suite.patterns)]
    if isinstance(prior, Mapping):
        return for_table, {lag: _with_blanks(table, matched) for lag, table in prior.items()}
    return for_table, None if prior is None else _with_blanks(prior, matched)


def _sample(table: DataFrame | Frame) -> Frame:
    if isinstance(table, DataFrame):
        return pl.DataFrame(table.limit(SAMPLE_ROWS).toArrow())
    return table


def _with_blanks(table: DataFrame | Frame, names: list[str]) -> DataFrame | Frame:
    if isinstance(table, DataFrame):
        new = [name for name in names if name not in table.columns]
        return table.withColumns(dict.fromkeys(new, sql.lit(None).cast("double")))
    local = Table(table, "the prior table")
    new = [name for name in names if not local.has(name)]
    if isinstance(local.frame, pl.DataFrame):
        return local.frame.with_columns(pl.lit(None, pl.Float64).alias(name) for name in new)
    return local.frame.assign(**dict.fromkeys(new, float("nan")))
