"""The suite that `init` writes, with its widths set on the user's own periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.edits.adaptive_hb.edit import AdaptiveHB
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.range import Range
from dq_hb.edits.response import Response
from dq_hb.engine.check import Check
from dq_hb.engine.edit import Edit
from dq_hb.engine.suite import Suite
from dq_hb.errors import counted
from dq_hb.evaluation.workload import stretches
from dq_hb.imputation.chain import suspects
from dq_hb.reading.guessing.relations import guess_related, guess_strata
from dq_hb.stats import Floats
from dq_hb.survey.drafting.guess import Guess

# The share of units to flag on a form of up to three figures. A longer form has more to get wrong.
_WORKLOAD, _SHORT_FORM = 0.02, 3
# However clean the data, no edit is narrower than this.
_NARROWEST: dict[type[Edit], float] = {AdaptiveHB: 4, HB: 10}
# However wild the data, an edit must flag an error of this factor in most of its largest units.
_LARGE_ERROR, _LARGEST_UNITS, _MOST_OF_THEM = 1.5, 20, 0.9
# Size counts for more than in textbook HB, so that the few flags go to what moves the totals.
_U = 0.8
# Smaller gaps are mostly the largest units' real ups and downs, month after month.
_TOLERANCE = 0.1
# Widths are set on up to so many of the latest periods, and about so many values.
_MOST_PERIODS, _MOST_VALUES = 12, 1_000_000
# The share of those periods that must keep to the workload.
_WITHIN = 0.75

Tunable = AdaptiveHB | HB


@dataclass(frozen=True)
class Starter:
    """A suite, and sentences on what it is and on the workload to expect."""

    suite: Suite
    notes: list[str]


def starter(guess: Guess) -> Starter:
    """AdaptiveHB for each figure or, with under three periods, HB, and no negative values."""
    periods, figures = _Periods(guess), guess.figures
    ranges = [Range(name, min=0) for name in figures if periods.never_negative(name)]
    if not periods.trials:
        edits = [HB(name, c=20, zeros="large") for name in figures]
        note = "With one period, each gets HB at c = 20. Run init again when there are more."
        return Starter(Suite([*edits, *ranges]), [note])
    units = np.median([len(table) for table in guess.tables.values()])
    budget = _WORKLOAD * units * np.sqrt(max(len(figures) / _SHORT_FORM, 1))
    with np.errstate(all="ignore"):
        tuned, workloads = periods.fitted(_edits(guess, periods, budget), ranges, budget)
    usual = round(float(np.median(workloads)))
    span = " to ".join(dict.fromkeys([periods.trials[0], periods.trials[-1]]))
    extremes = f", from {min(workloads):,} to {max(workloads):,}" if len(workloads) > 1 else ""
    workload = (
        f"Expect about {counted(usual, 'unit')} to review in a period ({usual / units:.1%}). "
        f"That is what {span} would have had{extremes}."
    )
    return Starter(Suite([*tuned, *ranges]), [_describe(tuned), workload])


def _edits(guess: Guess, periods: "_Periods", budget: float) -> list[Tunable]:
    figures = guess.figures
    plain: list[Tunable] = [HB(name, u=_U, c=20, zeros="large") for name in figures]
    if len(guess.tables) < 3:
        return plain
    # The second period has only the first to go by, and plain HB needs other widths.
    plain = periods.rescaled(plain, [], periods.usable[:1], budget)
    season = guess.calendar.season
    lags = [1, season, season + 1] if season else [1]
    steps = [periods.panel(period, lags, guess.tables) for period in periods.trials]
    related, by = guess_related(steps, figures), guess_strata(steps, figures, guess.labels, season)
    return [
        AdaptiveHB(
            edit.column,
            related=related[edit.column],
            by=by,
            season=season,
            u=_U,
            c=8,
            tolerance=_TOLERANCE,
            zeros="large",
        ).replace(plain_c=edit.c)
        for edit in plain
    ]


class _Periods:
    """The user's periods, on which edits are tried as an unattended survey would run them."""

    def __init__(self, guess: Guess) -> None:
        self.guess, tables = guess, guess.tables
        self.usable = [name for name in tables if guess.calendar.shift(name, -1) in tables]
        values = max(map(len, tables.values())) * len(guess.figures)
        # A period with only one before it says nothing of the widths that history allows.
        seasoned = [name for name in self.usable if name not in list(tables)[:2]] or self.usable
        self.trials = seasoned[-int(np.clip(_MOST_VALUES // values, 1, _MOST_PERIODS)) :]

    def never_negative(self, name: str) -> bool:
        tables = self.guess.tables.values()
        return not any((table[name] < 0).any() for table in tables if name in table.columns)

    def panel(self, period: str, lags: Sequence[int], finals: Mapping[str, pl.DataFrame]) -> Panel:
        earlier = {lag: self.guess.calendar.shift(period, -lag) for lag in lags}
        prior = {lag: finals[name] for lag, name in earlier.items() if name in finals}
        return Panel(self.guess.tables[period], prior, self.guess.key, name=period)

    def replay(
        self, edits: Sequence[Tunable], others: Sequence[Edit], periods: Sequence[str]
    ) -> list[Floats]:
        """For each period, the `stretches` of each edit, and in a last row those of the others."""
        suite = Suite(Check(edit) for edit in [*edits, *others, Response(self.guess.figures)])
        finals, found = dict(self.guess.tables), []
        for period in periods:
            checked = suite.apply(self.panel(period, suite.reserve_lags, finals))
            rows = [stretches(result) for result in checked.results.values()]
            fixed = np.where(np.max(rows[len(edits) :], axis=0) > 1, np.inf, 0)
            found.append(np.array([*rows[: len(edits)], fixed]))
            for column, marks in suspects(checked).items():
                finals[period] = provenance.mark_undecided(
                    finals[period], column, np.flatnonzero(marks)
                )
        return found

    def fitted(
        self, edits: list[Tunable], others: Sequence[Edit], budget: float
    ) -> tuple[list[Tunable], list[int]]:
        """The edits with their widths, and how many units each trial period then has flagged."""
        edits = self.rescaled(edits, others, self.trials, budget)
        found = self.replay(edits, others, self.trials)
        return edits, [int(np.count_nonzero(period.max(axis=0) > 1)) for period in found]

    def rescaled(
        self, edits: list[Tunable], others: Sequence[Edit], periods: Sequence[str], budget: float
    ) -> list[Tunable]:
        """The edits at widths that flag like shares of their units, and together the budget."""
        found = self.replay(edits, others, periods)
        tails = np.array([_tail(row) for row in np.hstack(found)[:-1]])
        widths = np.array([np.max(edit.c) for edit in edits])
        narrowest = _NARROWEST[type(edits[0])]
        widest = np.fmax([self.widest(edit, periods[-1]) for edit in edits], narrowest)
        for scale in np.geomspace(0.01, 1000, 250):
            chosen = np.clip(widths * tails * scale, narrowest, widest)
            factors = np.append(chosen / widths, 1)[:, None]
            counts = [np.count_nonzero((period > factors).any(axis=0)) for period in found]
            if np.quantile(counts, _WITHIN) <= budget:
                break
        return [edit.replace(c=float(f"{c:.2g}")) for edit, c in zip(edits, chosen, strict=True)]

    def widest(self, edit: Tunable, period: str) -> float:
        """The greatest c at which the edit would still find a large error in that period."""
        panel = self.panel(period, edit.lags, self.guess.tables)
        values = panel.values(edit.column)
        judged = np.flatnonzero((edit.apply(panel).judgement.reasons == 0) & (values > 0))
        # So few that their errors do not bend the fit.
        count = int(np.clip(judged.size // 20, 1, _LARGEST_UNITS))
        largest = judged[np.argsort(-values[judged])[:count]]
        if not largest.size:
            return float(np.max(edit.c))
        wrong = values.copy()
        wrong[largest] *= _LARGE_ERROR
        table = self.guess.tables[period].with_columns(
            pl.Series(edit.column, wrong, nan_to_null=True)
        )
        scores = edit.apply(panel.revised(table)).scores()["score"][largest]
        return float(np.max(edit.c) * np.quantile(scores, 1 - _MOST_OF_THEM, method="lower"))


def _tail(stretches: Floats) -> float:
    """How far out an edit's more unusual units are."""
    judged = stretches[(stretches > 0) & np.isfinite(stretches)]
    return float(np.quantile(judged, 0.98)) if judged.size else 1


def _describe(edits: list[Tunable]) -> str:
    first = edits[0]
    if isinstance(first, HB):
        method = "HB against the prior period. Run init again when there are three periods"
    else:
        sources = ["its history"]
        if first.season:
            sources.append("the season")
        if first.by:
            sources.append(f"the movement of its {first.by[0]}")
        if any(isinstance(edit, AdaptiveHB) and edit.related for edit in edits):
            sources.append("related columns")
        method = f"AdaptiveHB, by {', '.join(sources)}"
    return f"Each must not be negative if it never is, and gets {method}."
