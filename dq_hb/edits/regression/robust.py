"""The robust regression edit."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from dq_hb.data.panel import Panel
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.hb.run import judge_pairs
from dq_hb.edits.hb.settings import WidthsField
from dq_hb.edits.regression.terms import UNITS_PER_TERM, RegressionEdit, Terms
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.model import default
from dq_hb.engine.pairs import Pairs
from dq_hb.engine.parameters import Exponent, Zeros
from dq_hb.engine.reasons import is_accepted
from dq_hb.stats import Floats, regression
from dq_hb.stats.groups import Groups


class Regression(RegressionEdit):
    """Flag values that are far from a robust regression on other columns and earlier values.

    The regression is of logarithms, by Tukey's biweight. A stratum with under 10 usable units for
    each coefficient takes the whole survey's. HB then judges the ratio of each value to its fitted
    one, with any `weight` multiplying the magnitude.

    Attributes:
        u: How much size counts, from 0 (not at all) to 1.
        c: The width of the accepted region in HB's spreads, or a (lower, upper) pair.
        zeros: What becomes of a value of zero or of the wrong sign: "flag" flags each one, and
            "large" those that score above 1 as a tenfold change. "exclude" judges only units
            whose figures are all positive.

    Examples:
        >>> import pandas as pd
        >>> from dq_hb import Regression
        >>> table = pd.DataFrame({"staff": range(10, 40)})
        >>> table["wages"] = table.staff * ([49, 50, 51] * 10)
        >>> table.loc[7, "wages"] *= 2
        >>> Regression("wages", on="staff").run(table).flags.reason.to_dict()
        {7: 'high'}
    """

    kind: ClassVar[str] = "regression"

    u: Exponent = 0.5
    c: WidthsField = default(4)
    zeros: Zeros = "flag"

    def judge(self, panel: Panel) -> Judgement:
        terms = Terms.of(self, panel, allow_negative=self.zeros != "exclude")
        strata = panel.strata(self.by)
        hb = HB(
            self.column,
            by=self.by,
            u=self.u,
            c=self.c,
            weight=self.weight,
            zeros=self.zeros,
            min_units=UNITS_PER_TERM * len(terms.design),
        )
        coefficients = _fit_strata(terms, strata.groups, hb)
        fitted = np.exp(regression.predict(terms.design, coefficients, strata.groups))
        reference = np.where(is_accepted(terms.reasons), terms.sign * fitted, np.nan)
        judgement = judge_pairs(hb, panel, Pairs.of(terms.value, reference, terms.reasons))

        def bounds() -> pd.DataFrame:
            model = strata.table(**terms.named_coefficients(coefficients))
            return pd.concat([judgement.bounds(), model.drop(columns=list(self.by))], axis=1)

        return replace(judgement, bounds=bounds)


def _fit_strata(terms: Terms, strata: Groups, hb: HB) -> Floats:
    """Each stratum's coefficients, which are the whole survey's if it is small or has shifted."""
    survey_coefficients = _fit(terms, Groups.single(terms.value.size))
    residuals = terms.target - survey_coefficients[0] @ terms.design
    ranked = strata.rank_array(np.where(terms.usable, residuals, np.nan))
    # A stratum in the wrong unit of measure would fit itself well.
    shifted = np.abs(ranked.quantile(0.5)) > np.log(hb.shift_limit)
    pooled = shifted | (ranked.counts < hb.min_units)
    stratum_coefficients = _fit(terms, strata) if hb.by else survey_coefficients
    return np.where(pooled[:, None], survey_coefficients, stratum_coefficients)


def _fit(terms: Terms, groups: Groups) -> Floats:
    kept = terms.in_main_cluster(groups)
    start = terms.without_wild_ratios(kept)
    fit = regression.robust_fit(terms.design, terms.target, kept.astype(float), groups, start)
    return fit.coefficients
