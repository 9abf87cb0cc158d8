"""Run tuning's candidates on the trials, and keep what is needed to choose between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dq_hb.engine.check import Check
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, located
from dq_hb.evaluation.candidates import Candidate
from dq_hb.evaluation.trials import Draw, Planting, Trial
from dq_hb.evaluation.workload import stretch_for, stretches
from dq_hb.stats import Floats, Ints, Mask


@dataclass
class Record:
    """How one candidate did. A stretch is the c that would just accept a unit."""

    edit: Candidate
    # For each period as it was reported: the rows with the highest stretches, and those.
    top: list[tuple[Ints, Floats]] = field(default_factory=list)
    # For each set of errors: their stretches, and their sizes as shares of the total.
    errors: list[tuple[Floats, Floats]] = field(default_factory=list)

    def callbacks(self, c: float) -> float:
        return float(np.mean([(own > c).sum() for _, own in self.top]))

    def error_left(self, c: float) -> float:
        return float(np.mean([sizes[own <= c].sum() for own, sizes in self.errors]))

    def for_budget(self, budget: float) -> float:
        return stretch_for([own for _, own in self.top], budget)

    def for_error(self, target: float) -> float:
        """The widest c that leaves no more than the target."""
        own, sizes = map(np.concatenate, zip(*self.errors, strict=True))
        order = np.argsort(own)
        over = np.cumsum(sizes[order]) / len(self.errors) > target
        narrowest = max(top.min() for _, top in self.top)
        c = 0.99 * min(
            own[order][over].min(initial=np.inf), 2 * own[np.isfinite(own)].max(initial=1)
        )
        if c <= narrowest:
            least = self.error_left(narrowest)
            raise DataError(f"an error of {target:g} is out of reach: {least:.3g} would be left")
        return float(c)


@dataclass(frozen=True)
class Bench:
    """Runs edits on the trials."""

    suite: Suite
    planting: Planting | None
    weight: str | None

    def _errors(self, draw: Draw, column: str) -> Floats:
        errors, total = draw.errors(column, draw.weights(column, self.suite, self.weight))
        return errors / (total or 1)

    def learn(
        self,
        trials: Iterable[Trial],
        records: dict[str, list[Record]],
        kept: list[Check],
        budget: float,
        counting: Sequence[Trial],
    ) -> list[Mask]:
        """Fill in the records, and give the units that the kept checks flag in each period.

        Callbacks are counted only in the trials in `counting`.
        """
        others = []
        for number, trial in enumerate(trials):
            with located(trial.period):
                for count, draw in enumerate(trial.draws(self.suite, self.planting, number)):
                    counted = not count and any(trial is own for own in counting)
                    if counted:
                        others.append(_called_back(kept, draw))
                    for column, own in records.items():
                        errors = self._errors(draw, column) if count or not self.planting else None
                        self._try(own, draw, errors, budget if counted else None)
        return others

    def _try(
        self, records: list[Record], draw: Draw, errors: Floats | None, budget: float | None
    ) -> None:
        """Note the callbacks if there is a budget, and the errors if there are any."""
        for record in records if errors is not None or budget is not None else ():
            own = stretches(record.edit.apply(draw.panel))
            if budget is not None:
                rows = np.argsort(-own)[: int(max(5000, 4 * budget, own.size / 10))]
                record.top.append((rows, own[rows]))
            if errors is not None:
                record.errors.append((own[errors > 0], errors[errors > 0]))

    def test(
        self, trials: Iterable[Trial], suites: dict[str, Suite], columns: list[str]
    ) -> pd.DataFrame:
        rows = []
        for number, trial in enumerate(trials):
            draws = list(trial.draws(self.suite, self.planting, number))
            for name, suite in suites.items():
                called = [_called_back(suite.checks.values(), draw) for draw in draws]
                left = [
                    max(self._errors(draw, column)[~own].sum() for column in columns)
                    for draw, own in zip(draws, called, strict=True)
                ]
                rows.append((trial.period, name, called[0].sum(), np.mean(left[1:] or left)))
        return pd.DataFrame(rows, columns=["period", "suite", "callbacks", "error_left"])


def _called_back(checks: Iterable[Check], draw: Draw) -> Mask:
    called = np.zeros(len(draw.panel), bool)
    for check in checks:
        if check.asks_for_review:
            called[check.apply(draw.panel).flagged_rows] = True
    return called
