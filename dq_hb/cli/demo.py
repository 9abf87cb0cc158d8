"""`dq-hb demo`: a simulated survey, run through Dagster."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from dq_hb.cli import serve
from dq_hb.cli.options import open_archive
from dq_hb.cli.output import say, show, working
from dq_hb.cli.ports import Ports
from dq_hb.errors import DataError

if TYPE_CHECKING:
    from dq_hb.survey.archive.archive import Archive

_CALLBACKS_SHOWN = 10


def demo(
    folder: Annotated[Path, typer.Option("--dir", help="Where to put it.")] = Path("dq-hb-demo"),
    show_ui: Annotated[
        bool, typer.Option("--ui/--no-ui", help="Serve the Dagster UI and the review desk.")
    ] = True,
    port: serve.Port = 3000,
) -> None:
    """Simulate a monthly utility survey, check it in Dagster, and serve it for review."""
    from dq_hb.survey import demo as simulated

    if not simulated.holds_demo(folder):
        simulated.require_room_for_demo(folder)
        simulated.write_demo(folder)
        say(f"Simulated {simulated.MONTHS} months of a utility survey in {folder}.")
    if show_ui:
        serve.reserve(Ports.starting_at(port))
    path = folder / "survey.yaml"
    archive = open_archive(path)
    periods = archive.periods[-simulated.MONTHS_WITH_RESPONSES :]
    _run_in_dagster(archive, periods, serve.dagster_home(path))
    _show_callbacks(archive, periods[-1])
    say(f"Next, try: dq-hb status {path}")
    if show_ui:
        serve.ui([path], port)


def _run_in_dagster(archive: "Archive", periods: Sequence[str], home: Path) -> None:
    with working("Loading Dagster"):
        import dagster as dg

        from dq_hb.dagster import build_definitions

    survey = archive.survey
    job = build_definitions(survey).resolve_job_def(f"{survey.name}_check")
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with dg.DagsterInstance.from_config(str(home)) as instance:
        for period in periods:
            with working(f"Running {period} in Dagster"):
                run = job.execute_in_process(
                    quiet, instance, partition_key=period, raise_on_error=False
                )
            checks = run.get_asset_check_evaluations()
            passed = [check for check in checks if check.passed]
            say(f"{period}: {len(passed)} of {len(checks)} checks passed in Dagster.")
            for failure in run.get_step_failure_events():
                if error := failure.step_failure_data.error:
                    say(error.message.strip())


def _show_callbacks(archive: "Archive", period: str) -> None:
    from dq_hb.report.flags import callbacks
    from dq_hb.report.period import Report
    from dq_hb.survey.review.review import Review

    try:
        report = Report(Review(archive, period))
    except DataError:  # its run has said why
        return
    say(f"\nUnits flagged in {period}: {report.waiting}. Those to call back first:\n")
    units = callbacks(report.flags, _CALLBACKS_SHOWN)
    show(units.select(utility_id="unit", why=pl.col("explanation").list.first()))
    say(f"\nFull report: {report.folder / 'report.html'}")
