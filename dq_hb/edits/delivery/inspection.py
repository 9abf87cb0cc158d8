"""A period beside its earlier ones, as the tests of a delivery need them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from dq_hb.edits.delivery.parts import DeliveryPart, Parts
from dq_hb.edits.delivery.period_pair import LEAST_UNITS
from dq_hb.edits.delivery.shares import Share, Tally
from dq_hb.stats import Floats, precedent
from dq_hb.stats.groups import median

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


class Limit(NamedTuple):
    """A share that must be no larger than earlier periods make likely.

    Attributes:
        measure: Tallies the share in any `PeriodPair`.
        always_allowed: The share that is accepted whatever the history.
        what: Completes the sentence "30% of ...".
        column: The figure that it concerns.
        about_typical: Whether `measure` also takes the typical log ratio of that figure.
    """

    measure: Callable[..., Tally]
    always_allowed: float
    what: str
    column: str | None
    about_typical: bool = False


@dataclass(frozen=True)
class Inspection:
    """A delivery, and what it is compared with.

    Attributes:
        parts: The units.
        lags: The earlier periods, nearest first. There is at least one.
        title: What a sentence calls the period at a lag.
        columns: The figures to judge.
        season: How many periods make a year, if that is known.
    """

    parts: Parts
    lags: Sequence[int]
    title: Callable[[int], str]
    columns: Sequence[str]
    season: int | None

    @property
    def prior_title(self) -> str:
        """What a sentence calls the nearest earlier period."""
        return self.title(self.lags[0])

    def over_limits(self, limits: Sequence[Limit]) -> dict[Limit, Objection]:
        """An objection for each of the limits that this period's share is over."""
        latest = self._shares(limits, [0])
        large = [one for one in limits if latest[one, 0].without_largest > one.always_allowed]
        earlier = self._shares(large, self.lags[:-1])
        objections = {}
        for limit in large:
            whole, without_largest, largest_unit = latest[limit, 0]
            precedents = {lag: earlier[limit, lag].without_largest for lag in self.lags[:-1]}
            most = precedent.share_limit(limit.always_allowed, precedents, self.season)
            if largest_unit and without_largest > most:
                sentence = (
                    f"{whole:.0%} of {limit.what} (the limit is {most:.0%}); "
                    f"the largest such unit is {largest_unit.name}."
                )
                objections[limit] = Objection(limit.column, without_largest / most, sentence)
        return objections

    def _shares(
        self, limits: Sequence[Limit], lags: Sequence[int]
    ) -> dict[tuple[Limit, int], Share]:
        """Each limit's share in the periods at some lags."""
        questions = list(product(limits, lags))
        if not questions:
            return {}
        typical = self._typical([one.column for one in limits if one.about_typical], lags)

        def tallies(part: DeliveryPart) -> Iterator[Tally]:
            for limit, lag in questions:
                if limit.about_typical:
                    yield limit.measure(part.pair(lag), typical=typical[limit.column, lag])
                else:
                    yield limit.measure(part.pair(lag))

        return dict(zip(questions, self.parts.ask(tallies, Share.of), strict=True))

    def _typical(
        self, columns: Sequence[str | None], lags: Sequence[int]
    ) -> dict[tuple[str | None, int], float]:
        """Each figure's typical log ratio in the periods at some lags."""
        questions = list(product(dict.fromkeys(filter(None, columns)), lags))
        if not questions:
            return {}
        typical = self.parts.ask(
            lambda part: (part.pair(lag).log_ratios(name) for name, lag in questions),
            lambda ratios: typical_change(np.concatenate(ratios)),
        )
        return dict(zip(questions, typical, strict=True))

    @cached_property
    def _units(self) -> list[int]:
        """How many rows the period has, and how many of them are respondents'."""

        def count(part: DeliveryPart) -> list[int]:
            return [len(part.panel), len(part.panel) - part.panel.absent.size]

        return self.parts.ask(count, lambda counts: sum(counts))

    @property
    def respondents(self) -> int:
        return self._units[1]

    @cached_property
    def sampled_series(self) -> dict[str, Floats]:
        """Each figure's `series` for the respondents or, in a large table, a sample of them."""
        columns, rows = self.columns, self._units[0]

        def sample(part: DeliveryPart) -> Iterator[Floats]:
            chosen = part.latest_pair.responded
            if rows > 2 * SAMPLE_UNITS:
                # The sample goes by key, so that it is the same in any order of rows.
                hashes = part.panel.keys.hash_rows().to_numpy()
                chosen = chosen & (hashes % (rows // SAMPLE_UNITS) == 0)
            return (part.series(name, np.flatnonzero(chosen)) for name in columns)

        return dict(zip(columns, self.parts.ask(sample, np.hstack), strict=True))


def typical_change(log_ratios: Floats) -> float:
    """The median of some log ratios, or NaN if too few are known."""
    known = log_ratios[np.isfinite(log_ratios)]
    return median(known) if known.size >= LEAST_UNITS else np.nan
