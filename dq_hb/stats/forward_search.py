"""The forward search: BACON for a regression. `design` has a row per term and a column per unit."""

from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Mask
from dq_hb.stats.groups import Groups
from dq_hb.stats.regression import LEAST_SCALE, invert, least_squares, robust_fit

# The search starts from this share of the units: a little over half, so that all may be clean.
_FIRST_SHARE = 0.6
_MOST_ITERATIONS = 100


class SearchFit(NamedTuple):
    """The coefficients of the final fit, and the largest residual that each unit may have."""

    coefficients: Floats
    largest_residual: Floats


def forward_search(
    design: Floats, target: Floats, weights: Floats, start: Mask, alpha: float
) -> SearchFit:
    """Grow a clean subset from the units that a robust fit suits best, until it stops changing.

    Units of no weight stay out. `start` is as in `robust_fit`, and `alpha` is the share of clean
    units that may be left outside.
    """
    from scipy.special import stdtrit

    everyone = Groups.single(target.size)
    usable = weights > 0
    weights = weights / weights[usable].mean()
    [coefficients] = robust_fit(design, target, weights, everyone, start).coefficients
    residuals = np.abs(target - coefficients @ design)
    clean = usable & (residuals <= np.quantile(residuals[usable], _FIRST_SHARE))
    variance_kept = _variance_without_tails(alpha)

    for _ in range(_MOST_ITERATIONS):
        clean_weights = np.where(clean, weights, 0)
        [coefficients] = least_squares(design, target, clean_weights, everyone)
        residuals = np.abs(target - coefficients @ design)

        degrees_of_freedom = max(clean.sum() - len(design), 1)
        mean_square = clean_weights @ residuals**2 / clean_weights.sum()
        variance = mean_square * clean.sum() / degrees_of_freedom / variance_kept
        inverse = invert(design * clean_weights @ design.T)
        leverage = weights * (inverse @ design * design).sum(axis=0)
        # A unit draws the fit towards itself only if it is in the subset.
        inflation = np.maximum(np.where(clean, 1 - leverage, 1 + leverage), 0)
        critical_t = stdtrit(degrees_of_freedom, 1 - alpha / 2)
        largest_residual = critical_t * np.sqrt(variance * inflation) + LEAST_SCALE

        within_reach = usable & (residuals <= largest_residual)
        if (within_reach == clean).all():
            break
        clean = within_reach
    return SearchFit(coefficients, largest_residual)


def _variance_without_tails(alpha: float) -> float:
    """The variance of a standard normal variable whose outer share `alpha` is cut off."""
    from scipy.special import ndtri

    edge = ndtri(1 - alpha / 2)
    return float(1 - 2 * edge * np.exp(-(edge**2) / 2) / np.sqrt(2 * np.pi) / (1 - alpha))
