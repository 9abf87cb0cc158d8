"""What a survey stops and flags when it is made by `dq-hb init` and nothing is changed by hand."""

import io
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import dq_hb
from benchmarks import accidents
from benchmarks.agencies import data
from benchmarks.edits import heading, row
from dq_hb.cli import app
from dq_hb.edits.document import read_document, write_document
from dq_hb.edits.table import joined
from dq_hb.evaluation import plant
from dq_hb.survey import Archive, Survey

AGENCIES = ("eia861m", "eia861_annual", "eia7a_coal", "ipeds_efia", "ghgrp")
KEY, LABELS = ["Utility Number", "State"], ["Utility Name", "Ownership"]
# `init` sees the two years before this month, and everything is measured from it on.
FIRST = "2019-01"
# A large unit is one of so many with the most of the first figure.
LARGE = 20


@dataclass(frozen=True)
class Run:
    """What `dq-hb run` said of a period."""

    stopped: bool
    units: set[str]


def command(*words: object) -> tuple[int, bytes, str]:
    """Run `dq-hb` in this process, and give its exit code, its rows and what else it said."""
    out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = app([str(word) for word in words], standalone_mode=False)
    return code or 0, out.buffer.getvalue(), err.getvalue()


def run(survey: Path, period: str) -> Run:
    code, rows, said = command("run", survey, period, "--format", "csv")
    assert code in (0, 1), said
    return Run(code == 1, set(pl.read_csv(rows, infer_schema=False)["unit"]))


class Office:
    """A survey that gets a CSV file each month."""

    def __init__(self, folder: Path, months: dict[str, pl.DataFrame], figures: Sequence[str]):
        self.folder, self.survey, self.figures = folder, folder / "survey.yaml", list(figures)
        self.months = {name: own.select(*KEY, *LABELS, *figures) for name, own in months.items()}
        self.judged = [name for name in months if name >= FIRST]
        folder.mkdir()
        for name in months.keys() - self.judged:
            self.months[name].write_csv(folder / f"{name}.csv")
        code, _, said = command("init", *sorted(folder.glob("*.csv")), "--dir", folder)
        assert code == 0, said

    def send(self, period: str, table: pl.DataFrame) -> Run:
        table.write_csv(self.folder / f"{period}.csv")
        return run(self.survey, period)

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Whatever is sent in this block leaves no trace."""
        backup = shutil.copytree(self.folder, self.folder.with_name("backup"))
        yield
        shutil.rmtree(self.folder)
        backup.rename(self.folder)

    def each_month(self) -> Iterator[str]:
        """Give each month before it has arrived, and then send it as it was published."""
        self.published: list[Run] = []
        for period in self.judged:
            yield period
            self.published.append(self.send(period, self.months[period]))
            shutil.rmtree(self.folder / ".dq-hb/reports")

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
        largest = self.period(period).prior.top_k(LARGE, by=self.figures[0])
        return joined(largest.select(KEY))[self.judged.index(period) % LARGE]

    def rows_of(self, unit: str, period: str) -> pl.Series:
        return joined(self.months[period].select(KEY)) == unit


def everything(folder: Path) -> None:
    archives = as_published(folder)
    eia = archives["eia861m"]
    months = {name: eia.table(eia.responses(name).version) for name in eia.periods}
    forms = {"3 figures": eia.figures[:3], "15 figures": eia.figures}
    for part in (deliveries, large_units, workload):
        print()
        part(
            {
                name: Office(folder / f"{part.__name__} {name}", months, figures)
                for name, figures in forms.items()
            }
        )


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


def deliveries(offices: dict[str, Office]) -> None:
    stopped = {name: Counter[str]() for name in offices}
    for name, office in offices.items():
        for period in office.each_month():
            for accident, spoil in accidents.DELIVERIES.items():
                with office.undone():
                    stopped[name][accident] += office.send(
                        period, spoil(office.period(period))
                    ).stopped
        stopped[name]["Nothing"] = sum(own.stopped for own in office.published)
    heading(f"Accident, in each of {len(office.judged)} months", *offices)
    for accident in [*accidents.DELIVERIES, "Nothing"]:
        row(accident, *(counts[accident] for counts in stopped.values()))


def large_units(offices: dict[str, Office]) -> None:
    found: dict[str, dict[str, list[bool]]] = {}
    for name, office in offices.items():
        for period in office.each_month():
            for case, is_met in _unit_cases(office, period):
                found.setdefault(case, {}).setdefault(name, []).append(is_met)
    heading("A large unit", *offices)
    for case, by_form in found.items():
        row(case, *(f"{sum(met)} of {len(met)}" for met in by_form.values()))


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
    yield "New, in dollars", joined(newcomer.select(KEY))[0] in outcome.units

    if names := office.following(period, 9):
        with office.undone():
            figure, flags = pl.col(office.figures), []
            for name in names:
                doubled = pl.when(office.rows_of(unit, name)).then(2 * figure).otherwise(figure)
                flags.append(flagged(name, office.months[name].with_columns(doubled)))
        yield "Really doubles: flagged, then in at most 3 of 8", flags[0] and sum(flags[1:]) <= 3


def workload(offices: dict[str, Office]) -> None:
    heading("Form", "Suite", "Units flagged, mean", "Median", "Most", "Planted error left")
    for name, office in offices.items():
        plain = _plain_hb(office)
        for suite, own in {"`init`'s": office, "HB against last year, c = 20": plain}.items():
            left = np.sum([_planted_error(own, period) for period in own.each_month()], axis=0)
            counts = [len(outcome.units) for outcome in own.published]
            workloads = f"{np.mean(counts):.1f}", f"{np.median(counts):.0f}", max(counts)
            row(name, suite, *workloads, f"{np.mean(left[0] / left[1]):.2%}")


def _plain_hb(office: Office) -> Office:
    """The same survey with an HB and a range edit for each figure, and nothing else."""
    plain = Office(
        office.folder.with_name(f"{office.folder.name}, HB"), office.months, office.figures
    )
    edits = [dq_hb.HB(name, lag=12, c=20) for name in office.figures]
    edits += [dq_hb.Range(name, min=0) for name in office.figures]
    dq_hb.Suite(edits).save(plain.folder / "suite.yaml")
    guards = {"delivery": False, "nonresponse": False}
    write_document(plain.survey, read_document(plain.survey) | guards)
    return plain


def _planted_error(office: Office, name: str) -> np.ndarray:
    """For each figure, the absolute error in the units that are not flagged, and in all."""
    period = office.period(name)
    seed = office.judged.index(name)
    planted = plant(period.table, office.figures, rate=0.01, prior=period.prior, key=KEY, seed=seed)
    with office.undone():
        outcome = office.send(name, pl.from_pandas(planted.y3))
    errors = (planted.y3[office.figures] - planted.truth[office.figures]).abs().fillna(0).to_numpy()
    passed = ~joined(period.table.select(KEY)).is_in(outcome.units).to_numpy()
    return np.array([errors[passed].sum(axis=0), errors.sum(axis=0)])
