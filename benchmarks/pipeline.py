"""Reading a file, the command line, and a period in Dagster."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl
import pyarrow.csv

import dq_hb
from benchmarks.data import Case, simulate
from benchmarks.edits import compare, heading
from dq_hb.survey import Archive, Layout, Review, Survey, read_table

EDITS = 20


def best(*works: Callable[[], object], runs: int = 9) -> list[float]:
    """The best time of each, taking turns so that they share the machine's moods."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(runs):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [min(own) for own in times]


def reading(folder: Path) -> None:
    heading("Case", "dq_hb", "Compared with", "Its time", "Ratio")
    path = folder / "period.csv"
    for key, edits in (("string", 3), ("integer", 10)):
        table, _ = simulate(Case(1_000_000, key=key, edits=edits))
        table.with_columns(name="Company " + pl.col("id").cast(str)).write_csv(
            path, float_precision=2
        )
        layout = Layout(numbers="x0")
        ours, theirs = best(
            lambda layout=layout: read_table(path, key=["id"], labels=["stratum"], layout=layout),
            lambda: pyarrow.csv.read_csv(path),
        )
        compare(f"1M rows of CSV, {edits + 3} columns", ours, "pyarrow.csv.read_csv", theirs)


def startup(folder: Path) -> None:
    for name, table in zip(("current.csv", "prior.csv"), simulate(Case(500)), strict=True):
        table.write_csv(folder / name)
    check = [
        Path(sys.executable).with_name("dq-hb"),
        "check",
        "current.csv",
        "--prior",
        "prior.csv",
    ]
    check += ["--key", "id", "--column", "x0"]
    ours, theirs = best(
        lambda: subprocess.run(check, cwd=folder, check=True, capture_output=True),
        lambda: subprocess.run([sys.executable, "-c", "import pandas"], check=True),
    )
    heading("Case", "dq_hb", "Compared with", "Its time", "Ratio")
    compare("`dq-hb check`, whole process", ours, "`import pandas`", theirs)


def survey_of(units: int, c: float, folder: Path) -> Survey:
    """Two months of ten columns, each with two HB edits."""
    tables = simulate(Case(units, strata=min(50, units // 100), edits=EDITS // 2))
    for name, table in zip(("2024-02.csv", "2024-01.csv"), tables, strict=True):
        table.write_csv(folder / name, float_precision=3)
    edits = [dq_hb.HB(f"x{n}", by=by, c=c) for n in range(EDITS // 2) for by in (None, "stratum")]
    dq_hb.Suite(edits).save(folder / "suite.yaml")
    settings = {"name": "s", "frequency": "monthly", "start": "2024-02", "key": "id"}
    source = {"path": "{period}.csv"}
    return Survey(**settings, source=source, finals="source", suites="suite.yaml", folder=folder)


def dagster(folder: Path) -> None:
    import dagster as dg

    from dq_hb.dagster.metadata import check_spec
    from dq_hb.report.period import Report

    heading("Case", "dq_hb", "Compared with", "Its time", "Ratio")
    job = dq_hb.dagster.build_definitions(survey_of(600, 4, folder)).resolve_job_def("s_check")

    def empty(name: str, checks: int, deps: list[str]) -> dg.AssetsDefinition:
        options = {"partitions_def": job.partitions_def}
        specs = [check_spec(f"c{n}", dg.AssetKey(name), "", **options) for n in range(checks)]

        @dg.asset(name=name, deps=deps, check_specs=specs, **options)
        def asset() -> Iterator[dg.MaterializeResult]:
            results = [dg.AssetCheckResult(passed=True, check_name=spec.name) for spec in specs]
            yield dg.MaterializeResult(check_results=results)

        return asset

    assets = [empty("a", 1, []), empty("b", EDITS, ["a"]), empty("c", 0, ["b"])]
    nothing = dg.Definitions(assets, jobs=[dg.define_asset_job("e")]).resolve_job_def("e")
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}

    def fresh(work: Callable[[], object]) -> Callable[[], object]:
        return lambda: (shutil.rmtree(folder / ".dq-hb", ignore_errors=True), work())

    with dg.instance_for_test({"telemetry": {"enabled": False}}) as instance:
        ours, theirs = best(
            fresh(lambda: job.execute_in_process(quiet, instance, partition_key="2024-02")),
            lambda: nothing.execute_in_process(quiet, instance, partition_key="2024-02"),
            runs=4,
        )
    compare("A period of 600 units, 20 edits", ours, "as many empty assets and checks", theirs)

    for c in (4, 40):
        survey, reviews = survey_of(1_000_000, c, folder), []
        editing, reporting = best(
            fresh(lambda own=survey, kept=reviews: kept.append(Review(Archive(own), "2024-02"))),
            lambda kept=reviews: Report(kept.pop()).write(),
            runs=2,
        )
        flags = len(Review(Archive(survey), "2024-02").result.flags)
        compare(f"Reports of 1M units, {flags:,} flags", reporting, "reading and editing", editing)
