"""A period joined with its earlier periods on the cluster, and the way back to a panel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import and_
from typing import Any, Self, TypeAlias
from uuid import uuid4

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from dq_hb.data import matching, provenance
from dq_hb.data.panel import LONE, Panel, Slot
from dq_hb.data.table import Frame, Key, Table, key_columns
from dq_hb.edits.rules.blame import MOST_LAGS
from dq_hb.engine.base_result import Overlap
from dq_hb.engine.check import Check
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, DefinitionError, suggest

SparkPrior: TypeAlias = DataFrame | Frame | Mapping[int, DataFrame | Frame] | None

_PRESENT = "present"
_RUN = "__run"
_FRACTIONAL = ("float", "double", "decimal")


def column(name: str) -> Column:
    """A column by its exact name. Spark would read a dot in it as a path."""
    return sql.col("`" + name.replace("`", "``") + "`")


def _earlier(slot: Slot, name: str) -> str:
    return f"__lag {slot}__{name}"


@dataclass(frozen=True)
class _Recipe:
    """What an executor needs to turn joined rows into a panel.

    Attributes:
        lags: For each lag that can be served, the slot under which its table was joined.
    """

    key: tuple[str, ...]
    lags: dict[int, Slot]

    def panel(self, rows: pa.Table, overall: Mapping[str, Any] | None) -> Panel:
        frame = pl.DataFrame(rows)
        earlier = {}
        for slot in set(self.lags.values()):
            prefix = _earlier(slot, "=")
            names = {
                name: name.removeprefix(prefix) for name in frame.columns if name.startswith(prefix)
            }
            present = frame[_earlier(slot, _PRESENT)].is_not_null().to_numpy()
            earlier[slot] = frame.select(list(names)).rename(names), present
        return Panel.part(frame, earlier, self.key, overall)


@dataclass
class Matched:
    """One join of a period with its earlier ones, which all of a suite's checks share.

    Attributes:
        figures: The figures of the whole survey that every check on this join may ask for.
    """

    cached: DataFrame
    baselines: dict[Slot, DataFrame]
    recipe: _Recipe
    figures: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, suite: Suite, current: DataFrame, prior: SparkPrior, key: Key) -> Self:
        key = key_columns(key)
        if not key:
            raise DefinitionError("on Spark an edit needs key, as rows have no order there")
        frame = _select(current, key, suite.columns, "the current table")
        slots = _slots(suite, prior)
        baselines = {}
        for slot in dict.fromkeys(slots.values()):
            given = prior.get(slot) if isinstance(prior, Mapping) and slot != LONE else prior
            if given is None or isinstance(given, Mapping):
                continue
            table, names = _on_cluster(current.sparkSession, given, key, suite)
            if not table.isEmpty():
                baselines[slot] = _select(table, key, names, "the prior table")
                frame = _join(frame, baselines[slot], slot, key, names)
        served = {lag: slot for lag, slot in slots.items() if slot in baselines}
        # Spark serves cached rows to any equal query, even if its files have since been rewritten.
        # A value that no other run has keeps this join, and all that is built on it, to this run.
        cached = frame.withColumn(_RUN, sql.lit(uuid4().hex)).persist()
        return cls(cached, baselines, _Recipe(key, served))

    @property
    def lags(self) -> set[int]:
        """The lags that have a table of their own. A lone table has none."""
        return {lag for lag, slot in self.recipe.lags.items() if slot != LONE}

    @cached_property
    def frame(self) -> DataFrame:
        return self.cached.drop(_RUN)

    def unpersist(self) -> None:
        """Free the cluster's copy of the join."""
        self.cached.unpersist()

    def overlap(self, check: Check) -> Overlap | None:
        """How many units match the check's nearest baseline, and how many that has."""
        for lag in check.edit.lags:
            if slot := self.recipe.lags.get(lag):
                matched = self.frame.filter(column(_earlier(slot, _PRESENT))).count()
                return Overlap(matched, self.baselines[slot].count())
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
        # The functions below are sent to the executors, so they must not hold `self`.
        recipe = self.recipe
        names = self.frame.columns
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


def _helpful_columns(suite: Suite) -> list[str]:
    return [name for edit in suite.edits for name in edit.helped_by]


def _slots(suite: Suite, prior: SparkPrior) -> dict[int, Slot]:
    """The lags to join, each with the slot of its table."""
    is_helped = bool(_helpful_columns(suite))
    if isinstance(prior, Mapping):
        nearest = sorted(prior)[:MOST_LAGS] if is_helped else []
        return {lag: lag for lag in sorted({*suite.reserve_lags, *nearest})}
    if suite.lags:
        return dict.fromkeys(suite.lags, LONE)
    return {1: LONE} if is_helped else {}


def _on_cluster(
    session: SparkSession, table: DataFrame | Frame, key: Sequence[str], suite: Suite
) -> tuple[DataFrame, list[str]]:
    """An earlier period's respondents, and those of its columns that the suite can use."""

    def usable(present: Sequence[str]) -> list[str]:
        needed, helpful = suite.earlier_columns, _helpful_columns(suite)
        optional = [*helpful, *provenance.markers([*needed, *helpful])]
        return list(dict.fromkeys([*needed, *(name for name in optional if name in present)]))

    if isinstance(table, DataFrame):
        marker = provenance.exclusion_marker()
        if marker in table.columns:
            table = table.filter(column(marker).isNull())
        return table, usable(table.columns)
    local = Table(provenance.respondents(table), "the prior table")
    names = usable(local.columns)
    return session.createDataFrame(local.labels([*key, *names]).to_arrow()), names


def _select(table: DataFrame, key: Sequence[str], others: Sequence[str], place: str) -> DataFrame:
    """The key and some other columns, once the table is known to have one row for each key."""
    names = list(dict.fromkeys([*key, *others]))
    for name in names:
        if name not in table.columns:
            raise DataError(f"{place} has no column {name!r}. {suggest(name, table.columns)}")
    keys = [column(name) for name in key]
    blank = reduce(and_, (part.isNull() for part in keys))
    counts = table.groupBy(*keys).agg(sql.count("*").alias("__rows"))
    faulty = counts.filter((sql.col("__rows") > 1) | blank).drop("__rows").limit(10).toArrow()
    if len(faulty):
        repeated = pl.DataFrame(faulty).filter(~pl.all_horizontal(pl.all().is_null()))
        # Doubling them makes the local check word the error.
        matching.require_unique(pl.concat([repeated, repeated]), place)
        raise DataError(f"{place} has rows with no {'/'.join(key)}")
    return table.select(*map(column, names))


def _join(
    frame: DataFrame, table: DataFrame, slot: Slot, key: Sequence[str], names: Sequence[str]
) -> DataFrame:
    earlier_key = {name: _earlier(slot, f"key {name}") for name in key}
    earlier = table.select(
        *(column(name).alias(alias) for name, alias in earlier_key.items()),
        *(column(name).alias(_earlier(slot, f"={name}")) for name in names),
        sql.lit(True).alias(_earlier(slot, _PRESENT)),
    )
    types = dict(frame.dtypes) | dict(earlier.dtypes)

    def same(left: str, right: str) -> Column:
        if types[left] == types[right]:
            return column(left).eqNullSafe(column(right))
        return _as_text(left, types[left]).eqNullSafe(_as_text(right, types[right]))

    on = reduce(and_, (same(name, alias) for name, alias in earlier_key.items()))
    return frame.join(earlier, on, "left").drop(*map(column, earlier_key.values()))


def _as_text(name: str, kind: str) -> Column:
    """So that 123, 123.0 and " 123" are one unit."""
    text = sql.trim(column(name).cast("string"))
    if not kind.startswith(_FRACTIONAL):
        return text
    whole = column(name).try_cast("decimal(38,0)")
    return sql.when(whole == column(name), whole.cast("string")).otherwise(text)
