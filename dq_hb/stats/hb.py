"""The transformations and bounds of Hidiroglou and Berthelot (1986).

In the paper's symbols: value y, reference x, ratio r = y / x, symmetric ratio s, magnitude
max(x, y), and effect e = s * magnitude ** u.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.cluster import Cluster, rank_main_cluster
from dq_hb.stats.groups import QuantileMethod, Ranked

# Ratios this close count as shared, so that values rounded to cents still tie.
TIE_TOLERANCE = 1e-4
# The least spread, as a share of the median ratio, in a stratum with ties and in any other.
TIE_FLOOR = 0.02
NOISE_FLOOR = 1e-13
# A move to or from zero has no finite effect. Scoring it as a tenfold change lets size rank it.
ZERO_SYMMETRIC_RATIO = 9.0


class Fit(NamedTuple):
    """What HB learns from the data. Each field has an entry per stratum, or per unit."""

    units: Ints
    u: Floats
    median_ratio: Floats
    lower_quantile: Floats
    median_effect: Floats
    upper_quantile: Floats
    lower_spread: Floats
    upper_spread: Floats
    tied: Mask
    far_cluster: Mask

    def take(self, strata: Ints) -> "Fit":
        return Fit._make(field.take(strata) for field in self)

    def replace(self, strata: Mask, other: "Fit") -> "Fit":
        return Fit._make(np.where(strata, b, a) for a, b in zip(self, other, strict=True))

    @property
    def floor(self) -> Floats:
        return np.where(self.tied, TIE_FLOOR, NOISE_FLOOR)

    def bounds(self, c_lower: Floats, c_upper: Floats) -> tuple[Floats, Floats]:
        """The accepted effects. An infinite c opens its side, even where the spread is zero."""
        below = np.where(np.isinf(c_lower), np.inf, c_lower * self.lower_spread)
        above = np.where(np.isinf(c_upper), np.inf, c_upper * self.upper_spread)
        return self.median_effect - below, self.median_effect + above

    def score(self, symmetric: Floats, effect: Floats, c_lower: Floats, c_upper: Floats) -> Floats:
        """The distance from the median effect, as a multiple of the distance to the bound."""
        gap = effect - self.median_effect
        spreads = np.fmax(-gap / self.lower_spread / c_lower, gap / self.upper_spread / c_upper)
        floors = np.maximum(-symmetric / c_lower, symmetric / c_upper) / self.floor
        return np.abs(np.fmin(spreads, floors))

    def accepted_ratios(
        self, size: Floats, c_lower: Floats, c_upper: Floats
    ) -> tuple[Floats, Floats]:
        """The lowest and highest ratio that score at most 1, for references of a given size."""
        importance = power(size, self.u)
        low, high = (
            ratio_at(bound / importance, self.median_ratio, self.u)
            for bound in self.bounds(c_lower, c_upper)
        )
        return self._floored(low, high, c_lower, c_upper)

    def largest_rise_from_zero(self, c_lower: Floats, c_upper: Floats) -> Floats:
        """The greatest magnitude at which a rise from zero scores at most 1."""
        bound = np.maximum(self.bounds(c_lower, c_upper)[1], 0)
        largest = (bound / ZERO_SYMMETRIC_RATIO) ** (1 / self.u)
        return np.where(c_upper * self.floor >= ZERO_SYMMETRIC_RATIO, np.inf, largest)

    def ratios_at(
        self, magnitude: Floats, c_lower: Floats, c_upper: Floats
    ) -> tuple[Floats, Floats]:
        """The lowest and highest accepted ratio at each magnitude: the paper's boundary plot."""
        low, high = (
            plain_ratio(bound / magnitude**self.u, self.median_ratio)
            for bound in self.bounds(c_lower, c_upper)
        )
        return self._floored(low, high, c_lower, c_upper)

    def _floored(
        self, low: Floats, high: Floats, c_lower: Floats, c_upper: Floats
    ) -> tuple[Floats, Floats]:
        return (
            np.minimum(low, self.median_ratio / (1 + c_lower * self.floor)),
            np.maximum(high, self.median_ratio * (1 + c_upper * self.floor)),
        )


def power(base: Floats, u: Floats) -> Floats:
    """`base ** u`. NumPy is several times faster when it can see that there is only one u."""
    result: Floats = base ** (float(u[0]) if u.size and u.min() == u.max() else u)
    return result


def symmetric_ratio(ratio: Floats, median: Floats) -> Floats:
    """r / median - 1 above the median and 1 - median / r below it."""
    result: Floats = (ratio - median) / np.minimum(ratio, median)
    return result


def plain_ratio(symmetric: Floats, median: Floats) -> Floats:
    """The inverse of `symmetric_ratio`."""
    result: Floats = median * (1 + np.maximum(symmetric, 0)) / (1 - np.minimum(symmetric, 0))
    return result


def ratio_at(target: Floats, median: Floats, u: Floats) -> Floats:
    """The ratio r at which a unit whose reference is 1 has a given effect."""
    ratio = plain_ratio(target, median)
    # Past r = 1 the value itself is the magnitude, which leaves no closed form.
    rows = np.flatnonzero((ratio > 1) & np.isfinite(ratio))
    target, centre, u = target.take(rows), np.log(median.take(rows)), u.take(rows)
    sign, distance, z = np.sign(target), np.abs(target), centre.copy()
    # Newton's method on z = log r. From the median it closes in from one side, so it cannot fail.
    for _ in range(100):
        symmetric = distance * np.exp(-u * z)
        step = z - centre - sign * np.log1p(symmetric)
        step /= 1 + sign * u * symmetric / (1 + symmetric)
        z -= step
        if np.abs(step).max(initial=0) < 1e-7:  # the next step would be its square
            break
    ratio[rows] = np.exp(z)
    return ratio


def effect_of(ratio: Floats, magnitude: Floats, median: Floats, u: Floats) -> Floats:
    result = symmetric_ratio(ratio, median)
    result *= power(magnitude, u)
    return result


def fit(
    rank_ratios: Callable[[Cluster], Ranked],
    rank_effects: Callable[[Cluster, Floats], Ranked],
    *,
    u: Floats,
    a: Floats,
    quantiles: Floats,
    method: QuantileMethod,
    robust: bool,
) -> Fit:
    """Fit each group. Both functions rank the units of a cluster, the effects about median ratios.

    `u`, `a` and `quantiles` (a pair) have a row per group. A `robust` fit allows for ties, and
    leaves out any far cluster.
    """
    units, cluster, ratios = rank_main_cluster(rank_ratios, robust=robust)
    median_ratio = ratios.quantile(0.5)
    tied = ratios.quarter_tied(TIE_TOLERANCE) if robust else np.zeros(units.shape, bool)
    del ratios  # so that the effects can have its memory
    effects = rank_effects(cluster, median_ratio)

    # Ties pull the quartiles onto the median, so move out to the deciles, but stay clear of the
    # two most extreme units, lest an error in a small stratum widen its own bound.
    tail = np.where(tied, np.maximum(0.1, 2 / np.maximum(effects.counts - 1, 1)), 1)
    lower = effects.quantile(np.minimum(quantiles[:, 0], tail), method)
    upper = effects.quantile(np.maximum(quantiles[:, 1], 1 - tail), method)
    median = effects.quantile(0.5)
    least = np.abs(a * median)
    spreads = np.maximum(median - lower, least), np.maximum(upper - median, least)
    return Fit(units, u, median_ratio, lower, median, upper, *spreads, tied, cluster.has_far)
