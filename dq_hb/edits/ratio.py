"""The ratio edit."""

from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, FiniteFloat

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.hb.settings import WidthsField
from dq_hb.edits.range import check_limits, describe_limits, limits_as_numbers
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.limits import ROUNDING, level_lines
from dq_hb.engine.model import EMPTY, Several, default
from dq_hb.engine.parameters import Zeros
from dq_hb.engine.reasons import is_accepted
from dq_hb.stats import FLOAT32_ROUNDING, Floats
from dq_hb.stats.groups import QuantileMethod

# The name under which `Panel.overall` has the median of the ratios that fixed limits accept.
MEDIAN_ACCEPTED = "median accepted"
# The parameters that mean nothing beside fixed limits.
_FITTING_PARAMETERS = {"by", "c", "quantile_method", "min_units", "max_shift", "zeros"}


class Ratio(Comparison):
    """Flag units whose ratio, of two columns or of two periods, is outside its limits.

    The limits are `min` and `max`. With neither, they lie `c` times as far from each stratum's
    median ratio as its quartiles do, on HB's symmetric scale: this is HB with no regard for size.
    The parameters from `by` on are only for such fitted limits.

    Attributes:
        column: The column to judge.
        against: Another column to divide by, in place of an earlier period.
        lag: How many periods back the reference is.
        min: The least ratio that passes.
        max: The greatest ratio that passes.
        by: The columns whose values form the strata.
        c: How many quartile distances are accepted, or a (lower, upper) pair.
        quantile_method: As in `numpy.quantile`.
        min_units: A stratum with fewer usable units is judged by the whole survey's limits.
        max_shift: A stratum whose median ratio is off by more than this factor is flagged. The
            default is 5 between periods, and 100 (from the survey's median) between columns.
        zeros: What becomes of a move to or from zero, or a change of sign, as in `HB`.

    Examples:
        >>> import pandas as pd
        >>> from dq_hb import Ratio
        >>> table = pd.DataFrame({"wages": [500, 9000, 1100], "staff": [10, 18, 20]})
        >>> Ratio("wages", against="staff", min=20, max=100).run(table).flags.reason.to_dict()
        {1: 'high'}
    """

    kind: ClassVar[str] = "ratio"

    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    by: Several[str] = EMPTY
    c: WidthsField = default(4)
    quantile_method: QuantileMethod = "linear"
    min_units: int = Field(default=10, ge=1)
    max_shift: float | None = Field(default=None, gt=1, allow_inf_nan=False)
    zeros: Zeros = "flag"

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        check_limits(self.min, self.max)
        unused = _FITTING_PARAMETERS & self.settings().keys()
        if self._has_fixed_limits and unused:
            raise ValueError(f"{min(unused)} is for limits from quartiles: drop it, or min and max")

    @property
    def _has_fixed_limits(self) -> bool:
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
        return None if self._has_fixed_limits else HB(**self.settings(), u=0, a=0)

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    def describe(self) -> str:
        ratio = f"the ratio of {self.column} to {self.reference_name}"
        if self._has_fixed_limits:
            return f"{ratio} must be {describe_limits(self.min, self.max)}"
        within = f" in its {' and '.join(self.by)}" if self.by else ""
        c = " and ".join(f"{width:g}" for width in np.atleast_1d(self.c))
        return f"{ratio} must be within {c} quartile distances of the median{within}"

    def judge(self, panel: Panel) -> Judgement:
        hb = self.as_hb
        if hb is None:
            return self._judge_by_fixed_limits(panel)
        return _without_size_columns(hb.judge(panel))

    def _judge_by_fixed_limits(self, panel: Panel) -> Judgement:
        pairs = self.pairs(panel)
        lowest_ratio, highest_ratio = limits_as_numbers(self.min, self.max)
        lower = _value_at(lowest_ratio, pairs.reference)
        upper = _value_at(highest_ratio, pairs.reference)
        is_coarse = any(map(panel.table.is_float32, self.number_columns))
        rounding = 2 * FLOAT32_ROUNDING if is_coarse else ROUNDING
        limit_columns = pairs.judge_limits(
            panel, lower, upper, keep_sign=self._keeps_sign, rounding=rounding
        )

        def median_accepted() -> float:
            accepted = (pairs.value / pairs.reference)[is_accepted(pairs.reasons)]
            return float(np.median(accepted)) if accepted.size else np.nan

        @cache
        def usual_ratio() -> float:
            return panel.overall(MEDIAN_ACCEPTED, median_accepted)

        def columns(rows: Rows) -> Columns:
            if np.isnan(usual_ratio()):
                return limit_columns(rows)
            return limit_columns(rows) | {"expected": pairs.reference[rows] * usual_ratio()}

        boundary = level_lines(lowest_ratio, highest_ratio)
        return pairs.as_reported(Judgement(pairs.reasons, columns, boundary=boundary))


def _value_at(ratio: float, reference: Floats) -> Floats:
    """The values that have a given ratio. An open limit stays open, even at a reference of 0."""
    return np.broadcast_to(ratio, reference.shape) if np.isinf(ratio) else ratio * reference


def _without_size_columns(judgement: Judgement) -> Judgement:
    """HB's judgement without the columns that only explain how size counts."""

    def columns(rows: Rows) -> Columns:
        figures = judgement.columns(rows)
        del figures["magnitude"], figures["symmetric_ratio"], figures["effect"]
        return figures

    return replace(judgement, columns=columns)
