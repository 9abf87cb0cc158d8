"""Nearest-neighbour donors."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from dq_hb.imputation.donor import Donor
from dq_hb.imputation.pool import NONE_PASSES, Neighbours, Pool
from dq_hb.stats import Floats, Ints, Mask

# A donor that is only this much further off, in shares of all ranks, is as good as the nearest.
_AS_NEAR = 0.05
# The search for other donors, where many recipients want the same one, stops at so many.
_MOST_CANDIDATES = 500
# This is added to a distance before it is divided by, as an exact match has none.
_TINY = 1e-9


class Nearest(Donor):
    """The values of the nearest donor, by ranks, with which the record passes the rules (GEIS).

    A donor gives again only if no other is about as near. With nothing to match on, none gives.

    Attributes:
        tries: How many of the nearest donors to try.
        strict: If none passes, leave the holes. The default is to take the nearest, for `Adjust`.
    """

    kind: ClassVar[str] = "nearest"

    tries: int = Field(default=20, ge=1, le=1000)
    strict: bool = False

    def give(self, pool: Pool) -> None:
        pool = pool.with_something_to_match()
        if not pool.recipients.size:
            return
        neighbours = pool.nearest(self.tries)
        first = pool.first_that_passes(neighbours.donors)
        if self.strict:
            served = first != NONE_PASSES
            pool = pool.among(served)
            neighbours = neighbours.of_recipients(served)
            first = first[served]
        pool.give(pool.recipients, self._choose(pool, neighbours, first))

    def _choose(self, pool: Pool, neighbours: Neighbours, first: Ints) -> Ints:
        """Each recipient's first donor that passes or, if that is taken, one about as near."""
        has_passed = first != NONE_PASSES
        choice = np.arange(first.size), np.where(has_passed, first, 0)
        donors: Ints = neighbours.donors[choice]
        turns = _turns(donors)
        latecomers = np.flatnonzero(turns > 0)
        if not latecomers.size:
            return donors

        late_pool = pool.among(latecomers)
        if turns.max() < self.tries:
            alternatives = neighbours.of_recipients(latecomers)
        else:  # more recipients want one donor than each has neighbours
            alternatives = late_pool.nearest(min(2 * int(turns.max()), _MOST_CANDIDATES))
        reach = neighbours.distances[choice][latecomers] + _AS_NEAR
        usable = _usable(late_pool, alternatives, reach, must_pass=has_passed[latecomers])
        uses = np.bincount(donors[turns == 0], minlength=len(pool.sheet.panel))
        donors[latecomers] = _least_used(alternatives.donors, usable, uses, donors[latecomers])
        return donors


def _turns(donors: Ints) -> Ints:
    """For each entry, how many earlier ones have the same donor."""
    order = np.argsort(donors, kind="stable")
    turns = np.empty(donors.size, int)
    turns[order] = np.arange(donors.size) - donors[order].searchsorted(donors[order])
    return turns


def _usable(pool: Pool, neighbours: Neighbours, reach: Floats, must_pass: Mask) -> Mask:
    """Which neighbours are within each recipient's reach and, where they must, pass the rules."""
    usable = neighbours.distances <= reach[:, None]
    for rank, donors in enumerate(neighbours.donors.T):
        tried = np.flatnonzero(usable[:, rank] & must_pass)
        usable[tried, rank] = pool.passes(pool.recipients[tried], donors[tried])
    return usable


def _least_used(candidates: Ints, usable: Mask, uses: Ints, fallback: Ints) -> Ints:
    """For each recipient, its nearest usable candidate among those that have given least often."""
    chosen = fallback.copy()
    waiting = np.flatnonzero(usable.any(axis=1))
    allowed_uses = 1
    while waiting.size:
        for rank in range(candidates.shape[1]):
            asking = waiting[usable[waiting, rank]]
            donors = candidates[asking, rank]
            served = asking[uses[donors] + _turns(donors) < allowed_uses]
            chosen[served] = candidates[served, rank]
            np.add.at(uses, chosen[served], 1)
            waiting = np.setdiff1d(waiting, served, assume_unique=True)
        # It grows by a quarter, so that a great crowd takes few rounds.
        allowed_uses += 1 + allowed_uses // 4
    return chosen


class KNearest(Donor):
    """What the k nearest donors say together, as in EUREDIT's CMM.

    Attributes:
        k: How many donors.
        combine: Their "median" or "mean", a mean "weighted" by nearness, or a "random" one of them.
    """

    kind: ClassVar[str] = "k_nearest"
    any_column: ClassVar[bool] = False

    k: int = Field(default=5, ge=1, le=1000)
    combine: Literal["median", "mean", "weighted", "random"] = "median"

    def give(self, pool: Pool) -> None:
        pool = pool.with_something_to_match()
        if not pool.recipients.size:
            return
        sheet = pool.sheet
        donors, distances = pool.nearest(self.k)
        if self.combine == "random":
            picks = sheet.rng.integers(donors.shape[1], size=len(donors))
            pool.give(pool.recipients, donors[np.arange(len(donors)), picks])
            return
        weights = 1 / (distances + _TINY) if self.combine == "weighted" else None
        for place in pool.places:
            values = sheet.values[place, donors]
            if self.combine == "median":
                combined = np.median(values, axis=1)
            else:
                combined = np.average(values, axis=1, weights=weights)
            sheet.fill(place, pool.recipients, combined, donors[:, 0])
