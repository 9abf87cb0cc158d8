"""What a survey stops and flags when it is made by `dq-hb init` and nothing is changed by hand."""

import io
import shutil
import subprocess
import sys
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import accidents
from benchmarks.accuracy import MIXES as EVERY_MIX
from benchmarks.agencies import ROOT, data
from benchmarks.edits import heading, row
from dq_hb.cli.commands import app
from dq_hb.data.table import joined
from dq_hb.evaluation import KINDS, plant
from dq_hb.survey import Archive, Survey

AGENCIES = ("eia861m", "eia861_annual", "eia7a_coal", "ipeds_efia", "ghgrp")
KEY, LABELS = ["Utility Number", "State"], ["Utility Name", "Ownership"]
# `init` sees the two years before this month, and everything is measured from it on.
FIRST = "2019-01"
# A large unit is one of so many with the most of the first figure.
LARGE = 20
RELEASE = "cf9177d"
MIXES = {"Every kind": KINDS, "Moderate": EVERY_MIX["Moderate"]}

Command = Callable[..., tuple[int, bytes, str]]


@dataclass(frozen=True)
class Run:
    """What `dq-hb run` said of a period."""

    stopped: bool
    units: set[str]


def command(*words: object) -> tuple[int, bytes, str]:
    """Run `dq-hb` in this process, and give its exit code, its rows and what else it said."""
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = app([str(word) for word in words], standalone_mode=False)
    return code or 0, out.buffer.getvalue(), err.getvalue()


def run(survey: Path, period: str, dq_hb: Command = command) -> Run:
    code, rows, said = dq_hb("run", survey, period, "--format", "csv")
    assert code in (0, 1), said
    return Run(code == 1, set(pl.read_csv(rows, infer_schema=False)["unit"]))


class Office:
    """A survey that gets a CSV file each month."""

    def __init__(
        self,
        folder: Path,
        months: dict[str, pl.DataFrame],
        figures: Sequence[str],
        dq_hb: Command = command,
    ):
        self.dq_hb = dq_hb
        self.folder, self.survey, self.figures = folder, folder / "survey.yaml", list(figures)
        self.months = {name: own.select(*KEY, *LABELS, *figures) for name, own in months.items()}
        self.judged = [name for name in months if name >= FIRST]
        folder.mkdir()
        for name in months.keys() - self.judged:
            self.months[name].write_csv(folder / f"{name}.csv")
        code, _, said = dq_hb("init", *sorted(folder.glob("*.csv")), "--dir", folder)
        assert code == 0, said

    def send(self, period: str, table: pl.DataFrame) -> Run:
        table.write_csv(self.folder / f"{period}.csv")
        return run(self.survey, period, self.dq_hb)

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Whatever is sent in this block leaves no trace."""
        backup = shutil.copytree(self.folder, self.folder.with_name("backup"))
        yield
        shutil.rmtree(self.folder)
        backup.rename(self.folder)

    def period(self, name: str) -> accidents.Period:
        names = list(self.months)
        prior = self.months[names[names.index(name) - 1]]
        return accidents.Period(self.months[name], prior, self.figures)

    def following(self, period: str, count: int) -> list[str]:
        """So many months from this one on, or none if the data ends before that."""
        names = self.judged[self.judged.index(period) :][:count]
        return names if len(names) == count else []

    def large_unit(self, period: str) -> str:
        """Another of the largest units in each month."""
        largest = self.period(period).prior.sort(self.figures[0], descending=True, nulls_last=True)
        return joined(largest.select(KEY))[self.judged.index(period) % LARGE]

    def rows_of(self, unit: str, period: str) -> pl.Series:
        return joined(self.months[period].select(KEY)) == unit


def everything(folder: Path) -> None:
    eia = as_published(folder)["eia861m"]
    months = {name: eia.table(eia.responses(name).version) for name in eia.periods}
    forms = {"3 figures": eia.figures[:3], "15 figures": eia.figures}
    offices = [Office(folder / name, months, figures) for name, figures in forms.items()]
    outcomes = [trials(office) for office in offices]
    print()
    heading("Case", *forms)
    for case in outcomes[0].met:
        row(case, *(f"{sum(own.met[case])} of {len(own.met[case])}" for own in outcomes))
    print()
    heading("Form", "Suite", "Units flagged, mean", "Median", "Most", *MIXES)
    old = released(folder / "release")
    for (name, figures), outcome in zip(forms.items(), outcomes, strict=True):
        row(name, "`init`'s", *outcome.workload())
        office = Office(folder / f"{name}, released", months, figures, old)
        row(name, "That of 0.2.0", *trials(office, spoil=False).workload())


def as_published(folder: Path) -> dict[str, Archive]:
    heading("Survey", "Figures", "Units", "Periods judged", "Stopped", "Units flagged, median")
    archives = {}
    for name in AGENCIES:
        command("init", *sorted(data(name).iterdir()), "--dir", folder / name)
        archive = archives[name] = Archive(Survey.load(folder / name / "survey.yaml"))
        runs = [run(folder / name / "survey.yaml", period) for period in archive.periods][1:]
        units = len(archive.table(archive.responses(archive.periods[-1]).version))
        flagged = np.median([len(own.units) for own in runs])
        stopped = sum(own.stopped for own in runs)
        row(name, len(archive.figures), f"{units:,}", len(runs), stopped, f"{flagged:.0f}")
    return archives


@dataclass
class Outcomes:
    """For each case, whether it was met in each month; and each clean month's flags and errors."""

    met: dict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))
    flagged: list[int] = field(default_factory=list)
    errors: list[list[tuple[float, float]]] = field(default_factory=list)

    def workload(self) -> list[str]:
        left, planted = np.sum(self.errors, axis=0).T
        counts = f"{np.mean(self.flagged):.1f}", f"{np.median(self.flagged):.0f}"
        return [
            *counts,
            f"{max(self.flagged)}",
            *(f"{100 * share:.2g}%" for share in left / planted),
        ]


def trials(office: Office, *, spoil: bool = True, unit_cases_every: int = 5) -> Outcomes:
    """Go through the months, trying each accident before the month arrives as it was published."""
    outcomes = Outcomes()
    for place, period in enumerate(office.judged):
        for accident, spoilt in accidents.DELIVERIES.items() if spoil else ():
            with office.undone():
                outcome = office.send(period, spoilt(office.period(period)))
            outcomes.met[f"Stopped: {accident}"].append(outcome.stopped)
        if spoil and place % unit_cases_every == 0:
            for case, is_met in _unit_cases(office, period):
                outcomes.met[f"Flagged: a large unit {case}"].append(is_met)
        outcomes.errors.append([_planted_error(office, period, mix) for mix in MIXES.values()])
        published = office.send(period, office.months[period])
        outcomes.met["Not stopped: the month as published"].append(not published.stopped)
        outcomes.flagged.append(len(published.units))
        shutil.rmtree(office.folder / ".dq-hb/reports")
    return outcomes


def _unit_cases(office: Office, period: str) -> Iterator[tuple[str, bool]]:
    """Each case, and whether the unit was flagged as it should be with the delivery let through."""
    unit = office.large_unit(period)

    def flagged(name: str, table: pl.DataFrame) -> bool:
        outcome = office.send(name, table)
        return unit in outcome.units and not outcome.stopped

    def spoilt(name: str, change: float | str | None) -> pl.DataFrame:
        rows = office.rows_of(unit, name)
        if change == accidents.ABSENT:
            return office.months[name].filter(~rows)
        return office.period(name).times(change, rows)

    for case, changes in accidents.UNITS.items():
        if names := office.following(period, len(changes)):
            with office.undone():
                flags = [flagged(n, spoilt(n, c)) for n, c in zip(names, changes, strict=True)]
            yield case, flags[-1]

    with office.undone():
        newcomer = spoilt(period, 1000).filter(office.rows_of(unit, period))
        newcomer = newcomer.with_columns(pl.lit("70001").alias(KEY[0]))
        outcome = office.send(period, pl.concat([office.months[period], newcomer]))
    yield "that is new, and reports in dollars", joined(newcomer.select(KEY))[0] in outcome.units

    if names := office.following(period, 9):
        with office.undone():
            figure, flags = pl.col(office.figures), []
            for name in names:
                doubled = figure * (1 + office.rows_of(unit, name).cast(int))
                flags.append(flagged(name, office.months[name].with_columns(doubled)))
        yield "that really doubles, then in at most 3 of 8 months", flags[0] and sum(flags[1:]) <= 3


def released(folder: Path) -> Command:
    """`dq-hb` of version 0.2.0, from this clone's history."""
    source = subprocess.run(
        ["git", "archive", RELEASE, "dq_hb"], cwd=ROOT, capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(source.stdout)) as files:
        files.extractall(folder, filter="data")

    def old_command(*words: object) -> tuple[int, bytes, str]:
        line = [sys.executable, "-m", "dq_hb.cli", *map(str, words)]
        done = subprocess.run(line, cwd=folder, capture_output=True)
        return done.returncode, done.stdout, done.stderr.decode()

    return old_command


def _planted_error(office: Office, name: str, kinds: Sequence[str]) -> tuple[float, float]:
    """The absolute error that is planted in the units that are not flagged, and in all."""
    period, figures, seed = office.period(name), office.figures, office.judged.index(name)
    planted = plant(
        period.table, figures, rate=0.02, kinds=kinds, prior=period.prior, key=KEY, seed=seed
    )
    with office.undone():
        outcome = office.send(name, pl.from_pandas(planted.y3))
    errors = (planted.y3[figures] - planted.truth[figures]).abs().sum(axis=1).to_numpy()
    passed = ~joined(period.table.select(KEY)).is_in(outcome.units).to_numpy()
    return errors[passed].sum(), errors.sum()
