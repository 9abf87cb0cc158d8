"""A survey's periods, cut into parts so that all rows of a unit are in one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import and_
from typing import Literal, NamedTuple, Self, TypeAlias

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_schema

from dq_hb.data import provenance
from dq_hb.data.panel import LONE, Panel, Slot
from dq_hb.data.table import Frame, Key, Table, as_text, key_columns
from dq_hb.edits.delivery.shares import POSITION
from dq_hb.edits.rules.blame import MOST_LAGS
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, DefinitionError, suggest
from dq_hb.spark.spread import DRIVER, Batches, Packets, Spread, Tasks, by_hash

SparkPrior: TypeAlias = DataFrame | Frame | Mapping[int, DataFrame | Frame] | None
Period: TypeAlias = Slot | Literal["current"]

# A part has about this many cells, over all periods. With more parts, packets would be tiny.
CELLS_PER_PART = 5_000_000
_LEAST_PARTS = 2
_MOST_PARTS = 2_000
# A task cuts up the rows that it has read once they take this many bytes.
_BYTES_AT_ONCE = 2**26


def column(name: str) -> Column:
    """A column by its exact name. Spark would read a dot in it as a path."""
    return sql.col(_quoted(name))


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


class Part(NamedTuple):
    """Some units' rows in each period. An earlier period may have none."""

    current: pl.DataFrame
    earlier: dict[Slot, pl.DataFrame]
    key: tuple[str, ...]

    def panel(self) -> Panel:
        """The units as a survey of their own."""
        by_lag = {slot: table for slot, table in self.earlier.items() if slot != LONE}
        return Panel(self.current, self.earlier.get(LONE, by_lag), self.key)


@dataclass(frozen=True)
class Periods:
    """What a suite reads of a period and its earlier ones.

    Attributes:
        parts: A part for each of the `tasks`.
        no_units: A part with no rows, from which the driver learns the columns.
        sizes: How many rows each period has. An earlier one that has none is left out.
    """

    parts: Spread[Part]
    tasks: Tasks
    no_units: Part
    sizes: dict[Period, int]

    @classmethod
    def of(cls, suite: Suite, current: DataFrame, prior: SparkPrior, key: Key) -> Self:
        key = key_columns(key)
        if not key:
            raise DefinitionError("on Spark an edit needs key, as rows have no order there")
        tables = _tables(suite, current, prior, key)
        sizes = _sizes(tables)
        tables = {period: tables[period] for period in sizes}
        _require_earlier_columns(suite, tables)
        tables = {period: _select(suite, period, table, key) for period, table in tables.items()}

        cells = sum(sizes[period] * len(table.columns) for period, table in tables.items())
        count = min(max(math.ceil(cells / CELLS_PER_PART), _LEAST_PARTS), _MOST_PARTS)
        tasks = Tasks.of(current.sparkSession, count)
        empty = {
            period: pl.DataFrame(to_arrow_schema(table.schema).empty_table())
            for period, table in tables.items()
        }
        cutter = _Cutter(key, empty, count)
        pieces = Packets.union(
            Spread(_plainly_named(table), partial(cutter.cut, period)).packed()
            for period, table in tables.items()
        )
        return cls(pieces.deliver(tasks).map(cutter.assemble), tasks, cutter.assemble([]), sizes)

    def persist(self, kept: ExitStack) -> Self:
        """A copy whose parts are cached until `kept` is closed."""
        address = DRIVER + 1
        cached = self.parts.map(lambda part: (address, part)).packed().persist(kept)
        return replace(self, parts=cached.at(address))


@dataclass(frozen=True)
class _Cutter:
    """Cuts tables into pieces by key, and puts a part's pieces together.

    Attributes:
        empty: Each period's table, with no rows.
        parts: How many parts there are.
    """

    key: tuple[str, ...]
    empty: dict[Period, pl.DataFrame]
    parts: int

    def cut(self, period: Period, rows: Batches) -> Iterator[tuple[int, object]]:
        schema = self.empty[period].schema
        for batches in _in_chunks(rows):
            named = pa.Table.from_batches(batches).rename_columns(schema.names())
            table = pl.DataFrame(named).cast(schema).rechunk()
            for address, piece in by_hash(table, self._comparable_keys(period, table), self.parts):
                yield address, (period, piece)

    def assemble(self, pieces: Sequence[tuple[Period, pl.DataFrame]]) -> Part:
        by_period = {period: [table] for period, table in self.empty.items()}
        for period, piece in pieces:
            by_period[period].append(piece)
        tables = {period: pl.concat(own, rechunk=True) for period, own in by_period.items()}
        earlier = {period: table for period, table in tables.items() if period != "current"}
        return Part(tables["current"], earlier, self.key)

    def _comparable_keys(self, period: Period, table: pl.DataFrame) -> pl.DataFrame:
        """The keys, in such a form that 123, 123.0 and " 123" go to one part."""
        keys = Table(table, _title(period)).labels(self.key)
        if keys.select(reduce(and_, (pl.nth(n).is_null() for n in range(keys.width))).any()).item():
            raise DataError(f"{_title(period)} has rows with no {'/'.join(self.key)}")
        mixed = [
            name for name in self.key if len({one[name].dtype for one in self.empty.values()}) > 1
        ]
        return keys.with_columns(as_text(keys[name]).str.strip_chars() for name in mixed)


def _in_chunks(rows: Batches) -> Iterator[list[pa.RecordBatch]]:
    chunk, size = [], 0
    for batch in rows:
        chunk.append(batch)
        size += batch.nbytes
        if size >= _BYTES_AT_ONCE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def lags_to_read(suite: Suite, given: Sequence[int]) -> list[int]:
    """Those of the given earlier periods that a suite can use."""
    nearest = sorted(given)[:MOST_LAGS] if _helpful_columns(suite) else []
    return sorted({*suite.reserve_lags, *nearest} & set(given))


def _tables(
    suite: Suite, current: DataFrame, prior: SparkPrior, key: Sequence[str]
) -> dict[Period, DataFrame]:
    """The current table and the respondents of the earlier ones, all on the cluster."""
    earlier: dict[Slot, DataFrame | Frame] = {}
    if isinstance(prior, Mapping):
        earlier = {lag: prior[lag] for lag in lags_to_read(suite, list(prior))}
    elif prior is not None and (suite.lags or _helpful_columns(suite)):
        earlier = {LONE: prior}

    tables: dict[Period, DataFrame] = {"current": current}
    marker = provenance.exclusion_marker()
    for slot, table in earlier.items():
        if isinstance(table, DataFrame):
            has_marks = marker in table.columns
            tables[slot] = table.filter(column(marker).isNull()) if has_marks else table
        elif table is not None and (local := Table(provenance.respondents(table), _title(slot))):
            _require_columns(key, local.columns, local.name)
            names = _columns_to_read(suite, slot, local.columns, key)
            tables[slot] = current.sparkSession.createDataFrame(local.labels(names).to_arrow())
    return tables


def _sizes(tables: Mapping[Period, DataFrame]) -> dict[Period, int]:
    """How many rows each table has, from one query that reads none of their columns."""
    numbered = (table.selectExpr(f"{n} AS n") for n, table in enumerate(tables.values()))
    counts = dict(map(tuple, reduce(DataFrame.union, numbered).groupBy("n").count().collect()))
    return {
        period: counts.get(n, 0)
        for n, period in enumerate(tables)
        if n in counts or period == "current"
    }


def _select(suite: Suite, period: Period, table: DataFrame, key: Sequence[str]) -> DataFrame:
    needed = [*key, *suite.columns] if period == "current" else key
    _require_columns(needed, table.columns, _title(period))
    table = table.selectExpr(*map(_quoted, _columns_to_read(suite, period, table.columns, key)))
    if any(edit.judges_delivery for edit in suite.edits):
        return table.withColumn(POSITION, sql.monotonically_increasing_id())
    return table


def _columns_to_read(
    suite: Suite, period: Period, present: Sequence[str], key: Sequence[str]
) -> list[str]:
    names = suite.columns
    if period != "current":
        names = [*suite.earlier_columns, *suite.earlier_labels, *_helpful_columns(suite)]
    wanted = dict.fromkeys([*key, *names, *provenance.markers(names)])
    return [name for name in wanted if name in present]


def _require_earlier_columns(suite: Suite, tables: Mapping[Period, DataFrame]) -> None:
    """A figure may be new, but an edit that compares it must find it in some earlier period."""
    earlier = [table for period, table in tables.items() if period != "current"]
    present = sorted({name for table in earlier for name in table.columns})
    for edit in suite.edits:
        if earlier and not edit.judges_delivery:
            _require_columns(edit.earlier_columns, present, _title(LONE))


def _require_columns(names: Sequence[str], present: Sequence[str], place: str) -> None:
    for name in names:
        if name not in present:
            raise DataError(f"{place} has no column {name!r}. {suggest(name, present)}")


def _helpful_columns(suite: Suite) -> list[str]:
    return [name for edit in suite.edits for name in edit.helped_by]


def _plainly_named(table: DataFrame) -> DataFrame:
    """`mapInArrow` cannot take a column whose name has a dot in it."""
    return table.toDF(*(f"c{n}" for n in range(len(table.columns))))


def _title(period: Period) -> str:
    if period == "current":
        return "the current table"
    return "the prior table" if period == LONE else f"the prior table at lag {period}"
