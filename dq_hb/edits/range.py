"""The range edit."""

from typing import Any, ClassVar

import numpy as np
from pydantic import FiniteFloat

from dq_hb.data.panel import Panel
from dq_hb.data.table import nearest_float32
from dq_hb.engine.edit import ColumnEdit
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.limits import judge_limits
from dq_hb.engine.reasons import screen


class Range(ColumnEdit):
    """Flag values outside fixed limits. A value on a limit is accepted.

    Attributes:
        column: The column to judge.
        min: The least value that passes. Give this, `max` or both.
        max: The greatest value that passes.

    Examples:
        >>> import pandas as pd
        >>> from dq_hb import Range
        >>> table = pd.DataFrame({"hours": [40, 168, 400, -8]})
        >>> Range("hours", min=0, max=168).run(table).flags.reason.to_dict()
        {2: 'high', 3: 'low'}
    """

    kind: ClassVar[str] = "range"

    min: FiniteFloat | None = None
    max: FiniteFloat | None = None

    def model_post_init(self, context: Any, /) -> None:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        check_limits(self.min, self.max)

    def describe(self) -> str:
        return f"{self.column} must be {describe_limits(self.min, self.max)}"

    def judge(self, panel: Panel) -> Judgement:
        value = panel.values(self.column)
        reasons = screen(value)
        low, high = limits_as_numbers(self.min, self.max)
        if panel.table.is_float32(self.column):
            low, high = nearest_float32(np.array([low, high]))
        lower = np.broadcast_to(low, value.shape)
        upper = np.broadcast_to(high, value.shape)
        return Judgement(reasons, judge_limits(panel, reasons, value, lower, upper, rounding=0))


def check_limits(low: float | None, high: float | None) -> None:
    """Refuse limits that no value could meet."""
    if low is not None and high is not None and low > high:
        raise ValueError(f"min ({low:g}) is above max ({high:g})")


def limits_as_numbers(low: float | None, high: float | None) -> tuple[float, float]:
    """Both limits, with an open side infinite."""
    lower = -np.inf if low is None else low
    upper = np.inf if high is None else high
    return lower, upper


def describe_limits(low: float | None, high: float | None) -> str:
    """The limits in words, to follow "must be"."""
    if low is None:
        return f"at most {high:,.12g}"
    if high is None:
        return f"at least {low:,.12g}"
    return f"between {low:,.12g} and {high:,.12g}"
