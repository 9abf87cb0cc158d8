"""One period's units, as a learned model reads them."""

from typing import NamedTuple, Self

import numpy as np

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.edits.detectors.scale import Scale
from dq_hb.edits.learned.settings import LearnedSettings
from dq_hb.stats import Floats, Ints

# Only the largest strata are told apart, since each is one more input.
_MOST_STRATA = 30


class Period(NamedTuple):
    """Some units, a row each.

    Attributes:
        values: The judged column, then the columns `on`, and then the lagged values.
        strata: A column for each of the largest strata, with 1 for its units.
        weights: The sampling weights.
        reported: The judged column as it was before review.
    """

    values: Floats
    strata: Floats
    weights: Floats
    reported: Floats

    @classmethod
    def read(
        cls, settings: LearnedSettings, panel: Panel, strata: list[str], *, for_training: bool
    ) -> Self:
        """A panel's units. For training, a value that was not observed is a gap."""
        history = panel.history(settings.lag)
        columns = [
            provenance.observed(panel.table, name) if for_training else panel.values(name)
            for name in (settings.column, *settings.on)
        ]
        for lag in sorted(set(settings.lag)):
            if lag not in history:
                columns.append(np.full(len(panel), np.nan))
            elif for_training:
                columns.append(history[lag].observed(settings.column))
            else:
                columns.append(history[lag].values(settings.column))

        present = panel.strata(settings.by)
        is_stratum = np.array(present.names, object)[:, None] == np.array(strata, object)
        weights = panel.table.numbers(settings.weight) if settings.weight else np.ones(len(panel))
        reported_name = provenance.reported_name(settings.column)
        return cls(
            values=np.array(columns).T,
            strata=is_stratum[present.groups.codes].astype(float),
            weights=weights,
            reported=panel.values(reported_name) if panel.table.has(reported_name) else columns[0],
        )

    @property
    def value(self) -> Floats:
        """The judged column."""
        return self.values[:, 0]

    @property
    def size(self) -> int:
        return self.weights.size

    def take(self, rows: Ints) -> "Period":
        return Period(*(column[rows] for column in self))

    def usable(self, scale: Scale) -> "Period":
        """The units that can be learned from, in an order that does not depend on the file's."""
        known = ~np.isnan(scale.forward(self.values))
        has_weight = (self.weights > 0) & np.isfinite(self.weights)
        rows = np.flatnonzero(known[:, 0] & known[:, 1:].any(axis=1) & has_weight)
        return self.take(rows[np.lexsort(self.values[rows].T)])

    def sample(self, size: int, rng: np.random.Generator) -> "Period":
        """Some units at random, but first those that were corrected, as real errors are few."""
        places = rng.random(self.size)
        places[self.reported != self.value] -= 1
        return self.take(np.argsort(places)[:size])


def largest_strata(panel: Panel, by: tuple[str, ...]) -> list[str]:
    """The names of the strata that the model tells apart, largest first."""
    strata = panel.strata(by)
    sizes = dict(zip(strata.names, np.bincount(strata.groups.codes), strict=False))
    return sorted(sizes, key=lambda name: (-sizes[name], name))[:_MOST_STRATA]
