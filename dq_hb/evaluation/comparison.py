"""Compare edits on periods whose truth is known."""

from collections.abc import Iterable
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np
import pandas as pd

from dq_hb.engine.check import Check
from dq_hb.engine.edit import Edit
from dq_hb.engine.reasons import STATUS_PLACES, STATUSES
from dq_hb.engine.result import Result
from dq_hb.engine.selective import Selection
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, DefinitionError, located, suggest
from dq_hb.evaluation.indicators import detection
from dq_hb.evaluation.planting import Planting
from dq_hb.evaluation.trials import Errors, Replicate, Trial, resolved_for
from dq_hb.stats import Floats, Ints

SELECTIVE = "selective editing"
_DEFAULT_PLANTING = Planting()
# The shares of units reviewed at which the curves are measured: up to 20%, in steps of 0.5%.
_CURVE_SHARES = np.arange(41) / 200
# Units are counted by one edit's status, by another's, and by whether they are wrong.
_CROSS_SHAPE = (len(STATUSES), len(STATUSES), 2)


def evaluate(
    suite: Suite | Iterable[Edit | Check],
    trials: Iterable[Trial],
    planting: Planting | None = _DEFAULT_PLANTING,
    *,
    weight: str | None = None,
    review: float = 0.05,
) -> "Evaluation":
    """Run each edit on each trial, and measure what it finds and what it leaves.

    Args:
        suite: The edits to compare.
        trials: The periods to run them on.
        planting: The errors to plant. With None, the only errors are the trials' own.
        weight: A column of sampling weights.
        review: The share of units that are reviewed, highest score first, for `left_at_review`.

    Examples:
        The edit finds the error of 90, and leaves the one of 10.

        >>> import pandas as pd
        >>> import dq_hb
        >>> from dq_hb.evaluation import Trial, evaluate
        >>> truth = pd.DataFrame({"id": ["a", "b", "c"], "sales": [10, 20, 30]})
        >>> trial = Trial(truth.assign(sales=[100, 30, 30]), truth, key="id")
        >>> evaluation = evaluate([dq_hb.Range("sales", max=50)], [trial], planting=None)
        >>> row = evaluation.indicators.iloc[0]
        >>> print(f"{row['edit']} flags {row['flagged']:.0f} and leaves {row['left']:.0%}")
        sales_range flags 1 and leaves 10%
    """
    if not 0 <= review <= 1:
        raise DefinitionError(f"review should be a share from 0 to 1, not {review}")
    suite = suite if isinstance(suite, Suite) else Suite(suite)
    if suite.patterns:
        trials = list(trials)
        suite = resolved_for(suite, trials)
    evaluation = Evaluation(suite, weight, review)
    for number, trial in enumerate(trials):
        with located(trial.period):
            replicates = trial.replicates(evaluation.suite, planting, number)
            if planting:  # the planted replicates have the real errors too
                replicates = islice(replicates, 1, None)
            for replicate in replicates:
                evaluation.add(trial.period, replicate)
    if evaluation.runs.empty or not evaluation.runs["error"].any():
        raise DataError(
            "no value that the edits judge differs from its true one: there is no error"
        )
    return evaluation


class Evaluation:
    """What some edits found. Figures are means over the runs: each period with each seed.

    Attributes:
        suite: The edits that are compared.
        weight: The column of sampling weights, if any.
        review: The share of units that are reviewed for `left_at_review`.
    """

    def __init__(self, suite: Suite, weight: str | None, review: float) -> None:
        self.suite = suite
        self.weight = weight
        self.review = review
        self._runs: list[dict[str, Any]] = []
        self._curves: list[Floats] = []
        self._cross_counts: dict[tuple[str, str], Ints] = {}

    @cached_property
    def shares(self) -> Floats:
        """The shares of units reviewed at which `curves` has a point."""
        return np.union1d(_CURVE_SHARES, [self.review])

    def add(self, period: str, replicate: Replicate) -> None:
        """Run the suite on one replicate of a period. Add them all before reading any table."""
        checked = self.suite.apply(replicate.panel)
        results = {name: result for name, result in checked.results.items() if result.edit.subject}
        for name, result in results.items():
            if result.unchecked:
                raise DataError(f"{name} had nothing to judge by. {result.unchecked}")
        columns = dict.fromkeys(
            column for result in results.values() for column in result.edit.subjects
        )
        weights = {column: replicate.weights(column, self.suite, self.weight) for column in columns}
        errors = {column: replicate.errors(column, weights[column]) for column in columns}
        for name, result in results.items():
            flagged = result.is_flagged()
            order = _review_order(result)
            for column, suspect in result.suspects().items():
                figures = detection(*replicate.cells(column), suspect, weights[column])
                figures["flagged"] = flagged.sum()
                figures["left"] = errors[column].amounts[~flagged].sum()
                run = {"period": period, "edit": name, "column": column}
                self._add_run(run, order, errors[column], figures)
        if any(check.asks_for_review for check in self.suite.checks.values()):
            order = Selection(checked.findings.values(), self.weight).order
            for column in columns:
                run = {"period": period, "edit": SELECTIVE, "column": column}
                self._add_run(run, order, errors[column], {})
        self._add_cross_counts(results, errors)

    def _add_run(
        self, run: dict[str, str], order: Ints, errors: Errors, figures: dict[str, float]
    ) -> None:
        """Keep a run's figures, and the error that is left as units are reviewed in `order`."""
        left_after = np.append(errors.amounts[order][::-1].cumsum()[::-1], 0)
        self._curves.append(left_after[np.round(self.shares * order.size).astype(int)])
        amounts = {
            "units": order.size,
            "total": errors.total,
            "error": left_after[0],
            "left_at_review": left_after[round(self.review * order.size)],
        }
        self._runs.append({**run, **amounts, **figures})

    def _add_cross_counts(self, results: dict[str, Result], errors: dict[str, Errors]) -> None:
        statuses = {name: STATUS_PLACES[results[name].judgement.reasons] for name in results}
        for first, second in combinations(results, 2):
            columns = [*results[first].edit.subjects, *results[second].edit.subjects]
            is_wrong = np.any([errors[column].amounts > 0 for column in columns], axis=0)
            indices = (statuses[first], statuses[second], is_wrong.astype(np.uint8))
            cells = np.ravel_multi_index(indices, _CROSS_SHAPE)
            counts = self._cross_counts.setdefault((first, second), np.zeros(_CROSS_SHAPE, int))
            counts += np.bincount(cells, minlength=counts.size).reshape(_CROSS_SHAPE)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per run, edit and column. `error`, `left` and `left_at_review` are amounts."""
        return pd.DataFrame(self._runs)

    @cached_property
    def indicators(self) -> pd.DataFrame:
        """A row per edit and column: how many units it `flagged`, and EUREDIT's indicators 1 to 9.

        `left` is the share of the absolute error that is in units which the edit did not flag, and
        `left_at_review` the share that is in units which were not reviewed.
        """
        runs = self.runs.drop(columns=["period", "units", "total", "error"])
        for name in ("left", "left_at_review"):
            runs[name] = runs[name] / self._positive_errors
        means = runs.groupby(["edit", "column"], sort=False).mean()
        leading = ["flagged", "left", "left_at_review"]
        return means[[*leading, *means.columns.drop(leading)]].reset_index()

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The `indicators` by column, with the edit first that leaves least for the same review.

        A tie goes to the edit that leaves less as it is set, and then to the one with fewer flags.
        Selective editing, which is no alternative to an edit, comes last.
        """
        table = self.indicators
        order = table.assign(
            place=pd.factorize(table["column"])[0], is_selective=table["edit"] == SELECTIVE
        ).sort_values(["place", "is_selective", "left_at_review", "left", "flagged"], kind="stable")
        return table.loc[order.index].reset_index(drop=True)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """For each edit, the share of the error that is `left` when a share is `reviewed`."""
        amounts = pd.DataFrame(self._curves, columns=pd.Index(self.shares, name="reviewed"))
        left = amounts.div(self._positive_errors, axis=0)
        means = left.groupby([self.runs["edit"], self.runs["column"]], sort=False).mean()
        return means.stack().reset_index().rename(columns={0: "left"})

    @property
    def _positive_errors(self) -> "pd.Series[float]":
        """Each run's error to divide by, with NaN where it had none."""
        return self.runs["error"].where(self.runs["error"] > 0)

    def cross_table(self, first: str, second: str) -> pd.DataFrame:
        """How many `units` two edits gave each pair of verdicts, and how many were `wrong`.

        Args:
            first: The name of a check in the suite.
            second: The name of another.
        """
        names = {name for pair in self._cross_counts for name in pair}
        for name in (first, second):
            if name not in names:
                raise DefinitionError(f"there is no edit {name!r} to cross. {suggest(name, names)}")
        if first == second:
            raise DefinitionError("name two different edits to cross")
        if (first, second) in self._cross_counts:
            counts = self._cross_counts[first, second]
        else:
            counts = self._cross_counts[second, first].swapaxes(0, 1)
        statuses = [status.value for status in STATUSES]
        verdicts = pd.MultiIndex.from_product([statuses, statuses], names=[first, second])
        columns = {"units": counts.sum(axis=2).ravel(), "wrong": counts[..., 1].ravel()}
        return pd.DataFrame(columns, verdicts).reset_index()


def _review_order(result: Result) -> Ints:
    """Every unit, highest score first and the excluded last."""
    return np.argsort(-result.scores()["score"], kind="stable")
