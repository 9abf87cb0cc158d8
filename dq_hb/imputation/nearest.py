"""Nearest-neighbour donors."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from dq_hb.imputation.donor import Donor, Pool
from dq_hb.stats import Ints, Mask

# A donor that is only this much further off, in shares of all ranks, is as good as the nearest.
_AS_NEAR = 0.05
_MOST_CANDIDATES = 500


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
        candidates, distances = pool.nearest(self.tries)
        first = pool.first_that_passes(candidates)
        rows = np.flatnonzero((first >= 0) | (not self.strict))
        pool, passed, first = pool.among(rows), first[rows] >= 0, np.maximum(first[rows], 0)
        donors, reach = candidates[rows, first], distances[rows, first] + _AS_NEAR

        turns = _turns(donors)
        if (again := np.flatnonzero(turns > 0)).size:
            crowd, others = pool.among(again), (candidates[rows[again]], distances[rows[again]])
            if turns.max() >= self.tries:
                others = crowd.nearest(min(2 * int(turns.max()), _MOST_CANDIDATES))
            usable = others[1] <= reach[again, None]
            for place, column in enumerate(others[0].T):
                tried = np.flatnonzero(usable[:, place] & passed[again])
                usable[tried, place] = pool.passes(crowd.recipients[tried], column[tried])
            uses = np.bincount(donors[turns == 0], minlength=len(pool.sheet.panel))
            donors[again] = _least_used(others[0], usable, uses, donors[again])
        pool.give(pool.recipients, donors)


def _turns(donors: Ints) -> Ints:
    """For each entry, how many earlier ones have the same donor."""
    order, turns = np.argsort(donors, kind="stable"), np.empty(donors.size, int)
    turns[order] = np.arange(donors.size) - donors[order].searchsorted(donors[order])
    return turns


def _least_used(candidates: Ints, usable: Mask, uses: Ints, otherwise: Ints) -> Ints:
    """For each row, its nearest usable candidate among those that have given least often."""
    chosen, waiting, most = otherwise.copy(), np.flatnonzero(usable.any(axis=1)), 1
    while waiting.size:
        for place in range(candidates.shape[1]):
            rows = waiting[usable[waiting, place]]
            donors = candidates[rows, place]
            rows = rows[uses[donors] + _turns(donors) < most]
            chosen[rows] = candidates[rows, place]
            np.add.at(uses, chosen[rows], 1)
            waiting = np.setdiff1d(waiting, rows, assume_unique=True)
        most += 1 + most // 4
    return chosen


class KNearest(Donor):
    """What the k nearest donors say together, as in EUREDIT's CMM.

    Attributes:
        combine: Their "median" or "mean", a mean "weighted" by nearness, or a "random" one of them.
    """

    kind: ClassVar[str] = "k_nearest"
    any_column: ClassVar[bool] = False

    k: int = Field(default=5, ge=1, le=1000)
    combine: Literal["median", "mean", "weighted", "random"] = "median"

    def give(self, pool: Pool) -> None:
        pool = pool.with_something_to_match()
        if not pool.recipients.size:
            return None
        sheet, (donors, distances) = pool.sheet, pool.nearest(self.k)
        if self.combine == "random":
            picks = sheet.rng.integers(donors.shape[1], size=len(donors))
            return pool.give(pool.recipients, donors[np.arange(len(donors)), picks])
        weights = 1 / (distances + 1e-9) if self.combine == "weighted" else None
        for place in pool.places:
            values = sheet.values[place, donors]
            combined = (
                np.median(values, axis=1)
                if self.combine == "median"
                else np.average(values, 1, weights)
            )
            sheet.fill(place, pool.recipients, combined, donors[:, 0])
        return None
