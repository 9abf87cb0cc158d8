"""One stratum's recipients and donors: which are near, and which pairs pass the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import by_blocks, in_threads
from dq_hb.stats.multivariate.neighbours import nearest

NONE_PASSES = -1
# Each category takes a coordinate, so the rarer ones beyond these get none.
_MOST_CATEGORIES = 50
# So many quantiles place a value as well as all of them would, and far sooner.
_MOST_QUANTILES = 1000


class MatchingVariable(NamedTuple):
    """A variable that says which units are alike, with NaN where it is unknown."""

    values: Floats
    is_categorical: bool

    def coordinates(self, units: Ints | slice, donors: Ints) -> Floats:
        """A row for each unit, such that no two are more than 1 apart."""
        encode = _category_marks if self.is_categorical else _ranks
        values = self.values[units]
        coordinates = encode(values, self.values[donors])
        coordinates[np.isnan(values)] = np.nan
        return coordinates


def _category_marks(values: Floats, donor_values: Floats) -> Floats:
    """A column for each category, scaled so that two different categories are 1 apart."""
    categories, counts = np.unique(donor_values, return_counts=True)
    common = categories[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
    marks: Floats = (values[:, None] == common) / np.sqrt(2)
    return marks


def _ranks(values: Floats, donor_values: Floats) -> Floats:
    """One column, with each value's rank among the donors' as a share."""
    count = min(donor_values.size, _MOST_QUANTILES)
    quantiles = np.sort(donor_values)[np.linspace(0, donor_values.size - 1, count).astype(int)]
    distinct, ties = np.unique(quantiles, return_counts=True)
    ranks: Floats = np.interp(values, distinct, (ties.cumsum() - ties / 2) / count)
    return ranks[:, None]


class Neighbours(NamedTuple):
    """Donors, as rows of the worksheet, and their distances: by recipient, then nearest first."""

    donors: Ints
    distances: Floats

    def of_recipients(self, chosen: Ints | Mask) -> "Neighbours":
        return Neighbours(self.donors[chosen], self.distances[chosen])


@dataclass(frozen=True)
class Pool:
    """One stratum's recipients and donors.

    Attributes:
        sheet: The worksheet that they are rows of.
        places: The columns to fill.
        recipients: The rows that have a hole in any of those.
        donors: The rows that are clean in all of them, in a random order.
        matching: The variables by which distances are measured.
    """

    sheet: Worksheet
    places: list[int]
    recipients: Ints
    donors: Ints
    matching: Sequence[MatchingVariable]

    def nearest(self, count: int) -> Neighbours:
        """Each recipient's nearest donors, up to `count` of them."""
        rows = np.append(self.recipients, self.donors)
        coordinates = in_threads(
            lambda variable: variable.coordinates(rows, self.donors), self.matching, rows.size
        )
        points = np.hstack([np.empty((rows.size, 0)), *coordinates])
        recipient_points, donor_points = np.split(points, [self.recipients.size])
        chosen, distances = nearest(recipient_points, donor_points, count)
        return Neighbours(self.donors[chosen], distances)

    def passes(self, recipients: Ints, donors: Ints) -> Mask:
        """Whether each record would break no rule, with its holes filled from its donor."""
        sheet = self.sheet
        if not (sheet.rules and recipients.size):
            return np.ones(recipients.size, bool)

        def block_passes(pairs: slice) -> Mask:
            records = sheet.values[:, recipients[pairs]]
            for place in self.places:
                holes = np.flatnonzero(np.isnan(records[place]))
                records[place, holes] = sheet.values[place, donors[pairs][holes]]
            return sheet.logic.satisfied(records)

        return np.concatenate(by_blocks(block_passes, recipients.size, width=len(sheet.columns)))

    def give(self, recipients: Ints, donors: Ints) -> None:
        """Fill each recipient's holes from its donor."""
        for place in self.places:
            self.sheet.fill(place, recipients, self.sheet.values[place, donors], donors)

    def first_that_passes(self, candidates: Ints) -> Ints:
        """The index of the first donor that passes in each recipient's row, or `NONE_PASSES`."""
        first = np.full(self.recipients.size, NONE_PASSES)
        waiting = np.arange(self.recipients.size)
        for attempt, donors in enumerate(candidates.T):
            if not waiting.size:
                break
            passing = self.passes(self.recipients[waiting], donors[waiting])
            first[waiting[passing]] = attempt
            waiting = waiting[~passing]
        return first

    def give_first_that_passes(self, candidates: Ints) -> Mask:
        """Fill each recipient from its row of donors, and mark those for which none passed."""
        first = self.first_that_passes(candidates)
        unserved: Mask = first == NONE_PASSES
        self.give(self.recipients[~unserved], candidates[~unserved, first[~unserved]])
        return unserved

    def among(self, chosen: Ints | Mask) -> Self:
        """The pool with only some of its recipients, given by their index in `recipients`."""
        return replace(self, recipients=self.recipients[chosen])

    def with_something_to_match(self) -> Self:
        """The pool without the recipients that lack every variable. Those are marked `unknown`."""
        matchable = np.zeros(self.recipients.size, bool)
        for variable in self.matching:
            matchable |= ~np.isnan(variable.values[self.recipients])
        self.sheet.unknown[self.recipients[~matchable]] = True
        return self.among(matchable)
