"""The forward search: BACON for a regression. `design` has a row per term and a column per unit."""

from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Mask
from dq_hb.stats.groups import Groups
from dq_hb.stats.regression import least_squares, robust_fit


class Search(NamedTuple):
    """The final fit, and how far from it each unit may be."""

    coefficients: Floats
    room: Floats


def search(design: Floats, target: Floats, w: Floats, start: Mask, alpha: float) -> Search:
    """Grow the subset from the half that a robust fit suits best. Units of no weight stay out."""
    from scipy.special import ndtri, stdtrit

    everyone, usable = Groups.single(target.size), w > 0
    w = w / w[usable].mean()
    residuals = np.abs(target - robust_fit(design, target, w, everyone, start)[0][0] @ design)
    good = usable & (residuals <= np.quantile(residuals[usable], 0.6))
    # Cutting off the tails lowers the variance by this factor.
    edge = ndtri(1 - alpha / 2)
    kept = 1 - 2 * edge * np.exp(-(edge**2) / 2) / np.sqrt(2 * np.pi) / (1 - alpha)
    for _ in range(100):
        weights, df = w * good, max(good.sum() - len(design), 1)
        coefficients = least_squares(design, target, weights, everyone)[0]
        residuals = np.abs(target - coefficients @ design)
        variance = weights @ residuals**2 / weights.sum() * good.sum() / df / kept
        leverage = w * (
            np.linalg.pinv(design * weights @ design.T, 1e-12, True) @ design * design
        ).sum(axis=0)
        errors = np.sqrt(variance * np.maximum(np.where(good, 1 - leverage, 1 + leverage), 0))
        room = stdtrit(df, 1 - alpha / 2) * errors + 1e-9  # an exact fit has no variance
        before, good = good, usable & (residuals <= room)
        if (good == before).all():
            break
    return Search(coefficients, room)
