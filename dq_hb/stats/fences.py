"""Limits that are fitted to one column of numbers, in many groups at once."""

from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.cluster import rank_ratios
from dq_hb.stats.groups import Groups, QuantileMethod, Sorted
from dq_hb.stats.hb import TIE_FLOOR

# The standard deviation of a normal variable, in median absolute deviations.
_SIGMAS_PER_MAD = 1.4826
# A sigma under this share of the median is only rounding.
_NEGLIGIBLE_SIGMA = 1e-12


class Fences(NamedTuple):
    """What a pair of limits is made from. Each field has an entry per group.

    Attributes:
        units: How many values the group has.
        median: The value to expect.
        lower_post: The value from which the lower limit is measured.
        upper_post: The value from which the upper limit is measured.
        lower_spread: The step in which the distance to the lower limit is counted.
        upper_spread: The step in which the distance to the upper limit is counted.
        far_cluster: Whether a far cluster of values was left out of the fit.
    """

    units: Ints
    median: Floats
    lower_post: Floats
    upper_post: Floats
    lower_spread: Floats
    upper_spread: Floats
    far_cluster: Mask

    def limits(self, below: float, above: float) -> tuple[Floats, Floats]:
        """The lower and upper limits, so many spreads beyond their posts."""
        return (
            self.lower_post - below * self.lower_spread,
            self.upper_post + above * self.upper_spread,
        )


def quartiles(values: Floats, groups: Groups, a: float, method: QuantileMethod) -> Fences:
    """Fences around the median, whose spreads are its distances from the quartiles.

    As in HB, `a` is the least spread, as a share of the median.
    """
    ranked = groups.rank_array(values)
    median = ranked.quantile(0.5, method)
    least_spread = np.abs(a * median)
    return Fences(
        units=ranked.counts,
        median=median,
        lower_post=median,
        upper_post=median,
        lower_spread=np.maximum(median - ranked.quantile(0.25, method), least_spread),
        upper_spread=np.maximum(ranked.quantile(0.75, method) - median, least_spread),
        far_cluster=np.zeros(groups.count, bool),
    )


def sigma_gap(
    values: Floats, groups: Groups, beta: float, start: float, *, main_only: bool
) -> Fences:
    """Fences at the first gaps of over `beta` sigmas, going each way from the `start` quantile.

    With `main_only` the values are positive ratios, and any far cluster of them is left out.
    """
    units, cluster, ranked = rank_ratios(lambda rows: values[rows], groups, robust=main_only)
    median = ranked.quantile(0.5)
    deviations = cluster.confine(
        lambda rows: np.abs(values[rows] - groups.per_row(median, rows)),
        lambda rows: values[rows],
        groups,
    )
    sigma = _SIGMAS_PER_MAD * groups.rank(deviations).quantile(0.5)
    # With most values alike, any other would lie past a gap.
    sigma = np.where(sigma > _NEGLIGIBLE_SIGMA * np.abs(median), sigma, TIE_FLOOR * np.abs(median))

    lowest, highest = _ranks_before_gaps(ranked, beta * sigma, start)
    return Fences(
        units=units,
        median=median,
        lower_post=ranked.at(lowest),
        upper_post=ranked.at(highest),
        lower_spread=sigma,
        upper_spread=sigma,
        far_cluster=cluster.has_far,
    )


def _ranks_before_gaps(ranked: Sorted, widest_step: Floats, start: float) -> tuple[Ints, Ints]:
    """Each group's lowest and highest rank that is reached without crossing a gap."""
    counts = ranked.counts
    group = np.arange(counts.size).repeat(counts)
    gaps = np.flatnonzero(np.diff(ranked.joined()) > widest_step[group[:-1]])
    gaps = gaps[group[gaps] == group[gaps + 1]]
    gap_group = group[gaps]
    rank_below_gap = gaps - (counts.cumsum() - counts)[gap_group]
    rank_above_gap = rank_below_gap + 1

    upward_start = np.clip(np.floor(start * (counts + 1)) - 1, 0, None)
    downward_start = counts - 1 - upward_start
    on_way_up = rank_below_gap >= upward_start[gap_group]
    on_way_down = rank_above_gap <= downward_start[gap_group]

    lowest = np.zeros_like(counts)
    highest = counts - 1
    np.maximum.at(lowest, gap_group[on_way_down], rank_above_gap[on_way_down])
    np.minimum.at(highest, gap_group[on_way_up], rank_below_gap[on_way_up])
    return lowest, highest
