"""The range edit."""

from typing import Any, ClassVar

import numpy as np
from pydantic import FiniteFloat

from dq_hb.data.panel import Panel
from dq_hb.engine.edit import ColumnEdit
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.limits import judge_limits
from dq_hb.engine.reasons import screen


class Range(ColumnEdit):
    """Flag values outside fixed limits. A value on a limit is accepted."""

    kind: ClassVar[str] = "range"

    min: FiniteFloat | None = None
    max: FiniteFloat | None = None

    def model_post_init(self, context: Any, /) -> None:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        limits(self.min, self.max)

    def describe(self) -> str:
        return f"{self.column} must be {describe_limits(self.min, self.max)}"

    def judge(self, panel: Panel) -> Judgement:
        value = panel.values(self.column)
        reasons = screen(value)
        lower, upper = (np.broadcast_to(x, value.shape) for x in limits(self.min, self.max))
        return Judgement(reasons, judge_limits(panel, reasons, value, lower, upper, exact=True))


def limits(low: float | None, high: float | None) -> tuple[float, float]:
    """Both limits as numbers, with an open side infinite."""
    low, high = -np.inf if low is None else low, np.inf if high is None else high
    if low > high:
        raise ValueError(f"min ({low:g}) is above max ({high:g})")
    return low, high


def describe_limits(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return f"at most {high:,.12g}" if low is None else f"at least {low:,.12g}"
    return f"between {low:,.12g} and {high:,.12g}"
