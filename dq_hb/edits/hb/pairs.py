"""The pairs of values that HB works on, before anything is fitted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.edits.hb.settings import HBSettings
from dq_hb.engine.pairs import Pairs
from dq_hb.engine.reasons import Reason, Reasons, mark
from dq_hb.stats import Floats, Ints, Mask, hb
from dq_hb.stats.groups import Groups

# The flags of jumps: moves to or from zero and changes of sign, which have no ratio to judge.
JUMPS = (Reason.FELL_TO_ZERO, Reason.ROSE_FROM_ZERO, Reason.CHANGED_SIGN)
# The name under which `Panel.overall` has the median ratio of the whole survey.
MEDIAN_RATIO = "median ratio"


@dataclass(frozen=True)
class HBPairs:
    """Each unit's value and reference, with a reason for those that have no ratio to judge.

    Attributes:
        weight: What multiplies each magnitude, if anything does.
        left_out: Which units take no part in the fit.
        judged_only: The rows that are left out of the fit and yet judged by it: negative pairs,
            and those whose reference is a stand-in from another period.
        usual_ratio: The median ratio of a stratum that has not shifted.
        scale: The factor that puts the references on the scale of the values.
    """

    value: Floats
    reference: Floats
    reasons: Reasons
    weight: Floats | None
    left_out: Mask
    judged_only: Ints
    usual_ratio: float = 1.0
    scale: float = 1.0

    @classmethod
    def of(cls, edit: HBSettings, panel: Panel, pairs: Pairs) -> Self:
        """Settle the pairs that have no ratio, and choose those to fit."""
        if edit.zeros == "exclude":
            mark(pairs.reasons, pairs.mirrored | (pairs.value < 0), Reason.NEGATIVE)
        weight = edit.weights(panel, pairs.reasons)

        left_out = pairs.reasons != Reason.ACCEPTED.value
        jumps = np.flatnonzero((pairs.value <= 0) | (pairs.reference == 0))
        left_out[jumps] = True
        _mark_jumps(edit, pairs, jumps)
        judged_only = np.union1d(np.flatnonzero(pairs.mirrored), pairs.stand_ins)
        judged_only = judged_only[~left_out[judged_only]]
        left_out[judged_only] = True

        unscaled = cls(pairs.value, pairs.reference, pairs.reasons, weight, left_out, judged_only)
        if not edit.against:
            return unscaled
        usual_ratio = panel.overall(MEDIAN_RATIO, unscaled._median_ratio)
        return replace(unscaled, usual_ratio=usual_ratio, scale=usual_ratio if edit.rescale else 1)

    def ratio(self, rows: Rows) -> Floats:
        return self.value[rows] / self.reference[rows]

    def ratio_to_fit(self, rows: slice) -> Floats:
        """The ratios of some rows, with NaN for those that are left out of the fit."""
        ratio = self.ratio(rows)
        ratio[np.flatnonzero(self.left_out[rows])] = np.nan
        return ratio

    def effect_to_fit(self, rows: slice, median_ratio: Floats, u: Floats) -> Floats:
        """The effects of some rows, with NaN for those that are left out of the fit."""
        return hb.effect_of(self.ratio_to_fit(rows), self.magnitude(rows), median_ratio, u)

    def magnitude(self, rows: Rows) -> Floats:
        """The larger of the value and the reference, times any weight."""
        reference = self.reference[rows] if self.scale == 1 else self.reference[rows] * self.scale
        magnitude: Floats = np.maximum(np.abs(self.value[rows]), reference)
        return magnitude if self.weight is None else magnitude * self.weight[rows]

    def _median_ratio(self) -> float:
        [median] = Groups.single(self.value.size).rank(self.ratio_to_fit).quantile(0.5)
        return float(median)


def _mark_jumps(edit: HBSettings, pairs: Pairs, rows: Ints) -> None:
    if edit.zeros == "exclude":
        mark(pairs.reasons, rows, Reason.ZERO)
        return
    value = pairs.value[rows]
    reference = pairs.reference[rows]
    if edit.side != "upper":
        mark(pairs.reasons, rows[value == 0], Reason.FELL_TO_ZERO)
    if edit.side != "lower":
        mark(pairs.reasons, rows[reference == 0], Reason.ROSE_FROM_ZERO)
    mark(pairs.reasons, rows[(value < 0) & (reference > 0)], Reason.CHANGED_SIGN)
