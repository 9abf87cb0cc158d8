"""Limits that are fitted to one column of numbers, in many groups at once."""

from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.cluster import rank_ratios
from dq_hb.stats.groups import Groups, QuantileMethod
from dq_hb.stats.hb import TIE_FLOOR

_SIGMAS_PER_MAD = 1.4826


class Fences(NamedTuple):
    """Each field has an entry per group. A fence lies some spreads beyond its post."""

    units: Ints
    median: Floats
    lower_post: Floats
    upper_post: Floats
    lower_spread: Floats
    upper_spread: Floats
    far_cluster: Mask

    def limits(self, below: float, above: float) -> tuple[Floats, Floats]:
        return (
            self.lower_post - below * self.lower_spread,
            self.upper_post + above * self.upper_spread,
        )


def quartiles(values: Floats, groups: Groups, a: float, method: QuantileMethod) -> Fences:
    """The median, and its distances from the quartiles."""
    ranked = groups.rank(values.__getitem__)
    lower, median, upper = (ranked.quantile(p, method) for p in (0.25, 0.5, 0.75))
    least = np.abs(a * median)
    spreads = np.maximum(median - lower, least), np.maximum(upper - median, least)
    return Fences(ranked.counts, median, median, median, *spreads, np.zeros(groups.count, bool))


def sigma_gap(
    values: Floats, groups: Groups, beta: float, start: float, *, main_only: bool
) -> Fences:
    """The last values before a gap of over beta sigma, going each way from the `start` quantile.

    With `main_only` the values are positive ratios, and any far cluster of them is left out.
    """
    units, cluster, ranked = rank_ratios(values.__getitem__, groups, robust=main_only)
    median = ranked.quantile(0.5)
    kept = cluster.confine(values.__getitem__, values.__getitem__, groups)
    deviations = groups.rank(lambda rows: np.abs(kept(rows) - groups.each(median, rows)))
    sigma = _SIGMAS_PER_MAD * deviations.quantile(0.5)
    # With most values alike, any other would lie past a gap.
    sigma = np.where(sigma > 1e-12 * np.abs(median), sigma, TIE_FLOOR * np.abs(median))

    counts = ranked.counts
    group = np.arange(groups.count).repeat(counts)
    rank = np.arange(group.size) - (counts.cumsum() - counts)[group]
    wide = np.flatnonzero(np.diff(ranked.joined()) > beta * sigma[group[:-1]])
    wide = wide[group[wide] == group[wide + 1]]
    group, rank = group[wide], rank[wide]  # each gap lies above the value of this rank
    first = np.clip(np.floor(start * (counts + 1)) - 1, 0, None)[group]
    lowest, highest = np.zeros_like(counts), counts - 1
    above, below = rank >= first, rank + 1 <= counts[group] - 1 - first
    np.minimum.at(highest, group[above], rank[above])
    np.maximum.at(lowest, group[below], rank[below] + 1)
    posts = ranked.at(lowest), ranked.at(highest)
    return Fences(units, median, *posts, sigma, sigma, cluster.has_far)
