"""The quartile edit, for a single period."""

from typing import Any, ClassVar

from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.engine.edit import ColumnEdit
from dq_hb.engine.fenced import Fencing
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.parameters import Share, Side, Width
from dq_hb.engine.reasons import screen
from dq_hb.stats import fences
from dq_hb.stats.groups import QuantileMethod


class Quartile(ColumnEdit):
    """Flag values over c times as far from their stratum's median as the quartile on that side.

    This is Banff's method CURRENT. It needs no earlier period, and on skewed data it flags the
    largest units unless the strata are size classes.

    Attributes:
        column: The column to judge.
        by: The columns whose values form the strata.
        a: The least distance to a quartile, as a share of the median.
        c: How many such distances from the median are accepted.
        c_error: A second, larger c, beyond which a flag is marked `likely_error`.
        quantile_method: As in `numpy.quantile`. Banff uses "weibull".
        side: Which tails to flag.
        min_units: A stratum with fewer usable units is judged by the whole survey's limits.
    """

    kind: ClassVar[str] = "quartile"

    by: Several[str] = EMPTY
    a: Share = 0.05
    c: Width = 4
    c_error: Width | None = None
    quantile_method: QuantileMethod = "linear"
    side: Side = "both"
    min_units: int = Field(default=10, ge=1)

    def model_post_init(self, context: Any, /) -> None:
        if self.c_error and self.c_error < self.c:
            raise ValueError("c_error must be at least c")

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    def describe(self) -> str:
        within = f" in its {' and '.join(self.by)}" if self.by else ""
        return f"{self.column} must be within {self.c:g} quartile distances of the median{within}"

    def judge(self, panel: Panel) -> Judgement:
        fencing = Fencing(
            fit=lambda values, groups, _width: fences.quartiles(
                values, groups, self.a, self.quantile_method
            ),
            width=self.c,
            error_width=self.c_error,
            side=self.side,
            by=self.by,
            min_units=self.min_units,
        )
        value = panel.values(self.column)
        return fencing.judge(panel, screen(value), value)
