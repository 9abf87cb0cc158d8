"""The units of a delivery, which are all at hand on one machine and in parts on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from dq_hb.data.panel import Baseline, EarlierTable, Panel
from dq_hb.edits.delivery.period_pair import PeriodPair
from dq_hb.stats import Floats, Ints

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class DeliveryPart:
    """Some units in all of their periods. Matching is costly, so each is put off until needed.

    Attributes:
        panel: The units.
        lags: The survey's earlier periods, nearest first. Some may have none of these units.
    """

    panel: Panel
    lags: Sequence[int]

    @cached_property
    def latest_pair(self) -> PeriodPair:
        """The period and the nearest earlier one."""
        return PeriodPair(self.panel, baseline_at(self.panel, self.lags[0]), self.lags[1:])

    def pair(self, lag: int) -> PeriodPair:
        """The period at a lag, which is 0 for the current one, and the one before it."""
        return self._earlier_pairs[lag] if lag else self.latest_pair

    @cached_property
    def _earlier_pairs(self) -> dict[int, PeriodPair]:
        tables = self.panel.earlier(self.lags)
        frames = {lag: table.frame for lag, table in tables.items()}
        nobody = self.panel.keys.clear()
        pairs = {}
        for later, earlier in pairwise(self.lags):
            panel = Panel(frames.get(later, nobody), frames.get(earlier), self.panel.key)
            pairs[later] = PeriodPair(panel, baseline_at(panel, 1))
        return pairs

    def series(self, column: str, units: Ints) -> Floats:
        """Some units' values with a row for each period at hand, the current one first."""
        series = np.full((1 + len(self.lags), units.size), np.nan)
        series[0] = self.latest_pair.now(column)[units]
        for row, baseline in enumerate(self._baselines, 1):
            if baseline.has_numbers(column):
                series[row] = baseline.take(baseline.table.observed(column), units, np.nan)
        return series

    @cached_property
    def _baselines(self) -> list[Baseline]:
        return [baseline_at(self.panel, lag) for lag in self.lags]


def baseline_at(panel: Panel, lag: int) -> Baseline:
    """An earlier period. To one that has no rows, every unit is new."""
    if baseline := panel.history([lag]).get(lag):
        return baseline
    nothing = EarlierTable(pl.DataFrame(), "the prior table")
    return Baseline(nothing, panel.keys.clear(), panel.keys, np.full(len(panel), -1), panel.absent)


class Parts(ABC):
    """All parts of a delivery, wherever they are."""

    @abstractmethod
    def ask(
        self, answer: Callable[[DeliveryPart], Iterable[T]], combine: Callable[[list[T]], R]
    ) -> list[R]:
        """Put some questions to every part, and for each question, combine the parts' answers.

        On a cluster each call is a job, and both functions are sent to the executors.
        """


@dataclass(frozen=True)
class OnePart(Parts):
    """A delivery whose units are all here."""

    part: DeliveryPart

    def ask(
        self, answer: Callable[[DeliveryPart], Iterable[T]], combine: Callable[[list[T]], R]
    ) -> list[R]:
        return [combine([one]) for one in answer(self.part)]
