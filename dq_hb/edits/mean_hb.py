"""HB for a column whose weighted mean is what gets published."""

from typing import ClassVar

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.edits.hb.edit import HB
from dq_hb.engine.reasons import Reason, Reasons, is_accepted, mark
from dq_hb.stats import Floats


class MeanHB(HB):
    """HB for a price or a rate, in which a unit's size is its part in the weighted mean.

    The magnitude is max(x, y) times the unit's share of its stratum's `weight`, such as the
    quantity sold. The share is the larger of the two periods', so that a wrong weight cannot hide
    a unit. Other parameters are those of `HB`.

    Attributes:
        weight: The column by which the mean is weighted.
    """

    kind: ClassVar[str] = "mean_hb"

    weight: str

    def __hash__(self) -> int:
        return super().__hash__()

    @property
    def earlier_columns(self) -> tuple[str, ...]:
        return (self.column, self.weight) if self.lags else ()

    @property
    def mean_weight(self) -> str:
        return self.weight

    def describe(self) -> str:
        return f"{super().describe()}, for its mean weighted by {self.weight}"

    def weights(self, panel: Panel, reasons: Reasons) -> Floats:
        """Each unit's largest share of its stratum's weight. One with none is given a reason."""
        groups = panel.strata(self.by).groups
        earlier = [baseline.values(self.weight) for baseline in panel.baselines(self.lags)]
        share = np.full(len(panel), np.nan)
        for reported in (panel.values(self.weight), *earlier):
            usable = np.isfinite(reported) & is_accepted(reasons)
            weight = np.where(usable, np.maximum(reported, 0), np.nan)
            # A stratum with no weight at all gets shares of 0, and not of 0 / 0.
            totals = np.maximum(groups.sum(np.nan_to_num(weight)), np.finfo(float).tiny)
            share = np.fmax(share, weight / groups.per_row(totals))
        mark(reasons, np.isnan(share), Reason.MISSING)
        mark(reasons, share == 0, Reason.ZERO)
        return share
