"""AdaptiveHB beside a data engineer's anomaly tests: dbt's z-scores, and AutoETS's intervals."""

import json
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.accuracy import ADAPTIVE, MIXES, SECTORS
from benchmarks.adaptive import KEY, write_months
from benchmarks.agencies import FIGURES, eia
from benchmarks.anomaly_peer import METHODS, logarithms
from benchmarks.desk import MONTHS
from benchmarks.edits import HERE, duration, heading, peers_python, row
from dq_hb import Check, Suite
from dq_hb.data.panel import Panel
from dq_hb.evaluation import Planting, Trial
from dq_hb.stats import Floats

OURS, OURS_ALONE = "AdaptiveHB", "AdaptiveHB, revenue alone"
EDITS = {OURS: ADAPTIVE, OURS_ALONE: ADAPTIVE.replace(related=[])}
SUITE = Suite(Check(edit, name=name) for name, edit in EDITS.items())
AS_THEY_COME = ("Elementary", "dbt-expectations", "AutoETS")
REVIEW, SEEDS = 0.05, 40
# The price lets a test use sales, as AdaptiveHB does. AutoETS is too slow to fit every way.
FITS = [
    (method, column)
    for method in METHODS
    for column in ("revenue", "price")
    if (method, column) != ("AutoETS, logs", "price")
]
# AutoETS takes minutes for more.
MOST_UNITS_FOR_ETS = 5_000


class Verdicts(NamedTuple):
    """A test's view of each unit's revenue. It flags those that score above 1."""

    score: Floats
    value: Floats
    expected: Floats

    @property
    def gap(self) -> Floats:
        return np.abs(self.value - self.expected)

    @property
    def size(self) -> Floats:
        return np.fmax(np.abs(self.value), self.expected)


RANKINGS: dict[str, Callable[[Verdicts], Floats]] = {
    "score": lambda test: test.score,
    "score x root of size": lambda test: test.score * np.sqrt(test.size),
    "score x gap": lambda test: test.score * test.gap,
    "gap, less if unflagged": lambda test: test.gap * np.minimum(test.score, 1) ** 2,
    "flags first, by gap": lambda test: np.where(test.score > 1, test.gap, -1 / test.gap),
}


class Variant(NamedTuple):
    """A method, the series that it tests, and how its units are ranked."""

    method: str
    series: str = "revenue"
    ranking: str = "score"


# For each method and column, the centre and the reach of each unit's accepted range.
Ranges = Mapping[tuple[str, str], tuple[Floats, Floats]]


def run_peer(method: str, folder: Path, seconds: float = 0) -> float:
    """Run a method on the folder's history, in the peers' environment, and give its best time."""
    line = [peers_python(), HERE / "anomaly_peer.py", method, folder, str(seconds)]
    run = subprocess.run(line, capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"{method} failed:\n{run.stderr[-2000:]}")
    return json.loads((folder / "measured.json").read_text())["seconds"]


def long_history(panels: Sequence[Panel], column: str) -> pd.DataFrame:
    """The earlier values that AdaptiveHB reads, with a series for each unit of each panel."""
    wide = pd.concat(
        pd.DataFrame({lag: past.values(column) for lag, past in history.items()})
        for history in (panel.history(ADAPTIVE.lags) for panel in panels)
    )
    wide = wide.reset_index(drop=True).reset_index(names="series")
    return wide.melt("series", var_name="lag").dropna().astype({"lag": int})


def fit(trials: Sequence[Trial], folder: Path) -> list[Ranges]:
    """Each trial's ranges. Errors are planted in no earlier period, so one fit serves all seeds."""
    panels = [trial.panel() for trial in trials]
    ends = np.cumsum([len(panel) for panel in panels])
    ranges = [{} for _ in trials]
    for method, column in FITS:
        long_history(panels, column).to_parquet(folder / "history.parquet", index=False)
        run_peer(method, folder)
        found = pd.read_parquet(folder / "ranges.parquet").set_index("series")
        found = found.reindex(range(ends[-1]))[["centre", "reach"]].to_numpy(float)
        for of_trial, part in zip(ranges, np.split(found, ends[:-1]), strict=True):
            of_trial[method, column] = tuple(part.T)
    return ranges


@np.errstate(all="ignore")
def peers_scores(ranges: Ranges, revenue: Floats, sales: Floats) -> dict[Variant, Floats]:
    """Each variant's score for each unit, which is NaN if it cannot judge the unit."""
    scores = {}
    for (method, column), (centre, reach) in ranges.items():
        divisor = np.where(sales > 0, sales, np.nan) if column == "price" else 1
        tested, expected = revenue / divisor, centre
        if METHODS[method].logs:
            tested, expected = logarithms(tested), np.exp(centre)
        verdicts = Verdicts(np.abs(tested - centre) / reach, revenue, expected * divisor)
        for name, ranking in RANKINGS.items():
            scores[Variant(method, column, name)] = ranking(verdicts)
    # Wrong sales move the price but not the revenue, and the weather does the opposite.
    for variant in [variant for variant in scores if variant.series == "price"]:
        lesser = np.fmin(scores[variant], scores[variant._replace(series="revenue")])
        scores[variant._replace(series="both")] = lesser
    return scores


def left_after(errors: Floats, scores: Floats) -> Floats:
    """The share of the error that is left after 0, 1, 2 ... reviews, highest score first."""
    in_order = errors[np.argsort(-scores, kind="stable")]
    return np.append(in_order[::-1].cumsum()[::-1], 0) / errors.sum()


def all_scores(panel: Panel, ranges: Ranges) -> dict[Variant, Floats]:
    results = zip(EDITS, SUITE.apply(panel).results.values(), strict=True)
    ours = {Variant(name): result.scores()["score"] for name, result in results}
    return ours | peers_scores(ranges, panel.values("revenue"), panel.values("sales"))


def runs(trial: Trial, number: int, ranges: Ranges, seeds: int = SEEDS) -> Iterator[dict]:
    """A row for each mix of errors, seed and variant. `number` seeds the trial's errors."""
    published = all_scores(trial.panel(), ranges)
    for mix, kinds in MIXES.items():
        _, *planted = trial.replicates(SUITE, Planting(FIGURES, kinds=kinds, seeds=seeds), number)
        for replicate in planted:
            errors = replicate.errors("revenue", np.ones(len(replicate.panel))).amounts
            scores = all_scores(replicate.panel, ranges)
            ours = left_after(errors, scores[Variant(OURS)])
            for variant, score in scores.items():
                left, flags = left_after(errors, score), np.sum(score > 1)
                yield variant._asdict() | {
                    "mix": mix,
                    "left_at_review": left[round(REVIEW * errors.size)],
                    "flags_as_published": np.sum(published[variant] > 1),
                    "left": left[flags],
                    "ours_left": ours[flags],
                }


def accuracy(folder: Path) -> None:
    tables = []
    for sector in SECTORS:
        # Every second month of 2021, to spare AutoETS, with the errors that it gets in `accuracy`.
        months = dict(list(enumerate(eia(sector, folder)[-12:]))[1::2])
        for number, ranges in zip(months, fit(list(months.values()), folder), strict=True):
            table = pd.DataFrame(runs(months[number], number, ranges))
            tables.append(table.assign(sector=sector.title()))
    report(pd.concat(tables))


def report(every_run: pd.DataFrame) -> None:
    means = every_run.groupby(["sector", "mix", *Variant._fields], sort=False).mean()
    cases = {
        case: table.left_at_review.droplevel(["sector", "mix"])
        for case, table in means.groupby(["sector", "mix"], sort=False)
    }
    heading("Sector", "Errors", OURS, *AS_THEY_COME, "Share of the best one's")
    for case, left in cases.items():
        ours, *theirs = (left[Variant(name)] for name in (OURS, *AS_THEY_COME))
        row(*case, *(f"{share:.2%}" for share in (ours, *theirs)), f"{ours / min(theirs):.2f}")
    for name, series in {OURS: ["revenue", "price", "both"], OURS_ALONE: ["revenue"]}.items():
        print()
        strongest_variants(cases, name, series)
    print()
    own_thresholds(means.reset_index().set_index(["sector", *Variant._fields, "mix"]).sort_index())


def strongest_variants(cases: Mapping[tuple, pd.Series], name: str, series: list[str]) -> None:
    """One of our edits beside whichever variants, of those that test some series, did best."""
    heading("Sector", "Errors", name, "Best z-score", "Best AutoETS", "Share", "The better one")
    for case, left in cases.items():
        theirs = left.drop(list(EDITS), level="method")
        theirs = theirs[theirs.index.isin(series, level="series")]
        is_ets = theirs.index.get_level_values("method").str.startswith("AutoETS")
        ours = left[Variant(name)]
        shares = (f"{share:.2%}" for share in (ours, theirs[~is_ets].min(), theirs[is_ets].min()))
        row(*case, *shares, f"{ours / theirs.min():.2f}", "; ".join(theirs.idxmin()))


def own_thresholds(means: pd.DataFrame) -> None:
    """What each test leaves unflagged, and in brackets what we leave after as many reviews."""
    heading("Sector", "Test", "Flags as published", *MIXES)
    for sector in map(str.title, SECTORS):
        for name in (OURS, *AS_THEY_COME):
            mixes = means.loc[sector, *Variant(name)].loc[list(MIXES)]
            cells = [
                f"{mix.left:.2%}" + ("" if name == OURS else f" ({mix.ours_left:.2%})")
                for mix in mixes.itertuples()
            ]
            row(sector, name, f"{mixes.flags_as_published.mean():.0f}", *cells)


def speed(folder: Path) -> None:
    """Simulated revenue with 25 earlier months. The peers are timed only up to their ranges."""
    edits = [edit.replace(by="region") for edit in EDITS.values()]
    heading("Units", *EDITS, *AS_THEY_COME)
    for units in (600, MOST_UNITS_FOR_ETS, 200_000):
        write_months(folder, units, "string")
        current, *months = (pl.read_parquet(folder / f"{lag}.parquet") for lag in range(MONTHS))
        earlier = dict(enumerate(months, 1))
        history = pl.concat(
            table.select(series=KEY, lag=lag, value="revenue") for lag, table in earlier.items()
        )
        history = history.drop_nulls().filter(pl.col("series").is_in(current[KEY].implode()))
        history.write_parquet(folder / "history.parquet")
        cells = []
        for edit in edits:
            work = partial(lambda edit, *given: edit.run(*given).flags, edit, current, earlier, KEY)
            cells.append(duration(min(timeit.repeat(work, number=1, repeat=5))))
        for method in AS_THEY_COME:
            is_too_slow = method == "AutoETS" and units > MOST_UNITS_FOR_ETS
            cells.append("not run" if is_too_slow else duration(run_peer(method, folder, 2)))
        row(f"{units:,}", *cells)
