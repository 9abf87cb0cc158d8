"""The pairs of values that HB works on, before anything is fitted."""

from typing import TYPE_CHECKING

import numpy as np

from dq_hb.edits.comparison import Pairs
from dq_hb.edits.judgement import Reason, mark
from dq_hb.edits.panel import Panel
from dq_hb.edits.table import Rows
from dq_hb.stats import Floats, Mask
from dq_hb.stats.groups import Groups

if TYPE_CHECKING:
    from dq_hb.edits.hb import HB

# The flags of pairs that have no ratio to judge.
JUMPS = (Reason.FELL_TO_ZERO, Reason.ROSE_FROM_ZERO, Reason.CHANGED_SIGN)


class HBPairs:
    """Each unit's value and reference, with a reason for those that are not both positive."""

    def __init__(self, edit: "HB", panel: Panel, pairs: Pairs) -> None:
        self.edit = edit
        self.value, self.reference, self.reasons = pairs
        mark(self.reasons, self.value < 0, Reason.NEGATIVE)
        self.weight = edit.weights(panel, self.reasons)
        self.unusable = self._judge_zeros()
        # The ratio that an unremarkable stratum has, and the factor that puts x on y's scale.
        self.level = panel.overall("median ratio", self._median_ratio) if edit.against else 1.0
        self.scale = self.level if edit.rescale else 1.0

    def ratio(self, rows: slice) -> Floats:
        ratio = self.value[rows] / self.reference[rows]
        ratio[np.flatnonzero(self.unusable[rows])] = np.nan
        return ratio

    def _median_ratio(self) -> float:
        return float(Groups.single(self.value.size).rank(self.ratio).quantile(0.5)[0])

    def magnitude(self, rows: Rows) -> Floats:
        reference = self.reference[rows] if self.scale == 1 else self.reference[rows] * self.scale
        magnitude: Floats = np.maximum(self.value[rows], reference)
        return magnitude if self.weight is None else magnitude * self.weight[rows]

    def _judge_zeros(self) -> Mask:
        """Settle the pairs with one zero, and give the units that take no part in the fit."""
        unusable = self.reasons > 0
        for side, reason, unedited in (
            (self.value, Reason.FELL_TO_ZERO, "upper"),
            (self.reference, Reason.ROSE_FROM_ZERO, "lower"),
        ):
            rows = np.flatnonzero(side == 0)
            unusable[rows] = True
            if self.edit.zeros == "exclude":
                mark(self.reasons, rows, Reason.ZERO)
            elif self.edit.side != unedited:
                mark(self.reasons, rows, reason)
        return unusable
