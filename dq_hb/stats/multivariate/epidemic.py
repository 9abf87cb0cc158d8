"""The epidemic algorithm: outliers are infected late, or never.

Distances are worked out a block at a time and never kept, so memory grows only with the units.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import by_blocks
from dq_hb.stats.multivariate.weighted import quantile, quantiles

Shape = Literal["root", "linear", "power"]
_AT_REACH, _IDLE_STEPS, _CERTAIN = 0.01, 5, 1e100


class Course(NamedTuple):
    """For each unit: when it was infected (0 for never), and how late, which also breaks ties."""

    times: Floats
    lateness: Floats


def standardised(x: Floats, w: Floats) -> Floats:
    z = x - quantiles(x, w)
    for q in (0.5, 0.9):
        if (scales := quantiles(np.abs(z), w, q)).all():
            return z / scales
    return z


class _Points:
    """The different points among the units. Units that coincide must tie exactly."""

    def __init__(self, z: Floats) -> None:
        points, self.codes = np.unique(
            np.where(np.isnan(z), np.inf, z), axis=0, return_inverse=True
        )
        self.known = np.isfinite(points).astype(float)
        self.values, self.complete = np.where(self.known, points, 0), bool(self.known.all())
        self.squares = self.values**2

    def reduce(self, work: Callable[[Floats], Floats], rows: Ints, others: Ints) -> Floats:
        """`work` on the distances from each block of rows to the others. NaN if none is shared."""
        known, values, squares = self.known[others].T, self.values[others].T, self.squares[others].T
        lengths = squares.sum(axis=0)

        def block(part: slice) -> Floats:
            own = rows[part]
            if self.complete:
                sizes = self.squares[own].sum(axis=1)[:, None] + lengths
            else:
                sizes = self.squares[own] @ known + self.known[own] @ squares
            distances = sizes - 2 * self.values[own] @ values
            distances *= distances > 1e-13 * sizes  # what is left of zero after cancelling
            if not self.complete:
                distances *= len(known) / (self.known[own] @ known)
            return work(np.sqrt(distances, out=distances))

        return np.concatenate(by_blocks(block, rows.size, width=max(others.size // 2, 1)))


def _start(points: _Points, w: Floats) -> tuple[int, float]:
    """The unit with the least mean distance to the others, and the reach of the infection."""
    masses, p = np.bincount(points.codes, w), points.known.shape[1]
    present = np.flatnonzero(masses)

    def survey(distances: Floats) -> Floats:
        shared = ~np.isnan(distances)
        nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
        sums = np.where(shared, distances, 0) @ masses[present], shared @ masses[present]
        return np.column_stack([*sums, nearest])

    found = np.full((masses.size, 3), np.inf)
    found[present] = points.reduce(survey, present, present)
    totals, weights, nearest = found[points.codes].T
    eligible = (w > 0) & (2 * points.known[points.codes].sum(axis=1) >= p)
    reach = min(nearest[np.isfinite(nearest)].max(initial=0), 2 * np.sqrt(p))
    return int(np.argmin(np.where(eligible, totals / (weights - w), np.inf))), reach


def spread(
    z: Floats, w: Floats, shape: Shape, *, probes: int = 0, like_modi: bool = False
) -> Course:
    """Run the epidemic. The last `probes` units can catch it, but take no other part."""
    points, (units, p) = _Points(z), z.shape
    real = np.arange(units) < units - probes
    w = w / w[real].mean()
    first, reach = _start(points, w * real)

    def hazard(sources: Floats, distances: Floats) -> Floats:
        """Minus the logarithm of the chance to escape all of the sources."""
        share = np.fmin(distances / reach, np.inf)
        if shape == "power":
            chance = (1 + (_AT_REACH ** (-1 / p) - 1) * share) ** -p
            chance *= (share <= 1) | (like_modi and reach >= 1)
        else:
            chance = np.maximum(1 - share, 0) ** (1 / p if shape == "root" else 1)
        exposure: Floats = np.minimum(-np.log(1 - chance), _CERTAIN) @ sources
        return exposure

    (times, lateness), exposure = np.zeros((2, units)), np.zeros(len(points.known))
    newly, time, idle = np.array([first]), 1, 0
    times[first] = time
    while not times[real].all() and idle <= _IDLE_STEPS:
        healthy = np.flatnonzero(times == 0)
        sources = np.bincount(points.codes[newly], (w * real)[newly], exposure.size)
        if (sick := np.flatnonzero(sources)).size:
            exposed = np.unique(points.codes[healthy])
            exposure[exposed] += points.reduce(
                partial(hazard, sources[sick].astype(float)), exposed, sick
            )
        time += 1
        own = exposure[points.codes[healthy]] * w[healthy]
        newly = healthy[_most_exposed(own, real[healthy], like_modi)]
        times[newly], lateness[healthy] = time, time + 1 / (1 + own)
        idle = 0 if real[newly].any() else idle + 1
    if (never := np.flatnonzero(times == 0)).size:
        infected = np.unique(points.codes[real & (times > 0)])
        apart = points.reduce(lambda d: np.fmin.reduce(d, axis=1), points.codes[never], infected)
        lateness[never] = time + 1 + np.nan_to_num(apart / reach, nan=1)
    return Course(times, lateness)


def _most_exposed(hazards: Floats, real: Mask, like_modi: bool) -> Mask:
    """As many units as are expected to catch it, and any probe that is as exposed as they are."""
    chances = 1 - np.exp(-hazards)
    expected = chances[real].sum()
    count = round(expected if expected >= 0.5 else (1 - np.exp(-5 * hazards[real])).sum())
    if like_modi:
        from scipy.stats import rankdata

        return np.asarray(rankdata(chances) >= chances.size - count)
    # The most exposed one always catches it, so that one thin spot does not end the epidemic.
    return np.asarray((hazards >= np.sort(hazards[real])[-max(count, 1)]) & (hazards > 0))


def late(times: Floats, w: Floats) -> float:
    """The time from which modi takes an infection for late. It counts the uninfected as time 0."""
    median = quantile(times, w, 0.5)
    spread = quantile(np.abs(times - median), w, 0.5) or median
    return float(min(median + 3 * spread, times.max()))
