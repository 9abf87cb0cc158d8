"""Choose each column's edit, and its width, for a budget of callbacks or a target error."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dq_hb.data.table import Table
from dq_hb.edits.delivery.edit import Delivery
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import Ratio
from dq_hb.edits.response import Response
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.engine.builtin import BuiltIn
from dq_hb.engine.check import Severity
from dq_hb.engine.edit import Edit
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, DefinitionError
from dq_hb.evaluation.backtest import Backtest, Performance
from dq_hb.evaluation.candidates import candidates, shapes
from dq_hb.evaluation.goals import Budget, Fit, Goal, Means, TargetError, ranked
from dq_hb.evaluation.planting import Planting
from dq_hb.evaluation.trials import Trial, resolved_for
from dq_hb.evaluation.workload import stretch_for
from dq_hb.rules import Rules
from dq_hb.stats import Mask

_DEFAULT_PLANTING = Planting()
# The share of planted errors that a record's other columns share, unless the planting says.
_SHARED = 0.3
# These do not judge a single figure, so no edit of one figure can take their place.
_NOT_OF_ONE_FIGURE = (BuiltIn, Rules, Detector, Delivery, Response)
# `best_shape` plants errors again and again, until about so many units have been tried.
_UNITS_TO_TRY = 20_000
_MOST_SEEDS = 20

Watcher = Callable[[Sequence[Trial], str], Iterable[Trial]]


@dataclass(frozen=True)
class Tuning:
    """What tuning chose, and how it did.

    Attributes:
        suite: The tuned edits, after the checks that were kept. If they show no gain on the
            held-out periods, it is the old suite.
        replaced: The names of the soft checks that the tuned edits take the place of.
        candidates: A row per edit tried, best first, with its figures on the learning periods.
        periods: A row per period and suite, `old` and `tuned`: whether the period was `held_out`,
            its `callbacks`, and the `error_left` in the worst column as a share of its total.
        gains: Whether the tuned edits do better than the old suite on the held-out periods.
    """

    suite: Suite
    replaced: list[str]
    candidates: pd.DataFrame
    periods: pd.DataFrame
    gains: bool

    @property
    def summary(self) -> pd.DataFrame:
        """Each suite's mean callbacks and error left, on the held-out periods and on the rest."""
        groups = self.periods.groupby(["held_out", "suite"])
        means = groups[["callbacks", "error_left"]].mean()
        return means.assign(periods=groups.size()).reset_index()


def tune(
    suite: Suite,
    trials: Sequence[Trial],
    *,
    budget: float | None = None,
    error: float | None = None,
    columns: Sequence[str] = (),
    related: Sequence[str] = (),
    season: int | None = None,
    adaptive: bool = True,
    planting: Planting | None = _DEFAULT_PLANTING,
    weight: str | None = None,
    watch: Watcher = lambda trials, _: trials,
) -> Tuning:
    """Choose each column's edit and its width, for a budget of callbacks or a target error.

    It learns from the first two thirds of the trials, and holds out the rest to compare the tuned
    suite with the old one. Give either `budget` or `error`.

    Args:
        suite: The present checks. Hard ones, fixed and rolling limits, and other columns' are kept.
        trials: Periods in order. Callbacks are counted on what was reported in them.
        budget: How many units can be called back in a period, for the whole suite.
        error: The absolute error that may be left in each column, as a share of its total.
        columns: The columns to tune. The default is those with a soft edit.
        related: Columns to try as references. The default is the suite's own.
        season: How many periods make a year.
        adaptive: Whether to try `AdaptiveHB` as well as HB.
        planting: Errors to plant, besides the trials' own.
        weight: A column of sampling weights.
        watch: Wraps each pass over the trials, given its name, as a progress bar does.
    """
    goal = _goal(budget, error)
    if len(trials) < 2:
        raise DataError(
            "tuning needs two periods with a known truth: to learn from, and to test on"
        )
    suite = resolved_for(suite, trials)
    soft = _soft_edits(suite)
    columns = list(dict.fromkeys(columns or _subjects(soft.values())))
    if not columns:
        raise DefinitionError("the suite has no soft edit to tune: name a column")
    replaced = [
        name for name, edit in soft.items() if edit.subject in columns and not _is_limits(edit)
    ]
    kept = [check for name, check in suite.checks.items() if name not in replaced]
    figures = list(dict.fromkeys([*columns, *(related or suite.figures)]))
    backtest = Backtest(suite, _completed(planting, figures), weight)

    first = trials[0].panel()
    performances = {}
    for column in columns:
        present = [edit for edit in soft.values() if edit.subject == column]
        edits = candidates(
            column, present, figures, first, season=season, weight=weight, adaptive=adaptive
        )
        performances[column] = [Performance(edit) for edit in edits]
    held_out_count = max(len(trials) // 3, 1)
    learning = trials[:-held_out_count]
    flagged_by_kept = backtest.learn(
        watch(learning, "Learning"),
        performances,
        kept=kept,
        budget=budget or 0,
        for_callbacks=_for_callbacks(learning),
    )

    column_goal = Budget(budget / len(columns)) if budget else goal
    rankings = {column: ranked(column, performances[column], column_goal) for column in columns}
    chosen = [fit for ranking in rankings.values() for fit in _chosen(ranking)]
    factor = _common_factor(chosen, flagged_by_kept, budget) if budget else 1
    tuned = Suite([*kept, *(fit.edit(factor) for fit in chosen)])

    suites = {"old": suite, "tuned": tuned}
    periods = backtest.compare(watch(trials, "Testing"), suites, columns)
    periods.insert(1, "held_out", periods.index >= len(learning) * len(suites))
    if goal.is_gain(_held_out_means(periods, "old"), _held_out_means(periods, "tuned")):
        return Tuning(tuned, replaced, _candidates_table(rankings), periods, gains=True)
    return Tuning(suite, [], _candidates_table(rankings), periods, gains=False)


def best_shape(edit: HB, trial: Trial, budget: float) -> HB:
    """The edit with the u, quantiles and c that find the most planted error within a budget."""
    units = len(Table(trial.reported, trial.period))
    planting = Planting(seeds=int(np.clip(_UNITS_TO_TRY // units, 1, _MOST_SEEDS)))
    sampling_weight = None if edit.mean_weight else edit.weight
    performances = [Performance(shape) for shape in shapes(edit)]
    Backtest(Suite([edit]), planting, sampling_weight).learn(
        [trial], {edit.column: performances}, kept=[], budget=budget, for_callbacks=[trial]
    )
    best = ranked(edit.column, performances, Budget(budget))[0]
    assert isinstance(best.performance.edit, HB)
    return best.performance.edit.replace(c=best.c)


def _goal(budget: float | None, error: float | None) -> Goal:
    if error is None and budget is not None and budget > 0:
        return Budget(budget)
    if budget is None and error is not None and error > 0:
        return TargetError(error)
    raise DefinitionError("give either a budget or a target error, above zero")


def _soft_edits(suite: Suite) -> dict[str, Edit]:
    """By name, the soft edits that judge one figure in every unit."""
    return {
        name: check.edit
        for name, check in suite.checks.items()
        if check.severity is Severity.WARNING
        and not check.row_condition
        and not isinstance(check.edit, _NOT_OF_ONE_FIGURE)
    }


def _is_limits(edit: Edit) -> bool:
    """Whether an edit holds limits that someone chose, which planted errors say nothing about."""
    return isinstance(edit, Range | RollingRange) or (isinstance(edit, Ratio) and not edit.as_hb)


def _subjects(edits: Collection[Edit]) -> list[str]:
    """The columns that have an edit to replace or, if none has, those with limits."""
    replaceable = [edit for edit in edits if not _is_limits(edit)]
    return [edit.subject for edit in replaceable or edits]


def _completed(planting: Planting | None, figures: list[str]) -> Planting | None:
    """The planting, with tuning's defaults for what it leaves unsaid."""
    if not planting:
        return None
    shared = planting.shared if "shared" in planting.model_fields_set else _SHARED
    return planting.replace(columns=planting.columns or figures, shared=shared)


def _for_callbacks(trials: Sequence[Trial]) -> Sequence[Trial]:
    """The trials with responses, if any: finals have lost their errors, and would understate."""
    with_responses = [trial for trial in trials if trial.truth is not None]
    return with_responses or trials


def _chosen(ranking: list[Fit]) -> list[Fit]:
    """A column's best edit and, if that reads no history, the best one that does.

    Another column may share an error, which only history would then show.
    """
    best = ranking[0]
    with_history = [fit for fit in ranking if fit.reads_history]
    if with_history and not best.reads_history:
        return [best, with_history[0]]
    return [best]


def _common_factor(chosen: list[Fit], flagged_by_kept: list[Mask], budget: float) -> float:
    """What to multiply every c by, as a unit with several flags is called back only once."""
    periods = [np.where(flagged, np.inf, 0) for flagged in flagged_by_kept]
    for fit in chosen:
        for highest, (rows, stretches) in zip(periods, fit.performance.most_suspect, strict=True):
            highest[rows] = np.maximum(highest[rows], stretches / fit.c)
    return stretch_for(periods, budget)


def _held_out_means(periods: pd.DataFrame, suite: str) -> Means:
    means = periods[periods["held_out"]].groupby("suite")[["callbacks", "error_left"]].mean()
    return Means(float(means["callbacks"][suite]), float(means["error_left"][suite]))


def _candidates_table(rankings: dict[str, list[Fit]]) -> pd.DataFrame:
    rows = [
        (column, repr(fit.edit()), fit.callbacks, fit.error_left)
        for column, ranking in rankings.items()
        for fit in ranking
    ]
    return pd.DataFrame(rows, columns=["column", "edit", "callbacks", "error_left"])
