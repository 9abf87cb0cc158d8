"""Real records whose sectors must add up: does `init` see that, and which cell gets changed?"""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import dq_hb
from benchmarks.agencies import FIGURES, data, eia_archive
from benchmarks.defaults import command
from benchmarks.edits import duration, heading, row
from benchmarks.multivariate import banff
from dq_hb.imputation import Chain
from dq_hb.reading.header import respelling
from dq_hb.stats.mistakes import MISTAKES
from dq_hb.survey import Archive, Survey

KEY = ["Utility Number", "State"]
SECTORS = ("residential", "commercial", "industrial", "transportation")
COLUMNS = [f"{sector}_{figure}" for figure in FIGURES for sector in (*SECTORS, "total")]
RULES = [f"{' + '.join(f'{s}_{figure}' for s in SECTORS)} == total_{figure}" for figure in FIGURES]
ERRORS = {
    "x10, /10 or x1000": lambda values, rng: values * rng.choice([10, 0.1, 1000], values.size),
    "A factor of 1.1 to 3": lambda values, rng: MISTAKES["slip"](values, values, rng),
}


@dataclass(frozen=True)
class Case:
    truth: pd.DataFrame
    spoilt: pd.DataFrame
    prior: pd.DataFrame


def balanced(archive: Archive, period: str) -> pd.DataFrame:
    """A month with its blanks as zeros, and its totals worked out again so that they are exact."""
    table = archive.table(archive.responses(period).version)
    table = table.rename(respelling(table.columns, COLUMNS)).select(*KEY, *COLUMNS).to_pandas()
    table[COLUMNS] = table[COLUMNS].fillna(0).round(3)
    for figure in FIGURES:
        table[f"total_{figure}"] = table[[f"{s}_{figure}" for s in SECTORS]].sum(axis=1).round(3)
    return table


def cases(archive: Archive, periods: list[str], error: str) -> Iterator[Case]:
    """Each month with one of the nonzero cells wrong in a tenth of its records."""
    for seed, period in enumerate(periods):
        truth, rng = balanced(archive, period), np.random.default_rng(seed)
        values = truth[COLUMNS].to_numpy(copy=True)
        rows = rng.permutation(np.flatnonzero(values.any(axis=1)))[: len(truth) // 10]
        cells = rows, (rng.random(values.shape) * (values != 0)).argmax(axis=1)[rows]
        values[cells] = ERRORS[error](values[cells], rng).round(3)
        spoilt = truth.assign(**dict(zip(COLUMNS, values.T, strict=True)))
        yield Case(truth, spoilt, balanced(archive, archive.calendar.shift(period, -1)))


def repairs(case: Case) -> dict[str, pd.DataFrame]:
    rules = dq_hb.Rules(RULES)
    with warnings.catch_warnings(action="ignore", category=dq_hb.UncheckedWarning):
        return {
            "`Chain()`, with last month": Chain()
            .run(case.spoilt, case.prior, KEY, rules=rules)
            .table,
            "`repair`, with no history": rules.repair(case.spoilt),
        }


def score(cases: list[Case], repaired: list[pd.DataFrame]) -> tuple[float, float]:
    """The share of wrong records in which just the wrong cell changed, and of the error left."""
    truth = pd.concat(case.truth for case in cases)[COLUMNS].to_numpy()
    spoilt = pd.concat(case.spoilt for case in cases)[COLUMNS].to_numpy()
    after, wrong = pd.concat(repaired)[COLUMNS].to_numpy(), spoilt != truth
    right = ((after != spoilt) == wrong).all(axis=1)[wrong.any(axis=1)].mean()
    return right, np.abs(after - truth).sum() / np.abs(spoilt - truth).sum()


def broken_balances(archive: Archive) -> pd.DataFrame:
    """The flags that a survey's rules raise in all of its periods, as they were published."""
    checks = archive.suite.checks.values()
    suite = dq_hb.Suite(check for check in checks if isinstance(check.edit, dq_hb.Rules))
    tables = (archive.table(archive.responses(period).version) for period in archive.periods)
    return pd.concat(suite.run(table, key=archive.survey.key).flags for table in tables)


def proposed(folder: Path) -> None:
    heading("Survey", "Records", "Tolerances", "Flags", "Flags with no tolerance")
    for name in ("eia861m", "eia861_annual"):
        command("init", *sorted(data(name).iterdir()), "--dir", folder / name)
        survey = Survey.load(folder / name / "survey.yaml")
        archive = Archive(survey)
        rules = [edit for edit in archive.suite.edits if isinstance(edit, dq_hb.Rules)]
        exact = folder / name / "exact.yaml"
        dq_hb.Suite(edit.replace(tolerance=0) for edit in rules).save(exact)
        records = sum(len(archive.table(archive.responses(p).version)) for p in archive.periods)
        row(
            name,
            f"{records:,}",
            ", ".join(f"{edit.tolerance:g}" for edit in rules),
            len(broken_balances(archive)),
            len(broken_balances(Archive(survey.replace(suites=[str(exact)])))),
        )


def balances(folder: Path) -> None:
    proposed(folder)
    print()
    heading("Errors", "Method", "Right cell", "Error left", "Time to locate")
    archive = eia_archive(folder)
    for error in ERRORS:
        months = list(cases(archive, archive.periods[-12:], error))
        found = [repairs(case) for case in months]
        spoilt = pd.concat((case.spoilt[COLUMNS] for case in months), ignore_index=True)
        start = time.perf_counter()
        dq_hb.Rules(RULES).locate(spoilt)
        times = ["", duration(time.perf_counter() - start)]
        for method, seconds in zip(found[0], times, strict=True):
            right, left = score(months, [tables[method] for tables in found])
            row(error, method, f"{right:.1%}", f"{left:.2%}", seconds)
        bounds = [f"{name} >= -1000000000" for name in COLUMNS]  # Banff needs one for each column
        seconds, named = banff("errorloc", spoilt, RULES + bounds, folder)
        wrong = spoilt != pd.concat((case.truth[COLUMNS] for case in months), ignore_index=True)
        right = (named == wrong).all(axis=1)[wrong.any(axis=1)].mean()
        row(error, "`banff.errorloc`", f"{right:.1%}", "", duration(seconds))
