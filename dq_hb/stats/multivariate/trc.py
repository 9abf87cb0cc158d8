"""Transformed rank correlations: a robust scatter in one pass."""

from itertools import combinations_with_replacement

import numpy as np

from dq_hb.stats import Floats, Mask
from dq_hb.stats.blocks import in_threads
from dq_hb.stats.multivariate.gaussian import Gaussian, Sample, SingularError, em
from dq_hb.stats.multivariate.weighted import quantiles
from dq_hb.stats.regression import NORMAL_MAD

# Two variables that fewer units have together are taken to be uncorrelated.
_LEAST_PAIRS = 3
# The share of the units that a broad model is fitted to.
_BROAD_SHARE = 0.98


def estimate(x: Floats, w: Floats, *, quantile: float = 0.75, overlap: float = 0.5) -> Gaussian:
    """A robust model: medians and MADs along the principal axes of the rank correlations.

    Args:
        quantile: The quantile of absolute deviations that gives the scales if a MAD is zero.
        overlap: A gap is filled only from a variable that is seen together with the missing one in
            at least this share of the units.
    """
    medians, scales = _centres_and_scales(x, w, quantile)
    correlations, pair_counts = _correlations(x, w)
    usable = np.where(pair_counts >= overlap * len(x), correlations, 0)
    filled = _filled((x - medians) / scales, usable)
    axes = np.linalg.eigh(correlations * np.outer(scales, scales)).eigenvectors
    centres, spreads = _centres_and_scales((filled * scales + medians) @ axes, w, quantile)
    return Gaussian(axes @ centres, axes * spreads**2 @ axes.T)


def _filled(z: Floats, correlations: Floats) -> Floats:
    """Each gap filled by regression on the most correlated variable that the unit has."""
    filled = z.copy()
    for column in np.flatnonzero(np.isnan(z).any(axis=0)):
        for other in np.argsort(-np.abs(correlations[column]), kind="stable"):
            gaps = np.flatnonzero(np.isnan(filled[:, column]))
            filled[gaps, column] = correlations[column, other] * z[gaps, other]
    return filled


def _centres_and_scales(x: Floats, w: Floats, quantile: float) -> tuple[Floats, Floats]:
    """Medians and MADs. If a MAD is zero, all scales come from a higher quantile of deviations."""
    from scipy.special import ndtri

    medians = quantiles(x, w)
    deviations = np.abs(x - medians)
    scales = quantiles(deviations, w) / NORMAL_MAD
    if scales.all():
        return medians, scales
    for level in (quantile, 0.9, 0.99):
        if level >= quantile:
            scales = quantiles(deviations, w, level) / ndtri((1 + level) / 2)
            if scales.all():
                return medians, scales
    raise SingularError


def _correlations(x: Floats, w: Floats) -> tuple[Floats, Floats]:
    """Spearman's correlations on the normal scale, and how many units each rests on."""
    units, p = x.shape
    known = np.ascontiguousarray(~np.isnan(x).T)
    has_gaps = not known.all()
    # Each value's place among the different ones, so that no pair needs to be sorted again.
    places = in_threads(lambda values: np.unique(values, return_inverse=True)[1], list(x.T), units)

    def ranks(column: int, weights: Floats) -> Floats:
        tied = np.bincount(places[column], weights)
        midranks: Floats = tied.cumsum() - tied / 2 + 0.5
        return midranks[places[column]]

    # Without gaps, a column has the same ranks in every pair.
    shared_ranks = [] if has_gaps else [ranks(column, w) for column in range(p)]

    def correlate(pair: tuple[int, int]) -> tuple[float, int]:
        first, second = pair
        both: Mask = known[first] & known[second]
        count = int(both.sum())
        if has_gaps and first == second:
            return 1, count
        if count < _LEAST_PAIRS:
            return 0, count
        weights = np.where(both, w, 0)
        if has_gaps:
            products = ranks(first, weights) * ranks(second, weights)
        else:
            products = shared_ranks[first] * shared_ranks[second]
        spearman = np.clip(12 * weights @ products / weights.sum() ** 3 - 3, -1, 1)
        return 2 * np.sin(np.pi * spearman / 6), count

    correlations, pair_counts = np.zeros((2, p, p))
    pairs = list(combinations_with_replacement(range(p), 2))
    for pair, (correlation, count) in zip(pairs, in_threads(correlate, pairs, units), strict=True):
        correlations[pair] = correlations[pair[::-1]] = correlation
        pair_counts[pair] = pair_counts[pair[::-1]] = count
    return correlations, pair_counts


def cutoff(distances: Floats, p: int, alpha: float) -> float:
    """The median squared distance, scaled up as an F distribution would be."""
    from scipy.special import fdtri

    freedom = distances.size - p
    return float(np.median(distances) * fdtri(p, freedom, 1 - alpha) / fdtri(p, freedom, 0.5))


def broad_model(x: Floats, w: Floats) -> Gaussian:
    """The model of all but the furthest units, for clean data that need not be normal."""
    sample = Sample(x)
    start = estimate(x, w, overlap=0)
    distances = start.distances(sample) / sample.counts
    kept = distances <= np.quantile(distances, _BROAD_SHARE)
    return em(sample, np.where(kept, w, 0), start, steps=50)
