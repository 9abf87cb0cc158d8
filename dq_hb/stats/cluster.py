"""The main cluster of each group's ratios.

When many units make the same mistake, such as dollars for thousands, their ratios form a cluster of
their own. Quantiles of all the ratios then reach into it, and bounds made from those flag nothing.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import ByBlock, Groups, Ranked, Sorted

# A gap spans at least this factor, and this many interquartile ranges of the main cluster's logs.
_GAP_FACTOR = 3
_GAP_RANGES = 4
# A far cluster has at least this share and number of units. Quantiles withstand fewer outliers.
_FAR_SHARE = 0.1
_FAR_UNITS = 3
# Gaps are looked for between order statistics that part a group into this many equal steps.
_STEPS = 40
_MEDIAN_STEP = _STEPS // 2

R = TypeVar("R", bound=Ranked)


class Cluster(NamedTuple):
    """For each group: whether a far cluster was found, and the ratios that bound the main one."""

    has_far: Mask
    lowest: Floats
    highest: Floats

    @classmethod
    def of_all(cls, groups: int = 1) -> "Cluster":
        """The cluster that takes in every ratio."""
        return cls(np.zeros(groups, bool), np.zeros(groups), np.full(groups, np.inf))

    def contains(self, ratios: Floats, groups: Groups, rows: slice = slice(None)) -> Mask:
        """Whether the ratio of each of the rows is in its group's main cluster."""
        lowest = groups.per_row(self.lowest, rows)
        highest = groups.per_row(self.highest, rows)
        return (ratios >= lowest) & (ratios <= highest)

    def confine(self, values: ByBlock, ratios: ByBlock, groups: Groups) -> ByBlock:
        """The values, with NaN for each unit whose ratio is outside its group's main cluster."""
        if not self.has_far.any():
            return values

        def confined(rows: slice) -> Floats:
            return np.where(self.contains(ratios(rows), groups, rows), values(rows), np.nan)

        return confined


class RankedCluster(NamedTuple, Generic[R]):
    """Each group's count of ratios in any cluster, its main cluster, and the ratios in that."""

    units: Ints
    cluster: Cluster
    ratios: R


def rank_main_cluster(rank: Callable[[Cluster], R], *, robust: bool) -> RankedCluster[R]:
    """Find each group's main cluster, and rank its ratios.

    `rank` ranks the ratios within a cluster. Unless `robust`, every ratio is in the main one.
    """
    ratios = rank(Cluster.of_all())
    units = ratios.counts
    cluster = main_cluster(ratios) if robust else Cluster.of_all(units.size)
    if cluster.has_far.any():
        ratios = rank(cluster)
    return RankedCluster(units, cluster, ratios)


def rank_ratios(ratios: ByBlock, groups: Groups, *, robust: bool) -> RankedCluster[Sorted]:
    """`rank_main_cluster` for ratios that are in memory."""
    return rank_main_cluster(
        lambda cluster: groups.rank(cluster.confine(ratios, ratios, groups)), robust=robust
    )


def main_cluster(ratios: Ranked) -> Cluster:
    """Cut each group of positive ratios at the gaps nearest its median, if many lie past one."""
    units = ratios.counts
    least_far = np.maximum(np.ceil(_FAR_SHARE * units), _FAR_UNITS)
    # Three order statistics are enough to show that most data have no far cluster.
    low, median, high = ratios.at(np.array([least_far - 1, (units - 1) // 2, units - least_far]))
    if not ((high > median * _GAP_FACTOR) | (median > low * _GAP_FACTOR)).any():
        return Cluster.of_all(units.size)

    # These two have a row per order statistic and a column per group.
    ranks = np.arange(_STEPS + 1)[:, None] * (units - 1) // _STEPS
    logs = np.log(ratios.at(ranks))
    group = np.arange(units.size)
    first, last = _ends_of_main_cluster(logs)
    before = np.maximum(first - 1, 0)
    after = np.minimum(last + 1, _STEPS)

    units_below = np.where(first > 0, ranks[before, group] + 1, 0)
    units_above = np.where(last < _STEPS, units - ranks[after, group], 0)
    many_are_far = np.maximum(units_below, units_above) >= least_far
    has_far = many_are_far & (units_below + units_above <= units / 2)
    # Each cut is halfway across its gap.
    lowest = np.exp((logs[before, group] + logs[first, group]) / 2)
    highest = np.exp((logs[last, group] + logs[after, group]) / 2)
    return Cluster(
        has_far,
        lowest=np.where(has_far & (units_below > 0), lowest, 0),
        highest=np.where(has_far & (units_above > 0), highest, np.inf),
    )


def _ends_of_main_cluster(logs: Floats) -> tuple[Ints, Ints]:
    """The first and last of each group's order statistics that are in its main cluster."""
    group = np.arange(logs.shape[1])
    steps = np.diff(logs, axis=0)
    wide = steps > np.log(_GAP_FACTOR)
    # A first cut gives the cluster's spread, which a true gap must also dwarf.
    first, last = _between_gaps(wide)
    quarter = (last - first) // 4
    interquartile = logs[last - quarter, group] - logs[first + quarter, group]
    return _between_gaps(wide & (steps > _GAP_RANGES * interquartile))


def _between_gaps(gaps: Mask) -> tuple[Ints, Ints]:
    """The first and last order statistic that no gap parts from the median, in each group."""
    step = np.arange(_STEPS)[:, None]
    first = np.where(gaps, step + 1, 0)[:_MEDIAN_STEP].max(axis=0)
    last = np.where(gaps, step, _STEPS)[_MEDIAN_STEP:].min(axis=0)
    return first, last
