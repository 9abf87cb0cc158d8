"""A detector's finding in one stratum, and the fields that it points to."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.multivariate.gaussian import Gaussian, Sample, as_if_complete, blame

# How many distances are tabulated in order to invert `as_if_complete`.
_GRID_POINTS = 2000


class Explanation(NamedTuple):
    """What is wrong with some units.

    Attributes:
        suspects: A row per unit, true for the columns that are to blame.
        main_suspect: Each unit's most surprising column.
        figures: That column's expected value, lower limit and upper limit, a row each, on the
            detector's scale.
    """

    suspects: Mask
    main_suspect: Ints
    figures: Floats


@dataclass(frozen=True)
class Detection:
    """What a detector finds in one stratum.

    Attributes:
        statistic: How outlying each unit is.
        cutoff: A unit whose statistic is above this is flagged.
        model: What is normal, by which the suspect fields are named.
        offset: What to take from the values before the model applies.
        gap_correction: How the statistic was corrected for gaps, if it is the model's distance.
            Only such a statistic gives limits.
        result_columns: Further columns for the result.
    """

    statistic: Floats
    cutoff: float
    model: Gaussian
    offset: Floats | float = 0
    gap_correction: Literal["exact", "scaled"] | None = None
    result_columns: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def by_distance(cls, squares: Floats, cutoff: float, model: Gaussian, *, exact: bool) -> Self:
        """A detection whose statistic is the squared Mahalanobis distance from the model."""
        return cls(
            squares,
            cutoff,
            model,
            gap_correction="exact" if exact else "scaled",
            result_columns={"squared_distance": squares},
        )

    def explain(self, values: Floats, rows: Ints, alpha: float) -> Explanation:
        """Name the suspect fields in some rows of the stratum's values."""
        offset = np.broadcast_to(self.offset, values.shape)[rows]
        values = values[rows] - offset
        suspects, main_suspect = blame(self.model, values, alpha)
        main_cells = np.arange(rows.size), main_suspect
        # A unit that passes has no more than its most surprising value set aside.
        suspects &= (self.statistic[rows] > self.cutoff)[:, None]
        suspects[main_cells] = True

        unblamed = Sample(np.where(suspects, np.nan, values))
        expected = self.model.filled(unblamed)[main_cells] + offset[main_cells]
        margin = self._margin(unblamed, main_suspect) if self.gap_correction else np.nan
        figures = np.array([expected, expected - margin, expected + margin])
        return Explanation(suspects, main_suspect, figures)

    def _margin(self, unblamed: Sample, main_suspect: Ints) -> Floats:
        """How far a value may be from its expectation, given the unit's unblamed ones."""
        column_count = unblamed.x.shape[1]
        exact = self.gap_correction == "exact"
        grid = np.linspace(0, self.cutoff, _GRID_POINTS)
        # By the number of unblamed values, the cut-off for those and one more.
        cutoffs = np.zeros(column_count)
        for count in np.unique(unblamed.counts):
            counts = np.full(grid.size, count + 1)
            complete = as_if_complete(grid, counts, column_count, exact=exact)
            cutoffs[count] = np.interp(self.cutoff, complete, grid)
        spare_distance = cutoffs[unblamed.counts] - self.model.distances(unblamed)
        covariances = self.model.uncertainty(unblamed.patterns)
        variance = covariances[unblamed.codes, main_suspect, main_suspect]
        margin: Floats = np.sqrt(spare_distance * variance)
        return margin
