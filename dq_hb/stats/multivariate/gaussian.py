"""The multivariate normal model, for data with gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import by_blocks
from dq_hb.stats.groups import Groups, distinct


class SingularError(ArithmeticError):
    """Some variable is constant, or is fixed by the others."""


class Sample:
    """Units sorted into their patterns of gaps, so that each pattern needs one inverse."""

    def __init__(self, x: Floats) -> None:
        self.x, self.observed = x, ~np.isnan(x)
        patterns, self.codes = distinct(self.observed.T)
        self.patterns: Mask = patterns.T
        self.counts = self.patterns.sum(axis=1)[self.codes]

    def times(self, matrices: Floats, vectors: Floats) -> Floats:
        """Each unit's vector times its pattern's matrix, which is symmetric."""
        if len(matrices) == 1:
            return np.asarray(vectors @ matrices[0])

        def product(rows: slice) -> Floats:
            own: Floats = np.einsum("nij,nj->ni", matrices[self.codes[rows]], vectors[rows])
            return own

        return np.vstack(by_blocks(product, len(vectors), width=self.x.shape[1] ** 2))


@dataclass(frozen=True)
class Gaussian:
    centre: Floats
    scatter: Floats

    def __post_init__(self) -> None:
        spreads = np.sqrt(np.diag(self.scatter))
        if not (np.isfinite(self.scatter).all() and (spreads > 1e-12 * np.abs(self.centre)).all()):
            raise SingularError
        if np.linalg.eigvalsh(self.scatter / np.outer(spreads, spreads))[0] < 1e-12:
            raise SingularError

    def precisions(self, patterns: Mask) -> Floats:
        """For each pattern, the inverse of the scatter of its variables, and zero elsewhere."""
        both = patterns[:, :, None] & patterns[:, None, :]
        return np.where(both, np.linalg.inv(np.where(both, self.scatter, np.eye(both.shape[1]))), 0)

    def _pulls(self, sample: Sample) -> tuple[Floats, Floats]:
        residuals = np.where(sample.observed, sample.x - self.centre, 0)
        return residuals, sample.times(self.precisions(sample.patterns), residuals)

    def distances(self, sample: Sample) -> Floats:
        """Squared Mahalanobis distances, on the variables that each unit has."""
        distances: Floats = np.einsum("ni,ni->n", *self._pulls(sample))
        return distances

    def filled(self, sample: Sample) -> Floats:
        """The values, with each gap at its expectation given the unit's other values."""
        expected = self.centre + self._pulls(sample)[1] @ self.scatter
        return np.where(sample.observed, sample.x, expected)

    def uncertainty(self, patterns: Mask) -> Floats:
        """For each pattern, the covariance of its gaps given its other values."""
        return self.scatter - self.scatter @ self.precisions(patterns) @ self.scatter

    def surprises(self, sample: Sample) -> Floats:
        """Each value's gap from what the unit's others lead one to expect, in standard errors."""
        diagonals = np.einsum("gii->gi", self.precisions(sample.patterns))[sample.codes]
        return self._pulls(sample)[1] / np.sqrt(np.where(sample.observed, diagonals, 1))

    @cached_property
    def _whitening(self) -> Floats:
        values, vectors = np.linalg.eigh(self.scatter)
        return np.asarray((vectors / np.sqrt(values)) @ vectors.T)

    def sphered(self, x: Floats) -> Floats:
        """The units with their gaps filled, where the model is a standard normal one."""
        return (self.filled(Sample(x)) - self.centre) @ self._whitening

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.multivariate_normal(self.centre, self.scatter, count, method="cholesky")


def independent(x: Floats, w: Floats) -> Gaussian:
    """Each variable's own mean and variance, as a start for EM."""
    known = ~np.isnan(x)
    totals, counts = w @ known, known.sum(axis=0)
    centre = w @ np.nan_to_num(x) / totals
    variances = w @ np.nan_to_num(x - centre) ** 2 / totals * counts / (counts - 1)
    return Gaussian(centre, np.diag(variances))


def em(sample: Sample, w: Floats, model: Gaussian, steps: int) -> Gaussian:
    """Improve a model by EM, until it settles or for so many steps. Units may have no weight."""
    patterns, origin = sample.patterns, model.centre
    groups = Groups(sample.codes, len(patterns))
    # Each pattern's sums are all that the steps need.
    x = np.ascontiguousarray(np.where(sample.observed & (w > 0)[:, None], sample.x - origin, 0).T)
    weighted, totals = x * w, groups.sum(w)
    sums, products = np.array([*map(groups.sum, weighted)]).T, groups.products(weighted, x)
    for _ in range(steps if not patterns.all() else 1):
        centres = patterns * (model.centre - origin)
        firsts = sums - totals[:, None] * centres
        seconds = (
            products - sums[:, :, None] * centres[:, None] - centres[:, :, None] * firsts[:, None]
        )
        slopes = model.scatter @ model.precisions(patterns)
        shift = np.einsum("gij,gj->i", slopes, firsts) / totals.sum()
        unknown = totals[:, None, None] * (model.scatter - slopes @ model.scatter)
        scatter = (slopes @ seconds @ slopes.mT + unknown).sum(axis=0) / totals.sum() - np.outer(
            shift, shift
        )
        before, model = model, Gaussian(model.centre + shift, (scatter + scatter.T) / 2)
        if np.abs(np.linalg.solve(before.scatter, model.scatter) - np.eye(len(x))).max() < 1e-11:
            break
    return model


def as_if_complete(distances: Floats, counts: Floats, p: int, *, exact: bool) -> Floats:
    """Squared distances on `counts` variables, as they would be on all p.

    Scaling by p / counts is usual, but gives units with gaps more than their share of flags.
    The exact way keeps each distance's tail probability.
    """
    from scipy.special import chdtrc, chdtri

    scaled: Floats = distances * p / counts
    if exact and (rows := np.flatnonzero(counts < p)).size:
        # Inverting the tail is slow, so it is tabulated. Far out, the two grow alike.
        grid = np.geomspace(1e-4, 1000, 4000)
        for count in np.unique(counts[rows]):
            own = rows[counts[rows] == count]
            extra = np.interp(distances[own], grid, chdtri(p, chdtrc(count, grid)) - grid)
            scaled[own] = distances[own] + extra
    return scaled


def blame(model: Gaussian, x: Floats, alpha: float) -> tuple[Mask, Ints]:
    """The values to set aside, most surprising first, for each unit's rest to be ordinary.

    Every unit has at least one. Also gives the variable that was set aside first.
    """
    from scipy.special import chdtri

    x, suspects, first = x.copy(), np.zeros(x.shape, bool), None
    rows, limits = np.arange(len(x)), chdtri(np.arange(x.shape[1] + 1), alpha)
    while first is None or rows.size:
        sample = Sample(x[rows])
        worst = np.where(sample.observed, np.abs(model.surprises(sample)), -1).argmax(axis=1)
        first = worst if first is None else first
        suspects[rows, worst], x[rows, worst] = True, np.nan
        rest = Sample(x[rows])
        rows = rows[(rest.counts > 0) & (model.distances(rest) > limits[rest.counts])]
    return suspects, first
