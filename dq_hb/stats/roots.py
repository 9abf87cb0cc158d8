"""Where each of many functions first crosses zero, in few calls.

SciPy's elementwise solvers take the same steps, but on a survey of ordinary size their import and
their book-keeping cost many times the arithmetic.
"""

from collections.abc import Callable

import numpy as np

from dq_hb.stats import Floats, Ints

# From some points, and which of the functions each is for, the values there.
Functions = Callable[[Floats, Ints], Floats]

# The search widens by this factor at each step, and ends this near to the crossing.
_GROWTH = 1.5
_TOLERANCE = 1e-13
_RELATIVE_TOLERANCE = 4 * np.finfo(float).eps
_MOST_STEPS = 100


def first_crossings(functions: Functions, first_step: Floats) -> Floats:
    """Going up from 0 in growing steps, where each function changes its sign, or else NaN."""
    which = np.arange(first_step.size)
    ends = np.zeros((2, which.size))
    values = np.full(ends.shape, np.nan)
    values[1] = functions(ends[1], which)
    for step in range(_MOST_STEPS):
        if not which.size:
            break
        point = first_step[which] * _GROWTH**step
        before, value = values[1, which], functions(point, which)
        ends[:, which] = ends[1, which], point
        values[:, which] = before, value
        which = which[before * value > 0]
    return _narrow_down(functions, ends, values)


def _narrow_down(functions: Functions, ends: Floats, values: Floats) -> Floats:
    """The root between each pair of ends whose values differ in sign.

    The method is Chandrupatla's (Advances in Engineering Software 28, 1997).
    """
    roots = np.full(ends.shape[1], np.nan)
    which = np.flatnonzero(values[0] * values[1] <= 0)
    # Each of these has a row of points and a row of their values.
    latest, opposite = np.stack([ends, values], axis=1)[:, :, which]
    share = np.full(which.size, 0.5)  # of the way from the latest point to the opposite one
    for _ in range(_MOST_STEPS):
        best, miss = np.where(np.abs(latest[1]) < np.abs(opposite[1]), latest, opposite)
        roots[which] = best
        margin = (_TOLERANCE + _RELATIVE_TOLERANCE * best) / np.abs(opposite[0] - latest[0]) / 2
        going = np.flatnonzero((margin < 0.5) & (miss != 0))
        if not going.size:
            break
        which, latest, opposite = which[going], latest[:, going], opposite[:, going]
        share = np.minimum(np.maximum(share, margin), 1 - margin)[going]

        point = latest[0] + share * (opposite[0] - latest[0])
        new = np.array([point, functions(point, which)])
        same_side = (new[1] > 0) == (latest[1] > 0)
        dropped, opposite = np.where(same_side, [latest, opposite], [opposite, latest])
        latest = new
        share = _next_share(latest, opposite, dropped)
    return roots


def _next_share(latest: Floats, opposite: Floats, dropped: Floats) -> Floats:
    """Inverse quadratic interpolation where the three points allow it, and elsewhere a half."""
    with np.errstate(all="ignore"):
        across, height = (latest - opposite) / (dropped - opposite)
        is_smooth = (height**2 < across) & ((1 - height) ** 2 < 1 - across)
        near, far, old = latest[1], opposite[1], dropped[1]
        share = near / (far - old) * (old / (far - near) - (1 - 1 / across) * far / (old - near))
    return np.where(is_smooth, share, 0.5)
