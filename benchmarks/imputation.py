"""Donor imputation beside Banff, and the recommended chain beside other ways to fill gaps."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import dq_hb
from benchmarks import firms
from benchmarks.accuracy import SECTORS
from benchmarks.agencies import FIGURES, eia
from benchmarks.edits import duration, heading, row
from benchmarks.multivariate import banff
from dq_hb.evaluation import Trial, plant
from dq_hb.imputation import Chain, Nearest
from dq_hb.imputation.chain import REPAIR

LAGS = (1, 2, 12, 13)


def donors(folder: Path) -> None:
    heading("Records", "Recipients", "Step", "Filled", "Time", "`banff.donorimp`", "Ratio")
    warnings.simplefilter("ignore", dq_hb.UncheckedWarning)
    rules = dq_hb.Rules(firms.rules())
    for units in (100_000, 1_000_000):
        spoilt = firms.spoilt(firms.clean(units))
        marks = rules.locate(spoilt)
        table, recipients = spoilt.mask(marks), marks.any(axis=1).sum()
        theirs = _banff(table, marks, folder) if units == 100_000 else None
        steps = {
            f"Donors alone, {tries} tried": (Chain(Nearest(tries=tries, strict=True)), table)
            for tries in ((20, 100, 400) if theirs else (20, 100))
        } | {"`repair`": (Chain(REPAIR), spoilt)}
        for name, (chain, given) in steps.items():
            start = time.perf_counter()
            done = chain.run(given, rules=rules).table
            seconds = time.perf_counter() - start
            filled = 1 - done.isna().any(axis=1).sum() / recipients
            beside = ["", ""]
            if theirs:
                beside[0] = f"{duration(theirs[0])}, {theirs[1] / recipients:.0%} filled"
                beside[1] = f"{theirs[0] / seconds:.0f}x as fast"
            row(f"{units:,}", f"{recipients:,}", name, f"{filled:.0%}", duration(seconds), *beside)


def _banff(table: pd.DataFrame, marks: pd.DataFrame, folder: Path) -> tuple[float, int]:
    """Its time, and how many records it fills."""
    rows, fields = np.nonzero(marks.to_numpy())
    status = {"id": [f"{own:07}" for own in rows], "FIELDID": marks.columns[fields]}
    pd.DataFrame(status).assign(STATUS="FTI").to_parquet(folder / "status.parquet")
    seconds, cells = banff("donorimp", table, firms.rules(), folder)
    return seconds, int(cells.any(axis=1).sum())


def gaps(folder: Path) -> None:
    rivals = ["Last value", "`IterativeImputer`", "The same on logarithms"]
    heading("Sector", "Column", "Recommended chain", *rivals, "Share of last value's")
    warnings.simplefilter("ignore", dq_hb.UncheckedWarning)
    errors = pd.concat(
        _errors(trial, [number, seed]).assign(sector=sector.capitalize())
        for sector in SECTORS
        for number, trial in enumerate(eia(sector, folder))
        for seed in range(2)
    ).dropna()  # A hole that the chain leaves counts for no method
    both = pd.concat([errors.assign(sector="All", column="all"), errors])
    for names, own in both.groupby(["sector", "column"], sort=False).mean().iterrows():
        row(*names, *(f"{value:,.0f}" for value in own), f"{own.iloc[0] / own.iloc[1]:.2f}")


def _errors(trial: Trial, seed: list[int]) -> pd.DataFrame:
    """A row for each blanked value, with each method's absolute error."""
    planted = plant(trial.reported, FIGURES, rate=0, missing=0.1, seed=seed)
    table, columns = planted.y2.drop(columns="price"), list(FIGURES)
    recommended = Chain().completed(rules=False, season=12, columns=FIGURES)
    # A unit with no last value gets the same donor's as in our chain.
    answers = [
        chain.run(table, trial.prior, trial.key).table[columns].to_numpy()
        for chain in (recommended, Chain(["last_value", "nearest"], FIGURES))
    ]
    keys = table[list(trial.key)]
    lagged = [keys.merge(trial.prior[lag].to_pandas(), "left")[columns] for lag in LAGS]
    x = np.hstack([table[columns], *lagged])
    answers += [_iterative(x), np.sinh(_iterative(np.arcsinh(x)))]
    rows, places = np.nonzero((table[columns].isna() & planted.truth[columns].notna()).to_numpy())
    truth = planted.truth[columns].to_numpy()[rows, places]
    errors = pd.DataFrame([np.abs(own[rows, places] - truth) for own in answers]).T
    return errors.assign(column=np.array(columns)[places]).iloc[np.argsort(places)]


def _iterative(x: np.ndarray) -> np.ndarray:
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    with warnings.catch_warnings(action="ignore"):
        return IterativeImputer(random_state=0, skip_complete=True).fit_transform(x)
