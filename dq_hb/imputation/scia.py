"""SCIA's three stages."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.imputation.donor import Donor
from dq_hb.imputation.pool import Pool
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints

# Draws are from so many of a column's commonest values, as each one is tried against the rules.
_MOST_VALUES = 200


class Joint(Donor):
    """Donor imputation in three stages, each value leaving the record able to pass the rules.

    It looks for one donor for all of a record's holes, then for a donor for each hole, and lastly
    draws from the column's distribution.

    This approximates SCIA from published descriptions, and has not been checked against it.

    Attributes:
        tries: How many of the nearest donors to try.
    """

    kind: ClassVar[str] = "joint"

    tries: int = Field(default=20, ge=1, le=1000)

    def give(self, pool: Pool) -> None:
        sheet = pool.sheet
        candidates = pool.nearest(self.tries).donors
        unserved = pool.give_first_that_passes(candidates)
        rows = pool.recipients[unserved]
        for place in pool.places:
            for donors in candidates[unserved].T:
                _offer(sheet, place, rows, sheet.values[place, donors], donors)
            waiting = rows[np.isnan(sheet.values[place, rows])]
            for values in _draws(sheet.values[place, pool.donors], waiting.size, sheet.rng):
                _offer(sheet, place, waiting, values)


def _draws(donor_values: Floats, recipients: int, rng: np.random.Generator) -> Floats:
    """The distinct values by `[attempt, recipient]`, drawn by frequency without replacement."""
    distinct, counts = np.unique(donor_values, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
    # Sorting by these keys draws the values one after another, each by its frequency.
    keys = rng.exponential(size=(common.size, recipients)) / counts[common, None]
    return distinct[common][np.argsort(keys, axis=0)]


def _offer(
    sheet: Worksheet, place: int, rows: Ints, values: Floats, donors: Ints | None = None
) -> None:
    """Fill the holes whose record can still be completed with the value."""
    waiting = np.flatnonzero(np.isnan(sheet.values[place, rows]))
    if not waiting.size:
        return
    logic = sheet.logic
    records = sheet.values[:, rows[waiting]]
    records[place] = values[waiting]
    can_complete = np.ones(waiting.size, bool)
    for missing, alike in logic.by_gaps(np.isnan(records[: len(logic.fields)]), complete=True):
        can_complete[alike] = logic.repairable(records[:, alike], missing)
    taken = waiting[can_complete]
    sheet.fill(place, rows[taken], values[taken], None if donors is None else donors[taken])
