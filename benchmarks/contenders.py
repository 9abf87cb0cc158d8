"""HB (u = 0.5, a = 0.05, c = 4) by each contender: `python contenders.py NAME FOLDER`.

Each runs in a process of its own, so that its memory can be measured and the peers can have their
own environment. A contender prepares its tables, untimed, and returns the function to be timed and
one that lists the flagged ids of the first column from that function's result.
"""

import gc
import json
import re
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

Timed = tuple[Callable[[], Any], Callable[[Any], Any]]


def names(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The key columns, and the columns to edit."""
    return [n for n in table if n in ("id", "site")], [n for n in table if n.startswith("x")]


def ours(current: pd.DataFrame, prior: pd.DataFrame, **settings: Any) -> Timed:
    import dq_hb

    key, columns = names(current)
    edits = [dq_hb.HB(column, by="stratum", **settings) for column in columns]
    if len(edits) == 1:
        return lambda: edits[0].run(current, prior, key=key).flags, lambda flags: flags[key]
    suite = dq_hb.Suite(edits)
    return lambda: suite.run(current, prior, key=key).flags, lambda f: f[f.edit == "x0_hb"][key]


def ours_from_polars(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    """From the tables that the query starts from, which are also what a survey's run has."""
    import polars as pl

    import dq_hb

    key, _ = names(current)
    edit, tables = dq_hb.HB("x0", by="stratum"), [pl.from_pandas(current), pl.from_pandas(prior)]
    return lambda: edit.run(*tables, key=key).flags, lambda flags: flags[key]


def ours_unexplained(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    """Only which units are flagged, as the query gives: with no order, reasons or ranges."""
    import dq_hb

    key, columns = names(current)
    suite = dq_hb.Suite(dq_hb.HB(column, by="stratum") for column in columns)

    def run() -> Any:
        return [result.flagged_rows for result in suite.run(current, prior, key).results.values()]

    return run, lambda rows: current[key].iloc[rows[0]]


def ours_as_textbook(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    return ours(current, prior, ties="textbook", min_units=1)


def ours_as_banff(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    return ours(current, prior, quantile_method="weibull", ties="textbook", min_units=1)


def pandas(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    import numpy as np

    key, _ = names(current)

    def run() -> pd.DataFrame:
        both = current.merge(prior[[*key, "x0"]], on=key, suffixes=("", "_prior"))
        both = both[(both.x0 > 0) & (both.x0_prior > 0)]
        ratio = both.x0 / both.x0_prior
        median = ratio.groupby(both.stratum).transform("median")
        symmetric = (ratio / median - 1).where(ratio >= median, 1 - median / ratio)
        effect = symmetric * np.sqrt(np.maximum(both.x0, both.x0_prior))
        groups = effect.groupby(both.stratum)
        low, middle, high = (groups.transform("quantile", p) for p in (0.25, 0.5, 0.75))
        least = (0.05 * middle).abs()
        lower = middle - 4 * np.maximum(middle - low, least)
        return both[(effect < lower) | (effect > middle + 4 * np.maximum(high - middle, least))]

    return run, lambda flags: flags[key]


def polars(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    """Starts from Polars tables, and shares its join between the edits."""
    import polars as pl

    key, columns = names(current)
    now, before = pl.from_pandas(current).lazy(), pl.from_pandas(prior).drop("stratum").lazy()
    effects, flags = [], []
    for name in columns:
        y, x, effect = pl.col(name), pl.col(f"{name}_right"), pl.col(f"{name}_effect")
        ratio = pl.when(y > 0, x > 0).then(y / x)
        relative = ratio / ratio.median().over("stratum")
        symmetric = pl.when(relative < 1).then(1 - 1 / relative).otherwise(relative - 1)
        effects.append((symmetric * pl.max_horizontal(x, y).sqrt()).alias(f"{name}_effect"))
        low, middle, high = (effect.quantile(p, "linear") for p in (0.25, 0.5, 0.75))
        least = (0.05 * middle).abs()
        lower = (middle - 4 * pl.max_horizontal(middle - low, least)).over("stratum")
        upper = (middle + 4 * pl.max_horizontal(high - middle, least)).over("stratum")
        flags.append(((effect < lower) | (effect > upper)).alias(f"{name}_flag"))
    query = now.join(before, on=key).with_columns(effects).with_columns(flags)
    query = query.filter(pl.any_horizontal(pl.col("^.*_flag$")))
    return query.collect, lambda found: found.filter("x0_flag").select(key).to_pandas()


def one_key(table: pd.DataFrame) -> pd.DataFrame:
    """The peers take a single key, as text."""
    key, _ = names(table)
    return table.drop(columns=key).assign(id=spelt(table[key]))


def banff(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    """At its best: from Arrow tables that are already sorted."""
    import banff
    import pyarrow as pa

    _, columns = names(current)
    now, before = (
        pa.Table.from_pandas(one_key(table).sort_values(["stratum", "id"]), preserve_index=False)
        for table in (current, prior)
    )
    settings = {
        "method": "HISTORIC",
        "exponent": 0.5,
        "mei": 4,
        "mii": 10,
        "mdm": 0.05,
        "min_obs": 3,
    }
    options = {"unit_id": "id", "by": "stratum", "presort": False, "no_by_stats": True}

    def run() -> Any:
        own = {"indata": now, "indata_hist": before, "var": " ".join(columns), "capture": None}
        return banff.outlier(**own, **settings, **options).outstatus

    return run, lambda status: status.to_pandas().query("FIELDID == 'x0'")[["id"]]


def vaskify(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    from vaskify import Detect

    both = pd.concat([one_key(current).assign(year="2021"), one_key(prior).assign(year="2020")])

    def run() -> Any:
        return Detect(both, "id").hb("x0", "year", strata_var="stratum", pc=4)

    return run, lambda found: found[found.flag_hb == 1][["id"]]


def pandera(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    import pandera.pandas as pa

    import dq_hb

    key, _ = names(current)
    check = dq_hb.pandera.as_check(dq_hb.HB("x0", by="stratum"), prior, key)
    schema = pa.DataFrameSchema(checks=[check])

    def run() -> Any:
        try:
            schema.validate(current, lazy=True)
        except pa.errors.SchemaErrors as errors:
            return errors.failure_cases

    return run, lambda cases: current.loc[cases["index"], key]


def gx_batch(table: pd.DataFrame) -> Any:
    import great_expectations

    context = great_expectations.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_pandas("tables").add_dataframe_asset("current")
    return asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": table})


def gx(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    import dq_hb

    batch, (key, _) = gx_batch(current), names(current)
    expectation = dq_hb.gx.as_expectation(dq_hb.HB("x0", by="stratum"), key)

    def run(form: str = "SUMMARY") -> Any:
        with dq_hb.using(prior):
            return batch.validate(expectation, result_format=form)

    return run, lambda _: pd.DataFrame(run("COMPLETE").result["unexpected_index_list"])[key]


def gx_built_in(current: pd.DataFrame, prior: pd.DataFrame) -> Timed:
    """The quickest of GX's own multicolumn expectations, on a batch that passes it."""
    from great_expectations.expectations import ExpectMulticolumnSumToEqual

    batch = gx_batch(current.assign(negative=-current.x0))
    expectation = ExpectMulticolumnSumToEqual(column_list=["x0", "negative"], sum_total=0)
    return lambda: batch.validate(expectation), lambda _: current[["id"]][:0]


def spelt(keys: pd.DataFrame) -> pd.Series:
    first, *rest = (keys[name].astype(str) for name in keys)
    return first.str.cat(rest, sep="/") if rest else first


def memory(field: str) -> int:
    """Bytes, from Linux's account of this process."""
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", status)[0])


def measure(name: str, folder: Path) -> dict[str, float]:
    """The best time of several runs, the first run's extra memory, and a digest of the flags."""
    import pyarrow as pa

    tables = [pd.read_parquet(folder / f"{own}.parquet") for own in ("current", "prior")]
    run, flagged = globals()[name](*tables)
    gc.collect()
    pa.default_memory_pool().release_unused()
    Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")
    before, times = memory("VmRSS"), []
    while len(times) < 2 or (sum(times) < 4 and len(times) < 300):
        result = None
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            peak = memory("VmHWM") - before
    ids = sorted(spelt(flagged(result)))
    return {
        "seconds": min(times),
        "peak": peak,
        "inputs": sum(int(table.memory_usage(deep=True).sum()) for table in tables),
        "flags": len(ids),
        "digest": zlib.crc32(" ".join(ids).encode()),
    }


if __name__ == "__main__":
    Path(sys.argv[2], "measured.json").write_text(
        json.dumps(measure(sys.argv[1], Path(sys.argv[2]))), encoding="utf-8"
    )
