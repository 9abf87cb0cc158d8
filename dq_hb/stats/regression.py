"""Linear regression in many groups at once. `design` has a row per term and a column per unit."""

from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Mask
from dq_hb.stats.groups import Groups

NORMAL_MAD = 0.6744897501960817  # the median absolute deviation of a standard normal variable
# This is added to the scale of the residuals, which an exact fit would leave at zero.
LEAST_SCALE = 1e-9
_BIWEIGHT = 4.685  # Tukey's constant for 95% efficiency
# An eigenvalue under this share of the largest means that some terms repeat each other.
_SINGULAR = 1e-12
# A fit has settled when no fitted value moves by more than this share of the scale.
_SETTLED = 1e-5
# A smaller move is rounding, which must not keep an exact fit, and so all groups, iterating.
_ROUNDING = 1e-12
_MOST_ITERATIONS = 100


class RobustFit(NamedTuple):
    """Each group's row of coefficients, and the scale of its residuals."""

    coefficients: Floats
    scale: Floats


def invert(cross_products: Floats) -> Floats:
    """The pseudo-inverse of a symmetric matrix, or of each in a stack of them."""
    return np.asarray(np.linalg.pinv(cross_products, _SINGULAR, hermitian=True), np.float64)


def least_squares(design: Floats, target: Floats, weights: Floats, groups: Groups) -> Floats:
    """Each group's coefficients. Terms that repeat others in a group share their coefficient."""
    weighted = design * weights
    inverses = invert(groups.products(weighted, design))
    with_target = np.array([groups.sum(term * target) for term in weighted]).T
    coefficients: Floats = np.einsum("gij,gj->gi", inverses, with_target)
    return coefficients


def predict(design: Floats, coefficients: Floats, groups: Groups) -> Floats:
    """Each unit's fitted value, by the coefficients of its group."""
    fitted = np.zeros(design.shape[1])
    for term, coefficient in zip(design, coefficients.T, strict=True):
        fitted += term * groups.per_row(coefficient)
    return fitted


def biweight(residuals: Floats) -> Floats:
    """Tukey's weights, for residuals in standard deviations."""
    weights: Floats = np.fmax(1 - (residuals / _BIWEIGHT) ** 2, 0) ** 2
    return weights


def robust_fit(
    design: Floats, target: Floats, weights: Floats, groups: Groups, start: Mask
) -> RobustFit:
    """Fit each group by Tukey's biweight.

    The first fit is to the units in `start`, which should leave out those with wild terms.
    Units of no weight take no part, but must hold finite numbers.
    """
    used = weights > 0
    trust = start.astype(float)
    previous = np.zeros(target.size)
    for _ in range(_MOST_ITERATIONS):
        coefficients = least_squares(design, target, weights * trust, groups)
        fitted = predict(design, coefficients, groups)
        distance = np.where(used, np.abs(target - fitted), np.nan)
        scale = groups.rank_array(distance).quantile(0.5) / NORMAL_MAD
        spread = groups.per_row(scale) + LEAST_SCALE
        moved = used & (np.abs(fitted - previous) > np.maximum(_SETTLED * spread, _ROUNDING))
        if not moved.any():
            break
        trust = biweight(distance / spread)
        previous = fitted
    return RobustFit(coefficients, scale)
