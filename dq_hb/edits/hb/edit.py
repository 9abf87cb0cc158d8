"""The Hidiroglou-Berthelot edit."""

from typing import ClassVar

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.edits.hb.run import judge_pairs
from dq_hb.edits.hb.settings import HBSettings
from dq_hb.engine.judgement import Judgement


class HB(HBSettings):
    """Flag ratios that are unusual for their stratum, allowing large units less room.

    Follows Hidiroglou and Berthelot (1986), as set out by Winkler et al. at the US EIA. It is
    fitted to the positive pairs, and judges a negative pair by its absolute values. It breaks down
    if over a quarter of a stratum is wrong in one direction, unless those units are so far out
    that they form a cluster of their own.

    Each unit's ratio to its reference is centred on the stratum's median ratio, and multiplied by
    the unit's magnitude (the larger of the two figures) to the power `u`. That is its effect. A
    unit is flagged if its effect is over `c` spreads from the stratum's median effect.

    Attributes:
        column: The column to judge.
        against: Another column to compare with, in place of an earlier period.
        lag: How many periods back the reference is.
        by: The columns whose values form the strata.
        u: How much size counts, from 0 (not at all) to 1.
        a: The least spread, as a share of the median effect.
        c: The width of the accepted region in spreads, or a (lower, upper) pair.
        quantiles: The quantiles whose distances from the median are the spreads.
        quantile_method: As in `numpy.quantile`. Banff uses "weibull".
        min_units: A stratum with fewer usable units is judged by the whole survey's bounds.
        ties: "robust" widens the bounds where over a quarter of a stratum share a ratio, and
            leaves a far cluster of ratios out of the fit. "textbook" does neither.
        side: Which tails to flag.
        c_error: A second, wider c, beyond which a flag is marked `likely_error`.
        weight: A column of sampling weights. They multiply the magnitude.
        per_stratum: Parameters for single strata, such as `{"CA": {"c": 10}}`.
        zeros: What becomes of a move to or from zero, or a change of sign: "flag" flags each one,
            and "large" those that score above 1 as a tenfold change. "exclude" judges only
            pairs of positive values.
        max_shift: A stratum whose median ratio is off by more than this factor is flagged. The
            default is 5 between periods, and 100 (from the survey's median) between columns.
        rescale: Bring `against` to the scale of `column` before taking the magnitude, so that
            the flags do not depend on the unit of either.

    Examples:
        >>> import pandas as pd
        >>> from dq_hb import HB
        >>> prior = pd.DataFrame({"id": list("ABCDEFGHIJ"), "sales": range(100, 200, 10)})
        >>> current = prior.assign(sales=[104, 108, 125, 128, 1400, 155, 158, 176, 179, 197])
        >>> result = HB("sales").run(current, prior, key="id")
        >>> result.flags[["id", "reason"]].to_dict("records")
        [{'id': 'E', 'reason': 'high'}]
    """

    kind: ClassVar[str] = "hb"

    def __hash__(self) -> int:
        # Pydantic would hash every field, and `per_stratum` is a dict.
        return hash((self.column, self.against, self.lag, self.by, self.u, self.c))

    @property
    def number_columns(self) -> tuple[str, ...]:
        columns = super().number_columns
        return (*columns, self.weight) if self.weight else columns

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    def describe(self) -> str:
        within = f" within each {' and '.join(self.by)}" if self.by else ""
        c = " below and ".join(f"{width:g}" for width in np.atleast_1d(self.c))
        side = "" if self.side == "both" else f", {self.side} side only"
        return (
            f"{self.column} against {self.reference_name} must stay inside the "
            f"Hidiroglou-Berthelot bounds{within} (u = {self.u:g}, c = {c}{side})"
        )

    def judge(self, panel: Panel) -> Judgement:
        panel.prepare(self.lags, self.by)
        return judge_pairs(self, panel, self.pairs(panel))
