"""Whole commands on a survey with 1,000 stored periods, beside the same with 24."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

import dq_hb
from benchmarks.edits import compare, heading
from benchmarks.pipeline import best
from dq_hb.engine.document import write_document
from dq_hb.survey import Archive, Decision, Review, Survey, decide, finalise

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
