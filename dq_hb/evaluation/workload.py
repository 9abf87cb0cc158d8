"""How many units an edit flags at each width c. One run tells, as scores go with 1 / c."""

from collections.abc import Sequence

import numpy as np

from dq_hb.edits.hb.pairs import JUMPS
from dq_hb.engine.judgement import ON_BOUND
from dq_hb.engine.reasons import Reason
from dq_hb.engine.result import Result
from dq_hb.errors import DataError
from dq_hb.stats import Floats


def stretches(result: Result) -> Floats:
    """The factor by which c must grow to accept each unit: infinite if no c would."""
    scores, reasons = result.scores(), result.judgement.reasons
    opposite_signs = np.sign(scores["value"]) * np.sign(scores["expected"]) < 0
    jump = np.isin(reasons, JUMPS) | opposite_signs
    by_width = np.isin(reasons, (Reason.LOW, Reason.HIGH, Reason.REPEATED)) & ~jump
    if getattr(result.edit, "zeros", None) == "large":
        # A flag that stands whatever its score is given the least score of a flag.
        by_width |= jump & (scores["score"] > 1 + ON_BOUND)
    return np.where(result.is_flagged() & ~by_width, np.inf, np.fmax(scores["score"], 0))


def stretch_for(periods: Sequence[Floats], budget: float) -> float:
    """The factor on c at which so many units are flagged in a period, on average."""
    pooled = np.append(np.sort(np.concatenate(periods))[::-1], 0)
    allowed = min(int(budget * len(periods)), int(np.count_nonzero(pooled)))
    if np.isinf(pooled[allowed]):
        always = np.isinf(pooled).sum() / len(periods)
        raise DataError(
            f"{always:,.3g} units a period are flagged whatever c is, as for a move to or from "
            f"zero or by another edit, which is over the budget of {budget:,.3g}"
        )
    # Halfway between the last unit that is flagged and the first that is not.
    above = min(pooled[allowed - 1] if allowed else np.inf, 2 * pooled[allowed] or 1)
    return float(above + pooled[allowed]) / 2
