"""The edit for accumulation errors."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.fenced import Fencing
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.parameters import Width
from dq_hb.stats import Floats
from dq_hb.stats.cluster import rank_ratios
from dq_hb.stats.fences import Fences
from dq_hb.stats.groups import Groups


class Accumulation(Comparison):
    """Flag values that seem to include the prior period's, as a figure for the year to date does.

    Attributes:
        column: The column to judge.
        against: A column that holds the prior figure, in place of an earlier period.
        by: The columns whose values form the strata.
        margin: The share of the prior value that may come on top of the expected one.
        trend: Whether the expected value moves with the stratum's median ratio.
        min_units: A stratum with fewer usable units moves with the whole survey.
    """

    kind: ClassVar[str] = "accumulation"

    by: Several[str] = EMPTY
    margin: Width = 0.5
    trend: bool = True
    min_units: int = Field(default=10, ge=1)

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    def describe(self) -> str:
        return f"{self.column} must not seem to include the figure of {self.reference_name}"

    def judge(self, panel: Panel) -> Judgement:
        pairs = self.pairs(panel)
        pairs.exclude_zeros()
        fencing = Fencing(
            fit=lambda ratios, groups, _width: self._fit(ratios, groups),
            width=self.margin,
            error_width=None,
            side="upper",
            by=self.by,
            min_units=self.min_units if self.trend else 0,
        )
        return fencing.judge_ratios(panel, pairs)

    def _fit(self, ratios: Floats, groups: Groups) -> Fences:
        """Fences around the expected ratio. Their spread is 1: the whole of the prior value."""
        units, cluster, ranked = rank_ratios(lambda rows: ratios[rows], groups, robust=self.trend)
        ones = np.ones(groups.count)
        expected_ratio = ranked.quantile(0.5) if self.trend else ones
        return Fences(
            units=units,
            median=expected_ratio,
            lower_post=expected_ratio,
            upper_post=expected_ratio,
            lower_spread=ones,
            upper_spread=ones,
            far_cluster=cluster.has_far,
        )
