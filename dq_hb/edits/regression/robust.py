"""The robust regression edit."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from dq_hb.data.panel import Panel
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.hb.run import HBRun
from dq_hb.edits.regression.terms import UNITS_PER_TERM, RegressionEdit, Terms
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.pairs import Pairs
from dq_hb.engine.parameters import Exponent, Widths, Zeros
from dq_hb.stats import Floats, regression
from dq_hb.stats.groups import Groups


class Regression(RegressionEdit):
    """Flag values that are far from a robust regression on other columns and earlier values.

    The regression is of logarithms, by Tukey's biweight. A stratum with under 10 usable units for
    each coefficient takes the whole survey's. HB then judges the ratio of each value to its fitted
    one, and `u`, `c`, `weight` and `zeros` mean what they do there.
    """

    kind: ClassVar[str] = "regression"

    u: Exponent = 0.5
    c: Widths = 4
    zeros: Zeros = "flag"

    def judge(self, panel: Panel) -> Judgement:
        terms = Terms(self, panel, allow_negative=self.zeros != "exclude")
        strata = panel.strata(self.by)
        design, target = terms.design, terms.target
        shared = {
            name: getattr(self, name) for name in ("column", "by", "u", "c", "weight", "zeros")
        }
        plain = HB(**shared, min_units=UNITS_PER_TERM * len(design))

        def fit(groups: Groups) -> Floats:
            kept = terms.in_main_cluster(groups)
            start = terms.unremarkable(among=kept)
            return regression.robust_fit(design, target, kept.astype(float), groups, start)[0]

        whole = fit(Groups.single(len(panel)))
        # A stratum in the wrong unit of measure would fit itself well.
        residual = target - whole[0] @ design + np.where(terms.usable, 0, np.nan)
        ranked = strata.groups.rank(residual.__getitem__)
        shifted = np.abs(ranked.quantile(0.5)) > np.log(plain.shift_limit)
        pooled = (ranked.counts < plain.min_units) | shifted
        coefficients = np.where(pooled[:, None], whole, fit(strata.groups) if self.by else whole)
        fitted = np.exp(regression.predict(design, coefficients, strata.groups))
        reference = np.where(terms.reasons == 0, terms.sign * fitted, np.nan)
        run = HBRun(plain, panel, Pairs.of(terms.value, reference, terms.reasons))

        def bounds() -> pd.DataFrame:
            model = strata.table(**terms.spelt(coefficients)).drop(columns=list(self.by))
            return pd.concat([run.bounds(), model], axis=1)

        return replace(run.judgement, bounds=bounds)
