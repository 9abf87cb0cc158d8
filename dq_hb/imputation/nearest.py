"""Nearest-neighbour donors."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from dq_hb.imputation.donor import Donor, Pool


class Nearest(Donor):
    """The values of the nearest donor, by ranks, with which the record passes the rules (GEIS).

    Attributes:
        tries: How many of the nearest donors to try.
        strict: If none passes, leave the holes. The default is to take the nearest, for `Adjust`.
    """

    kind: ClassVar[str] = "nearest"

    tries: int = Field(default=20, ge=1, le=1000)
    strict: bool = False

    def give(self, pool: Pool) -> None:
        candidates, _ = pool.nearest(self.tries if pool.sheet.rules else 1)
        left = pool.give_first_that_passes(candidates)
        if not self.strict:
            pool.give(pool.recipients[left], candidates[left, 0])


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
