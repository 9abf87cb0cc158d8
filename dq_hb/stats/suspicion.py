"""How likely a value is to be wrong, given its gap from the expected one.

A gap is the logarithm of value / expected. Right values have gaps of Student's t distribution, with
three degrees of freedom. Wrong ones are rare, and their gaps are spread far more widely.
"""

import numpy as np

from dq_hb.stats import Floats

# How often a value is wrong, and the median gap of a wrong one (a factor of 1.5).
ERROR_RATE, _ERROR_GAP = 0.05, 0.4
# The median gap of right values, in spreads.
MEDIAN_GAP = 0.765


def right(gap: Floats, spread: Floats | float) -> Floats:
    """The density of right values at a gap."""
    density: Floats = 6 * np.sqrt(3) / np.pi / (3 + (gap / spread) ** 2) ** 2 / spread
    return (1 - ERROR_RATE) * density


def wrong(gap: Floats) -> Floats:
    """The density of wrong values at a gap."""
    density: Floats = _ERROR_GAP / 2 / (_ERROR_GAP + np.abs(gap)) ** 2
    return ERROR_RATE * density


def suspicion(gap: Floats, spread: Floats | float) -> Floats:
    """The probability that the value is wrong."""
    return 1 / (1 + right(gap, spread) / wrong(gap))
