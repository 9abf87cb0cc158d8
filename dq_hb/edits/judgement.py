"""What an edit concludes, as arrays: the raw material of a result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from dq_hb.edits.panel import Panel
from dq_hb.edits.table import Rows
from dq_hb.stats import Floats, Mask
from dq_hb.stats.groups import distinct

Reasons = NDArray[np.uint8]
Columns = dict[str, NDArray[Any]]
# From a grid of magnitudes and some units, the curves that bound those units, a row each.
Boundary = Callable[[Floats, Rows], Floats]

# Rounding in the arithmetic must not flag a value that lies on its bound.
ON_BOUND = 1e-11
_ROUNDING = 1e-14


class Reason(IntEnum):
    """Why a unit was flagged (below `MISSING`) or excluded (from `MISSING` on)."""

    ACCEPTED = 0
    LOW = auto()
    HIGH = auto()
    FELL_TO_ZERO = auto()
    ROSE_FROM_ZERO = auto()
    CHANGED_SIGN = auto()
    STRATUM_SHIFT = auto()
    REPEATED = auto()
    BROKEN_RULE = auto()
    OUTLIER = auto()
    INFINITE = auto()
    UNEXPECTED = auto()
    NO_RESPONSE = auto()
    BLANK = auto()
    NEWCOMER = auto()
    LARGE_CHANGE = auto()
    MISSING = auto()
    NO_BASELINE = auto()
    NEW_UNIT = auto()
    NEGATIVE = auto()
    BOTH_ZERO = auto()
    ZERO = auto()
    TOO_FEW_UNITS = auto()
    SMALL_STRATUM = auto()
    SINGULAR = auto()
    OUT_OF_SCOPE = auto()
    ABSENT = auto()

    @property
    def status(self) -> str:
        return "excluded" if self >= Reason.MISSING else "flagged" if self else "accepted"


REASON_NAMES = pl.Series([reason.name.lower() if reason else None for reason in Reason])


@dataclass(frozen=True)
class Judgement:
    """An edit's verdicts. The costly parts are functions, called only when someone asks.

    Attributes:
        reasons: A `Reason` for each unit.
        columns: For some rows: value, reference, expected, lower, upper, score, and the edit's own.
        bounds: The fitted bounds, a row per stratum.
        notes: Sentences on anything that the edit did differently for this data.
        boundary: The lowest and highest accepted ratios.
        failure: Why the table as a whole fails, for edits that do not judge single units.
        scores: Just value, expected, score and any suspicion, if those come cheaper than `columns`.
        reference_name: What the reference is, if not what the edit usually calls it.
        symmetric_boundary: The boundary on HB's symmetric scale.
        suspects: For an edit of several columns, which it blames in some rows: a row per subject.
            Its `columns` then have `field`, the one that their figures are of, and `fields`.
    """

    reasons: Reasons
    columns: Callable[[Rows], Columns]
    bounds: Callable[[], pd.DataFrame] = pd.DataFrame
    notes: Callable[[], Sequence[str]] = tuple
    boundary: Boundary | None = None
    failure: str | None = None
    scores: Callable[[Rows], Columns] | None = None
    reference_name: str | None = None
    symmetric_boundary: Boundary | None = None
    suspects: Callable[[Rows], Mask] | None = None


def screen(value: Floats) -> Reasons:
    """Set aside missing values and flag infinite ones, as every edit does."""
    reasons = np.zeros(value.size, np.uint8)
    odd = np.flatnonzero(~np.isfinite(value))
    reasons[odd] = np.where(np.isnan(value[odd]), Reason.MISSING, Reason.INFINITE)
    return reasons


def mark(reasons: Reasons, rows: NDArray[Any] | slice, reason: Reason) -> None:
    """Give a reason to those of the rows that have none yet."""
    chosen = reasons[rows]
    chosen[chosen == 0] = reason
    reasons[rows] = chosen


def judge_limits(
    panel: Panel,
    reasons: Reasons,
    value: Floats,
    lower: Floats,
    upper: Floats,
    *,
    exact: bool = False,
) -> Callable[[Rows], Columns]:
    """Flag values outside their limits, and give the columns that say by how much.

    The score is 1 on a limit, plus the amount beyond it as a multiple of the mean absolute value.
    Limits are `exact` if no arithmetic went into them.
    """
    slack = 0 if exact else _ROUNDING * np.abs(value)
    mark(reasons, value + slack < lower, Reason.LOW)
    mark(reasons, value - slack > upper, Reason.HIGH)

    def mean_size() -> float:
        sizes = np.abs(value[np.isfinite(value)])
        return float(sizes.mean()) if sizes.size else 0

    scale = cache(lambda: panel.overall("mean size", mean_size) or 1)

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


def name_zeros(reasons: Reasons, value: Floats, reference: Floats) -> None:
    """Say so where a flag comes from a move to or from zero."""
    reasons[(reasons == Reason.LOW.value) & (value == 0)] = Reason.FELL_TO_ZERO
    reasons[(reasons == Reason.HIGH.value) & (reference == 0)] = Reason.ROSE_FROM_ZERO


def named_sets(marks: Mask, names: Sequence[str], separator: str) -> NDArray[Any]:
    """For each column of marks, the names of its marked rows as one text, or None."""
    patterns, codes = distinct(marks)
    texts = [separator.join(compress(names, pattern)) or None for pattern in patterns.T]
    return np.array(texts, object)[codes]
