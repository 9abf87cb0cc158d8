"""What the edits have in common that fit a pair of fences to each stratum."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from dq_hb.edits.judgement import Columns, Judgement, Reason, Reasons, judge_limits, mark
from dq_hb.edits.panel import Panel
from dq_hb.edits.table import ALL, Rows
from dq_hb.stats import Floats, Mask
from dq_hb.stats.fences import Fences
from dq_hb.stats.groups import Groups

Side = Literal["both", "lower", "upper"]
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

    def judge(
        self, panel: Panel, reasons: Reasons, value: Floats, reference: Floats | None = None
    ) -> Judgement:
        """Judge the values or, given a reference, their ratios to it."""
        strata, base = panel.strata(self.by), 1 if reference is None else reference
        usable = (reasons == 0) & (reference is None or (value != 0) & (reference != 0))
        fitted = np.where(usable, value / base, np.nan)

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
        if usable.sum() < self.min_units:
            mark(reasons, ALL, Reason.TOO_FEW_UNITS)
        limits = judge_limits(panel, reasons, value, for_units(lower), for_units(upper))
        expected = for_units(fit.median)
        wide = [*map(for_units, fences(self.error_width)[2:])] if self.error_width else None

        def columns(rows: Rows) -> Columns:
            own = limits(rows) | {"expected": expected[rows]}
            if reference is not None:
                own |= {"reference": reference[rows], "ratio": value[rows] / reference[rows]}
            if wide:
                beyond = (value[rows] < wide[0][rows]) | (value[rows] > wide[1][rows])
                own["likely_error"] = beyond & (own["score"] > 1) & (reasons[rows] < Reason.MISSING)
            return own

        def notes() -> list[str]:
            used = fit.units > 0
            notes = strata.pooling_note(pooled & used, self.min_units)
            if (split := fit.far_cluster & used).any():
                notes.append(f"{FAR_CLUSTER}: {strata.naming(split)}.")
            return notes

        figures = {"units": fit.units, "median": fit.median, "lower": lower, "upper": upper}
        return Judgement(reasons, columns, lambda: strata.table(**figures, pooled=pooled), notes)
