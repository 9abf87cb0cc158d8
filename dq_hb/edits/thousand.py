"""The edit for thousand errors."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.edits.comparison import Comparison
from dq_hb.edits.judgement import Columns, Judgement, judge_limits, level_lines
from dq_hb.edits.panel import Panel
from dq_hb.edits.table import Rows
from dq_hb.stats.groups import median


class Thousand(Comparison):
    """Flag values that are about a thousand times too large or too small, and nothing else.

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
        value, reference, reasons = self.positive_pairs(panel)
        level = median((value / reference)[reasons == 0]) if self.against else 1
        expected, factor = np.multiply(reference, level), 10**self.digits
        limits = judge_limits(panel, reasons, value, expected / factor, expected * factor)

        def columns(rows: Rows) -> Columns:
            own = {"reference": reference[rows], "ratio": value[rows] / reference[rows]}
            return limits(rows) | own | {"expected": expected[rows]}

        return Judgement(reasons, columns, boundary=level_lines(level / factor, level * factor))
