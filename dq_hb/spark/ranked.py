"""Exact order statistics of a column that is spread over a cluster."""

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from dq_hb.stats import Floats, Ints
from dq_hb.stats.groups import Ranked

# Spark's increasing ids are a partition's number, shifted by this much, plus a count within it.
_PARTITION_SHIFT = 33


class SparkRanked(Ranked):
    """One group: a table's only column. The driver gets just the values that it asks for."""

    def __init__(self, values: DataFrame) -> None:
        ordered = values.toDF("value").dropna().orderBy("value")
        # A checkpoint pins the ids, which computing them again could change.
        numbered = ordered.withColumn("id", sql.monotonically_increasing_id()).localCheckpoint()
        partition = sql.shiftright("id", _PARTITION_SHIFT)
        sizes = dict(map(tuple, numbered.groupBy(partition).count().collect()))
        starts = np.cumsum([0] + [sizes.get(n, 0) for n in range(max(sizes, default=0) + 1)])
        start = sql.element_at(sql.lit(starts.tolist()), (partition + 1).cast("int"))
        within = sql.col("id") - sql.shiftleft(partition, _PARTITION_SHIFT)
        self._ranked = numbered.select((start + within).alias("rank"), "value")
        self._known: dict[int, float] = {}
        self.counts = starts[-1:]

    def at(self, rank: Floats | Ints) -> Floats:
        ranks = np.minimum(np.maximum(rank, 0), self.counts - 1).astype(int)
        if set(ranks.flat) - self._known.keys():
            # A quantile asks for a rank and then for the next.
            wanted = np.union1d(ranks, ranks + 1).tolist()
            self._known |= map(tuple, self._ranked.filter(sql.col("rank").isin(wanted)).collect())
        return np.reshape([self._known.get(own, np.nan) for own in ranks.flat], ranks.shape)

    def has_run(self, group: int, span: int, factor: float) -> bool:
        above = self._ranked.select(
            (sql.col("rank") - int(span)).alias("rank"), sql.col("value").alias("top")
        )
        pairs = self._ranked.join(above, "rank")
        return not pairs.filter(sql.col("top") <= sql.col("value") * factor).isEmpty()
