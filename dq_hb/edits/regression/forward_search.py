"""The forward search edit."""

from typing import ClassVar

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.edits.regression.terms import UNITS_PER_TERM, RegressionEdit, Terms
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.limits import judge_limits
from dq_hb.engine.parameters import Alpha
from dq_hb.engine.reasons import Reason, name_zeros
from dq_hb.stats.forward_search import search
from dq_hb.stats.groups import split


class ForwardSearch(RegressionEdit):
    """Flag values that a regression, fitted to a clean subset grown outwards, cannot take in.

    This is BACON's regression form, on logarithms, and was EUREDIT's best on business data.

    Attributes:
        alpha: The share of clean units that may be flagged.
    """

    kind: ClassVar[str] = "forward_search"

    alpha: Alpha = 0.01

    def judge(self, panel: Panel) -> Judgement:
        terms, strata = Terms(self, panel), panel.strata(self.by)
        value, reasons = terms.value, terms.reasons
        w = panel.weights(self.weight, terms.usable) if self.weight else 1
        w = np.where(terms.usable, w, 0.0)
        fitted, room = np.full((2, len(panel)), np.nan)
        small = np.zeros(strata.groups.count, bool)
        coefficients = np.full((small.size, len(terms.design)), np.nan)
        for code, rows in enumerate(split(strata.groups.codes, strata.groups.count)):
            rows = rows[reasons[rows] == 0]
            if terms.usable[rows].sum() < UNITS_PER_TERM * len(terms.design) / 2:
                reasons[rows], small[code] = Reason.SMALL_STRATUM, rows.size
                continue
            design = terms.design[:, rows]
            found = search(
                design, terms.target[rows], w[rows], terms.unremarkable(rows), self.alpha
            )
            coefficients[code] = found.coefficients
            fitted[rows], room[rows] = np.exp(found.coefficients @ design), np.exp(found.room)
        limits = judge_limits(panel, reasons, value, fitted / room, fitted * room)
        name_zeros(reasons, value, fitted)

        def columns(rows: Rows) -> Columns:
            return limits(rows) | {"reference": fitted[rows], "expected": fitted[rows]}

        def notes() -> list[str]:
            event = "Not judged, as it has too few units for so many terms"
            return [f"{event}: {strata.naming(small)}."] if small.any() else []

        return Judgement(reasons, columns, lambda: strata.table(**terms.spelt(coefficients)), notes)
