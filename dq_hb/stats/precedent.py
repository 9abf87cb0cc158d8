"""Limits for a period's overall figures, learned from what earlier periods did."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats
from dq_hb.stats.forecast import mean_of_known

# With fewer precedents than this, limits are wider, and the worst of them is not passed over.
ENOUGH = 6
# How far a median or a total may always be from the expected one, with few precedents and many.
_FIRST_LEEWAY = np.log(1.6)
_LEAST_LEEWAY = np.log(1.3)
# A change may miss its forecast by this many times the worst usual miss.
_MISS_MARGIN = 1.5
# With no precedent at all, the least limit on a share is raised by this factor.
_FIRST_SHARE_FACTOR = 1.6
# The seasons to try when none is given: quarters, days of the week, months and weeks.
_COMMON_SEASONS = (4, 7, 12, 52)


class Movement(NamedTuple):
    """A change in level, the one that was expected, and the gap that is allowed, all in logs."""

    change: float
    expected: float
    leeway: float

    @property
    def excess(self) -> float:
        """Above 1 if the change is too far from the expected one."""
        return abs(self.change - self.expected) / self.leeway


def worst_usual(precedents: Floats) -> float:
    """The largest precedent, or of many the second largest, as one may have been an accident."""
    known = np.sort(precedents[~np.isnan(precedents)])
    if not known.size:
        return 0.0
    return float(known[-2] if known.size >= ENOUGH else known[-1])


def share_limit(least: float, precedents: Mapping[int, float], season: int | None) -> float:
    """The largest share to accept: twice the usual worst, and at least `least`.

    `precedents` are the same share in earlier periods, by lag. Last year's always counts, because
    a sample that is renewed once a year is no accident.
    """
    usual = worst_usual(np.array([*precedents.values()], float))
    if season and season in precedents:
        usual = max(usual, precedents[season])
    if not precedents:
        least *= _FIRST_SHARE_FACTOR
    halfway_to_all = (1 + usual) / 2
    return min(max(least, 2 * usual), halfway_to_all)


def movement(levels: Floats, span: int, season: int | None) -> Movement:
    """The change over the last `span` periods, beside the best forecast of it.

    `levels` are logs by lag, the current one first, with NaN for a period that is not at hand.
    """
    changes = levels[:-span] - levels[span:]
    earlier = changes[1:][~np.isnan(changes[1:])]
    trend = np.full(changes.size, np.median(earlier) if earlier.size >= ENOUGH else 0.0)
    forecasts = [trend]
    seasons = (season,) if season else _COMMON_SEASONS
    for length in seasons:
        seasonal = _same_season(changes, length)
        tried = np.count_nonzero(~np.isnan(changes - seasonal)[1:])
        if not np.isnan(seasonal[0]) and (season or tried >= ENOUGH):
            forecasts.append(seasonal)
    candidates = [
        Movement(changes[0], expected[0], _leeway(misses=(changes - expected)[1:]))
        for expected in forecasts
    ]
    return min(candidates, key=lambda candidate: (candidate.leeway, candidate.excess))


def _same_season(changes: Floats, season: int) -> Floats:
    """For each change, the mean of those a year and two years before it that are known."""
    padded = np.append(changes, np.full(2 * season, np.nan))
    return mean_of_known(padded[season:-season], padded[2 * season :])


def _leeway(misses: Floats) -> float:
    """How far from a forecast a change may be, given how far the earlier ones were."""
    enough = np.count_nonzero(~np.isnan(misses)) >= ENOUGH
    least = _LEAST_LEEWAY if enough else _FIRST_LEEWAY
    return float(max(least, _MISS_MARGIN * worst_usual(np.abs(misses))))
