"""Reviewing at scale: one more decision among many, and a period of many columns."""

import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.edits import duration, heading, row
from dq_hb import HB, Check, Range, Suite
from dq_hb.engine.document import write_document
from dq_hb.explorer.desk.open_period import OpenPeriod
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
