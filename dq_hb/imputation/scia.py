"""SCIA's three stages."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.imputation.donor import Donor, Pool
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints

_MOST_VALUES = 200


class Joint(Donor):
    """One donor for all of a record's holes; failing that, one for each; failing that, a draw from
    the column's distribution (SCIA). Each value leaves the record able to pass the rules.

    Attributes:
        tries: How many of the nearest donors to try.
    """

    kind: ClassVar[str] = "joint"

    tries: int = Field(default=20, ge=1, le=1000)

    def give(self, pool: Pool) -> None:
        sheet, (candidates, _) = pool.sheet, pool.nearest(self.tries)
        left = pool.give_first_that_passes(candidates)
        rows = pool.recipients[left]
        for place in pool.places:
            for donors in candidates[left].T:
                _offer(sheet, place, rows, sheet.values[place, donors], donors)
            waiting = rows[np.isnan(sheet.values[place, rows])]
            levels, counts = np.unique(sheet.values[place, pool.donors], return_counts=True)
            common = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
            # Sorting by these keys draws the values one after another, each by its frequency.
            keys = sheet.rng.exponential(size=(common.size, waiting.size)) / counts[common, None]
            for values in levels[common][np.argsort(keys, axis=0)]:
                _offer(sheet, place, waiting, values)


def _offer(
    sheet: Worksheet, place: int, rows: Ints, values: Floats, donors: Ints | None = None
) -> None:
    """Fill the holes whose record can still be completed with the value."""
    open_ = np.flatnonzero(np.isnan(sheet.values[place, rows]))
    if not open_.size:
        return
    records, logic = sheet.values[:, rows[open_]], sheet.logic
    records[place], possible = values[open_], np.ones(open_.size, bool)
    for free, own in logic.by_gaps(np.isnan(records[: len(logic.fields)]), complete=True):
        possible[own] = logic.repairable(records[:, own], free)
    open_ = open_[possible]
    sheet.fill(place, rows[open_], values[open_], None if donors is None else donors[open_])
