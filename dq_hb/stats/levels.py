"""Which of a unit's earlier values to believe, when some were flagged and never reviewed.

Arrays have a row per earlier period, nearest first, and a column per unit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.unit_errors import probable_factor

# Two values in a row within this factor are one level, whatever the jump that led to them.
_SAME_LEVEL = np.log(1.5)
# Two values a year apart within this factor are a seasonal peak or trough.
_SAME_SEASON = np.log(1.25)
# A flagged step this small is believed at once, or a large unit's volatility would never be learnt.
_SMALL_STEP = np.log(1.35)
# A unit that was flagged in this many separate spells is restless: large steps are normal for it.
_RESTLESS_SPELLS = 3
# A ratio to a related column may really move this far, as a price does, or this many usual steps.
_RATIO_MOVE = np.log(1.35)
_RATIO_STEPS = 4
# A ratio whose usual step is over this many times the column's own says nothing about the column.
_UNSTEADY_RATIO = 1.2
# Values that are all within this factor of each other hold no unit error of a hundredfold.
_NARROW_RANGE = 50


@dataclass(frozen=True)
class Claims:
    """A figure's earlier values, and what became of them in review.

    Attributes:
        values: The values, with NaN where there is none.
        undecided: Which were flagged and never reviewed.
        decided: Which were settled by a reviewer.
    """

    values: Floats
    undecided: Mask
    decided: Mask

    def take(self, units: Ints | slice) -> "Claims":
        """The earlier values of some of the units."""
        return Claims(self.values[:, units], self.undecided[:, units], self.decided[:, units])

    @property
    def trusted(self) -> Floats:
        """The values, with NaN for the undecided ones."""
        return np.where(self.undecided, np.nan, self.values)


def believed(
    claims: Claims,
    related: Sequence[Callable[[Ints], Claims]] = (),
    *,
    guess: Floats | None = None,
    years: Sequence[tuple[int, int]] = (),
) -> Floats:
    """The values, with NaN for those that must not be the unit's reference.

    An undecided value is believed if it is a small step, or once its level has held for two
    periods, unless it looks like a unit error or contradicts a closely related column. So is one
    that came back a year later, and a restless unit's that is no unit error. A value that nobody
    flagged is believed unless it is off the unit's usual ones as a unit error is, by a hundred
    times or more.

    Args:
        claims: The figure's own history.
        related: For each column that moves with it, a way to get some units' histories.
        guess: For a unit with no trusted value, the size to tell a unit error by.
        years: The pairs of rows that are a year apart.
    """
    least = np.fmin.reduce(claims.values, where=claims.values > 0, initial=np.inf)
    wide_range = np.fmax.reduce(claims.values) > _NARROW_RANGE * least
    doubtful = np.flatnonzero(claims.undecided.any(axis=0) | wide_range)
    if not doubtful.size:
        return claims.values
    values = claims.values.copy()
    values[:, doubtful] = _believe_in_turn(
        claims.take(doubtful),
        [history_of(doubtful) for history_of in related],
        np.nan if guess is None else guess[doubtful],
        years,
    )
    return values


def latest(values: Floats) -> Floats:
    """Each unit's nearest value that is not NaN."""
    nearest: Floats = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
    return nearest


def _believe_in_turn(
    claims: Claims, related: list[Claims], guess: Floats | float, years: Sequence[tuple[int, int]]
) -> Floats:
    """Go from the oldest period to the newest, keeping each unit's last believed level."""
    usual = _lower_median(np.where(claims.trusted > 0, claims.values, np.nan))
    partner, leeway = _steadiest_partner(claims, related)
    recurs = _recurs_yearly(claims, years)
    spells = (claims.undecided[:-1] & ~claims.undecided[1:]).sum(axis=0)
    restless = spells >= _RESTLESS_SPELLS

    # What does not depend on the level is worked out for all periods at once.
    values = claims.values
    usual_factors = probable_factor(values.ravel(), np.tile(usual, len(values)))
    off_usual = ~np.isnan(usual_factors).reshape(values.shape)
    has_partner = partner.values > 0
    ratios = values / partner.values
    may_set_ratio = has_partner & (claims.undecided | ~partner.undecided)
    steps = np.full(values.shape, np.nan)  # from the period before
    steps[:-1] = _distance(values[:-1], values[1:])
    next_steps = np.full(values.shape, np.nan)  # only to a value that is undecided too
    next_steps[1:] = np.where(claims.undecided[:-1], steps[:-1], np.nan)

    kept = values.copy()
    level = np.where(np.isnan(usual), guess, usual)
    believed_ratio = np.full(level.shape, np.nan)  # of the figure to its partner
    at_new_level = np.zeros(level.shape, bool)  # the period before was undecided, yet believed
    for period in reversed(range(len(kept))):
        value, ratio, undecided = values[period], ratios[period], claims.undecided[period]

        factor = probable_factor(value, level)
        # Tenfold changes are too often real for an unflagged one to be doubted.
        gross = np.abs(np.log10(factor)) > 1
        wrong_unit = gross & off_usual[period]
        ratio_moved = _distance(ratio, believed_ratio) > leeway
        contradicts = has_partner[period] & (believed_ratio > 0) & ratio_moved
        stays = at_new_level & (steps[period] <= _SAME_LEVEL)
        holds = stays | _step_holds(_distance(value, level), next_steps[period])
        real_step = np.isnan(factor) & (restless | (holds & ~contradicts))
        seasonal = recurs[period] & ~gross
        believe = np.where(undecided, real_step | seasonal, claims.decided[period] | ~wrong_unit)
        believe &= ~np.isnan(value)

        kept[period, ~believe] = np.nan
        level = np.where(believe & (value != 0), value, level)
        at_new_level = believe & undecided
        believed_ratio = np.where(believe & may_set_ratio[period], ratio, believed_ratio)
    return kept


def _step_holds(jump: Floats, next_step: Floats) -> Mask:
    """Whether a jump from the unit's level is a small step, or is borne out next time."""
    reach = np.fmax(np.where(np.isfinite(jump), jump / 2, 0), _SAME_LEVEL)
    holds: Mask = (jump <= _SMALL_STEP) | (next_step <= reach)
    return holds


def _recurs_yearly(claims: Claims, years: Sequence[tuple[int, int]]) -> Mask:
    """The undecided values that are like another undecided one, a year before or after."""
    recurs = np.zeros(claims.values.shape, bool)
    later, earlier = np.array(years, np.intp).reshape(-1, 2).T
    alike = _distance(claims.values[later], claims.values[earlier]) <= _SAME_SEASON
    alike &= claims.undecided[later] & claims.undecided[earlier]
    recurs[later] = alike
    recurs[earlier] |= alike
    return recurs


def _steadiest_partner(claims: Claims, related: list[Claims]) -> tuple[Claims, Floats]:
    """For each unit, the related column to which its ratio is steadiest, and the ratio's leeway."""
    if not related or len(claims.values) < 2:
        nothing = np.full(claims.values.shape, np.nan)
        return replace(claims, values=nothing), nothing[0]
    steps = np.array([_usual_step(claims.trusted / other.trusted) for other in related])
    best = np.argmin(np.nan_to_num(steps, nan=np.inf, posinf=np.inf), axis=0)
    units = np.arange(best.size)
    fields = zip(
        *((other.values, other.undecided, other.decided) for other in related), strict=True
    )
    partner = Claims(*(np.array(field)[best, :, units].T for field in fields))

    ratio_step = steps[best, units]
    leeway = np.fmax(_RATIO_STEPS * ratio_step, _RATIO_MOVE)
    # A column that is steadier by itself than in any ratio, as a count of customers is, may move.
    steadier_alone = ratio_step > _UNSTEADY_RATIO * _usual_step(claims.trusted)
    return partner, np.where(steadier_alone, np.inf, leeway)


def _usual_step(values: Floats) -> Floats:
    return _lower_median(_distance(values[1:], values[:-1]))


def _distance(first: Floats, second: Floats) -> Floats:
    """The size of the log ratio: none between zeros, and infinite across zero."""
    distance = np.where(first * second > 0, np.abs(np.log(first / second)), np.inf)
    distance = np.where(first == second, 0, distance)
    return np.where(np.isnan(first + second), np.nan, distance)


def _lower_median(values: Floats) -> Floats:
    """Each unit's lower median, or NaN if it has no value."""
    middle = (np.count_nonzero(~np.isnan(values), axis=0) - 1) // 2
    median: Floats = np.take_along_axis(np.sort(values, axis=0), middle[None], axis=0)[0]
    return median
