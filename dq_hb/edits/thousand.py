"""The edit for thousand errors."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.limits import level_lines
from dq_hb.engine.reasons import Reason, mark
from dq_hb.stats.groups import median


class Thousand(Comparison):
    """Flag values that are about a thousand times too large or too small, or of the wrong sign.

    Attributes:
        column: The column to judge.
        against: Another column to compare with, at the survey's median ratio.
        lag: How many periods back the reference is.
        digits: How many powers of ten from the expected value are accepted.
    """

    kind: ClassVar[str] = "thousand"

    digits: float = Field(default=2.5, gt=0, le=20)

    def describe(self) -> str:
        return (
            f"{self.column} must not be out by a factor of over {10**self.digits:,.0f}, "
            f"going by {self.reference_name}"
        )

    def judge(self, panel: Panel) -> Judgement:
        pairs = self.pairs(panel)
        pairs.exclude_zeros()
        usual_ratio = median(pairs.ratios_to_fit()) if self.against else 1.0
        if np.isnan(usual_ratio):
            mark(pairs.reasons, ALL, Reason.TOO_FEW_UNITS)
        expected = pairs.reference * usual_ratio
        factor = 10**self.digits
        limit_columns = pairs.judge_limits(panel, expected / factor, expected * factor)

        def columns(rows: Rows) -> Columns:
            return limit_columns(rows) | {"expected": expected[rows]}

        boundary = level_lines(usual_ratio / factor, usual_ratio * factor)
        return pairs.as_reported(Judgement(pairs.reasons, columns, boundary=boundary))
