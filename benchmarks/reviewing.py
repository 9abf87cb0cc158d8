"""Reviewing at scale: one more decision among many, and a period of many columns."""

import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.edits import duration, heading, row
from dq_hb import HB, AdaptiveHB, Check, Range, Suite
from dq_hb.engine.document import write_document
from dq_hb.explorer.desk.open_period import OpenPeriod
from dq_hb.report.flags import flag_table
from dq_hb.survey import Archive, Decision, Review, Survey
from dq_hb.survey.review.decisions import decide
from dq_hb.survey.review.recording import record_decisions

PERIODS = ("2024-01", "2024-02")
REPEATS = 3


def write_survey(folder: Path, units: int, columns: int, wrong: int) -> Path:
    """Two simulated months, with HB and a range on each column. The first units are `wrong`."""
    (folder / "in").mkdir(parents=True)
    rng = np.random.default_rng(0)
    names = [f"item_{number:03}" for number in range(columns)]
    before = rng.lognormal(7, 1, (units, 1)) * rng.lognormal(0, 0.5, (units, columns))
    after = before * rng.lognormal(0.02, 0.05, before.shape)
    after[np.arange(wrong), rng.integers(columns, size=wrong)] *= 1000
    for period, values in zip(PERIODS, (before, after), strict=True):
        table = pl.DataFrame(values.round(1), names, orient="row")
        table.insert_column(0, pl.Series("id", [f"U{number}" for number in range(units)]))
        table.write_csv(folder / "in" / f"{period}.csv")
    checks = [Check(HB(name, c=30)) for name in names]
    checks += [Check(Range(name, min=0), severity="critical") for name in names]
    Suite(checks).save(folder / "suite.yaml")
    definition = {"name": "simulated", "frequency": "monthly", "start": PERIODS[1], "key": "id"}
    definition |= {"source": {"path": "in/{period}.csv"}, "suites": "suite.yaml"}
    write_document(folder / "survey.yaml", definition)
    return folder / "survey.yaml"


def with_a_year_of_history(plain: Path, folder: Path) -> None:
    """A copy of a survey with 13 earlier months, and AdaptiveHB on each column."""
    shutil.copytree(plain, folder)
    rng = np.random.default_rng(1)
    table = pl.read_csv(folder / "in" / f"{PERIODS[0]}.csv")
    values = table.drop("id")
    for month in range(1, 13):
        moved = values.to_numpy() * rng.lognormal(0, 0.05, values.shape)
        earlier = pl.DataFrame(moved.round(1), values.columns, orient="row")
        table.select("id").hstack(earlier).write_csv(folder / "in" / f"2023-{month:02}.csv")
    Suite([Check(AdaptiveHB(name)) for name in values.columns]).save(folder / "suite.yaml")


def command_time(folder: Path, *arguments: str) -> float:
    """The CPU time of a whole command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "dq_hb.cli", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def call_time(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def decide_flags(survey: Survey, count: int) -> list[str]:
    """Correct and confirm flagged values by turns. Gives the units that are still undecided."""
    review = Review(Archive(survey), PERIODS[1])
    flags = flag_table(review).select("unit", "column", "value").rows()
    decisions = [
        Decision("correct", unit, "In dollars", column=column, new=value / 1000)
        if number % 2
        else Decision("confirm", unit, "It has grown", column=column)
        for number, (unit, column, value) in enumerate(flags[:count])
    ]
    decide(review, decisions, "python")
    return [unit for unit, _, _ in flags[count:]]


def one_more_decision(folder: Path, decided: int) -> dict[str, float]:
    """By route, the time to confirm one value of 30,000 units, when so many are decided."""
    survey = Survey.load(write_survey(folder, units=30_000, columns=3, wrong=10_100))
    units = iter(decide_flags(survey, decided))
    command_time(folder, "run", "survey.yaml")  # so that there is a report to keep up to date
    review = OpenPeriod.of(Review(Archive(survey), PERIODS[1])).review

    def by_command(unit: str) -> float:
        return command_time(folder, "confirm", "survey.yaml", PERIODS[1], unit, "--note=Right")

    def by_function(unit: str) -> None:
        decisions = [Decision("confirm", unit, "Right")]
        record_decisions(Archive(survey), PERIODS[1], decisions, "python")

    def by_desk(unit: str) -> None:
        decide(review, [Decision("confirm", unit, "Right")], "desk")
        OpenPeriod.of(review.with_latest_decisions())

    routes = {
        "`dq-hb confirm`": by_command,
        "`record_decisions`": partial(call_time, by_function),
        "The desk, with its queue and totals": partial(call_time, by_desk),
    }
    return {name: min(map(route, islice(units, REPEATS))) for name, route in routes.items()}


def reviewing(folder: Path) -> None:
    few, many = (one_more_decision(folder / str(count), count) for count in (100, 10_000))
    heading("One more decision, in CPU time", "Among 100", "Among 10,000", "Ratio")
    for name in few:
        row(name, duration(few[name]), duration(many[name]), f"{many[name] / few[name]:.1f}x")

    print()
    heading("`dq-hb run` of 600 units and 300 columns, in CPU time", "First run", "Run again")
    plain, drafted, adaptive = (folder / name for name in ("plain", "drafted", "adaptive"))
    write_survey(plain, units=600, columns=300, wrong=60)
    with_a_year_of_history(plain, adaptive)
    shutil.copytree(plain / "in", drafted / "in")
    command_time(drafted, "init", *(f"in/{period}.csv" for period in PERIODS))
    cases = {
        "HB and a range on each": plain,
        "The suite of `init`": drafted,
        "AdaptiveHB on each, with 13 earlier months": adaptive,
    }
    for name, place in cases.items():
        times = [command_time(place, "run", "survey.yaml") for _ in range(2)]
        row(name, *map(duration, times))
