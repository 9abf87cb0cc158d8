"""Values with their references. A pair with a negative reference is judged as its mirror image."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.table import NO_ROWS, Rows
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.limits import ROUNDING, judge_limits
from dq_hb.engine.reasons import Reason, Reasons, has_reason, is_accepted, mark, name_zeros
from dq_hb.stats import Floats, Ints, Mask

# Each column that a mirror negates, and the column that it then becomes.
_MIRROR_IMAGES = {
    "value": "value",
    "reference": "reference",
    "expected": "expected",
    "lower": "upper",
    "upper": "lower",
}


@dataclass(frozen=True)
class Pairs:
    """Each unit's value and reference, both negated where the reference was negative.

    So a value here is negative only if its sign has changed, or its reference is zero.

    Attributes:
        reasons: A reason for each pair that is settled already.
        mirrored: The pairs that were negated. They are judged, but take no part in a fit.
        stand_ins: The rows whose reference is not the baseline's. The same holds for them.
    """

    value: Floats
    reference: Floats
    reasons: Reasons
    mirrored: Mask
    stand_ins: Ints

    @classmethod
    def of(
        cls, value: Floats, reference: Floats, reasons: Reasons, stand_ins: Ints = NO_ROWS
    ) -> "Pairs":
        """Pair reported figures, setting aside those with no reference and those both zero."""
        not_positive = np.flatnonzero(~((reference > 0) & (reference < np.inf)))
        mark(reasons, not_positive[~np.isfinite(reference[not_positive])], Reason.MISSING)
        mark(
            reasons,
            not_positive[(reference[not_positive] == 0) & (value[not_positive] == 0)],
            Reason.BOTH_ZERO,
        )
        mirrored = reference < 0
        if mirrored.any():
            value, reference = np.where(mirrored, _negated(value), value), np.abs(reference)
        return cls(value, reference, reasons, mirrored, stand_ins)

    def exclude_zeros(self) -> None:
        mark(self.reasons, (self.value == 0) | (self.reference == 0), Reason.ZERO)

    def ratios_to_fit(self) -> Floats:
        """The ratio of each pair that was reported as two positive values, and else NaN."""
        usable = (
            is_accepted(self.reasons) & (self.value > 0) & (self.reference > 0) & ~self.mirrored
        )
        usable[self.stand_ins] = False
        return np.where(usable, self.value / self.reference, np.nan)

    def judge_limits(
        self,
        panel: Panel,
        lower: Floats,
        upper: Floats,
        *,
        keep_sign: bool = True,
        rounding: float = ROUNDING,
    ) -> Callable[[Rows], Columns]:
        """Flag values outside their limits and, with `keep_sign`, every change of sign."""
        value, reference, reasons = self.value, self.reference, self.reasons
        if keep_sign:
            lower = np.maximum(lower, 0)
        limits = judge_limits(panel, reasons, value, lower, upper, rounding=rounding)
        name_zeros(reasons, value, reference)
        if keep_sign:
            rows = np.flatnonzero(has_reason(reasons, Reason.LOW) & (value < 0))
            reasons[rows] = np.where(
                reference[rows] == 0, Reason.ROSE_FROM_ZERO, Reason.CHANGED_SIGN
            )

        def columns(rows: Rows) -> Columns:
            ratio = value[rows] / reference[rows]
            return limits(rows) | {"reference": reference[rows], "ratio": ratio}

        return columns

    def as_reported(self, judgement: Judgement) -> Judgement:
        """Turn a judgement of these pairs into one of the figures with their reported signs."""
        if not self.mirrored.any():
            return judgement
        reasons = judgement.reasons.copy()
        reasons[self.mirrored & has_reason(judgement.reasons, Reason.LOW)] = Reason.HIGH
        reasons[self.mirrored & has_reason(judgement.reasons, Reason.HIGH)] = Reason.LOW

        def mirror(make: Callable[[Rows], Columns]) -> Callable[[Rows], Columns]:
            def columns(rows: Rows) -> Columns:
                judged = make(rows)
                mirrored = self.mirrored[rows]
                return judged | {
                    image: np.where(mirrored, _negated(judged[name]), judged[image])
                    for name, image in _MIRROR_IMAGES.items()
                    if name in judged
                }

            return columns

        scores = mirror(judgement.scores) if judgement.scores else None
        return replace(judgement, reasons=reasons, columns=mirror(judgement.columns), scores=scores)


def _negated(values: Floats) -> Floats:
    return 0 - values  # `-values` would turn 0 into -0
