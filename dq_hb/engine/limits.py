"""Judging values by a lower and an upper limit for each unit."""

from collections.abc import Callable
from functools import cache

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.engine.judgement import Boundary, Columns
from dq_hb.engine.reasons import Reason, Reasons, mark
from dq_hb.stats import Floats

# A limit that was calculated may be off by this share of the value.
ROUNDING = 1e-14
# What `Panel.overall` calls the mean absolute value of the column.
MEAN_SIZE = "mean size"


def judge_limits(
    panel: Panel,
    reasons: Reasons,
    value: Floats,
    lower: Floats,
    upper: Floats,
    *,
    rounding: float = ROUNDING,
) -> Callable[[Rows], Columns]:
    """Flag values outside their limits, and give the columns that say by how much.

    The score is 1 on a limit, plus the amount beyond it as a multiple of the mean absolute value.
    `rounding` is the share of the value by which a limit may be off: 0 if it was not calculated.
    """
    slack = rounding * np.abs(value) if rounding else 0
    mark(reasons, value + slack < lower, Reason.LOW)
    mark(reasons, value - slack > upper, Reason.HIGH)

    def mean_size() -> float:
        sizes = np.abs(value[np.isfinite(value)])
        return float(sizes.mean()) if sizes.size else 0

    scale = cache(lambda: panel.overall(MEAN_SIZE, mean_size) or 1)

    def columns(rows: Rows) -> Columns:
        beyond = np.maximum(lower[rows] - value[rows], value[rows] - upper[rows])
        return {
            "value": value[rows],
            "reference": np.full(beyond.shape, np.nan),
            "expected": np.clip(value[rows], lower[rows], upper[rows]),
            "lower": lower[rows],
            "upper": upper[rows],
            "score": np.maximum(1 + beyond / scale(), 0),
        }

    return columns


def level_lines(*ratios: float) -> Boundary:
    """The boundary of an edit whose limits on the ratio take no account of size."""
    return lambda magnitude, _: np.outer(ratios, np.ones_like(magnitude))
