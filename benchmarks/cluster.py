"""Spark with two executor processes on this machine, and our flags on it at full size."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

import dq_hb
from benchmarks.data import Case, simulate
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


def spark(folder: Path) -> None:
    """5M units in 50 strata and a few tiny ones, which need the whole survey's bounds."""
    current, prior = simulate(Case(5_000_000))
    tiny = "tiny " + (pl.int_range(pl.len()) // 3).cast(pl.String)
    current = current.with_columns(
        stratum=pl.when(pl.int_range(pl.len()) < 30).then(tiny).otherwise("stratum")
    )
    current.write_parquet(folder / "current.parquet")
    prior.write_parquet(folder / "prior.parquet")
    heading("Edit", "Flags", "Equal to the local flags", "Spark", "Local")
    with local_cluster(4096) as session:
        tables = [session.read.parquet(f"{folder}/{name}.parquet") for name in ("current", "prior")]
        for edit in (dq_hb.HB("x0", by="stratum"), dq_hb.HB("x0")):
            start = time.perf_counter()
            there = dq_hb.spark.run(edit, *tables, key="id").flags.select("id", "reason").toArrow()
            middle = time.perf_counter()
            here = edit.run(current, prior, key="id").flags
            times = duration(middle - start), duration(time.perf_counter() - middle)
            equal = (
                pl.DataFrame(there)
                .sort("id")
                .equals(pl.from_pandas(here[["id", "reason"]]).sort("id"))
            )
            row(f"`{edit!r}`", f"{len(there):,}", "yes" if equal else "NO", *times)
            if not equal:
                sys.exit("Spark's flags differ from the local ones")
