"""Compare edits on periods whose truth is known."""

from collections.abc import Iterable
from functools import cached_property
from itertools import combinations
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
from dq_hb.evaluation.trials import Draw, Planting, Trial
from dq_hb.stats import Floats, Ints

SELECTIVE = "selective editing"
_STATUSES = [status.value for status in STATUSES]
_PLANTING = Planting()


def evaluate(
    suite: Suite | Iterable[Edit | Check],
    trials: Iterable[Trial],
    planting: Planting | None = _PLANTING,
    *,
    weight: str | None = None,
    review: float = 0.05,
) -> "Evaluation":
    """Run each edit on each trial, and measure what it finds and what it leaves.

    Args:
        suite: The edits to compare.
        trials: The periods.
        planting: The errors to plant. With None, the only errors are the trials' own.
        weight: A column of sampling weights.
        review: The share of units that are reviewed, highest score first, for `left_at_review`.
    """
    if not 0 <= review <= 1:
        raise DefinitionError(f"review should be a share from 0 to 1, not {review}")
    evaluation = Evaluation(suite if isinstance(suite, Suite) else Suite(suite), weight, review)
    for number, trial in enumerate(trials):
        with located(trial.period):
            for count, draw in enumerate(trial.draws(evaluation.suite, planting, number)):
                if count or not planting:
                    evaluation.add(trial.period, draw)
    if not evaluation.runs.get("error", pd.Series()).any():
        raise DataError(
            "no value that the edits judge differs from its true one: there is no error"
        )
    return evaluation


class Evaluation:
    """What some edits found. Figures are means over the runs: each period with each seed."""

    def __init__(self, suite: Suite, weight: str | None, review: float) -> None:
        self.suite, self.weight, self.review = suite, weight, review
        self.shares = np.union1d(np.arange(41) / 200, [review])
        self._runs: list[dict[str, Any]] = []
        self._left: list[Floats] = []
        self._crossed: dict[tuple[str, str], Ints] = {}

    def add(self, period: str, draw: Draw) -> None:
        found = self.suite.apply(draw.panel)
        results = {name: own for name, own in found.results.items() if own.edit.subject}
        for name, result in results.items():
            if result.unchecked:
                raise DataError(f"{name} had nothing to judge by. {result.unchecked}")
        columns = dict.fromkeys(name for own in results.values() for name in own.edit.subjects)
        weights = {column: draw.weights(column, self.suite, self.weight) for column in columns}
        errors = {column: draw.errors(column, own) for column, own in weights.items()}
        statuses = {
            name: STATUS_PLACES[own.judgement.reasons].astype(int) for name, own in results.items()
        }
        for name, result in results.items():
            flagged, order = result.is_flagged(), _ranking(result)
            for column, suspect in result.suspects().items():
                figures = detection(*draw.cells(column), suspect, weights[column])
                figures |= {"flagged": flagged.sum(), "left": errors[column][0][~flagged].sum()}
                self._record(period, name, column, order, errors[column], figures)
        if any(check.asks_for_review for check in self.suite.checks.values()):
            order = Selection(found.findings.values(), self.weight).order
            for column, own in errors.items():
                self._record(period, SELECTIVE, column, order, own, {})
        for pair in combinations(results, 2):
            wrong = sum(errors[own][0] for name in pair for own in results[name].edit.subjects) > 0
            cells = (statuses[pair[0]] * 3 + statuses[pair[1]]) * 2 + wrong
            self._crossed[pair] = self._crossed.get(pair, 0) + np.bincount(cells, minlength=18)

    def _record(
        self,
        period: str,
        edit: str,
        column: str,
        order: Ints,
        truth: tuple[Floats, float],
        more: dict[str, float],
    ) -> None:
        errors, total = truth
        left = np.append(errors[order][::-1].cumsum()[::-1], 0)
        self._left.append(left[np.round(self.shares * order.size).astype(int)])
        amounts = {"units": order.size, "total": total, "error": left[0]}
        amounts["left_at_review"] = left[round(self.review * order.size)]
        self._runs.append({"period": period, "edit": edit, "column": column} | amounts | more)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per run and edit. `error`, `left` and `left_at_review` are amounts."""
        return pd.DataFrame(self._runs)

    @cached_property
    def indicators(self) -> pd.DataFrame:
        """A row per edit. `left` and `left_at_review` are shares of the absolute error."""
        runs = self.runs.drop(columns=["period", "units", "total", "error"])
        for name in ("left", "left_at_review"):
            runs[name] = runs[name] / self.runs["error"].where(self.runs["error"] > 0)
        means = runs.groupby(["edit", "column"], sort=False).mean()
        first = ["flagged", "left", "left_at_review"]
        return means[[*first, *means.columns.drop(first)]].reset_index()

    @cached_property
    def curves(self) -> pd.DataFrame:
        """For each edit, the share of the error that is `left` when a share is `reviewed`."""
        runs = self.runs
        left = pd.DataFrame(self._left, columns=pd.Index(self.shares, name="reviewed"))
        left = left.div(runs["error"].where(runs["error"] > 0), axis=0)
        means = left.groupby([runs["edit"], runs["column"]], sort=False).mean()
        return means.stack().reset_index().rename(columns={0: "left"})

    def cross_table(self, first: str, second: str) -> pd.DataFrame:
        """How many units two edits gave each pair of verdicts, and how many of those were wrong."""
        names = {name for pair in self._crossed for name in pair}
        for name in {first, second} - names:
            raise DefinitionError(f"there is no edit {name!r} to cross. {suggest(name, names)}")
        if first == second:
            raise DefinitionError("name two different edits to cross")
        if (first, second) in self._crossed:
            counts = self._crossed[first, second].reshape(3, 3, 2)
        else:
            counts = self._crossed[second, first].reshape(3, 3, 2).swapaxes(0, 1)
        verdicts = pd.MultiIndex.from_product([_STATUSES] * 2, names=[first, second])
        columns = {"units": counts.sum(axis=2).ravel(), "wrong": counts[..., 1].ravel()}
        return pd.DataFrame(columns, verdicts).reset_index()


def _ranking(result: Result) -> Ints:
    """Every unit, highest score first and the excluded last."""
    return np.argsort(-result.scores()["score"], kind="stable")
