"""Find the figures whose counts are too small and too few to judge a delivery by."""

import numpy as np

from dq_hb.evaluation.widths import PastPeriods
from dq_hb.stats.groups import median

# Whole numbers are small counts if half of those above zero are at most this.
_SMALL_COUNT = 10
# The standard error of a median is this many median absolute deviations, over √n.
_MEDIAN_ERROR_IN_MADS = 1.86
# `Delivery` may stop a period whose typical change is 30% off. With a larger standard error than
# this in the log of that change, chance alone does so every few weeks of days.
_LARGEST_ERROR = np.log(1.3) / 3


def is_erratic_count(periods: PastPeriods, column: str) -> bool:
    """Whether a figure is small counts, whose typical change between periods is mostly chance."""
    errors = []
    counts = []
    for period in periods.trials:
        panel = periods.panel(period, [1], periods.guess.tables)
        [baseline] = panel.baselines([1])
        now, before = panel.values(column), baseline.values(column)
        both = (now > 0) & (before > 0)
        if both.any():
            changes = np.log(now[both] / before[both])
            scatter = median(np.abs(changes - median(changes)))
            errors.append(_MEDIAN_ERROR_IN_MADS * scatter / np.sqrt(changes.size))
            counts.append(now[both])
    if not counts:
        return False
    values = np.concatenate(counts)
    is_small_count = (values == np.round(values)).all() and median(values) <= _SMALL_COUNT
    return bool(is_small_count and np.median(errors) > _LARGEST_ERROR)
