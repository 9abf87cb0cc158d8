"""Three related AdaptiveHB edits, beside the time that Polars takes just to join their history."""

import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import polars as pl

from benchmarks.contenders import memory
from benchmarks.desk import FIGURES, MONTHS
from benchmarks.edits import duration, heading, row
from dq_hb import AdaptiveHB, Suite
from dq_hb.survey.simulation import simulate

KEY = "utility_id"


def write_months(folder: Path, units: int, key: str) -> None:
    """A file for each lag, with its rows in an order of their own."""
    months = simulate(MONTHS, units * 9 // 8)  # in any month, about a ninth are not in business
    for lag, (true, reported) in zip(reversed(range(MONTHS)), months, strict=True):
        table = (true if lag else reported).select(KEY, "region", *FIGURES)
        if key == "string":
            table = table.with_columns(("U" + pl.col(KEY).cast(pl.String).str.zfill(8)).alias(KEY))
        table.sample(fraction=1, shuffle=True, seed=lag).write_parquet(folder / f"{lag}.parquet")


def join(current: pl.DataFrame, earlier: dict[int, pl.DataFrame]) -> pl.DataFrame:
    query = current.lazy()
    for lag, table in earlier.items():
        query = query.join(table.lazy().select(KEY, *FIGURES), KEY, "left", suffix=f" {lag}")
    return query.collect()


def measure(folder: Path) -> tuple[float, float, int, int]:
    """Our time and the join's, and the bytes of our extra memory and of the input."""
    tables = [pl.read_parquet(folder / f"{lag}.parquet") for lag in range(MONTHS)]
    current, earlier = tables[0], dict(enumerate(tables[1:], 1))
    suite = Suite(
        AdaptiveHB(name, [other for other in FIGURES if other != name], by="region", season=12)
        for name in FIGURES
    )

    def run() -> object:
        return suite.run(current, earlier, KEY).flags

    Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")
    before = memory("VmRSS")
    run()
    peak = memory("VmHWM") - before
    ours, theirs = (
        min(timeit.repeat(work, number=1, repeat=3))
        for work in (run, partial(join, current, earlier))
    )
    return ours, theirs, peak, sum(int(table.estimated_size()) for table in tables)


def adaptive(folder: Path) -> None:
    heading("Units", "Key", "dq_hb", "Polars' join", "Ratio", "Extra memory", "Input", "Ratio")
    for units, key in [(600, "string"), (200_000, "integer"), (200_000, "string")]:
        write_months(folder, units, key)
        # A fresh process has no freed memory to use again.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            ours, theirs, peak, size = process.submit(measure, folder).result()
        times = duration(ours), duration(theirs), f"{ours / theirs:.1f}x"
        sizes = f"{peak / 1e6:,.0f} MB", f"{size / 1e6:,.1f} MB", f"{peak / size:.1f}x"
        row(f"{units:,}", key, *times, *sizes)
