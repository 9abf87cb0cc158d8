"""Spark with two executor processes on this machine, and our edits on it beside SQL."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

import dq_hb
from benchmarks.adaptive import KEY, write_months
from benchmarks.data import Case, write
from benchmarks.desk import FIGURES, MONTHS
from benchmarks.edits import duration, heading, row


@contextmanager
def local_cluster(megabytes: int = 1024) -> Iterator[Any]:
    import pyspark

    os.environ.update(
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        SPARK_SCALA_VERSION="2.13",
        SPARK_LOCAL_IP="127.0.0.1",
        PYSPARK_PYTHON=sys.executable,
    )
    settings = {
        "spark.master": f"local-cluster[2,1,{megabytes}]",
        "spark.executor.memory": f"{megabytes}m",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
    }
    with pyspark.sql.SparkSession.builder.config(map=settings).getOrCreate() as session:
        yield session


def plain_sql(columns: Sequence[str]) -> str:
    """HB's flags in Spark SQL, from the views `current` and `prior`.

    Both windows share one shuffle. Grouping and joining back takes twice as long, cached or not.
    """

    def each(template: str, separator: str = ", ") -> str:
        return separator.join(template.replace("@", name) for name in columns)

    over = "OVER (PARTITION BY stratum)"
    symmetric = "IF(@_ratio < @_median, 1 - @_median / @_ratio, @_ratio / @_median - 1)"
    lower = "@_q[1] - 4 * greatest(@_q[1] - @_q[0], abs(0.05 * @_q[1]))"
    upper = "@_q[1] + 4 * greatest(@_q[2] - @_q[1], abs(0.05 * @_q[1]))"
    return f"""
        WITH pairs AS (
            SELECT id, c.stratum, {each("sqrt(greatest(c.@, p.@)) AS @_size")},
                {each("IF(c.@ > 0 AND p.@ > 0, c.@ / p.@, NULL) AS @_ratio")}
            FROM current c JOIN prior p USING (id)
        ), medians AS (
            SELECT *, {each(f"percentile(@_ratio, 0.5) {over} AS @_median")} FROM pairs
        ), effects AS (
            SELECT id, stratum, {each(f"{symmetric} * @_size AS @")} FROM medians
        ), quartiles AS (
            SELECT *, {each(f"percentile(@, array(0.25, 0.5, 0.75)) {over} AS @_q")} FROM effects
        ), verdicts AS (
            SELECT id, {each(f"@ NOT BETWEEN {lower} AND {upper} AS @")} FROM quartiles
        )
        SELECT * FROM verdicts WHERE {each("@", " OR ")}"""


def spark(folder: Path) -> None:
    with local_cluster(4096) as session:
        heading("Case", "Flags", "dq_hb", "Spark SQL", "Ratio")
        # The first case also warms the cluster up, for both sides alike.
        beside_sql(session, folder, Case(2_000_000), runs=6)
        beside_sql(session, folder, Case(2_000_000, key="integer"))
        beside_sql(session, folder, Case(2_000_000, strata=10_000))
        beside_sql(session, folder, Case(2_000_000, strata=1))
        beside_sql(session, folder, Case(2_000_000, edits=3))
        print()
        heading("Edit", "Units", "Flags", "Spark", "Local")
        beside_local(session, folder, 200_000)


def beside_sql(session: Any, folder: Path, case: Case, runs: int = 2) -> None:
    """Each side reads Parquet files and brings the flagged keys to the driver. They take turns."""
    write(case, folder)
    tables = {
        name: session.read.parquet(f"{folder}/{name}.parquet") for name in ("current", "prior")
    }
    for name, table in tables.items():
        table.createOrReplaceTempView(name)
    columns = [f"x{number}" for number in range(case.edits)]
    by = "stratum" if case.strata > 1 else ()
    suite = dq_hb.Suite(dq_hb.Check(dq_hb.HB(name, by=by), name=name) for name in columns)

    ours, theirs = [], []
    for _ in range(runs):
        start = time.perf_counter()
        result = dq_hb.spark.run_suite(suite, *tables.values(), key="id")
        flags = pl.DataFrame(result.flags.select("edit", "id").toArrow())
        result.unpersist()
        middle = time.perf_counter()
        verdicts = pl.DataFrame(session.sql(plain_sql(columns)).toArrow())
        ours.append(middle - start)
        theirs.append(time.perf_counter() - middle)
    expected = verdicts.unpivot(index="id", variable_name="edit").filter("value")
    require_same(flags, expected)
    ratio = f"{min(theirs) / min(ours):.2f}x as fast"
    row(case, f"{len(flags):,}", duration(min(ours)), duration(min(theirs)), ratio)


def beside_local(session: Any, folder: Path, units: int) -> None:
    """Edits that read 25 earlier months, from Parquet files on Spark and from memory locally."""
    write_months(folder, units, "string")
    paths = [str(folder / f"{lag}.parquet") for lag in range(MONTHS)]
    on_cluster, in_memory = (
        [*map(read, paths)] for read in (session.read.parquet, pl.read_parquet)
    )
    edits = {
        "AdaptiveHB with two related columns": dq_hb.AdaptiveHB(
            FIGURES[0], FIGURES[1:], by="region", season=12
        ),
        "Delivery of three columns": dq_hb.Delivery(FIGURES, season=12),
    }
    for name, edit in edits.items():
        start = time.perf_counter()
        there = dq_hb.spark.run(edit, on_cluster[0], dict(enumerate(on_cluster[1:], 1)), key=KEY)
        flags = pl.DataFrame(there.flags.select(KEY, "reason").toArrow())
        middle = time.perf_counter()
        here = edit.run(in_memory[0], dict(enumerate(in_memory[1:], 1)), key=KEY)
        expected = pl.from_pandas(here.flags[flags.columns])
        times = duration(middle - start), duration(time.perf_counter() - middle)
        require_same(flags, expected)
        if there.summary != here.summary:
            sys.exit("Spark's summary differs from the local one")
        there.unpersist()
        row(name, f"{units:,}", f"{len(flags):,}", *times)


def require_same(flags: pl.DataFrame, expected: pl.DataFrame) -> None:
    if not flags.sort(pl.all()).equals(expected[flags.columns].sort(pl.all())):
        sys.exit("The flags differ")
