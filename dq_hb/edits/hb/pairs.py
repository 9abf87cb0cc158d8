"""The pairs of values that HB works on, before anything is fitted."""

from typing import TYPE_CHECKING

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.engine.pairs import Pairs
from dq_hb.engine.reasons import Reason, mark
from dq_hb.stats import Floats, Mask
from dq_hb.stats.groups import Groups

if TYPE_CHECKING:
    from dq_hb.edits.hb.edit import HB

# The flags of pairs that have no ratio to judge.
JUMPS = (Reason.FELL_TO_ZERO, Reason.ROSE_FROM_ZERO, Reason.CHANGED_SIGN)


class HBPairs:
    """Each unit's value and reference, with a reason for those that have no ratio to judge.

    Attributes:
        unusable: The units that take no part in the fit.
        outsiders: Those of them that it is to judge: negative pairs, and those with a stand-in.
    """

    def __init__(self, edit: "HB", panel: Panel, pairs: Pairs) -> None:
        self.edit = edit
        self.value, self.reference, self.reasons = pairs.value, pairs.reference, pairs.reasons
        if edit.zeros == "exclude":
            mark(self.reasons, pairs.mirrored | (self.value < 0), Reason.NEGATIVE)
        self.weight = edit.weights(panel, self.reasons)
        self.unusable = self._judge_jumps()
        outsiders = np.union1d(np.flatnonzero(pairs.mirrored), pairs.stand_ins)
        self.outsiders = outsiders[~self.unusable[outsiders]]
        self.unusable[self.outsiders] = True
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
        magnitude: Floats = np.maximum(np.abs(self.value[rows]), reference)
        return magnitude if self.weight is None else magnitude * self.weight[rows]

    def _judge_jumps(self) -> Mask:
        """Settle moves to or from zero and changes of sign, and give the units with no ratio."""
        unusable = self.reasons > 0
        rows = np.flatnonzero((self.value <= 0) | (self.reference == 0))
        unusable[rows] = True
        if self.edit.zeros == "exclude":
            mark(self.reasons, rows, Reason.ZERO)
            return unusable
        value, reference = self.value[rows], self.reference[rows]
        if self.edit.side != "upper":
            mark(self.reasons, rows[value == 0], Reason.FELL_TO_ZERO)
        if self.edit.side != "lower":
            mark(self.reasons, rows[reference == 0], Reason.ROSE_FROM_ZERO)
        mark(self.reasons, rows[(value < 0) & (reference > 0)], Reason.CHANGED_SIGN)
        return unusable
