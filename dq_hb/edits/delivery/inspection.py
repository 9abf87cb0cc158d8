"""A period beside its earlier ones, as the tests of a delivery need them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from dq_hb.data.panel import Baseline, Panel
from dq_hb.edits.delivery.period_pair import PeriodPair, Share
from dq_hb.stats import Floats, Ints, precedent

# Enough units to tell a median, or a share of repeats, in a table of any size.
SAMPLE_UNITS = 10_000


@dataclass(frozen=True)
class Objection:
    """One thing that is wrong with a delivery.

    Attributes:
        column: The figure that it concerns, or None if it is about the units.
        excess: What was measured, as a multiple of its limit.
        sentence: What the result says about it.
    """

    column: str | None
    excess: float
    sentence: str


@dataclass(frozen=True)
class Inspection:
    """A delivery, and what it is compared with.

    Attributes:
        panel: The period to judge.
        history: The earlier periods by lag, nearest first. There is at least one.
        columns: The figures to judge.
        season: How many periods make a year, if that is known.
    """

    panel: Panel
    history: Mapping[int, Baseline]
    columns: Sequence[str]
    season: int | None

    @cached_property
    def latest_pair(self) -> PeriodPair:
        """The period and the nearest earlier one."""
        return PeriodPair(self.panel, self.history[min(self.history)])

    @property
    def prior_title(self) -> str:
        """What a sentence calls the nearest earlier period."""
        return self.panel.title(min(self.history))

    def over_limit(
        self,
        measure: Callable[[PeriodPair], Share],
        *,
        always_allowed: float,
        what: str,
        column: str | None,
        share: Share | None = None,
    ) -> Iterator[Objection]:
        """Yield an objection if a share is larger than earlier periods make likely.

        Args:
            measure: Gives the share for any two periods.
            always_allowed: The share that is accepted whatever the history.
            what: Completes the sentence "30% of ...".
            column: The figure that it concerns.
            share: This period's share, if `measure` does not give it.
        """
        if share is None:
            share = measure(self.latest_pair)
        if share.without_largest <= always_allowed:
            return
        precedents = {
            lag: measure(pair).without_largest for lag, pair in self._earlier_pairs.items()
        }
        limit = precedent.share_limit(always_allowed, precedents, self.season)
        if share.without_largest > limit:
            sentence = (
                f"{share.whole:.0%} of {what} (the limit is {limit:.0%}); "
                f"the largest such unit is {share.largest_unit}."
            )
            yield Objection(column, share.without_largest / limit, sentence)

    @cached_property
    def _earlier_pairs(self) -> dict[int, PeriodPair]:
        """Each earlier period with the one before it. Matching is costly, so it is put off."""
        pairs = {}
        for (lag, later), (_, earlier) in pairwise(self.history.items()):
            panel = Panel(later.table.frame, earlier.table.frame, self.panel.key)
            pairs[lag] = PeriodPair(panel, panel.baselines([1])[0])
        return pairs

    def series(self, column: str, units: Ints) -> Floats:
        """Some units' values with a row for each period at hand, the current one first."""
        series = np.full((1 + len(self.history), units.size), np.nan)
        series[0] = self.latest_pair.now(column)[units]
        for row, baseline in enumerate(self.history.values(), 1):
            if baseline.has_numbers(column):
                series[row] = baseline.take(baseline.table.observed(column), units, np.nan)
        return series

    @cached_property
    def sampled_series(self) -> dict[str, Floats]:
        """Each figure's `series` for the respondents or, in a large table, a sample of them."""
        chosen = self.latest_pair.responded
        if len(self.panel) > 2 * SAMPLE_UNITS:
            # The sample goes by key, so that it is the same in any order of rows.
            hashes = self.panel.keys.hash_rows().to_numpy()
            chosen = chosen & (hashes % (len(self.panel) // SAMPLE_UNITS) == 0)
        return {name: self.series(name, np.flatnonzero(chosen)) for name in self.columns}
