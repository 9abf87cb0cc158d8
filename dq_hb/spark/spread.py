"""Python objects on the executors, which travel as packets of bytes.

Spark sorts, shuffles and caches row by row. A table that is packed into one row is only copied.
Only DataFrames are used, as not every cluster offers RDDs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any, Generic, Self, TypeVar
from uuid import uuid4
from zlib import crc32

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from dq_hb.errors import DqHbError
from dq_hb.spark.packing import PACKET, freeze_imports, packet, unpacked
from dq_hb.stats.groups import narrow, split

K = TypeVar("K")
T = TypeVar("T")
R = TypeVar("R")
Batches = Iterator[pa.RecordBatch]

# What the driver is to read has this address. So has an error in the user's input.
DRIVER = 0
# So many numbers for each task leave no real chance that none of them hashes to it.
_TRIES_PER_TASK = 64


@dataclass(frozen=True)
class Spread(Generic[T]):
    """Objects that tasks will make. Steps are chained, so that they share one trip to Python.

    The functions that it is given go to the executors, so they must hold no DataFrame.

    Attributes:
        table: What the tasks read.
        make: Gives a task's objects, from its rows.
    """

    table: DataFrame
    make: Callable[[Batches], Iterable[T]]

    def map(self, work: Callable[[T], R]) -> "Spread[R]":
        return self.flat_map(lambda item: [work(item)])

    def flat_map(self, work: Callable[[T], Iterable[R]]) -> "Spread[R]":
        make = self.make
        return Spread(self.table, lambda rows: chain.from_iterable(map(work, make(rows))))

    def collect(self) -> list[T]:
        return self.map(lambda item: (DRIVER, item)).packed().collect()

    def packed(self: "Spread[tuple[int, Any]]") -> "Packets":
        """Pack objects that each come with an address."""
        make = self.make

        def pack(rows: Batches) -> Batches:
            freeze_imports()
            try:
                with np.errstate(all="ignore"):
                    for address, item in make(rows):
                        yield packet(address, item)
            except DqHbError as error:  # Spark would try again, and then raise an error of its own
                yield packet(DRIVER, error)

        return Packets(self.table.mapInArrow(pack, from_arrow_schema(PACKET)))

    def rows(self: "Spread[pl.DataFrame]", example: pl.DataFrame) -> DataFrame:
        """Tables with the columns of an example, as one DataFrame."""
        make = self.make
        schema = from_arrow_schema(example.to_arrow().schema)
        expected = to_arrow_schema(schema)

        def unpack(rows: Batches) -> Batches:
            for table in make(rows):
                yield from table.to_arrow().cast(expected).to_batches()

        return self.table.mapInArrow(unpack, schema)


@dataclass(frozen=True)
class Packets:
    """Pickled objects, a row each, with a number as their address."""

    table: DataFrame

    @classmethod
    def union(cls, several: Iterable["Packets"]) -> Self:
        return cls(reduce(DataFrame.union, (packets.table for packets in several)))

    def persist(self, kept: ExitStack) -> "Packets":
        """A copy that the cluster caches until `kept` is closed."""
        # Spark serves cached rows to any equal query, even if its files have since been rewritten.
        # A value that no other run has keeps these packets, and all that is built on them, to this.
        cached = self.table.withColumn("run", sql.lit(uuid4().hex)).persist()
        kept.callback(cached.unpersist)
        return Packets(cached)

    def collect(self, addresses: Iterable[int] = (DRIVER,)) -> list[Any]:
        """The objects with some addresses, brought to the driver."""
        return list(unpacked(iter(self._at(*addresses).toArrow().to_batches())))

    def at(self, address: int) -> Spread[Any]:
        """The objects with one address, on the executors that have them."""
        return Spread(self._at(address), unpacked)

    def from_address(self, first: int) -> "Packets":
        """The packets from some address on, with their addresses counted from that."""
        later = self.table.filter(f"address >= {first}")
        return Packets(later.selectExpr(f"address - {first} AS address", "body"))

    def undelivered(self) -> Spread[list[Any]]:
        """For each task that packed them, its own objects."""
        return Spread(self.table.select("body"), _together)

    def deliver(self, tasks: "Tasks") -> Spread[list[Any]]:
        """For each of the tasks, the objects that have its number as their address."""
        table = self.table.select(*PACKET.names).union(tasks.reminders)
        label = sql.get(sql.lit(list(tasks.labels)), "address")
        return Spread(table.repartition(len(tasks), label), _together)

    def _at(self, *addresses: int) -> DataFrame:
        return self.table.filter(sql.col("address").isin(*addresses)).select("body")


@dataclass(frozen=True)
class Tasks:
    """Some tasks, to which packets can be delivered.

    Attributes:
        labels: For each task, a number that Spark hashes to it. Any others would crowd some tasks.
        reminders: An empty packet for each task, so that it runs even if it is sent nothing.
    """

    labels: Sequence[int]
    reminders: DataFrame

    @classmethod
    def of(cls, session: SparkSession, count: int) -> Self:
        numbers = pa.table({"n": pa.array(range(_TRIES_PER_TASK * count), pa.int32())})
        hashed = session.createDataFrame(numbers).select(sql.pmod(sql.hash("n"), count), "n")
        label_of = dict(map(tuple, hashed.collect()))
        reminders = session.range(count, numPartitions=1).select(
            sql.col("id").cast("int"), sql.lit(None).cast("binary")
        )
        return cls([label_of[task] for task in range(count)], reminders)

    def __len__(self) -> int:
        return len(self.labels)

    def combine(self, named: Spread[tuple[K, T]], work: Callable[[list[T]], R]) -> dict[K, R]:
        """For each name, what one of the tasks makes of all objects that have that name."""
        count = len(self)

        def addressed(item: tuple[K, T]) -> tuple[int, tuple[K, T]]:
            return crc32(repr(item[0]).encode()) % count, item

        def combined(delivered: list[tuple[K, T]]) -> Iterator[tuple[K, R]]:
            by_name = defaultdict(list)
            for name, item in delivered:
                by_name[name].append(item)
            return ((name, work(items)) for name, items in by_name.items())

        return dict(named.map(addressed).packed().deliver(self).flat_map(combined).collect())


def by_hash(table: pl.DataFrame, labels: pl.DataFrame, tasks: int) -> Iterator[tuple[int, Any]]:
    """A table in pieces, each with a task's address. Rows with equal labels stay together."""
    addresses = (labels.hash_rows() % tasks).to_numpy()
    for address, rows in enumerate(split(narrow(addresses, tasks), tasks)):
        yield address, table[rows]


def _together(rows: Batches) -> list[list[Any]]:
    return [list(unpacked(rows))]
