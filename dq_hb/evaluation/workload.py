"""How many units an edit flags at each width c.

A unit's *stretch* is the factor by which c must grow for the unit to be accepted. Scores go with
1 / c, so one run of an edit gives the stretches, and with them the flags at every width.
"""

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
    scores = result.scores()
    reasons = result.judgement.reasons
    opposite_signs = np.sign(scores["value"]) * np.sign(scores["expected"]) < 0
    is_jump = np.isin(reasons, JUMPS) | opposite_signs
    depends_on_c = np.isin(reasons, (Reason.LOW, Reason.HIGH, Reason.REPEATED)) & ~is_jump
    if getattr(result.edit, "zeros", None) == "large":
        # A flag that stands whatever its score is given the least score of a flag.
        depends_on_c |= is_jump & (scores["score"] > 1 + ON_BOUND)
    return np.where(result.is_flagged() & ~depends_on_c, np.inf, np.fmax(scores["score"], 0))


def stretch_for(periods: Sequence[Floats], budget: float) -> float:
    """The factor on c at which so many units are flagged in a period, on average."""
    # Highest first, with a zero at the end so that some unit is always accepted.
    pooled = np.append(np.sort(np.concatenate(periods))[::-1], 0)
    allowed = min(int(budget * len(periods)), int(np.count_nonzero(pooled)))
    first_accepted = pooled[allowed]
    if np.isinf(first_accepted):
        always = np.isinf(pooled).sum() / len(periods)
        raise DataError(
            f"{always:,.3g} units a period are flagged whatever c is, as for a move to or from "
            f"zero or by another edit, which is over the budget of {budget:,.3g}"
        )
    # Halfway between the last unit that is flagged and the first that is not, within reason.
    last_flagged = pooled[allowed - 1] if allowed else np.inf
    ceiling = 2 * first_accepted if first_accepted else 1
    return float(min(last_flagged, ceiling) + first_accepted) / 2
