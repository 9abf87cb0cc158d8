"""A detector's finding in one stratum, and the fields that it points to."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.multivariate.gaussian import Gaussian, Sample, as_if_complete, blame


@dataclass(frozen=True)
class Detection:
    """What a detector finds in one stratum.

    Attributes:
        statistic: How outlying each unit is. One above the `cutoff` is flagged.
        model: What is normal, by which the suspect fields are named.
        offset: What to take from the values before the model applies.
        distance: If the statistic is the model's own distance, which then gives the limits: how
            it was scaled for gaps.
        own: Further columns for the result.
    """

    statistic: Floats
    cutoff: float
    model: Gaussian
    offset: Floats | float = 0
    distance: Literal["exact", "scaled"] | None = None
    own: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def by_distance(cls, squares: Floats, cutoff: float, model: Gaussian, *, exact: bool) -> Self:
        own = {"squared_distance": squares}
        return cls(squares, cutoff, model, distance="exact" if exact else "scaled", own=own)

    def explain(self, x: Floats, rows: Ints, alpha: float) -> tuple[Mask, Ints, Floats]:
        """Some units' suspect fields, the first of them, and its expected value and limits."""
        offset, units = np.broadcast_to(self.offset, x.shape)[rows], np.arange(rows.size)
        x = x[rows] - offset
        suspects, first = blame(self.model, x, alpha)
        # A unit that passes has no more than its most surprising value set aside.
        suspects &= (self.statistic[rows] > self.cutoff)[:, None]
        suspects[units, first] = True
        rest = Sample(np.where(suspects, np.nan, x))
        expected = self.model.filled(rest)[units, first] + offset[units, first]
        room = self._room(rest, first) if self.distance else np.nan
        return suspects, first, np.array([expected, expected - room, expected + room])

    def _room(self, rest: Sample, first: Ints) -> Floats:
        """How far a value may be from its expectation, given the unit's unblamed ones."""
        p, grid = rest.x.shape[1], np.linspace(0, self.cutoff, 2000)
        exact, limits = self.distance == "exact", np.zeros(p)
        for count in np.unique(rest.counts):
            complete = as_if_complete(grid, np.full(grid.size, count + 1), p, exact=exact)
            limits[count] = np.interp(self.cutoff, complete, grid)
        variance = self.model.uncertainty(rest.patterns)[rest.codes, first, first]
        room: Floats = np.sqrt((limits[rest.counts] - self.model.distances(rest)) * variance)
        return room
