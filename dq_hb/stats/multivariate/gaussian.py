"""The multivariate normal model, for data with gaps."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import by_blocks
from dq_hb.stats.groups import Groups, distinct

# A spread or an eigenvalue below this share of its scale is only rounding.
_NEGLIGIBLE = 1e-12
# EM has settled once a step changes the scatter by less than this share.
_SETTLED = 1e-11


class SingularError(ArithmeticError):
    """Some variable is constant, or is fixed by the others."""


def has_values(x: Floats) -> Mask:
    """Whether each unit has any value at all."""
    largest: Floats = np.fmax.reduce(x, axis=1, initial=np.nan)
    return ~np.isnan(largest)


class Sample:
    """Units sorted into their patterns of gaps, so that each pattern needs one inverse.

    Attributes:
        observed: Which cells of `x` have a value.
        patterns: The different rows of `observed`.
        codes: Each unit's pattern.
        counts: How many values each unit has.
    """

    def __init__(self, x: Floats) -> None:
        self.x = x
        self.observed = ~np.isnan(x)
        patterns, self.codes = distinct(self.observed.T)
        self.patterns: Mask = patterns.T
        self.counts = self.patterns.sum(axis=1)[self.codes]

    def times(self, matrices: Floats, vectors: Floats) -> Floats:
        """Each unit's vector times its pattern's matrix, which is symmetric."""
        if len(matrices) == 1:
            return np.asarray(vectors @ matrices[0])

        def product(rows: slice) -> Floats:
            return np.asarray(np.einsum("nij,nj->ni", matrices[self.codes[rows]], vectors[rows]))

        return np.vstack(by_blocks(product, len(vectors), width=self.x.shape[1] ** 2))


@dataclass(frozen=True)
class Gaussian:
    """A normal distribution. Making one with a singular scatter raises `SingularError`."""

    centre: Floats
    scatter: Floats

    def __post_init__(self) -> None:
        spreads = np.sqrt(np.diag(self.scatter))
        varies = spreads > _NEGLIGIBLE * np.abs(self.centre)
        if not (np.isfinite(self.scatter).all() and varies.all()):
            raise SingularError
        correlations = self.scatter / np.outer(spreads, spreads)
        if np.linalg.eigvalsh(correlations)[0] < _NEGLIGIBLE:
            raise SingularError

    def precisions(self, patterns: Mask) -> Floats:
        """For each pattern, the inverse of the scatter of its variables, and zero elsewhere."""
        both = patterns[:, :, None] & patterns[:, None, :]
        padded = np.where(both, self.scatter, np.eye(both.shape[1]))
        return np.where(both, np.linalg.inv(padded), 0)

    def _residuals(self, sample: Sample) -> Floats:
        return np.where(sample.observed, sample.x - self.centre, 0)

    def _times_precision(self, sample: Sample, residuals: Floats) -> Floats:
        return sample.times(self.precisions(sample.patterns), residuals)

    def distances(self, sample: Sample) -> Floats:
        """Squared Mahalanobis distances, on the variables that each unit has."""
        residuals = self._residuals(sample)
        return np.asarray(
            np.einsum("ni,ni->n", residuals, self._times_precision(sample, residuals))
        )

    def filled(self, sample: Sample) -> Floats:
        """The values, with each gap at its expectation given the unit's other values."""
        weighted = self._times_precision(sample, self._residuals(sample))
        expected = self.centre + weighted @ self.scatter
        return np.where(sample.observed, sample.x, expected)

    def uncertainty(self, patterns: Mask) -> Floats:
        """For each pattern, the covariance of its gaps given its other values."""
        return self.scatter - self.scatter @ self.precisions(patterns) @ self.scatter

    def surprises(self, sample: Sample) -> Floats:
        """How far each value is from what the unit's others suggest, in standard errors."""
        diagonals = np.einsum("gii->gi", self.precisions(sample.patterns))[sample.codes]
        weighted = self._times_precision(sample, self._residuals(sample))
        return weighted / np.sqrt(np.where(sample.observed, diagonals, 1))

    @cached_property
    def _whitening(self) -> Floats:
        values, vectors = np.linalg.eigh(self.scatter)
        return np.asarray((vectors / np.sqrt(values)) @ vectors.T)

    def sphered(self, x: Floats) -> Floats:
        """The units with their gaps filled, transformed so that the model is standard normal."""
        return (self.filled(Sample(x)) - self.centre) @ self._whitening

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.multivariate_normal(self.centre, self.scatter, count, method="cholesky")


def independent(x: Floats, w: Floats) -> Gaussian:
    """Each variable's mean and variance, with no correlation, as a start for EM."""
    known = ~np.isnan(x)
    totals = w @ known
    counts = known.sum(axis=0)
    centre = w @ np.nan_to_num(x) / totals
    variances = w @ np.nan_to_num(x - centre) ** 2 / totals * counts / (counts - 1)
    return Gaussian(centre, np.diag(variances))


class _PatternSums(NamedTuple):
    """All that EM needs of the units: weighted sums about an origin, for each pattern of gaps."""

    patterns: Mask
    origin: Floats
    weights: Floats
    values: Floats
    products: Floats

    @classmethod
    def of(cls, sample: Sample, w: Floats, origin: Floats) -> Self:
        groups = Groups(sample.codes, len(sample.patterns))
        counted = sample.observed & (w > 0)[:, None]
        variables = np.ascontiguousarray(np.where(counted, sample.x - origin, 0).T)
        weighted = variables * w
        return cls(
            patterns=sample.patterns,
            origin=origin,
            weights=groups.sum(w),
            values=np.array([groups.sum(variable) for variable in weighted]).T,
            products=groups.products(weighted, variables),
        )


def em(sample: Sample, w: Floats, model: Gaussian, steps: int) -> Gaussian:
    """Improve a model by EM, until it settles or for so many steps. Units may have no weight."""
    sums = _PatternSums.of(sample, w, model.centre)
    if sample.patterns.all():  # with no gaps, the first step is exact
        return _em_step(sums, model)
    for _ in range(steps):
        before = model
        model = _em_step(sums, before)
        change = np.linalg.solve(before.scatter, model.scatter) - np.eye(model.centre.size)
        if np.abs(change).max() < _SETTLED:
            break
    return model


def _em_step(sums: _PatternSums, model: Gaussian) -> Gaussian:
    total_weight = sums.weights.sum()
    # Each pattern's moments, about the model's centre instead of the origin.
    centres = sums.patterns * (model.centre - sums.origin)
    first_moments = sums.values - sums.weights[:, None] * centres
    second_moments = (
        sums.products
        - sums.values[:, :, None] * centres[:, None]
        - centres[:, :, None] * first_moments[:, None]
    )
    # The regression of all of the variables on those that each pattern has.
    slopes = model.scatter @ model.precisions(sums.patterns)
    shift = np.einsum("gij,gj->i", slopes, first_moments) / total_weight
    explained = slopes @ second_moments @ slopes.swapaxes(-1, -2)
    unexplained = sums.weights[:, None, None] * (model.scatter - slopes @ model.scatter)
    scatter = (explained + unexplained).sum(axis=0) / total_weight - np.outer(shift, shift)
    return Gaussian(model.centre + shift, (scatter + scatter.T) / 2)


def as_if_complete(distances: Floats, counts: Floats, p: int, *, exact: bool) -> Floats:
    """Squared distances on `counts` variables, as they would be on all p.

    Scaling by p / counts is usual, but gives units with gaps more than their share of flags.
    The exact way keeps each distance's tail probability.
    """
    from scipy.special import chdtrc, chdtri

    scaled: Floats = distances * p / counts
    if not exact:
        return scaled
    incomplete = np.flatnonzero(counts < p)
    if incomplete.size:
        # Inverting the tail is slow, so it is tabulated. Far out, the two grow alike.
        grid = np.geomspace(1e-4, 1000, 4000)
        for count in np.unique(counts[incomplete]):
            rows = incomplete[counts[incomplete] == count]
            extra = np.interp(distances[rows], grid, chdtri(p, chdtrc(count, grid)) - grid)
            scaled[rows] = distances[rows] + extra
    return scaled


def blame(model: Gaussian, x: Floats, alpha: float) -> tuple[Mask, Ints]:
    """The values to set aside, most surprising first, for each unit's rest to be ordinary.

    Every unit has at least one. Also gives the variable that was set aside first.
    """
    from scipy.special import chdtri

    x = x.copy()
    suspects = np.zeros(x.shape, bool)
    cutoff_by_count = chdtri(np.arange(x.shape[1] + 1), alpha)

    def set_aside_worst(rows: Ints) -> Ints:
        sample = Sample(x[rows])
        worst: Ints = np.where(sample.observed, np.abs(model.surprises(sample)), -1).argmax(axis=1)
        suspects[rows, worst] = True
        x[rows, worst] = np.nan
        return worst

    def still_outlying(rows: Ints) -> Ints:
        rest = Sample(x[rows])
        is_outlying: Mask = model.distances(rest) > cutoff_by_count[rest.counts]
        return rows[np.flatnonzero(is_outlying & (rest.counts > 0))]

    rows: Ints = np.arange(len(x))
    main_suspect = set_aside_worst(rows)
    while (rows := still_outlying(rows)).size:
        set_aside_worst(rows)
    return suspects, main_suspect
