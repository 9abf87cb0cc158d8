"""Linear regression in many groups at once. `design` has a row per term and a column per unit."""

import numpy as np

from dq_hb.stats import Floats, Mask
from dq_hb.stats.groups import Groups

NORMAL_MAD = 0.6744897501960817  # the median absolute deviation of a standard normal variable
_BIWEIGHT = 4.685  # Tukey's constant for 95% efficiency


def least_squares(design: Floats, target: Floats, weights: Floats, groups: Groups) -> Floats:
    """Each group's coefficients. Terms that repeat others in a group share their coefficient."""
    weighted = design * weights
    cross = groups.products(weighted, design)
    right = np.array([groups.sum(own * target) for own in weighted]).T
    coefficients: Floats = np.einsum("gij,gj->gi", np.linalg.pinv(cross, 1e-12, True), right)
    return coefficients


def predict(design: Floats, coefficients: Floats, groups: Groups) -> Floats:
    terms = zip(design, coefficients.T, strict=True)
    return sum((term * groups.each(own, slice(None)) for term, own in terms), np.zeros(1))


def biweight(residuals: Floats) -> Floats:
    """Tukey's weights, for residuals in standard deviations."""
    weights: Floats = np.fmax(1 - (residuals / _BIWEIGHT) ** 2, 0) ** 2
    return weights


def robust_fit(
    design: Floats, target: Floats, weights: Floats, groups: Groups, start: Mask
) -> tuple[Floats, Floats]:
    """Each group's coefficients and residual scale, by Tukey's biweight.

    The first fit is to the units in `start`, which should leave out those with wild terms.
    Units of no weight take no part, but must hold finite numbers.
    """
    trust, fitted, unused = (
        start.astype(float),
        np.zeros(target.size),
        np.where(weights > 0, 0, np.nan),
    )
    for _ in range(100):
        coefficients = least_squares(design, target, weights * trust, groups)
        before, fitted = fitted, predict(design, coefficients, groups)
        distance = np.abs(target - fitted) + unused
        scale = groups.rank(distance.__getitem__).quantile(0.5) / NORMAL_MAD
        spread = groups.each(scale, slice(None)) + 1e-9  # an exact fit has a scale of zero
        if not (np.abs(fitted - before) + unused > 1e-5 * spread).any():
            break
        trust = biweight(distance / spread)
    return coefficients, scale
