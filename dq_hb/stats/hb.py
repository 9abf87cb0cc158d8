"""The transformations and bounds of Hidiroglou and Berthelot (1986).

In the paper's symbols: value y, reference x, ratio r = y / x, symmetric ratio s, magnitude
max(x, y), and effect e = s * magnitude ** u. The accepted effects lie within c spreads of their
median, and a spread is at least a times that median.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.cluster import Cluster, rank_main_cluster
from dq_hb.stats.groups import QuantileMethod, Ranked

# Ratios this close count as shared, so that values rounded to cents still tie.
_TIE_TOLERANCE = 1e-4
# The least spread, as a share of the median ratio, in a stratum with ties and in any other.
TIE_FLOOR = 0.02
_NOISE_FLOOR = 1e-13
# A move to or from zero has no finite effect. Scoring it as a tenfold change lets size rank it.
ZERO_SYMMETRIC_RATIO = 9.0
# Ties pull the quartiles onto the median, so a tied stratum's quantiles move out to the deciles.
# They stay clear of the most extreme units, so that an error cannot widen its own bound.
_TIED_TAIL = 0.1
_EXTREME_UNITS = 2
# Newton's method stops at a step this small, because the next would be its square.
_LAST_STEP = 1e-7
_MOST_STEPS = 100


class Fit(NamedTuple):
    """What HB learns from the data. Each field has an entry per stratum, or per unit.

    The quantiles and spreads are those of the effects. A stratum is `tied` if over a quarter of
    its units share a ratio, and has a `far_cluster` if one was left out of the fit.
    """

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
        """The fit of each of the strata, which may be named many times over."""
        return Fit._make(field.take(strata) for field in self)

    def replace(self, strata: Mask, other: "Fit") -> "Fit":
        """A copy in which some strata have another fit."""
        return Fit._make(np.where(strata, new, old) for old, new in zip(self, other, strict=True))

    @property
    def floor(self) -> Floats:
        """The least spread of the symmetric ratios, however large a unit is."""
        return np.where(self.tied, TIE_FLOOR, _NOISE_FLOOR)

    def bounds(self, c_lower: Floats, c_upper: Floats) -> tuple[Floats, Floats]:
        """The accepted effects. An infinite c opens its side, even where the spread is zero."""
        below = np.where(np.isinf(c_lower), np.inf, c_lower * self.lower_spread)
        above = np.where(np.isinf(c_upper), np.inf, c_upper * self.upper_spread)
        return self.median_effect - below, self.median_effect + above

    def score(self, symmetric: Floats, effect: Floats, c_lower: Floats, c_upper: Floats) -> Floats:
        """The distance from the median effect, as a multiple of the distance to the bound."""
        gap = effect - self.median_effect
        by_effect = np.fmax(-gap / self.lower_spread / c_lower, gap / self.upper_spread / c_upper)
        by_floor = np.maximum(-symmetric / c_lower, symmetric / c_upper) / self.floor
        return np.abs(np.fmin(by_effect, by_floor))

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
        _, upper = self.bounds(c_lower, c_upper)
        largest = (np.maximum(upper, 0) / ZERO_SYMMETRIC_RATIO) ** (1 / self.u)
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
        """Widen the accepted ratios to what the floor allows."""
        return (
            np.minimum(low, self.median_ratio / (1 + c_lower * self.floor)),
            np.maximum(high, self.median_ratio * (1 + c_upper * self.floor)),
        )


def power(base: Floats, u: Floats) -> Floats:
    """`base ** u`. NumPy is several times faster when it can see that there is only one u."""
    all_alike = u.size > 0 and u.min() == u.max()
    result: Floats = base ** (float(u[0]) if all_alike else u)
    return result


def symmetric_ratio(ratio: Floats, median: Floats) -> Floats:
    """r / median - 1 above the median and 1 - median / r below it."""
    result: Floats = (ratio - median) / np.minimum(ratio, median)
    return result


def plain_ratio(symmetric: Floats, median: Floats) -> Floats:
    """The inverse of `symmetric_ratio`."""
    result: Floats = median * (1 + np.maximum(symmetric, 0)) / (1 - np.minimum(symmetric, 0))
    return result


def ratio_at(effect: Floats, median: Floats, u: Floats) -> Floats:
    """The ratio at which a unit whose reference is 1 has a given effect."""
    ratio = plain_ratio(effect, median)
    # Past a ratio of 1 the value itself is the magnitude, which leaves no closed form.
    rows = np.flatnonzero((ratio > 1) & np.isfinite(ratio))
    ratio[rows] = _rising_ratio_at(effect.take(rows), median.take(rows), u.take(rows))
    return ratio


def _rising_ratio_at(effect: Floats, median: Floats, u: Floats) -> Floats:
    """Solve effect = s * r ** u for r, by Newton's method on log r.

    From the median it closes in from one side, so it cannot fail.
    """
    sign = np.sign(effect)
    size = np.abs(effect)
    log_median = np.log(median)
    log_ratio = log_median.copy()
    for _ in range(_MOST_STEPS):
        symmetric = size * np.exp(-u * log_ratio)
        step = log_ratio - log_median - sign * np.log1p(symmetric)
        step /= 1 + sign * u * symmetric / (1 + symmetric)
        log_ratio -= step
        if np.abs(step).max(initial=0) < _LAST_STEP:
            break
    return np.exp(log_ratio)


def effect_of(ratio: Floats, magnitude: Floats, median: Floats, u: Floats) -> Floats:
    """The symmetric ratio about the median, times `magnitude ** u`."""
    effect = symmetric_ratio(ratio, median)
    effect *= power(magnitude, u)
    return effect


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
    """Fit each group. The caller does the ranking, so the units may be in memory or on Spark.

    Args:
        rank_ratios: Ranks the ratios of the units in a cluster.
        rank_effects: Ranks the effects of the units in a cluster, about given median ratios.
        u: Each group's exponent of the magnitude.
        a: Each group's least spread, as a share of its median effect.
        quantiles: A row for each group, with its lower and upper quantile.
        method: How those two quantiles are worked out.
        robust: Whether to allow for ties, and leave out any far cluster.
    """
    units, cluster, ratios = rank_main_cluster(rank_ratios, robust=robust)
    median_ratio = ratios.quantile(0.5)
    tied = ratios.quarter_tied(_TIE_TOLERANCE) if robust else np.zeros(units.shape, bool)
    del ratios  # so that the effects can have its memory
    effects = rank_effects(cluster, median_ratio)

    tied_tail = np.maximum(_TIED_TAIL, _EXTREME_UNITS / np.maximum(effects.counts - 1, 1))
    widest_tail = np.where(tied, tied_tail, 1)
    lower = effects.quantile(np.minimum(quantiles[:, 0], widest_tail), method)
    upper = effects.quantile(np.maximum(quantiles[:, 1], 1 - widest_tail), method)
    median = effects.quantile(0.5)
    least_spread = np.abs(a * median)
    return Fit(
        units=units,
        u=u,
        median_ratio=median_ratio,
        lower_quantile=lower,
        median_effect=median,
        upper_quantile=upper,
        lower_spread=np.maximum(median - lower, least_spread),
        upper_spread=np.maximum(upper - median, least_spread),
        tied=tied,
        far_cluster=cluster.has_far,
    )
