"""BACON, and with EM for gaps, BEM."""

from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from dq_hb.stats import Floats, Mask
from dq_hb.stats.multivariate import trc
from dq_hb.stats.multivariate.gaussian import (
    Gaussian,
    Sample,
    SingularError,
    as_if_complete,
    em,
    independent,
)
from dq_hb.stats.multivariate.weighted import quantiles

Like = Literal["modi", "robustX"] | None
Start = Literal["median", "mahalanobis"]
_MOST_ROUNDS = 100


class Fit(NamedTuple):
    """The model of the good units, every unit's squared distance, and the greatest good one."""

    model: Gaussian
    distances: Floats
    cutoff: float


def fit(
    x: Floats,
    w: Floats,
    alpha: float,
    like: Like = None,
    start: Start = "median",
    collect: int | None = None,
) -> Fit:
    """Grow a clean subset until it settles. `alpha` is the level for a single unit."""
    from scipy.special import chdtri

    sample, p = Sample(x), x.shape[1]
    w = w if like else w / w.mean()
    model, good = (
        _small_start(sample, w, start, collect or (3 if like == "modi" else 4))
        if like
        else _robust_start(sample, w)
    )
    total = w.sum()
    half = (total + p + 1) // 2 if like == "modi" else (total + p + 1) / 2
    small_sample = 1 + (p + 1) / (total - p) + 2 / (total - 1 - 3 * p)
    for _ in range(_MOST_ROUNDS):
        model, size = em(sample, w * good, model, 5 if like else 25), w @ good
        used = (
            Gaussian(model.centre, model.scatter * size / (size - 1))
            if like == "robustX"
            else model
        )
        distances = as_if_complete(used.distances(sample), sample.counts, p, exact=not like)
        cutoff = (small_sample + max(0, (half - size) / (half + size))) ** 2 * chdtri(p, alpha)
        before, good = good, distances < cutoff
        # Among many units, a few on the very edge would take many more rounds to settle.
        if (good != before).sum() <= (0 if like else good.size // 10_000):
            break
    return Fit(used, distances, cutoff)


def _robust_start(sample: Sample, w: Floats) -> tuple[Gaussian, Mask]:
    """The nearer half by TRC. Nearness to the median would overlook errors that break a ratio."""
    model = trc.estimate(sample.x, w, overlap=0)
    distances = as_if_complete(
        model.distances(sample), sample.counts, sample.x.shape[1], exact=True
    )
    return model, distances <= np.quantile(distances, 0.6)


def _small_start(sample: Sample, w: Floats, start: Start, collect: int) -> tuple[Gaussian, Mask]:
    """A few units near the middle, and more if those are singular."""
    x, (units, p) = sample.x, sample.x.shape
    if start == "median":
        distances = np.nanmean((x - quantiles(x, w)) ** 2, axis=1)
    else:
        distances = em(sample, w, independent(x, w), 25).distances(sample) / sample.counts
    order, size = np.argsort(distances, kind="stable"), collect * p
    while size < units:
        good = np.zeros(units, bool)
        good[order[:size]] = True
        with suppress(SingularError):
            model = independent(x[good], w[good])
            em(sample, w * good, model, 5)
            return model, good
        size += 1 + size // 50
    raise SingularError


def robust_model(x: Floats, w: Floats) -> Gaussian:
    """The model of the bulk of the units, for methods that need a yardstick."""
    known = ~np.isnan(x).all(axis=1)
    return fit(x[known], w[known], 0.01).model
