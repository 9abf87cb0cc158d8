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
DECISIONS = 11
CAUGHT_UP = "was => heading.innerText != was || notice.innerText.includes('goes from')"
# The desk stays on a unit whose correction it doubts, or that has another open value.
ANSWERED = "([name, said]) => unit.dataset.unit != name || notice.innerText != said"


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
    """Confirm a unit, or take a proposal. Gives the times to the answer and to the progress."""
    if not page.locator(".value.open").count():  # the last correction settled all of its values
        page.click("#next")
        page.wait_for_selector(".value.open")
    unit = page.get_attribute("#unit", "data-unit")
    said, progress = page.inner_text("#notice"), page.inner_text("#heading")
    if number % 2 and page.locator(".proposal").count():
        page.click(".proposal >> nth=0")
    page.fill("#note", "benchmark")
    start = time.perf_counter()
    page.keyboard.press("Enter")
    page.wait_for_function(ANSWERED, arg=[unit, said])
    moved_on = time.perf_counter() - start
    page.wait_for_function(CAUGHT_UP, arg=progress)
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
                page.set_default_timeout(60_000)
                start = time.perf_counter()
                page.goto(f"http://127.0.0.1:{port}/?survey=simulated&period={period}")
                page.click("#start")
                opening = time.perf_counter() - start
                moves, totals = zip(*(decide(page, n) for n in range(DECISIONS)), strict=True)
            finally:
                server.terminate()
        times = opening, median(moves), max(moves), median(totals)
        row(f"{units:,}", *map(duration, times))
