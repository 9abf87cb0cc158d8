"""What the donor imputers have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import by_blocks, in_threads
from dq_hb.stats.multivariate.neighbours import nearest

_MOST_CATEGORIES, _MOST_RELATED, _SAMPLE = 50, 3, 2000


def coordinates(values: Floats, donors: Floats, *, categorical: bool) -> Floats:
    """A variable as columns from 0 to 1: its rank among the donors', or a mark per category."""
    if categorical:
        levels, counts = np.unique(donors, return_counts=True)
        common = levels[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
        marks: Floats = (values[:, None] == common) / np.sqrt(2) + 0 * values[:, None]
        return marks
    # A thousand quantiles place a value as well as all of them would, and far sooner.
    ordered = np.sort(donors)
    ordered = ordered[np.linspace(0, ordered.size - 1, min(ordered.size, 1000)).astype(int)]
    levels, counts = np.unique(ordered, return_counts=True)
    ranks: Floats = np.interp(values, levels, (counts.cumsum() - counts / 2) / ordered.size)
    return np.where(np.isnan(values), np.nan, ranks)[:, None]


@dataclass(frozen=True)
class Pool:
    """One stratum's recipients, and its donors, which are clean in all of the `places` to fill."""

    sheet: Worksheet
    places: list[int]
    recipients: Ints
    donors: Ints
    matching: Sequence[tuple[Floats, bool]]

    def nearest(self, k: int) -> tuple[Ints, Floats]:
        """Each recipient's nearest donors, as rows of the worksheet, and their distances."""
        rows, count = np.append(self.recipients, self.donors), self.recipients.size

        def placed(variable: tuple[Floats, bool]) -> Floats:
            return coordinates(variable[0][rows], variable[0][self.donors], categorical=variable[1])

        x = np.hstack([np.empty((rows.size, 0)), *in_threads(placed, self.matching, rows.size)])
        chosen, distances = nearest(x[:count], x[count:], k)
        return self.donors[chosen], distances

    def passes(self, recipients: Ints, donors: Ints) -> Mask:
        """Whether each record would break no rule, with its holes filled from its donor."""
        sheet = self.sheet
        if not (sheet.rules and recipients.size):
            return np.ones(recipients.size, bool)

        def block(pairs: slice) -> Mask:
            records = sheet.values[:, recipients[pairs]]
            for place in self.places:
                holes = np.flatnonzero(np.isnan(records[place]))
                records[place, holes] = sheet.values[place, donors[pairs][holes]]
            return sheet.logic.satisfied(records)

        return np.concatenate(by_blocks(block, recipients.size, width=len(sheet.columns)))

    def give(self, recipients: Ints, donors: Ints) -> None:
        for place in self.places:
            self.sheet.fill(place, recipients, self.sheet.values[place, donors], donors)

    def first_that_passes(self, candidates: Ints) -> Ints:
        """For each recipient's row of `candidates`, the place of the first that passes, or -1."""
        found, waiting = np.full(self.recipients.size, -1), np.arange(self.recipients.size)
        for place, donors in enumerate(candidates.T):
            if not waiting.size:
                break
            passing = self.passes(self.recipients[waiting], donors[waiting])
            found[waiting[passing]], waiting = place, waiting[~passing]
        return found

    def give_first_that_passes(self, candidates: Ints) -> Ints:
        """`candidates` has a row per recipient. Gives the places of those that found none."""
        places = self.first_that_passes(candidates)
        lucky = np.flatnonzero(places >= 0)
        self.give(self.recipients[lucky], candidates[lucky, places[lucky]])
        return np.flatnonzero(places < 0)

    def among(self, recipients: Ints | Mask) -> "Pool":
        return replace(self, recipients=self.recipients[recipients])

    def with_something_to_match(self) -> "Pool":
        """The pool without the recipients to which no donor is nearer than any other."""
        known = np.zeros(self.recipients.size, bool)
        for values, _ in self.matching:
            known |= ~np.isnan(values[self.recipients])
        self.sheet.unknown[self.recipients[~known]] = True
        return self.among(known)


class Donor(Imputer):
    """An imputer that copies from other units.

    Attributes:
        on: The columns that say which units are alike. The default is those being imputed and,
            if some unit has none of those, the table's numbers that go closely with them.
        by: The columns whose values form the strata. A donor is from the recipient's own.
    """

    any_column: ClassVar[bool] = True

    on: Several[str] = EMPTY
    by: Several[str] = EMPTY

    def impute(self, sheet: Worksheet) -> None:
        places = self.targets(sheet)
        names, further = [sheet.columns[own] for own in places], list(self.on)
        if not further and sheet.holes[places].all(axis=0).any():
            further = _related(sheet, names)
        matching = [_variable(sheet, name) for name in further + names * (not self.on)]
        waiting: Mask = np.asarray(sheet.holes[places].any(axis=0))
        eligible: Mask = np.asarray(sheet.clean[places].all(axis=0))
        for name, (values, _) in zip(further, matching, strict=False):
            eligible &= (
                sheet.clean[sheet.place(name)] if name in sheet.columns else ~np.isnan(values)
            )
        if sheet.rules:
            eligible &= sheet.logic.satisfied(sheet.values)
        for rows in sheet.strata(self.by):
            # In a random order, so that ties go to no one donor.
            recipients, donors = rows[waiting[rows]], sheet.rng.permutation(rows[eligible[rows]])
            if recipients.size and donors.size:
                self.give(Pool(sheet, places, recipients, donors, matching))

    @abstractmethod
    def give(self, pool: Pool) -> None:
        """Fill the holes of one stratum."""


def _related(sheet: Worksheet, names: list[str]) -> list[str]:
    """Nearly complete columns whose ranks correlate most with one of these, by over a half."""
    table, step = sheet.panel.table, len(sheet.panel) // _SAMPLE + 1
    columns = [name for name in table.columns if table.is_numeric(name)]
    sample = pd.DataFrame({name: sheet.known(name)[::step] for name in columns})
    full = sample.columns[sample.notna().mean() >= 0.8].difference([*names, *sheet.panel.key])
    ranks = sample.rank().corr(min_periods=10).abs()
    closeness = ranks.loc[full, ranks.columns.intersection(names)].max(axis=1)
    return list(closeness[closeness > 0.5].nlargest(_MOST_RELATED).index)


def _variable(sheet: Worksheet, name: str) -> tuple[Floats, bool]:
    """A column's values, and whether they stand for categories."""
    if name in sheet.columns or sheet.panel.table.is_numeric(name):
        return sheet.current(name), name in sheet.columns and sheet.place(name) in sheet.levels
    return sheet.panel.strata((name,)).groups.codes.astype(float), True
