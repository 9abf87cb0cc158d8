"""The rolling range edit."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.data.history import claims_of
from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.engine.edit import ColumnEdit
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.limits import judge_limits, level_lines
from dq_hb.engine.reasons import Reason, mark, name_zeros, screen
from dq_hb.stats.levels import believed


class RollingRange(ColumnEdit):
    """Flag values far outside the unit's own minimum and maximum over earlier periods.

    Attributes:
        column: The column to judge.
        window: How many earlier periods to look at. Those that are given are used.
        tolerance: How far below its minimum or above its maximum a unit may go, as a share.
    """

    kind: ClassVar[str] = "rolling_range"

    window: int = Field(default=12, ge=1, le=1000)
    tolerance: float = Field(default=0.35, ge=0, allow_inf_nan=False)

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(range(1, self.window + 1))

    @property
    def reference_name(self) -> str:
        return "its own earlier range"

    def describe(self) -> str:
        return (
            f"{self.column} must be within {100 * self.tolerance:g}% of the unit's own minimum "
            f"and maximum over the last {self.window} periods"
        )

    def judge(self, panel: Panel) -> Judgement:
        value = panel.values(self.column)
        least, most = np.full((2, len(panel)), np.nan)
        new = np.ones(len(panel), bool)
        baselines = panel.baselines(self.lags)
        if baselines:
            earlier = believed(claims_of(baselines, self.column))
            least, most = np.fmin.reduce(earlier), np.fmax.reduce(earlier)
        for baseline in baselines:
            new &= baseline.rows < 0

        reasons = screen(value)
        mark(reasons, new, Reason.NEW_UNIT if baselines else Reason.NO_BASELINE)
        mark(reasons, np.isnan(most), Reason.MISSING)
        mark(reasons, (value == 0) & (least == 0) & (most == 0), Reason.BOTH_ZERO)
        lower, upper = least - self.tolerance * np.abs(least), most + self.tolerance * np.abs(most)
        limits = judge_limits(panel, reasons, value, lower, upper)
        name_zeros(reasons, value, most)

        def columns(rows: Rows) -> Columns:
            low, high, own = least[rows], most[rows], value[rows]
            return limits(rows) | {
                "reference": np.where(own - low < high - own, low, high),
                "expected": np.clip(own, low, high),
                "minimum": low,
                "maximum": high,
            }

        short = 0 < len(baselines) < self.window
        notes = [f"Only {len(baselines)} of {self.window} earlier periods were at hand."] * short
        boundary = level_lines(1 - self.tolerance, 1 + self.tolerance)
        return Judgement(reasons, columns, notes=lambda: notes, boundary=boundary)
