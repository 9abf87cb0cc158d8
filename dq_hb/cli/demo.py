"""`dq-hb demo`: a simulated survey, run through Dagster."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from dq_hb.cli import serve
from dq_hb.cli.output import say, show, working
from dq_hb.engine.document import write_document
from dq_hb.errors import DqHbError

_FIRST, _MONTHS, _RECENT, _SHOWN = "2023-01", 36, 3, 10
_MARK = "simulated_utilities"


def demo(
    folder: Annotated[Path, typer.Option("--dir", help="Where to put it.")] = Path("dq-hb-demo"),
    show_ui: Annotated[bool, typer.Option("--ui/--no-ui", help="Serve the Dagster UI.")] = True,
    port: serve.Port = 3000,
) -> None:
    """Simulate a monthly utility survey, check it in Dagster and serve the Dagster UI."""
    path = folder / "survey.yaml"
    if not (path.exists() and _MARK in path.read_text(encoding="utf-8")):
        for name in ("survey.yaml", "suite.yaml", "finals", "responses"):
            if (folder / name).exists():
                raise DqHbError(f"{folder / name} is in the way. Choose another --dir.")
        write_demo(folder)
        say(f"Simulated {_MONTHS} months of a utility survey in {folder}.")
    if show_ui:
        serve.reserve(port)
    _materialise(path)
    if show_ui:
        serve.ui([path], port)


def write_demo(folder: Path) -> None:
    """Finals for every month but the last, and responses, with errors, for the last few."""
    from dq_hb.survey.calendar import Calendar
    from dq_hb.survey.simulation import simulate

    periods = [Calendar("monthly").shift(_FIRST, step) for step in range(_MONTHS)]
    for name in ("finals", "responses"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for period, (true, reported) in zip(periods, simulate(_MONTHS), strict=True):
        if period != periods[-1]:
            true.write_csv(folder / "finals" / f"{period}.csv")
        if period in periods[-_RECENT:]:
            reported.write_csv(folder / "responses" / f"{period}.csv")
    (folder / "suite.yaml").write_bytes((files("dq_hb.cli") / "demo_suite.yaml").read_bytes())
    definition = {
        "name": _MARK,
        "frequency": "monthly",
        "start": periods[-_RECENT],
        "key": "utility_id",
        "label": "name",
        "source": {"path": "responses/{period}.csv"},
        "finals": {"path": "finals/{period}.csv"},
        "suites": ["suite.yaml"],
        "watch": True,
    }
    write_document(folder / "survey.yaml", definition)


def _materialise(path: Path) -> None:
    with working("Loading Dagster"):
        import dagster as dg

        from dq_hb.dagster import build_definitions
        from dq_hb.report.flags import callbacks
        from dq_hb.report.period import Report
        from dq_hb.survey import Archive, Review, Survey

    survey = Survey.load(path)
    job = build_definitions(survey).resolve_job_def(f"{survey.name}_check")
    archive = Archive(survey)
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
    with dg.DagsterInstance.from_config(str(serve.dagster_home(path))) as instance:
        for period in archive.periods[-_RECENT:]:
            with working(f"Running {period} in Dagster"):
                run = job.execute_in_process(quiet, instance, partition_key=period)
            passed = [check.passed for check in run.get_asset_check_evaluations()]
            say(f"{period}: {sum(passed)} of {len(passed)} checks passed in Dagster.")

    report = Report(Review(archive, period))
    say(f"\nUnits flagged in {period}: {report.waiting}. Those to call back first:\n")
    first = callbacks(report.flags, _SHOWN)
    show(first.select(utility_id="unit", why=pl.col("explanation").list.first()))
    say(f"\nFull report: {report.folder / 'report.html'}")
    say(f"Next, try: dq-hb status {path}")
