"""The ratio edit."""

from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, FiniteFloat

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.range import describe_limits, limits
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.limits import level_lines
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.parameters import Widths, Zeros
from dq_hb.stats.groups import QuantileMethod

_FITTING = {"by", "c", "quantile_method", "min_units", "max_shift", "zeros"}


class Ratio(Comparison):
    """Flag units whose ratio, of two columns or of two periods, is outside its limits.

    The limits are `min` and `max`. With neither, they lie `c` times as far from each stratum's
    median ratio as its quartiles do, on HB's symmetric scale: this is HB with no regard for size,
    and the other parameters mean what they do there.
    """

    kind: ClassVar[str] = "ratio"

    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    by: Several[str] = EMPTY
    c: Widths = 4
    quantile_method: QuantileMethod = "linear"
    min_units: int = Field(default=10, ge=1)
    max_shift: float | None = Field(default=None, gt=1, allow_inf_nan=False)
    zeros: Zeros = "flag"

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        limits(self.min, self.max)
        if self._fixed and (unused := _FITTING & self.settings().keys()):
            raise ValueError(f"{min(unused)} is for limits from quartiles: drop it, or min and max")

    @property
    def _fixed(self) -> bool:
        return self.min is not None or self.max is not None

    @property
    def _keeps_sign(self) -> bool:
        """Whether fixed limits rule out a negative ratio. Profit to sales, say, may have no min."""
        if self.min is not None:
            return self.min >= 0
        return not self.against and self.max is not None and self.max >= 0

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
        pairs = self.pairs(panel)
        value, reference, reasons = pairs.value, pairs.reference, pairs.reasons
        lower, upper = (
            np.broadcast_to(limit, value.shape) if np.isinf(limit) else limit * reference
            for limit in limits(self.min, self.max)
        )
        beyond = pairs.judge_limits(panel, lower, upper, keep_sign=self._keeps_sign)

        def median_accepted() -> float:
            accepted = (value / reference)[reasons == 0]
            return float(np.median(accepted)) if accepted.size else np.nan

        usual = cache(lambda: panel.overall("median accepted", median_accepted))

        def columns(rows: Rows) -> Columns:
            typical = {} if np.isnan(usual()) else {"expected": reference[rows] * usual()}
            return beyond(rows) | typical

        boundary = level_lines(*limits(self.min, self.max))
        return pairs.as_reported(Judgement(reasons, columns, boundary=boundary))

    def _judge_fitted(self, as_hb: HB, panel: Panel) -> Judgement:
        judgement = as_hb.judge(panel)

        def columns(rows: Rows) -> Columns:
            own = judgement.columns(rows)
            del own["magnitude"], own["symmetric_ratio"], own["effect"]
            return own

        return replace(judgement, columns=columns)
