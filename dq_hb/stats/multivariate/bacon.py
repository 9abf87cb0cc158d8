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
    has_values,
    independent,
)
from dq_hb.stats.multivariate.weighted import quantiles

Like = Literal["modi", "robustX"] | None
Start = Literal["median", "mahalanobis"]
_MOST_ROUNDS = 100
_EM_STEPS = 25
_EM_STEPS_IN_R = 5
# How many units for each variable R's packages start with.
_COLLECTED = {"modi": 3, "robustX": 4}
# The share of the units that a robust start takes for clean.
_START_SHARE = 0.6
# Among many units, a few on the very edge would take many more rounds to settle.
_UNITS_PER_UNSETTLED = 10_000


class Fit(NamedTuple):
    """The model of the clean units, every unit's squared distance, and the cut-off for those."""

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

    sample = Sample(x)
    units, p = x.shape
    if like:
        model, clean = _small_start(sample, w, start, collect or _COLLECTED[like])
        em_steps = _EM_STEPS_IN_R
        most_unsettled = 0
    else:
        w = w / w.mean()
        model, clean = _robust_start(sample, w)
        em_steps = _EM_STEPS
        most_unsettled = units // _UNITS_PER_UNSETTLED

    total_weight = w.sum()
    for _ in range(_MOST_ROUNDS):
        model = em(sample, np.where(clean, w, 0), model, em_steps)
        clean_weight = np.float64(w @ clean)
        yardstick = model
        if like == "robustX":  # it takes the unbiased covariance
            yardstick = Gaussian(model.centre, model.scatter * clean_weight / (clean_weight - 1))
        distances = as_if_complete(yardstick.distances(sample), sample.counts, p, exact=not like)
        cutoff = _correction(total_weight, clean_weight, p, like) ** 2 * chdtri(p, alpha)
        was_clean = clean
        clean = distances < cutoff
        if np.count_nonzero(clean != was_clean) <= most_unsettled:
            break
    return Fit(yardstick, distances, float(cutoff))


def _correction(total_weight: float, clean_weight: float, p: int, like: Like) -> float:
    """Billor, Hadi and Velleman's factor, which widens the cut-off for a small sample or subset."""
    half = (total_weight + p + 1) // 2 if like == "modi" else (total_weight + p + 1) / 2
    for_small_sample = 1 + (p + 1) / (total_weight - p) + 2 / (total_weight - 1 - 3 * p)
    for_small_subset = max(0, (half - clean_weight) / (half + clean_weight))
    return for_small_sample + for_small_subset


def _robust_start(sample: Sample, w: Floats) -> tuple[Gaussian, Mask]:
    """The nearer units by TRC. Nearness to the median would overlook errors that break a ratio."""
    p = sample.x.shape[1]
    model = trc.estimate(sample.x, w, overlap=0)
    distances = as_if_complete(model.distances(sample), sample.counts, p, exact=True)
    return model, distances <= np.quantile(distances, _START_SHARE)


def _small_start(sample: Sample, w: Floats, start: Start, collect: int) -> tuple[Gaussian, Mask]:
    """A few units near the middle, and more if those are singular."""
    x = sample.x
    units, p = x.shape
    if start == "median":
        distances = np.nanmean((x - quantiles(x, w)) ** 2, axis=1)
    else:
        distances = em(sample, w, independent(x, w), _EM_STEPS).distances(sample) / sample.counts
    nearest_first = np.argsort(distances, kind="stable")
    size = collect * p
    while size < units:
        clean = np.zeros(units, bool)
        clean[nearest_first[:size]] = True
        with suppress(SingularError):
            model = independent(x[clean], w[clean])
            em(
                sample, np.where(clean, w, 0), model, _EM_STEPS_IN_R
            )  # only to see if it is singular
            return model, clean
        size += 1 + size // 50  # a unit at a time at first, and then by 2%
    raise SingularError


def robust_model(x: Floats, w: Floats) -> Gaussian:
    """The model of the bulk of the units, for methods that need a yardstick."""
    present = has_values(x)
    return fit(x[present], w[present], alpha=0.01).model
