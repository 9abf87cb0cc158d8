"""What the edits have in common that fit a pair of fences to each stratum."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from dq_hb.data.panel import Panel
from dq_hb.data.strata import Strata
from dq_hb.data.table import ALL, Rows
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.limits import judge_limits
from dq_hb.engine.pairs import Pairs
from dq_hb.engine.parameters import Side
from dq_hb.engine.reasons import Reason, Reasons, is_accepted, is_excluded, mark
from dq_hb.stats import Floats, Mask
from dq_hb.stats.fences import Fences
from dq_hb.stats.groups import Groups

FAR_CLUSTER = (
    "Many ratios lie in a far cluster, as when units report in the wrong unit of measure, so the "
    "bounds are fitted to the rest"
)


class _StratumLimits(NamedTuple):
    fences: Fences
    pooled: Mask
    lower: Floats
    upper: Floats


class Fencing(NamedTuple):
    """How an edit fits its fences and flags what lies outside them.

    Attributes:
        fit: Fits the fences, at a given width, to the values of some groups.
        width: How many spreads are accepted.
        error_width: A greater width, beyond which a flag is a likely error.
    """

    fit: Callable[[Floats, Groups, float], Fences]
    width: float
    error_width: float | None
    side: Side
    by: tuple[str, ...]
    min_units: int

    def judge(self, panel: Panel, reasons: Reasons, value: Floats) -> Judgement:
        """Judge the values themselves."""
        fitted = np.where(is_accepted(reasons), value, np.nan)
        flag = partial(judge_limits, panel, reasons, value)
        return self._judge(panel, reasons, fitted, 1, flag)

    def judge_ratios(self, panel: Panel, pairs: Pairs) -> Judgement:
        """Judge the ratios of the values to their references."""
        fitted = pairs.ratios_to_fit()
        flag = partial(pairs.judge_limits, panel)
        return pairs.as_reported(self._judge(panel, pairs.reasons, fitted, pairs.reference, flag))

    def _judge(
        self,
        panel: Panel,
        reasons: Reasons,
        fitted: Floats,
        base: Floats | float,
        flag: Callable[[Floats, Floats], Callable[[Rows], Columns]],
    ) -> Judgement:
        """Fit fences to `fitted`, and give them to `flag` as limits, multiplied by `base`."""
        strata = panel.strata(self.by)

        fitted_limits = self._limits(strata, fitted, self.width)
        fences, pooled = fitted_limits.fences, fitted_limits.pooled

        def for_units(figures: Floats) -> Floats:
            per_unit = figures.take(strata.groups.codes)
            return np.where(np.isinf(per_unit), per_unit, per_unit * base)

        if np.count_nonzero(~np.isnan(fitted)) < self.min_units:
            mark(reasons, ALL, Reason.TOO_FEW_UNITS)
        limit_columns = flag(for_units(fitted_limits.lower), for_units(fitted_limits.upper))
        expected = for_units(fences.median)
        if self.error_width:
            wide = self._limits(strata, fitted, self.error_width)
            wide_lower, wide_upper = for_units(wide.lower), for_units(wide.upper)

        def columns(rows: Rows) -> Columns:
            figures = limit_columns(rows) | {"expected": expected[rows]}
            if self.error_width:
                value = figures["value"]
                beyond = (value < wide_lower[rows]) | (value > wide_upper[rows])
                figures["likely_error"] = (
                    beyond & (figures["score"] > 1) & ~is_excluded(reasons[rows])
                )
            return figures

        def bounds() -> pd.DataFrame:
            return strata.table(
                units=fences.units,
                median=fences.median,
                lower=fitted_limits.lower,
                upper=fitted_limits.upper,
                pooled=pooled,
            )

        def notes() -> list[str]:
            used = fences.units > 0
            notes = strata.pooling_note(pooled & used, self.min_units)
            clustered = fences.far_cluster & used
            if clustered.any():
                notes.append(f"{FAR_CLUSTER}: {strata.naming(clustered)}.")
            return notes

        return Judgement(reasons, columns, bounds, notes)

    def _limits(self, strata: Strata, values: Floats, width: float) -> _StratumLimits:
        fences, pooled = strata.fit(lambda groups: self.fit(values, groups, width), self.min_units)
        lower, upper = fences.limits(width, width)
        if self.side == "upper":
            lower = np.full_like(lower, -np.inf)
        if self.side == "lower":
            upper = np.full_like(upper, np.inf)
        return _StratumLimits(fences, pooled, lower, upper)
