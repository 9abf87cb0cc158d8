"""Transformed rank correlations: a robust scatter in one pass."""

from itertools import combinations_with_replacement

import numpy as np

from dq_hb.stats import Floats, Mask
from dq_hb.stats.blocks import in_threads
from dq_hb.stats.multivariate.gaussian import Gaussian, Sample, SingularError, em
from dq_hb.stats.multivariate.weighted import quantiles
from dq_hb.stats.regression import NORMAL_MAD


def estimate(x: Floats, w: Floats, *, quantile: float = 0.75, overlap: float = 0.5) -> Gaussian:
    """`quantile` gives the scales if a MAD is zero. A gap is filled from a variable that is seen
    together with its own in at least the share `overlap` of the units.
    """
    medians, scales = _centres_and_scales(x, w, quantile)
    rho, together = _correlations(x, w)
    z = (x - medians) / scales
    usable = np.where(together >= overlap * len(x), rho, 0)
    filled = z.copy()
    for column in np.flatnonzero(np.isnan(z).any(axis=0)):
        for other in np.argsort(-np.abs(usable[column]), kind="stable"):
            gaps = np.flatnonzero(np.isnan(filled[:, column]))
            filled[gaps, column] = usable[column, other] * z[gaps, other]
    axes = np.linalg.eigh(rho * np.outer(scales, scales))[1]
    centres, spreads = _centres_and_scales((filled * scales + medians) @ axes, w, quantile)
    return Gaussian(axes @ centres, axes * spreads**2 @ axes.T)


def _centres_and_scales(x: Floats, w: Floats, quantile: float) -> tuple[Floats, Floats]:
    from scipy.special import ndtri

    medians = quantiles(x, w)
    deviations = np.abs(x - medians)
    if (scales := quantiles(deviations, w) / NORMAL_MAD).all():
        return medians, scales
    for q in (quantile, 0.9, 0.99):
        if q >= quantile and (scales := quantiles(deviations, w, q) / ndtri((1 + q) / 2)).all():
            return medians, scales
    raise SingularError


def _correlations(x: Floats, w: Floats) -> tuple[Floats, Floats]:
    """Spearman's correlations on the normal scale, and how many units each rests on."""
    units, p = x.shape
    known = np.ascontiguousarray(~np.isnan(x).T)
    # Each value's place among the different ones, so that no pair needs a sort of its own.
    places = in_threads(lambda own: np.unique(own, return_inverse=True)[1], list(x.T), units)

    def ranks(column: int, weights: Floats) -> Floats:
        tied = np.bincount(places[column], weights)
        own: Floats = (tied.cumsum() - tied / 2 + 0.5)[places[column]]
        return own

    whole = [ranks(column, w) for column in range(p)] if known.all() else None

    def correlate(pair: tuple[int, int]) -> tuple[float, int]:
        both: Mask = known[pair[0]] & known[pair[1]]
        weights = w * both
        first, second = (whole[own] if whole else ranks(own, weights) for own in pair)
        r = np.clip(12 * weights @ (first * second) / weights.sum() ** 3 - 3, -1, 1)
        return 2 * np.sin(np.pi * r / 6) if both.sum() >= 3 else 0, int(both.sum())

    rho, together = np.zeros((2, p, p))
    pairs = list(combinations_with_replacement(range(p), 2))
    for pair, (value, count) in zip(pairs, in_threads(correlate, pairs, units), strict=True):
        rho[pair] = rho[pair[::-1]] = 1 if pair[0] == pair[1] and not whole else value
        together[pair] = together[pair[::-1]] = count
    return rho, together


def cutoff(distances: Floats, p: int, alpha: float) -> float:
    """The median squared distance, scaled up as an F distribution would be."""
    from scipy.special import fdtri

    df = distances.size - p
    return float(np.median(distances) * fdtri(p, df, 1 - alpha) / fdtri(p, df, 0.5))


def broad_model(x: Floats, w: Floats) -> Gaussian:
    """The model of all but the furthest units, for clean data that need not be normal."""
    sample, start = Sample(x), estimate(x, w, overlap=0)
    distances = start.distances(sample) / sample.counts
    return em(sample, w * (distances <= np.quantile(distances, 0.98)), start, 50)
