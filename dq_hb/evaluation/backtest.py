"""Run tuning's candidates on the trials, and keep what is needed to choose between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from dq_hb.engine.check import Check
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, located
from dq_hb.evaluation.candidates import Candidate
from dq_hb.evaluation.planting import Planting
from dq_hb.evaluation.trials import Replicate, Trial
from dq_hb.evaluation.workload import stretch_for, stretches
from dq_hb.stats import Floats, Ints, Mask

# To save memory, only a period's most suspect units are kept: at least so many, so many times
# the budget, and one unit in so many.
_LEAST_KEPT = 5000
_BUDGETS_KEPT = 4
_ONE_KEPT_IN = 10
# A width stays this far inside the error that it must flag, so that rounding cannot lose it.
_MARGIN = 0.99


class MostSuspect(NamedTuple):
    """The rows of a period that have the highest stretches, and those stretches."""

    rows: Ints
    stretches: Floats


class WrongValues(NamedTuple):
    """The stretch of each wrong value in a replicate, and its error as a share of the total."""

    stretches: Floats
    shares: Floats


@dataclass
class Performance:
    """How a candidate edit did at c = 1, where a unit's stretch is the c that just accepts it.

    Attributes:
        edit: The candidate.
        most_suspect: An entry for each period as it was reported, to count callbacks by.
        wrong_values: An entry for each replicate with errors, to measure what is left by.
    """

    edit: Candidate
    most_suspect: list[MostSuspect] = field(default_factory=list)
    wrong_values: list[WrongValues] = field(default_factory=list)

    def add(self, replicate: Replicate, errors: Floats | None, budget: float | None) -> None:
        """Run the edit. Note its callbacks if there is a budget, and any errors that are given."""
        if errors is None and budget is None:
            return
        unit_stretches = stretches(self.edit.apply(replicate.panel))
        if budget is not None:
            kept = max(_LEAST_KEPT, _BUDGETS_KEPT * budget, unit_stretches.size / _ONE_KEPT_IN)
            rows = np.argsort(-unit_stretches)[: int(kept)]
            self.most_suspect.append(MostSuspect(rows, unit_stretches[rows]))
        if errors is not None:
            wrong = errors > 0
            self.wrong_values.append(WrongValues(unit_stretches[wrong], errors[wrong]))

    @property
    def has_errors(self) -> bool:
        return any(wrong.shares.size for wrong in self.wrong_values)

    def callbacks(self, c: float) -> float:
        """How many units are flagged in a period at a width, on average."""
        return float(np.mean([(period.stretches > c).sum() for period in self.most_suspect]))

    def error_left(self, c: float) -> float:
        """The error that is accepted at a width, on average, as a share of the total."""
        left = [wrong.shares[wrong.stretches <= c].sum() for wrong in self.wrong_values]
        return float(np.mean(left))

    def c_for_budget(self, budget: float) -> float:
        """The width that flags so many units in a period."""
        return stretch_for([period.stretches for period in self.most_suspect], budget)

    def c_for_error(self, target: float) -> float:
        """The greatest width that leaves no more error than the target."""
        pooled = np.concatenate([wrong.stretches for wrong in self.wrong_values])
        shares = np.concatenate([wrong.shares for wrong in self.wrong_values])
        order = np.argsort(pooled)
        is_over_target = np.cumsum(shares[order]) / len(self.wrong_values) > target
        first_to_flag = pooled[order][is_over_target].min(initial=np.inf)
        past_every_error = 2 * pooled[np.isfinite(pooled)].max(initial=1)
        c = _MARGIN * min(first_to_flag, past_every_error)
        # Below this width, more units would be flagged than were kept to count.
        narrowest = max(period.stretches.min() for period in self.most_suspect)
        if c <= narrowest:
            least = self.error_left(narrowest)
            raise DataError(f"an error of {target:g} is out of reach: {least:.3g} would be left")
        return float(c)


@dataclass(frozen=True)
class Backtest:
    """Runs edits on past periods, with the same errors planted for all of them.

    Attributes:
        suite: The present checks, which say what the figures are and how they are weighted.
        planting: The errors to plant. With None, the only errors are the real ones.
        weight: A column of sampling weights.
    """

    suite: Suite
    planting: Planting | None
    weight: str | None

    def learn(
        self,
        trials: Iterable[Trial],
        performances: dict[str, list[Performance]],
        *,
        kept: list[Check],
        budget: float,
        for_callbacks: Sequence[Trial],
    ) -> list[Mask]:
        """Add the trials to the performance of each column's candidates.

        Callbacks are counted only in the trials in `for_callbacks`. For each of those, it gives
        the units that the `kept` checks flag.
        """
        flagged_by_kept = []
        for number, trial in enumerate(trials):
            is_for_callbacks = any(trial is other for other in for_callbacks)
            with located(trial.period):
                replicates = trial.replicates(self.suite, self.planting, number)
                for position, replicate in enumerate(replicates):
                    is_as_reported = position == 0
                    counts_callbacks = is_as_reported and is_for_callbacks
                    counts_errors = not (is_as_reported and self.planting)
                    if counts_callbacks:
                        flagged_by_kept.append(_called_back(kept, replicate))
                    for column, candidates in performances.items():
                        errors = self._error_shares(replicate, column) if counts_errors else None
                        for candidate in candidates:
                            candidate.add(replicate, errors, budget if counts_callbacks else None)
        return flagged_by_kept

    def compare(
        self, trials: Iterable[Trial], suites: dict[str, Suite], columns: list[str]
    ) -> pd.DataFrame:
        """A row per `period` and `suite`, with its `callbacks` and the worst `error_left`."""
        rows = []
        for number, trial in enumerate(trials):
            reported, *planted = trial.replicates(self.suite, self.planting, number)
            for name, suite in suites.items():
                checks = suite.checks.values()
                called_back = _called_back(checks, reported)
                if planted:
                    errors_left = [
                        self._worst_error_left(replicate, _called_back(checks, replicate), columns)
                        for replicate in planted
                    ]
                else:
                    errors_left = [self._worst_error_left(reported, called_back, columns)]
                rows.append((trial.period, name, called_back.sum(), np.mean(errors_left)))
        return pd.DataFrame(rows, columns=["period", "suite", "callbacks", "error_left"])

    def _worst_error_left(self, replicate: Replicate, flagged: Mask, columns: list[str]) -> float:
        return float(max(self._error_shares(replicate, name)[~flagged].sum() for name in columns))

    def _error_shares(self, replicate: Replicate, column: str) -> Floats:
        errors = replicate.errors(column, replicate.weights(column, self.suite, self.weight))
        return errors.amounts / errors.total if errors.total else errors.amounts


def _called_back(checks: Iterable[Check], replicate: Replicate) -> Mask:
    called_back = np.zeros(len(replicate.panel), bool)
    for check in checks:
        if check.asks_for_review:
            called_back[check.apply(replicate.panel).flagged_rows] = True
    return called_back
