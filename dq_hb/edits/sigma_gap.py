"""The sigma-gap edit."""

from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.fenced import Fencing
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.parameters import Side, Width
from dq_hb.engine.reasons import screen
from dq_hb.stats import fences


class SigmaGap(Comparison):
    """Flag the ratios that lie past the first wide gap in their stratum's sorted ratios.

    Attributes:
        column: The column to judge.
        against: Another column to compare with, in place of an earlier period.
        lag: How many periods back the reference is. With 0, the values themselves are sorted.
        by: The columns whose values form the strata.
        beta: How many sigmas make a gap wide. Sigma is 1.4826 median absolute deviations.
        beta_error: A second, larger beta, past whose gap a flag is marked `likely_error`.
        start: The quantile from which to look upwards. The way down starts at 1 - start.
        side: Which tails to flag.
        min_units: A stratum with fewer usable units is judged by the whole survey's limits.
        main_cluster: Whether to leave a far cluster of ratios out of the fit. Without that, as in
            Banff, a gap that lies before `start` is never seen.
    """

    kind: ClassVar[str] = "sigma_gap"

    lag: int = Field(default=1, ge=0)
    by: Several[str] = EMPTY
    beta: Width = 1
    beta_error: Width | None = None
    start: float = Field(default=0.75, ge=0.5, lt=1)
    side: Side = "both"
    min_units: int = Field(default=10, ge=1)
    main_cluster: bool = True

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if self.beta_error and self.beta_error < self.beta:
            raise ValueError("beta_error must be at least beta")

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    def describe(self) -> str:
        what = f"the ratio of {self.column} to {self.reference_name}" if self.lag else self.column
        within = f" in its {' and '.join(self.by)}" if self.by else ""
        return f"{what} must not lie past a gap of {self.beta:g} sigma{within}"

    def judge(self, panel: Panel) -> Judgement:
        judges_ratios = self.lag > 0
        main_only = self.main_cluster and judges_ratios
        fencing = Fencing(
            fit=partial(fences.sigma_gap, start=self.start, main_only=main_only),
            width=self.beta,
            error_width=self.beta_error,
            side=self.side,
            by=self.by,
            min_units=self.min_units,
        )
        if judges_ratios:
            return fencing.judge_ratios(panel, self.pairs(panel))
        value = panel.values(self.column)
        return fencing.judge(panel, screen(value), value)
