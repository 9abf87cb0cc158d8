"""The main cluster of each group's ratios.

When many units make the same mistake, such as dollars for thousands, their ratios form a cluster of
their own. Quantiles of all the ratios then reach into it, and bounds made from those flag nothing.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import Groups, Ranked, Sorted

# A gap spans at least this factor, and so many interquartile ranges of the main cluster's logs.
GAP_FACTOR, _GAP_RANGES = 3, 4
# Fewer units than these past a gap are plain outliers, which quantiles withstand.
_FAR_SHARE, _FAR_UNITS = 0.1, 3
# Gaps are looked for between order statistics that part a group into so many equal steps.
_STEPS = 40
_MIDDLE = _STEPS // 2

ByBlock = Callable[[slice], Floats]
R = TypeVar("R", bound=Ranked)


class Cluster(NamedTuple):
    """For each group: whether a far cluster was found, and the ratios that bound the main one."""

    has_far: Mask
    lowest: Floats
    highest: Floats

    @classmethod
    def of_all(cls, groups: int = 1) -> "Cluster":
        return cls(np.zeros(groups, bool), np.zeros(groups), np.full(groups, np.inf))

    def confine(self, values: ByBlock, ratios: ByBlock, groups: Groups) -> ByBlock:
        """The values, with NaN for each unit whose ratio is outside its group's main cluster."""
        if not self.has_far.any():
            return values

        def confined(rows: slice) -> Floats:
            ratio = ratios(rows)
            lowest, highest = groups.each(self.lowest, rows), groups.each(self.highest, rows)
            return np.where((ratio >= lowest) & (ratio <= highest), values(rows), np.nan)

        return confined


def rank_main_cluster(rank: Callable[[Cluster], R], *, robust: bool) -> tuple[Ints, Cluster, R]:
    """Each group's count of ratios, its main cluster, and the ranked ratios of that cluster.

    `rank` ranks the ratios within a cluster. Unless `robust`, every ratio is in the main one.
    """
    ratios = rank(Cluster.of_all())
    cluster = main_cluster(ratios) if robust else Cluster.of_all(ratios.counts.size)
    return ratios.counts, cluster, rank(cluster) if cluster.has_far.any() else ratios


def rank_ratios(ratios: ByBlock, groups: Groups, *, robust: bool) -> tuple[Ints, Cluster, Sorted]:
    """`rank_main_cluster` for ratios that are at hand."""
    return rank_main_cluster(
        lambda cluster: groups.rank(cluster.confine(ratios, ratios, groups)), robust=robust
    )


def main_cluster(ratios: Ranked) -> Cluster:
    """Cut each group of positive ratios at the gaps nearest its median, if many lie past one."""
    units = ratios.counts
    enough = np.maximum(np.ceil(_FAR_SHARE * units), _FAR_UNITS)
    # Three order statistics clear most data.
    low, median, high = ratios.at(np.array([enough - 1, (units - 1) // 2, units - enough]))
    if not ((high > median * GAP_FACTOR) | (median > low * GAP_FACTOR)).any():
        return Cluster.of_all(units.size)

    ranks = np.arange(_STEPS + 1)[:, None] * (units - 1) // _STEPS
    logs, group = np.log(ratios.at(ranks)), np.arange(units.size)
    steps = np.diff(logs, axis=0)
    gaps = steps > np.log(GAP_FACTOR)
    first, last = _between_gaps(gaps)
    quarter = (last - first) // 4
    interquartile = logs[last - quarter, group] - logs[first + quarter, group]
    first, last = _between_gaps(gaps & (steps > _GAP_RANGES * interquartile))

    before, after = np.maximum(first - 1, 0), np.minimum(last + 1, _STEPS)
    below = np.where(first > 0, ranks[before, group] + 1, 0)
    above = np.where(last < _STEPS, units - ranks[after, group], 0)
    has_far = (np.maximum(below, above) >= enough) & (below + above <= units / 2)
    # Each cut is halfway across its gap.
    lowest = np.exp((logs[before, group] + logs[first, group]) / 2)
    highest = np.exp((logs[last, group] + logs[after, group]) / 2)
    return Cluster(
        has_far,
        np.where(has_far & (below > 0), lowest, 0),
        np.where(has_far & (above > 0), highest, np.inf),
    )


def _between_gaps(gaps: Mask) -> tuple[Ints, Ints]:
    """The first and last order statistic that no gap parts from the median, in each group."""
    step = np.arange(_STEPS)[:, None]
    first = np.where(gaps, step + 1, 0)[:_MIDDLE].max(axis=0)
    last = np.where(gaps, step, _STEPS)[_MIDDLE:].min(axis=0)
    return first, last
