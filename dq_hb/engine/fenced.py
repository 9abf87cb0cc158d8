"""What the edits have in common that fit a pair of fences to each stratum."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.limits import judge_limits
from dq_hb.engine.pairs import Pairs
from dq_hb.engine.parameters import Side
from dq_hb.engine.reasons import Reason, Reasons, mark
from dq_hb.stats import Floats, Mask
from dq_hb.stats.fences import Fences
from dq_hb.stats.groups import Groups

FAR_CLUSTER = (
    "Many ratios lie in a far cluster, as when units report in the wrong unit of measure, so the "
    "bounds are fitted to the rest"
)


class Fencing(NamedTuple):
    """An edit's settings.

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
        fitted = np.where(reasons == 0, value, np.nan)
        flag = partial(judge_limits, panel, reasons, value)
        return self._judge(panel, reasons, fitted, 1, flag)

    def judge_ratios(self, panel: Panel, pairs: Pairs) -> Judgement:
        """Judge the ratios of the values to their references."""
        fitted, flag = pairs.ratios_to_fit(), partial(pairs.judge_limits, panel)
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

        def fences(width: float) -> tuple[Fences, Mask, Floats, Floats]:
            own, pooled = strata.fit(lambda groups: self.fit(fitted, groups, width), self.min_units)
            lower, upper = own.limits(width, width)
            lower = np.full_like(lower, -np.inf) if self.side == "upper" else lower
            return (
                own,
                pooled,
                lower,
                np.full_like(upper, np.inf) if self.side == "lower" else upper,
            )

        def for_units(figures: Floats) -> Floats:
            own = figures.take(strata.groups.codes)
            return np.where(np.isinf(own), own, own * base)

        fit, pooled, lower, upper = fences(self.width)
        if np.count_nonzero(~np.isnan(fitted)) < self.min_units:
            mark(reasons, ALL, Reason.TOO_FEW_UNITS)
        limits = flag(for_units(lower), for_units(upper))
        expected = for_units(fit.median)
        wide = [*map(for_units, fences(self.error_width)[2:])] if self.error_width else None

        def columns(rows: Rows) -> Columns:
            figures = limits(rows) | {"expected": expected[rows]}
            if wide:
                value, judged = figures["value"], reasons[rows] < Reason.MISSING
                beyond = (value < wide[0][rows]) | (value > wide[1][rows])
                figures["likely_error"] = beyond & (figures["score"] > 1) & judged
            return figures

        def notes() -> list[str]:
            used = fit.units > 0
            notes = strata.pooling_note(pooled & used, self.min_units)
            if (split := fit.far_cluster & used).any():
                notes.append(f"{FAR_CLUSTER}: {strata.naming(split)}.")
            return notes

        figures = {"units": fit.units, "median": fit.median, "lower": lower, "upper": upper}
        return Judgement(reasons, columns, lambda: strata.table(**figures, pooled=pooled), notes)
