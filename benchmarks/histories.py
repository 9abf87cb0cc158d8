"""Whole commands on a survey with 1,000 stored periods, beside the same with 24."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import dq_hb
from benchmarks.edits import compare, heading
from benchmarks.pipeline import best
from dq_hb.engine.document import write_document
from dq_hb.survey import Archive, Decision, Review, Survey, decide, finalise

DAGSTERS_LIMIT_SECONDS = 60
UNITS = 300
PERIODS_BETWEEN_DECISIONS = 5


def deliver(periods: int, folder: Path) -> Path:
    """A simulated daily survey with a file for each period. Gives its definition."""
    (folder / "in").mkdir(parents=True)
    checks = [dq_hb.Range("sales", min=0), dq_hb.HB("sales", c=30), dq_hb.HB("revenue", c=30)]
    dq_hb.Suite(checks).save(folder / "suite.yaml")
    settings = {"name": "s", "frequency": "daily", "start": "2020-01-01", "key": "id"}
    settings |= {"finalise": "unattended", "suites": "suite.yaml"}
    path = folder / "survey.yaml"
    write_document(path, settings | {"source": {"path": "in/{period}.csv"}, "settle_seconds": 0})
    survey = Survey.load(path)
    random = np.random.default_rng(0)
    size = random.lognormal(7, 1, UNITS)
    for step in range(periods):
        sales, revenue = size * random.uniform(0.97, 1.03, (2, UNITS))
        table = pl.DataFrame({"id": range(UNITS), "sales": sales, "revenue": revenue})
        period = survey.calendar.shift(survey.first, step)
        table.write_csv(folder / "in" / f"{period}.csv", float_precision=2)
    return path


def store(path: Path) -> None:
    """Finalise every period, some of them with a correction."""
    archive = Archive(Survey.load(path))
    for number, period in enumerate(archive.periods):
        if number % PERIODS_BETWEEN_DECISIONS == 1:
            unit = number % UNITS
            value = archive.table(archive.responses(period).version)[unit, "sales"] + 1
            correction = Decision("correct", str(unit), "Called them", column="sales", new=value)
            decide(Review(archive, period), [correction], "python")
        finalise(archive, period)


def tick(path: Path) -> tuple[float, bool]:
    """Run the survey's sensor once. Gives the seconds that it took, and whether it was idle."""
    import dagster as dg

    definitions = dq_hb.dagster.build_definitions(path)
    sensor = definitions.resolve_sensor_def("s_changes")
    home, cursor = path.with_name("dagster"), path.with_name("cursor")
    home.mkdir(exist_ok=True)
    before = cursor.read_text() if cursor.exists() else None
    with dg.DagsterInstance.local_temp(str(home)) as instance:
        context = dg.build_sensor_context(instance, cursor=before, definitions=definitions)
        start = time.perf_counter()
        result = sensor.evaluate_tick(context)
        seconds = time.perf_counter() - start
    cursor.write_text(result.cursor)
    return seconds, result.cursor == before


def histories(folder: Path) -> None:
    long, short = paths = [deliver(periods, folder / str(periods)) for periods in (1000, 24)]
    heading("Case", "dq_hb", "Compared with", "Its time", "Ratio")
    backlog = _ticks_until_idle(long)
    case = f"The longest of {len(backlog)} ticks over 1,000 unread files"
    compare(case, max(backlog), "Dagster's limit", DAGSTERS_LIMIT_SECONDS)
    for path in paths:
        store(path)
        _ticks_until_idle(path)

    def compare_lengths(case: str, *before: str, after: tuple[str, ...] = ()) -> None:
        commands = [[sys.executable, "-m", *before, path, *after] for path in paths]
        runs = [partial(subprocess.run, line, check=True, capture_output=True) for line in commands]
        ours, theirs = best(*runs, runs=2)
        compare(f"{case}, 1,000 periods", ours, "24 periods", theirs)

    compare_lengths("`dq-hb run`", "dq_hb.cli", "run")
    compare_lengths("`dq-hb status`", "dq_hb.cli", "status")
    compare_lengths("`dq-hb history`", "dq_hb.cli", "history", after=("1",))
    compare_lengths("An idle tick, whole process", "benchmarks.histories")
    compare("An idle tick alone, 1,000 periods", tick(long)[0], "24 periods", tick(short)[0])


def _ticks_until_idle(path: Path) -> list[float]:
    """The seconds that each tick took."""
    times = []
    while True:
        seconds, is_idle = tick(path)
        if is_idle:
            return times
        times.append(seconds)


if __name__ == "__main__":
    tick(Path(sys.argv[1]))
