"""Choose each column's edit, and its width, for a budget of callbacks or a target error."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dq_hb.data.panel import Panel
from dq_hb.data.table import Table
from dq_hb.edits.delivery.edit import Delivery
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import Ratio
from dq_hb.edits.response import Response
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.engine.builtin import BuiltIn
from dq_hb.engine.edit import Edit
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, DefinitionError
from dq_hb.evaluation.bench import Bench, Record
from dq_hb.evaluation.candidates import candidates, shapes
from dq_hb.evaluation.trials import Planting, Trial
from dq_hb.evaluation.workload import stretch_for
from dq_hb.rules import Rules
from dq_hb.stats import Mask

_PLANTING = Planting()
# The share of planted errors that a record's other columns share, unless the planting says.
_SHARED = 0.3
# A difference between suites of under this share is no gain.
_LEAST_GAIN = 0.05
_NOT_OF_ONE_FIGURE = (BuiltIn, Rules, Detector, Delivery, Response)
Watcher = Callable[[Sequence[Trial], str], Iterable[Trial]]


@dataclass(frozen=True)
class Tuning:
    """What tuning chose, and how it did.

    Attributes:
        suite: The tuned edits, after the checks that were kept. If they show no gain on the
            held-out periods, it is the old suite.
        gains: Whether they do.
        replaced: The names of the soft checks that they take the place of.
        candidates: A row per edit tried, best first, with its figures on the learning periods.
        periods: A row per period and suite, `old` and `tuned`: whether the period was `held_out`,
            its `callbacks`, and the `error_left` in the worst column as a share of its total.
    """

    suite: Suite
    replaced: list[str]
    candidates: pd.DataFrame
    periods: pd.DataFrame
    gains: bool

    @property
    def summary(self) -> pd.DataFrame:
        """The means of `periods`."""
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
    planting: Planting | None = _PLANTING,
    weight: str | None = None,
    watch: Watcher = lambda trials, _: trials,
) -> Tuning:
    """Learn from the first two thirds of the trials, and report on the rest.

    Args:
        suite: The present checks. Hard ones, fixed and rolling limits, and other columns' are kept.
        trials: Periods in order. Callbacks are counted on what was reported in them.
        budget: How many units can be called back in a period, for the whole suite.
        error: Or the absolute error that may be left in each column, as a share of its total.
        columns: The columns to tune. The default is those with a soft edit.
        related: Columns to try as references. The default is the suite's own.
        season: How many periods make a year.
        adaptive: Whether to try `AdaptiveHB` as well as HB.
        planting: Errors to plant, besides the trials' own.
        weight: A column of sampling weights.
        watch: Wraps each pass over the trials, as a progress bar does.
    """
    if (budget is None) == (error is None) or not (budget or error or 0) > 0:
        raise DefinitionError("give either a budget or a target error, above zero")
    if len(trials) < 2:
        raise DataError(
            "tuning needs two periods with a known truth: to learn from, and to test on"
        )
    soft = {
        name: check.edit
        for name, check in suite.checks.items()
        if check.severity == "warning"
        and not (isinstance(check.edit, _NOT_OF_ONE_FIGURE) or check.row_condition)
    }
    columns = list(dict.fromkeys(columns or _subjects(soft.values())))
    if not columns:
        raise DefinitionError("the suite has no soft edit to tune: name a column")
    replaced = [
        name for name, edit in soft.items() if edit.subject in columns and not _is_limits(edit)
    ]
    kept = [check for name, check in suite.checks.items() if name not in replaced]
    others = list(dict.fromkeys([*columns, *(related or suite.figures)]))
    if planting:
        shared = planting.shared if "shared" in planting.model_fields_set else _SHARED
        planting = planting.replace(columns=planting.columns or others, shared=shared)

    learning = trials[: len(trials) - max(len(trials) // 3, 1)]
    first = Panel(trials[0].reported, trials[0].prior, trials[0].key, name=trials[0].period)
    records = {
        column: [
            Record(edit)
            for edit in candidates(
                column,
                [edit for edit in soft.values() if edit.subject == column],
                others,
                first,
                season=season,
                weight=weight,
                adaptive=adaptive,
            )
        ]
        for column in columns
    }
    # Finals have had their errors taken out, so they would understate the callbacks.
    counting = [own for own in learning if own.truth is not None] or learning
    bench = Bench(suite, planting, weight)
    others_flags = bench.learn(watch(learning, "Learning"), records, kept, budget or 0, counting)
    table, best = _rank(records, budget and budget / len(columns), error)
    factor = _shared_factor(best, others_flags, budget) if budget else 1
    tuned = Suite([*kept, *(own.edit.replace(c=float(f"{c * factor:.3g}")) for own, c in best)])
    periods = bench.test(watch(trials, "Testing"), {"old": suite, "tuned": tuned}, columns)
    periods.insert(1, "held_out", periods.index // 2 >= len(learning))
    held_out = periods[periods["held_out"]].groupby("suite")[["callbacks", "error_left"]].mean()
    if _gains(held_out, budget, error):
        return Tuning(tuned, replaced, table, periods, gains=True)
    return Tuning(suite, [], table, periods, gains=False)


def _is_limits(edit: Edit) -> bool:
    """Whether an edit holds limits that someone chose, which planted errors say nothing about."""
    return isinstance(edit, Range | RollingRange) or (isinstance(edit, Ratio) and not edit.as_hb)


def _subjects(edits: Collection[Edit]) -> list[str]:
    """The columns that have an edit to replace or, if none has, those with limits."""
    fitted = [edit for edit in edits if not _is_limits(edit)]
    return [edit.subject for edit in fitted or edits]


def _gains(means: pd.DataFrame, budget: float | None, error: float | None) -> bool:
    """Whether the tuned suite is better in one way, and in the other no worse than is allowed."""
    (old_callbacks, old_error), (callbacks, error_left) = means.loc[["old", "tuned"]].to_numpy()
    leaves_less = error_left < (1 - _LEAST_GAIN) * old_error
    asks_less = callbacks < (1 - _LEAST_GAIN) * old_callbacks
    if budget:
        return bool(
            leaves_less or (asks_less and (error_left <= old_error or old_callbacks > budget))
        )
    meets_target = error_left <= max(old_error, error or 0)
    needs_less = old_error > (error or 0) or callbacks <= old_callbacks
    return bool((asks_less and meets_target) or (leaves_less and needs_less))


def best_shape(edit: HB, trial: Trial, budget: float) -> HB:
    """The edit with the u, quantiles and c that find the most planted error within a budget."""
    seeds = int(np.clip(20_000 // len(Table(trial.reported, trial.period)), 1, 20))
    records = {edit.column: [Record(shape) for shape in shapes(edit)]}
    bench = Bench(Suite([edit]), Planting(seeds=seeds), None if edit.mean_weight else edit.weight)
    bench.learn([trial], records, [], budget, [trial])
    [(record, c)] = _rank(records, budget, None)[1]
    assert isinstance(record.edit, HB)
    return record.edit.replace(c=c)


def _rank(
    records: dict[str, list[Record]], budget: float | None, error: float | None
) -> tuple[pd.DataFrame, list[tuple[Record, float]]]:
    """Every candidate's figures at the c that meets the goal, and each column's best edits."""
    rows, best = [], []
    for column, own in records.items():
        fitted, why = [], "there is no earlier period or related column to compare it with"
        if own and not any(sizes.size for _, sizes in own[0].errors):
            raise DataError(f"{column} has no errors to learn from in these periods: plant some")
        for record in own:
            try:
                c = record.for_budget(budget) if budget else record.for_error(error or 0)
                fitted.append((record.error_left(c), record.callbacks(c), record, c))
            except DataError as fault:
                why = str(fault)
        if not fitted:
            raise DataError(f"{column} cannot be tuned: {why}")
        fitted.sort(key=lambda row: row[0] if budget else row[1])
        chosen = [fitted[0][2:]]
        if not chosen[0][0].edit.lags:  # another column may share an error that history would show
            chosen += [(record, c) for *_, record, c in fitted if record.edit.lags][:1]
        best += chosen
        rows += [
            (column, repr(record.edit.replace(c=float(f"{c:.3g}"))), callbacks, left)
            for left, callbacks, record, c in fitted
        ]
    return pd.DataFrame(rows, columns=["column", "edit", "callbacks", "error_left"]), best


def _shared_factor(best: list[tuple[Record, float]], others: list[Mask], budget: float) -> float:
    """What to multiply every c by, as a unit with several flags is called back only once."""
    periods = [np.where(flagged, np.inf, 0) for flagged in others]
    for record, c in best:
        for period, (rows, own) in zip(periods, record.top, strict=True):
            period[rows] = np.maximum(period[rows], own / c)
    return stretch_for(periods, budget)
