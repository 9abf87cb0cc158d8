"""The forward search edit."""

from typing import ClassVar

import numpy as np
import pandas as pd

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.edits.regression.terms import UNITS_PER_TERM, RegressionEdit, Terms
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.limits import judge_limits
from dq_hb.engine.parameters import Alpha
from dq_hb.engine.reasons import Reason, is_accepted, name_zeros
from dq_hb.stats.forward_search import forward_search
from dq_hb.stats.groups import split

# No stratum borrows the whole survey's fit here, so a smaller one is still fitted by itself.
_LEAST_UNITS_PER_TERM = UNITS_PER_TERM / 2


class ForwardSearch(RegressionEdit):
    """Flag values that a regression, fitted to a clean subset grown outwards, cannot take in.

    This is BACON's regression form, on logarithms, and was EUREDIT's best on business data.
    A stratum with under 5 usable units for each coefficient is not judged.

    Attributes:
        alpha: The share of clean units that may be flagged.
    """

    kind: ClassVar[str] = "forward_search"

    alpha: Alpha = 0.01

    def judge(self, panel: Panel) -> Judgement:
        terms = Terms.of(self, panel)
        strata = panel.strata(self.by)
        reasons = terms.reasons
        weights = panel.weights(self.weight, terms.usable) if self.weight else 1
        weights = np.where(terms.usable, weights, 0.0)

        fitted = np.full(len(panel), np.nan)
        largest_factor = np.full(len(panel), np.nan)
        too_small = np.zeros(strata.groups.count, bool)
        coefficients = np.full((strata.groups.count, len(terms.design)), np.nan)
        for stratum, members in enumerate(split(strata.groups.codes, strata.groups.count)):
            rows = members[is_accepted(reasons[members])]
            if terms.usable[rows].sum() < _LEAST_UNITS_PER_TERM * len(terms.design):
                reasons[rows] = Reason.SMALL_STRATUM
                too_small[stratum] = rows.size > 0
                continue
            design = terms.design[:, rows]
            start = terms.without_wild_ratios(terms.usable, rows)
            fit = forward_search(design, terms.target[rows], weights[rows], start, self.alpha)
            coefficients[stratum] = fit.coefficients
            fitted[rows] = np.exp(fit.coefficients @ design)
            largest_factor[rows] = np.exp(fit.largest_residual)

        limit_columns = judge_limits(
            panel, reasons, terms.value, fitted / largest_factor, fitted * largest_factor
        )
        name_zeros(reasons, terms.value, fitted)

        def columns(rows: Rows) -> Columns:
            return limit_columns(rows) | {"reference": fitted[rows], "expected": fitted[rows]}

        def bounds() -> pd.DataFrame:
            return strata.table(**terms.named_coefficients(coefficients))

        def notes() -> list[str]:
            event = "Not judged, as it has too few units for so many terms"
            return [f"{event}: {strata.naming(too_small)}."] if too_small.any() else []

        return Judgement(reasons, columns, bounds, notes)
