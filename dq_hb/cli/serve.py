"""`dq-hb ui`: surveys in the Dagster UI, on this machine only."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from dq_hb import explorer
from dq_hb.cli.options import load_surveys
from dq_hb.cli.output import say
from dq_hb.cli.ports import LOOPBACK, Ports, address, listen
from dq_hb.errors import DqHbError
from dq_hb.report.addresses import EXPLORER_URL, REPORTS_URL

Port = Annotated[
    int,
    typer.Option(
        min=1, max=65533, help="The Dagster UI's port. Reports and the desk use the next two."
    ),
]
_DAGSTER_SETTINGS = """\
telemetry: {enabled: false}
nux: {enabled: false}
concurrency: {runs: {max_concurrent_runs: 2}}
"""


def ui(
    surveys: Annotated[list[Path], typer.Argument(help="The surveys' definitions.")],
    port: Port = 3000,
) -> None:
    """Serve surveys in the Dagster UI and on the review desk, and run their sensors."""
    from dq_hb.report.server import serve_reports

    loaded = load_surveys(surveys)
    ports = Ports.starting_at(port)
    reserve(ports)
    environment = {
        "DAGSTER_HOME": str(dagster_home(surveys[0])),
        "DQ_HB_SURVEYS": os.pathsep.join(str(path.absolute()) for path in surveys),
        "PYTHONWARNINGS": "ignore",
    }
    command = [sys.executable, "-m", "dagster", "dev", "--module-name", "dq_hb.dagster.location"]
    command += ["--host", LOOPBACK, "--port", str(port), "--log-level", "warning"]
    say(f"The Dagster UI is starting at {address(port)}/assets. Stop it with Ctrl-C.")
    # A background job starts with SIGINT ignored. Dagster would inherit that, and never stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        serve_reports(loaded, ports.reports),
        _exploring(surveys, ports.explorer),
        subprocess.Popen(command, env=os.environ | environment) as dagster,
    ):
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: dagster.terminate())
    if dagster.returncode > 0:
        raise DqHbError("Dagster stopped with an error")


@contextmanager
def _exploring(surveys: list[Path], port: int) -> Iterator[None]:
    """Serve the explorer too, so that Dagster's links to it work. Dagster runs without it."""
    if not explorer.is_installed():
        say(explorer.HOW_TO_INSTALL)
        yield
        return
    command = [sys.executable, "-m", "dq_hb.cli", "explore", "--port", str(port), "--"]
    command += [str(path) for path in surveys]
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()


def reserve(ports: Ports) -> None:
    """Check that the ports are free, and have runs link to what will be served."""
    for port in ports:
        listen(port).close()
    os.environ[REPORTS_URL] = address(ports.reports)
    os.environ[EXPLORER_URL] = address(ports.explorer)


def dagster_home(survey: Path) -> Path:
    """Where Dagster keeps the runs of a survey that is served by `dq-hb ui`."""
    home = survey.absolute().parent / ".dq-hb" / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        (home / "dagster.yaml").write_text(_DAGSTER_SETTINGS, encoding="utf-8")
    return home
