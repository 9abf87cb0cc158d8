"""What tuning aims for: a budget of callbacks, or a target error."""

from dataclasses import dataclass
from typing import NamedTuple

from dq_hb.errors import DataError
from dq_hb.evaluation.backtest import Performance
from dq_hb.evaluation.candidates import Candidate

# A difference between suites of under this share is no gain.
_LEAST_GAIN = 0.05


class Means(NamedTuple):
    """A suite's mean callbacks in a period, and the mean error that it leaves."""

    callbacks: float
    error_left: float

    def leaves_less_than(self, other: "Means") -> bool:
        return self.error_left < (1 - _LEAST_GAIN) * other.error_left

    def asks_less_than(self, other: "Means") -> bool:
        return self.callbacks < (1 - _LEAST_GAIN) * other.callbacks


@dataclass(frozen=True)
class Fit:
    """A candidate at the width that meets the goal, and its figures on the learning periods."""

    performance: Performance
    c: float

    @property
    def callbacks(self) -> float:
        return self.performance.callbacks(self.c)

    @property
    def error_left(self) -> float:
        return self.performance.error_left(self.c)

    @property
    def reads_history(self) -> bool:
        return bool(self.performance.edit.lags)

    def edit(self, factor: float = 1) -> Candidate:
        """The edit at a multiple of this width, to three digits."""
        return self.performance.edit.replace(c=float(f"{self.c * factor:.3g}"))


@dataclass(frozen=True)
class Budget:
    """The goal of leaving the least error with so many callbacks in a period."""

    callbacks: float

    def fit(self, performance: Performance) -> Fit:
        return Fit(performance, performance.c_for_budget(self.callbacks))

    def cost(self, fit: Fit) -> float:
        return fit.error_left

    def is_gain(self, old: Means, tuned: Means) -> bool:
        """Less error is a gain. So are fewer callbacks, if they cost none or were over budget."""
        if tuned.leaves_less_than(old):
            return True
        is_allowed = tuned.error_left <= old.error_left or old.callbacks > self.callbacks
        return tuned.asks_less_than(old) and is_allowed


@dataclass(frozen=True)
class TargetError:
    """The goal of leaving no more than a share of the total wrong, with the fewest callbacks."""

    share: float

    def fit(self, performance: Performance) -> Fit:
        return Fit(performance, performance.c_for_error(self.share))

    def cost(self, fit: Fit) -> float:
        return fit.callbacks

    def is_gain(self, old: Means, tuned: Means) -> bool:
        """The tuned suite must be better in one way, and in the other no worse than allowed."""
        if tuned.asks_less_than(old) and tuned.error_left <= max(old.error_left, self.share):
            return True
        is_allowed = tuned.callbacks <= old.callbacks or old.error_left > self.share
        return tuned.leaves_less_than(old) and is_allowed


Goal = Budget | TargetError


def ranked(column: str, performances: list[Performance], goal: Goal) -> list[Fit]:
    """Those of a column's candidates that can meet the goal, best first."""
    if performances and not performances[0].has_errors:
        raise DataError(f"{column} has no errors to learn from in these periods: plant some")
    fits = []
    obstacle = "there is no earlier period or related column to compare it with"
    for performance in performances:
        try:
            fits.append(goal.fit(performance))
        except DataError as fault:
            obstacle = str(fault)
    if not fits:
        raise DataError(f"{column} cannot be tuned: {obstacle}")
    return sorted(fits, key=goal.cost)
