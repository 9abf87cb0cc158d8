"""A period joined with its earlier periods on the cluster, and the way back to a panel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any
from uuid import uuid4

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from dq_hb.data import matching, provenance
from dq_hb.data.panel import Key, Panel
from dq_hb.data.table import Table
from dq_hb.edits.rules.blame import MOST_LAGS
from dq_hb.engine.base_result import Overlap
from dq_hb.engine.check import Check
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, DefinitionError, suggest

_PRESENT = "present"
_RUN = "__run"
_FRACTIONAL = ("float", "double", "decimal")


def column(name: str) -> Column:
    """A column by its exact name. Spark would read a dot in it as a path."""
    return sql.col("`" + name.replace("`", "``") + "`")


def _earlier(lag: int, name: str) -> str:
    return f"__lag {lag}__{name}"


@dataclass(frozen=True)
class _Recipe:
    """What an executor needs to turn joined rows into a panel."""

    key: list[str]
    lags: dict[int, int]  # for each lag of the suite, the lag under which its table was joined

    def panel(self, rows: pa.Table, overall: Mapping[str, Any] | None) -> Panel:
        frame, earlier = pl.DataFrame(rows), {}
        for joined in set(self.lags.values()):
            prefix = _earlier(joined, "=")
            own = [name for name in frame.columns if name.startswith(prefix)]
            if _earlier(joined, _PRESENT) in frame.columns:
                values = frame.select(own).rename({name: name[len(prefix) :] for name in own})
                earlier[joined] = values, frame[_earlier(joined, _PRESENT)].is_not_null().to_numpy()
        return Panel.part(frame, earlier, self.key, overall)


class Matched:
    """One join, which all of a suite's checks share."""

    def __init__(self, suite: Suite, current: DataFrame, prior: Any, key: Key) -> None:
        self.key = [key] if isinstance(key, str) else list(key or ())
        if not self.key:
            raise DefinitionError("on Spark an edit needs key, as rows have no order there")
        frame = self._select(current, [*self.key, *suite.columns], "the current table")
        lagged = suite.earlier_columns
        # One table serves whatever the lag.
        helpful = [name for check in suite.checks.values() for name in check.edit.helped_by]
        lags = dict.fromkeys(suite.lags or ([1] if helpful else []), 0)
        if isinstance(prior, Mapping):
            nearest = sorted(prior)[:MOST_LAGS] if helpful else []
            lags = {lag: lag for lag in sorted({*suite.reserve_lags, *nearest})}
        # The figures of the whole survey that every check on this join may ask for.
        self.figures: dict[str, Any] = {}
        self.baselines: dict[int, DataFrame] = {}
        for lag in dict.fromkeys(lags.values()):
            table = prior.get(lag) if isinstance(prior, Mapping) else prior
            if table is None:
                continue
            table = _respondents(table)
            local = None if isinstance(table, DataFrame) else Table(table, "the prior table")
            present = table.columns if local is None else local.columns
            optional = [*helpful, *provenance.markers([*lagged, *helpful])]
            names = list(dict.fromkeys([*lagged, *(name for name in optional if name in present)]))
            if local is not None:
                wanted = local.labels([*self.key, *names])
                table = current.sparkSession.createDataFrame(wanted.to_arrow())
            if not table.isEmpty():
                self.baselines[lag] = self._select(table, [*self.key, *names], "the prior table")
                frame = self._join(frame, self.baselines[lag], lag, names)
        self.recipe = _Recipe(
            self.key, {n: lag for n, lag in lags.items() if lag in self.baselines}
        )
        # Spark serves cached rows to any equal query, even if its files have since been rewritten.
        # A value that no other run has keeps this join, and all that is built on it, to this run.
        self._cached = frame.withColumn(_RUN, sql.lit(uuid4().hex)).persist()
        self.frame = self._cached.drop(_RUN)

    def unpersist(self) -> None:
        """Free the cluster's copy of the join."""
        self._cached.unpersist()

    def _select(self, table: DataFrame, names: Sequence[str], place: str) -> DataFrame:
        """The columns, from a table that is known to have one row for each key."""
        for name in names:
            if name not in table.columns:
                raise DataError(f"{place} has no column {name!r}. {suggest(name, table.columns)}")
        keys = [column(name) for name in self.key]
        blank = reduce(and_, (part.isNull() for part in keys))
        counts = table.groupBy(*keys).agg(sql.count("*").alias("__rows"))
        faulty = counts.filter((sql.col("__rows") > 1) | blank).drop("__rows").limit(10).toArrow()
        if len(faulty):
            shown = pl.DataFrame(faulty).filter(~pl.all_horizontal(pl.all().is_null()))
            matching.require_unique(pl.concat([shown, shown]), place)
            raise DataError(f"{place} has rows with no {'/'.join(self.key)}")
        return table.select(*map(column, dict.fromkeys(names)))

    def _join(self, frame: DataFrame, table: DataFrame, lag: int, lagged: list[str]) -> DataFrame:
        keys = [_earlier(lag, f"key {name}") for name in self.key]
        theirs = table.select(
            *(column(name).alias(own) for name, own in zip(self.key, keys, strict=True)),
            *(column(name).alias(_earlier(lag, f"={name}")) for name in lagged),
            sql.lit(True).alias(_earlier(lag, _PRESENT)),
        )
        types = dict(frame.dtypes) | dict(theirs.dtypes)

        def same(ours: str, other: str) -> Column:
            if types[ours] == types[other]:
                return column(ours).eqNullSafe(column(other))
            return _as_text(ours, types[ours]).eqNullSafe(_as_text(other, types[other]))

        on = reduce(and_, map(same, self.key, keys))
        return frame.join(theirs, on, "left").drop(*map(column, keys))

    def overlap(self, check: Check) -> Overlap | None:
        """How many units match the check's nearest baseline, and how many that has."""
        for lag in check.edit.lags:
            if (joined := self.recipe.lags.get(lag)) is not None:
                matched = self.frame.filter(column(_earlier(joined, _PRESENT))).count()
                return Overlap(matched, self.baselines[joined].count())
        return None

    def apply(
        self,
        work: Callable[[Panel], pl.DataFrame],
        overall: Mapping[str, Any] | None,
        by: Sequence[str] = (),
    ) -> DataFrame:
        """`work` on the executors: on each stratum whole, or with no `by`, on any batch of rows.

        With no `overall` figures, one executor takes the whole survey.
        """
        recipe, names = self.recipe, self.frame.columns
        overall = None if overall is None else {**self.figures, **overall}
        nothing = to_arrow_schema(self.frame.schema).empty_table()
        schema = from_arrow_schema(work(recipe.panel(nothing, overall)).to_arrow().schema)
        expected = to_arrow_schema(schema)

        def on_table(rows: pa.Table) -> pa.Table:
            return work(recipe.panel(rows.rename_columns(names), overall)).to_arrow().cast(expected)

        def on_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                yield from on_table(pa.Table.from_batches([batch])).to_batches()

        # These two methods cannot take a column whose name has a dot in it.
        frame = self.frame.toDF(*(f"c{n}" for n in range(len(names))))
        if overall is None:
            return frame.groupBy(sql.lit(True)).applyInArrow(on_table, schema)
        if by:
            strata = frame.groupBy(*(f"c{names.index(name)}" for name in by))
            return strata.applyInArrow(on_table, schema)
        return frame.mapInArrow(on_batches, schema)


def _respondents(table: Any) -> Any:
    if not isinstance(table, DataFrame):
        return provenance.respondents(table)
    marker = provenance.exclusion_marker()
    return table.filter(column(marker).isNull()) if marker in table.columns else table


def _as_text(name: str, kind: str) -> Column:
    """So that 123, 123.0 and " 123" are one unit."""
    text = sql.trim(column(name).cast("string"))
    if not kind.startswith(_FRACTIONAL):
        return text
    whole = column(name).try_cast("decimal(38,0)")
    return sql.when(whole == column(name), whole.cast("string")).otherwise(text)
