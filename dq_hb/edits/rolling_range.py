"""The rolling range edit."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.data.history import claims_of
from dq_hb.data.panel import Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.engine.edit import ColumnEdit
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.limits import judge_limits
from dq_hb.engine.reasons import Reason, mark, name_zeros, screen
from dq_hb.stats.levels import believed


class RollingRange(ColumnEdit):
    """Flag values far outside the unit's own minimum and maximum over earlier periods.

    Attributes:
        column: The column to judge.
        window: How many earlier periods to look at. Those that are given are used.
        tolerance: How far below its minimum or above its maximum a unit may go, as a share.

    Examples:
        >>> import pandas as pd
        >>> from dq_hb import RollingRange
        >>> def period(sales):
        ...     return pd.DataFrame({"id": ["A", "B"], "sales": sales})
        >>> earlier = {1: period([100, 100]), 2: period([200, 110])}
        >>> result = RollingRange("sales", window=2).run(period([210, 210]), earlier, key="id")
        >>> result.flags[["id", "reason"]].to_dict("records")
        [{'id': 'B', 'reason': 'high'}]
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
        reasons = screen(value)
        baselines = panel.baselines(self.lags)
        if baselines:
            earlier = believed(claims_of(baselines, self.column))
            minimum = np.fmin.reduce(earlier)
            maximum = np.fmax.reduce(earlier)
            is_new = np.logical_and.reduce([baseline.rows < 0 for baseline in baselines])
            mark(reasons, is_new, Reason.NEW_UNIT)
        else:
            minimum = np.full(len(panel), np.nan)
            maximum = np.full(len(panel), np.nan)
            mark(reasons, ALL, Reason.NO_BASELINE)
        mark(reasons, np.isnan(maximum), Reason.MISSING)
        mark(reasons, (value == 0) & (minimum == 0) & (maximum == 0), Reason.BOTH_ZERO)

        lower = minimum - self.tolerance * np.abs(minimum)
        upper = maximum + self.tolerance * np.abs(maximum)
        limit_columns = judge_limits(panel, reasons, value, lower, upper)
        name_zeros(reasons, value, maximum)

        def columns(rows: Rows) -> Columns:
            nearer_minimum = value[rows] - minimum[rows] < maximum[rows] - value[rows]
            return limit_columns(rows) | {
                "reference": np.where(nearer_minimum, minimum[rows], maximum[rows]),
                "expected": np.clip(value[rows], minimum[rows], maximum[rows]),
                "minimum": minimum[rows],
                "maximum": maximum[rows],
            }

        notes = []
        if 0 < len(baselines) < self.window:
            notes.append(f"Only {len(baselines)} of {self.window} earlier periods were at hand.")
        return Judgement(reasons, columns, notes=lambda: notes)
