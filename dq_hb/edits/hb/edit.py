"""The Hidiroglou-Berthelot edit."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from dq_hb.data.panel import Panel
from dq_hb.edits.hb.run import HBRun
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.judgement import ON_BOUND, Judgement
from dq_hb.engine.model import EMPTY, Model, Several
from dq_hb.engine.parameters import Exponent, Share, Widths, Zeros
from dq_hb.engine.reasons import Reasons
from dq_hb.stats import Floats, Ints, Mask, hb
from dq_hb.stats.cluster import Cluster
from dq_hb.stats.groups import QuantileMethod, Ranked

Quantiles = tuple[Annotated[float, Field(gt=0, lt=0.5)], Annotated[float, Field(gt=0.5, lt=1)]]


class StratumSettings(Model):
    """The HB parameters that one stratum sets for itself."""

    u: Exponent | None = None
    a: Share | None = None
    c: Widths | None = None
    c_error: Widths | None = None
    quantiles: Quantiles | None = None


def _name_strata(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    return {
        "/".join(map(str, name)) if isinstance(name, tuple) else str(name): value
        for name, value in settings.items()
    }


class HB(Comparison):
    """Flag ratios that are unusual for their stratum, allowing large units less room.

    Follows Hidiroglou and Berthelot (1986), as set out by Winkler et al. at the US EIA. It is
    fitted to the positive pairs, and judges a negative pair by its absolute values. It breaks down
    if over a quarter of a stratum is wrong in one direction, unless those units are so far out
    that they form a cluster of their own.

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
    """

    kind: ClassVar[str] = "hb"

    by: Several[str] = EMPTY
    u: Exponent = 0.5
    a: Share = 0.05
    c: Widths = 4
    quantiles: Quantiles = (0.25, 0.75)
    quantile_method: QuantileMethod = "linear"
    min_units: int = Field(default=10, ge=1)
    ties: Literal["robust", "textbook"] = "robust"
    side: Literal["both", "lower", "upper"] = "both"
    c_error: Widths | None = None
    weight: str | None = None
    per_stratum: Annotated[dict[str, StratumSettings], BeforeValidator(_name_strata)] = Field(
        default_factory=dict
    )
    zeros: Zeros = "flag"
    max_shift: float | None = Field(default=None, gt=1, allow_inf_nan=False)
    rescale: bool = False

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if self.per_stratum and not self.by:
            raise ValueError("per_stratum needs by, the columns that form the strata")
        if self.rescale and not self.against:
            raise ValueError("rescale needs against, the column to rescale")
        for own in (StratumSettings(), *self.per_stratum.values()):
            c, c_error = own.c or self.c, own.c_error or self.c_error
            if c_error and np.less(c_error, c).any():
                raise ValueError("c_error must be at least c")

    def __hash__(self) -> int:
        return hash((self.column, self.against, self.lag, self.by, self.u, self.c))

    @property
    def number_columns(self) -> tuple[str, ...]:
        return super().number_columns + ((self.weight,) if self.weight else ())

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    def describe(self) -> str:
        within = f" within each {' and '.join(self.by)}" if self.by else ""
        c = " below and ".join(f"{c:g}" for c in np.atleast_1d(self.c))
        side = "" if self.side == "both" else f", {self.side} side only"
        return (
            f"{self.column} against {self.reference_name} must stay inside the "
            f"Hidiroglou-Berthelot bounds{within} (u = {self.u:g}, c = {c}{side})"
        )

    def weights(self, panel: Panel, reasons: Reasons) -> Floats | None:
        """What multiplies each magnitude. A unit that cannot have one is given a reason."""
        return panel.weights(self.weight, reasons == 0) if self.weight else None

    @property
    def robust(self) -> bool:
        return self.ties == "robust"

    @property
    def shift_limit(self) -> float:
        return self.max_shift or (100 if self.against else 5)

    def shift(self, ratio: Floats, level: float) -> Floats:
        """How far ratios are from the usual level, as a multiple of the limit."""
        shift: Floats = np.maximum(ratio / level, level / ratio) / self.shift_limit
        return shift

    def unfit_to_pool(self, units: Ints, median_ratio: Floats, level: float) -> Mask:
        """Shifted strata, which would drag the whole survey's bounds along, if others remain."""
        shifted = (self.shift(median_ratio, level) > 1 + ON_BOUND) & (units >= self.min_units)
        unfit: Mask = shifted & (units[~shifted].sum() >= self.min_units)
        return unfit

    def fit(
        self,
        rank_ratios: Callable[[Cluster], Ranked],
        rank_effects: Callable[[Cluster, Floats], Ranked],
        **strata: Floats,
    ) -> hb.Fit:
        """Fit one group with the edit's parameters, or `strata` with u, a and quantiles each."""
        strata = strata or {
            name: np.array([getattr(self, name)]) for name in ("u", "a", "quantiles")
        }
        return hb.fit(
            rank_ratios, rank_effects, method=self.quantile_method, robust=self.robust, **strata
        )

    def judge(self, panel: Panel) -> Judgement:
        return HBRun(self, panel, self.pairs(panel)).judgement
