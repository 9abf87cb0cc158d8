"""A period beside its earlier ones, as the tests of a delivery need them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from dq_hb.data.panel import Baseline, Panel
from dq_hb.edits.delivery.step import Part, Step
from dq_hb.stats import Floats, Ints, precedent

# Enough units to tell a median, or a share of repeats, in a table of any size.
SAMPLE = 10_000


@dataclass(frozen=True)
class Objection:
    """One thing that is wrong with a delivery.

    Attributes:
        column: The figure that it concerns, or None if it is about the units.
        excess: How many times its limit was passed.
    """

    column: str | None
    excess: float
    sentence: str


@dataclass(frozen=True)
class Inspection:
    """`history` has the earlier periods by lag, nearest first."""

    panel: Panel
    history: Mapping[int, Baseline]
    columns: Sequence[str]
    season: int | None

    @cached_property
    def step(self) -> Step:
        return Step(self.panel, self.history[min(self.history)])

    @property
    def prior(self) -> str:
        """What a sentence calls the nearest earlier period."""
        return self.panel.title(min(self.history))

    def over_limit(
        self,
        measure: Callable[[Step], Part],
        least: float,
        what: str,
        column: str | None,
        found: Part | None = None,
    ) -> Iterator[Objection]:
        """An objection, if a share is larger than earlier periods make likely.

        Args:
            measure: Gives the share for any two periods.
            least: The share that is always accepted.
            what: Completes the sentence "30% of ...".
            column: The figure that it concerns.
            found: This period's share, if `measure` does not give it.
        """
        found = found or measure(self.step)
        if found.counted <= least:
            return
        precedents = {lag: measure(step).counted for lag, step in self._earlier_steps.items()}
        limit = precedent.share_limit(least, precedents, self.season)
        if found.counted > limit:
            sentence = (
                f"{found.share:.0%} of {what} (the limit is {limit:.0%}); "
                f"the largest such unit is {found.largest}."
            )
            yield Objection(column, found.counted / limit, sentence)

    @cached_property
    def _earlier_steps(self) -> dict[int, Step]:
        """Matching these is costly, so it waits until some share is over its least limit."""
        steps = {}
        for (lag, later), (_, earlier) in pairwise(self.history.items()):
            panel = Panel(later.table.frame, earlier.table.frame, self.panel.key)
            steps[lag] = Step(panel, panel.baselines([1])[0])
        return steps

    def series(self, column: str, units: Ints) -> Floats:
        """Some units' values with a row for each period at hand, the current one first."""
        series = np.full((1 + len(self.history), units.size), np.nan)
        series[0] = self.step.now(column)[units]
        for place, baseline in enumerate(self.history.values(), 1):
            if baseline.has_numbers(column):
                series[place] = baseline.take(baseline.table.observed(column), units, np.nan)
        return series

    @cached_property
    def sampled(self) -> dict[str, Floats]:
        """Each figure's series for units that are chosen by key, so that row order is nothing."""
        chosen = self.step.responded
        if len(self.panel) > 2 * SAMPLE:
            hashes = self.panel.keys.hash_rows().to_numpy()
            chosen = chosen & (hashes % (len(self.panel) // SAMPLE) == 0)
        return {name: self.series(name, np.flatnonzero(chosen)) for name in self.columns}
