"""The ratio edit."""

from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, FiniteFloat

from dq_hb.edits.comparison import Comparison
from dq_hb.edits.hb import HB, Widths
from dq_hb.edits.judgement import Columns, Judgement, judge_limits, level_lines, name_zeros
from dq_hb.edits.model import Several
from dq_hb.edits.panel import Panel
from dq_hb.edits.range import describe_limits, limits
from dq_hb.edits.table import Rows
from dq_hb.stats.groups import QuantileMethod

_FITTING = {"by", "c", "quantile_method", "min_units", "max_shift"}


class Ratio(Comparison):
    """Flag units whose ratio, of two columns or of two periods, is outside its limits.

    The limits are `min` and `max`. With neither, they lie `c` times as far from each stratum's
    median ratio as its quartiles do, on HB's symmetric scale: this is HB with no regard for size,
    and the other parameters mean what they do there.
    """

    kind: ClassVar[str] = "ratio"

    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    by: Several[str] = ()
    c: Widths = 4
    quantile_method: QuantileMethod = "linear"
    min_units: int = Field(default=10, ge=1)
    max_shift: float | None = Field(default=None, gt=1, allow_inf_nan=False)

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        limits(self.min, self.max)
        if self._fixed and (unused := _FITTING & self.settings().keys()):
            raise ValueError(f"{min(unused)} is for limits from quartiles: drop it, or min and max")

    @property
    def _fixed(self) -> bool:
        return self.min is not None or self.max is not None

    @property
    def as_hb(self) -> HB | None:
        """The HB edit that fits the limits, unless they are fixed."""
        return None if self._fixed else HB(**self.settings(), u=0, a=0)

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    def describe(self) -> str:
        ratio = f"the ratio of {self.column} to {self.reference_name}"
        if self._fixed:
            return f"{ratio} must be {describe_limits(self.min, self.max)}"
        within = f" in its {' and '.join(self.by)}" if self.by else ""
        c = " and ".join(f"{c:g}" for c in np.atleast_1d(self.c))
        return f"{ratio} must be within {c} quartile distances of the median{within}"

    def judge(self, panel: Panel) -> Judgement:
        return self._judge_fitted(self.as_hb, panel) if self.as_hb else self._judge_fixed(panel)

    def _judge_fixed(self, panel: Panel) -> Judgement:
        value, reference, reasons = self.pairs(panel)
        lower, upper = (
            np.broadcast_to(limit, value.shape) if np.isinf(limit) else limit * reference
            for limit in limits(self.min, self.max)
        )
        beyond = judge_limits(panel, reasons, value, lower, upper)
        name_zeros(reasons, value, reference)

        def median_accepted() -> float:
            accepted = (value / reference)[reasons == 0]
            return float(np.median(accepted)) if accepted.size else np.nan

        usual = cache(lambda: panel.overall("median accepted", median_accepted))

        def columns(rows: Rows) -> Columns:
            own = {"reference": reference[rows], "ratio": value[rows] / reference[rows]}
            typical = {} if np.isnan(usual()) else {"expected": reference[rows] * usual()}
            return beyond(rows) | own | typical

        return Judgement(reasons, columns, boundary=level_lines(*limits(self.min, self.max)))

    def _judge_fitted(self, as_hb: HB, panel: Panel) -> Judgement:
        judgement = as_hb.judge(panel)

        def columns(rows: Rows) -> Columns:
            own = judgement.columns(rows)
            del own["magnitude"], own["symmetric_ratio"], own["effect"]
            return own

        return replace(judgement, columns=columns)
