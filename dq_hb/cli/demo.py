"""`dq-hb demo`: a simulated survey, run through Dagster."""

from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from dq_hb.cli import serve
from dq_hb.cli.output import say, show, working

_SHOWN = 10


def demo(
    folder: Annotated[Path, typer.Option("--dir", help="Where to put it.")] = Path("dq-hb-demo"),
    show_ui: Annotated[bool, typer.Option("--ui/--no-ui", help="Serve the Dagster UI.")] = True,
    port: serve.Port = 3000,
) -> None:
    """Simulate a monthly utility survey, check it in Dagster and serve the Dagster UI."""
    from dq_hb.survey.demo import MONTHS, holds_demo, require_room_for_demo, write_demo

    if not holds_demo(folder):
        require_room_for_demo(folder)
        write_demo(folder)
        say(f"Simulated {MONTHS} months of a utility survey in {folder}.")
    path = folder / "survey.yaml"
    if show_ui:
        serve.reserve(port)
    _materialise(path)
    if show_ui:
        serve.ui([path], port)


def _materialise(path: Path) -> None:
    with working("Loading Dagster"):
        import dagster as dg

        from dq_hb.dagster import build_definitions
        from dq_hb.report.flags import callbacks
        from dq_hb.report.period import Report
        from dq_hb.survey import Archive, Review, Survey
        from dq_hb.survey.demo import MONTHS_WITH_RESPONSES

    survey = Survey.load(path)
    job = build_definitions(survey).resolve_job_def(f"{survey.name}_check")
    archive = Archive(survey)
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
    with dg.DagsterInstance.from_config(str(serve.dagster_home(path))) as instance:
        for period in archive.periods[-MONTHS_WITH_RESPONSES:]:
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
