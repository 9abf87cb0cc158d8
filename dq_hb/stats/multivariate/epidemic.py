"""The epidemic algorithm: outliers are infected late, or never.

Distances are worked out a block at a time and never kept, so memory grows only with the units.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, Self

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import by_blocks
from dq_hb.stats.multivariate.weighted import quantile, quantiles

Transmission = Literal["root", "linear", "power"]
# The time of infection of a unit that is not infected.
NEVER = 0
# With "power" transmission, the chance of infection from a source at the very reach.
_CHANCE_AT_REACH = 0.01
# The epidemic is over after so many steps that infect nobody.
_MOST_IDLE_STEPS = 5
# The hazard of a certain infection, which is kept finite so that it can be weighted and summed.
_CERTAIN = 1e100
# A squared distance below this share of its terms is what is left of zero after cancelling.
_ROUNDING = 1e-13


class Course(NamedTuple):
    """How an epidemic went.

    Attributes:
        times: The step at which each unit was infected, or `NEVER`.
        lateness: The times made finer. It breaks ties by exposure, and puts the uninfected last.
    """

    times: Floats
    lateness: Floats


def standardised(x: Floats, w: Floats) -> Floats:
    """Each variable less its median, over its median deviation or, if one is 0, the 90% one."""
    centred = x - quantiles(x, w)
    for level in (0.5, 0.9):
        scales = quantiles(np.abs(centred), w, level)
        if scales.all():
            return centred / scales
    return centred


@dataclass(frozen=True)
class _Points:
    """The different points among the units, so that units that coincide tie exactly.

    Attributes:
        codes: Each unit's point.
        known: A row per point, with 1 for each coordinate that it has.
        values: The coordinates, with 0 for a gap.
    """

    codes: Ints
    known: Floats
    values: Floats
    squares: Floats
    has_gaps: bool

    @classmethod
    def of(cls, z: Floats) -> Self:
        # NaNs never count as equal, but infinities do.
        points, codes = np.unique(np.where(np.isnan(z), np.inf, z), axis=0, return_inverse=True)
        known = np.isfinite(points)
        values = np.where(known, points, 0)
        return cls(codes, known.astype(float), values, values**2, has_gaps=not known.all())

    def summarise(self, summary: Callable[[Floats], Floats], points: Ints, others: Ints) -> Floats:
        """A summary of each point's distances to the others, NaN where two share no coordinate."""
        other_known = self.known[others].T
        other_values = self.values[others].T
        other_squares = self.squares[others].T
        other_lengths = other_squares.sum(axis=0)
        p = len(other_known)

        def summarise_block(block: slice) -> Floats:
            rows = points[block]
            if self.has_gaps:
                lengths = self.squares[rows] @ other_known + self.known[rows] @ other_squares
            else:
                lengths = self.squares[rows].sum(axis=1)[:, None] + other_lengths
            squared = lengths - 2 * self.values[rows] @ other_values
            squared[squared <= _ROUNDING * lengths] = 0
            if self.has_gaps:
                squared *= p / (self.known[rows] @ other_known)
            return summary(np.sqrt(squared, out=squared))

        width = max(others.size // 2, 1)
        return np.concatenate(by_blocks(summarise_block, points.size, width=width))


def _origin_and_reach(points: _Points, w: Floats) -> tuple[int, float]:
    """The unit with the least mean distance to the others, and how far the infection can jump."""
    p = points.known.shape[1]
    point_weights = np.bincount(points.codes, w)
    present = np.flatnonzero(point_weights)

    def sums_and_nearest(distances: Floats) -> Floats:
        comparable = ~np.isnan(distances)
        total_distance = np.where(comparable, distances, 0) @ point_weights[present]
        total_weight = comparable @ point_weights[present]
        nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
        return np.column_stack([total_distance, total_weight, nearest])

    by_point = np.full((point_weights.size, 3), np.inf)
    by_point[present] = points.summarise(sums_and_nearest, present, present)
    total_distance, total_weight, nearest = by_point[points.codes].T
    eligible = (w > 0) & (points.known[points.codes].sum(axis=1) >= p / 2)
    mean_distance = np.where(eligible, total_distance / (total_weight - w), np.inf)
    reach = min(nearest[np.isfinite(nearest)].max(initial=0), 2 * np.sqrt(p))
    return int(np.argmin(mean_distance)), reach


@dataclass(frozen=True)
class _Contagion:
    """How the chance of infection falls with distance."""

    transmission: Transmission
    reach: float
    p: int
    like_modi: bool

    def hazard(self, source_weights: Floats, distances: Floats) -> Floats:
        """Minus the logarithm of each point's chance to escape all of the sources."""
        # fmin puts a point that shares no coordinate with a source out of its reach.
        chance = self._chance(np.fmin(distances / self.reach, np.inf))
        hazard: Floats = np.minimum(-np.log(1 - chance), _CERTAIN) @ source_weights
        return hazard

    def _chance(self, share_of_reach: Floats) -> Floats:
        if self.transmission == "linear":
            return np.maximum(1 - share_of_reach, 0)
        if self.transmission == "root":
            return np.maximum(1 - share_of_reach, 0) ** (1 / self.p)
        steepness = _CHANCE_AT_REACH ** (-1 / self.p) - 1
        chance: Floats = (1 + steepness * share_of_reach) ** -self.p
        # modi cuts the chance off at the reach only if that is under 1.
        if not self.like_modi or self.reach < 1:
            chance[share_of_reach > 1] = 0
        return chance


def simulate(
    z: Floats, w: Floats, transmission: Transmission, *, probes: int = 0, like_modi: bool = False
) -> Course:
    """Run the epidemic. The last `probes` units can catch it, but take no other part."""
    points = _Points.of(z)
    units, p = z.shape
    is_real = np.arange(units) < units - probes
    w = w / w[is_real].mean()
    real_weights = np.where(is_real, w, 0)
    origin, reach = _origin_and_reach(points, real_weights)
    contagion = _Contagion(transmission, reach, p, like_modi)

    times = np.full(units, NEVER, float)
    lateness = np.zeros(units)
    exposure = np.zeros(len(points.known))
    time = 1
    times[origin] = time
    newly_infected = np.array([origin])
    idle_steps = 0
    while (times[is_real] == NEVER).any() and idle_steps <= _MOST_IDLE_STEPS:
        healthy = np.flatnonzero(times == NEVER)
        source_weights = np.bincount(points.codes[newly_infected], real_weights[newly_infected])
        sources = np.flatnonzero(source_weights)
        if sources.size:
            exposed = np.unique(points.codes[healthy])
            hazard = partial(contagion.hazard, source_weights[sources].astype(float))
            exposure[exposed] += points.summarise(hazard, exposed, sources)
        time += 1
        hazards = exposure[points.codes[healthy]] * w[healthy]
        newly_infected = healthy[_most_exposed(hazards, is_real[healthy], like_modi)]
        times[newly_infected] = time
        lateness[healthy] = time + 1 / (1 + hazards)
        idle_steps = 0 if is_real[newly_infected].any() else idle_steps + 1

    spared = np.flatnonzero(times == NEVER)
    if spared.size:
        infected = np.unique(points.codes[is_real & (times != NEVER)])
        nearest = points.summarise(partial(np.fmin.reduce, axis=1), points.codes[spared], infected)
        lateness[spared] = time + 1 + np.nan_to_num(nearest / reach, nan=1)
    return Course(times, lateness)


def _most_exposed(hazards: Floats, is_real: Mask, like_modi: bool) -> Mask:
    """As many units as are expected to catch it, and any probe that is as exposed as they are."""
    chances = 1 - np.exp(-hazards)
    expected = chances[is_real].sum()
    if expected < 0.5:  # that would round to nobody, so allow for several steps' exposure
        expected = (1 - np.exp(-_MOST_IDLE_STEPS * hazards[is_real])).sum()
    count = round(expected)
    if like_modi:
        from scipy.stats import rankdata

        return np.asarray(rankdata(chances) >= chances.size - count)
    # The most exposed one always catches it, so that one thin spot does not end the epidemic.
    least_hazard = np.sort(hazards[is_real])[-max(count, 1)]
    return np.asarray((hazards >= least_hazard) & (hazards > 0))


def modi_cutoff(times: Floats, w: Floats) -> float:
    """The time from which modi takes an infection for late. It counts the uninfected as time 0."""
    median = quantile(times, w, 0.5)
    deviation = quantile(np.abs(times - median), w, 0.5)
    if deviation == 0:
        deviation = median
    return float(min(median + 3 * deviation, times.max()))
