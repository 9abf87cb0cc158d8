"""Exact order statistics of a column that is spread over a cluster."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from dq_hb.stats import Floats, Ints
from dq_hb.stats.groups import Ranked

# Spark's increasing ids are a partition's number, shifted by this much, plus a count within it.
_PARTITION_SHIFT = 33


@dataclass
class SparkRanked(Ranked):
    """One group of ranked values on Spark. The driver gets just the values that it asks for.

    Attributes:
        table: Each `value` with its `rank`, from 0.
        counts: How many values there are, as an array of one.
    """

    table: DataFrame
    counts: Ints
    _fetched: dict[int, float] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, values: DataFrame) -> Self:
        """Rank a table's only column, without bringing it into one partition."""
        ordered = values.toDF("value").dropna().orderBy("value")
        # A checkpoint pins the ids, which computing them again could change.
        numbered = ordered.withColumn("id", sql.monotonically_increasing_id()).localCheckpoint()
        partition = sql.shiftright("id", _PARTITION_SHIFT)
        counted = numbered.groupBy(partition.alias("partition")).count().collect()
        size_of = {row["partition"]: row["count"] for row in counted}
        sizes = [size_of.get(number, 0) for number in range(max(size_of, default=0) + 1)]
        starts = np.cumsum([0, *sizes])

        partition_start = sql.element_at(sql.lit(starts.tolist()), (partition + 1).cast("int"))
        rank_in_partition = sql.col("id") - sql.shiftleft(partition, _PARTITION_SHIFT)
        table = numbered.select((partition_start + rank_in_partition).alias("rank"), "value")
        return cls(table, counts=starts[-1:])

    def at(self, rank: Floats | Ints) -> Floats:
        ranks = np.minimum(np.maximum(rank, 0), self.counts - 1).astype(int)
        if not self._fetched.keys() >= set(ranks.flat):
            # A quantile asks for a rank and then for the next.
            wanted = np.union1d(ranks, ranks + 1).tolist()
            for row in self.table.filter(sql.col("rank").isin(wanted)).collect():
                self._fetched[row["rank"]] = row["value"]
        return np.reshape([self._fetched.get(place, np.nan) for place in ranks.flat], ranks.shape)

    def has_run(self, group: int, span: int, factor: float) -> bool:
        above = self.table.select(
            (sql.col("rank") - int(span)).alias("rank"), sql.col("value").alias("top")
        )
        pairs = self.table.join(above, "rank")
        return not pairs.filter(sql.col("top") <= sql.col("value") * factor).isEmpty()
