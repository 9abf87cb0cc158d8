"""How long the desk takes from a decision to the next unit. It needs Chromium."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.edits import duration, heading, row
from dq_hb import AdaptiveHB, Check, Range, Suite
from dq_hb.engine.document import write_document
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.simulation import simulate

FIGURES = ["revenue", "sales", "customers"]
MONTHS = 26
DECISIONS = 9


def write_survey(folder: Path, units: int) -> str:
    """A simulated survey with a suite like `init`'s. Its last month, which is returned, is open."""
    folder.mkdir()
    periods = [Calendar("monthly").shift("2023-01", step) for step in range(MONTHS)]
    months = simulate(MONTHS, units * 9 // 8)  # in any month, about a ninth are not in business
    for period, (true, reported) in zip(periods, months, strict=True):
        (reported if period == periods[-1] else true).write_parquet(folder / f"{period}.parquet")
    checks = [Check(Range(name, min=0), severity="critical") for name in FIGURES]
    for name in FIGURES:
        related = [other for other in FIGURES if other != name]
        checks.append(Check(AdaptiveHB(name, by="region", related=related, season=12)))
    Suite(checks).save(folder / "suite.yaml")
    definition = {"name": "simulated", "frequency": "monthly", "start": periods[-1]}
    definition |= {"key": "utility_id", "label": "name", "source": {"path": "{period}.parquet"}}
    write_document(folder / "survey.yaml", definition | {"suites": "suite.yaml"})
    return periods[-1]


def decide(page, number: int) -> tuple[float, float]:
    """Confirm a unit, or take its proposal. Gives the times to the next unit and to the totals."""
    unit = page.get_attribute("#unit", "data-unit")
    progress = page.inner_text("#progress b >> nth=0")
    if number % 2:
        page.keyboard.press("Alt+P")
    page.fill("#note", "benchmark")
    start = time.perf_counter()
    page.keyboard.press("Enter")
    page.wait_for_function("unit => document.getElementById('unit').dataset.unit != unit", arg=unit)
    moved_on = time.perf_counter() - start
    page.wait_for_function("was => !progress.innerText.includes(was)", arg=progress)
    return moved_on, time.perf_counter() - start


def desk(folder: Path, port: int = 3902) -> None:
    from playwright.sync_api import sync_playwright

    heading("Units", "Opening the period", "Next unit", "Its slowest", "Totals and progress")
    for units in (600, 200_000):
        period = write_survey(folder / str(units), units)
        command = [sys.executable, "-m", "dq_hb.cli", "explore", "survey.yaml", f"--port={port}"]
        with (
            subprocess.Popen(command, cwd=folder / str(units), stderr=subprocess.PIPE) as server,
            sync_playwright() as driver,
        ):
            try:
                while b"http" not in server.stderr.readline():
                    assert server.poll() is None
                page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.set_default_timeout(300_000)
                start = time.perf_counter()
                page.goto(f"http://127.0.0.1:{port}/?survey=simulated&period={period}")
                page.click("#start")
                opening = time.perf_counter() - start
                moves, totals = zip(*(decide(page, n) for n in range(DECISIONS)), strict=True)
            finally:
                server.terminate()
        times = opening, median(moves), max(moves), median(totals)
        row(f"{units:,}", *map(duration, times))
