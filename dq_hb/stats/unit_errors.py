"""Values reported in the wrong unit of measure."""

import numpy as np

from dq_hb.stats import Floats, Ints, Mask

# Powers of ten that come from dollars for thousands, cents for dollars or a slipped digit.
_POWERS = (1, 2, 3, 6)
# How near the repaired value must come to the expected one. Tenfold changes also happen for
# real, so they need a closer fit.
_NEAR = np.log10(2)
_NEAR_TENFOLD = np.log10(1.25)
# A smaller gap that lasts for periods is more often a unit that has really grown or shrunk.
_LEAST_LASTING_POWER = 3


def probable_factor(value: Floats, expected: Floats) -> Floats:
    """The power of ten that separates each value from its expected one, or NaN if none does."""
    gap = np.log10(value / expected)
    power = np.round(gap)
    near = np.abs(gap - power) <= np.where(np.abs(power) == 1, _NEAR_TENFOLD, _NEAR)
    factor = np.full(value.shape, np.nan)
    rows = np.flatnonzero(near & (power != 0))
    rows = rows[np.equal.outer(_POWERS, np.abs(power[rows])).any(axis=0)]
    factor[rows] = 10.0 ** power[rows]
    return factor


def came_at_once(factor: Floats, reports: Floats, unreviewed: Ints) -> Mask:
    """Whether each unit's own reports bear out a unit error, which comes in a single step.

    The step is into this period or, for a thousandfold error, into the run of unreviewed periods
    before it. A unit with no earlier report of the same sign has nothing to say against one.

    Args:
        factor: Each unit's `probable_factor`.
        reports: A row for this period and each one before it, and a column per unit.
        unreviewed: For how many periods before this one each unit has been flagged.
    """
    with np.errstate(all="ignore"):
        power = np.round(np.log10(factor))
        steps = np.round(np.log10(reports[:-1] / reports[1:]))
        # The latest step is from the last report that was not zero, blank or of the other sign.
        to_now = np.round(np.log10(reports[0] / reports[1:]))
    units = np.arange(factor.size)
    latest = to_now[np.isfinite(to_now).argmax(axis=0), units]
    first = steps[np.minimum(unreviewed, len(steps) - 1), units]
    # A run that is older than the reports at hand may have begun with such a step.
    began_so = (first == power) | (unreviewed == len(steps))
    lasts = began_so & (latest == 0) & (np.abs(power) >= _LEAST_LASTING_POWER)
    borne_out: Mask = ~np.isfinite(latest) | (latest == power) | lasts
    return borne_out
