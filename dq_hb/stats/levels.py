"""Which of a unit's earlier values to believe, when some were flagged and never reviewed.

Arrays have a row per earlier period, nearest first, and a column per unit.
"""

from collections.abc import Sequence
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


def believed(claims: Claims) -> Floats:
    """The values, with NaN for those that must not be the unit's reference.

    An undecided value is believed if it is a small step, or once its level has held for two
    periods, unless it looks like a unit error or contradicts a closely related column. So is one
    that came back a year later, and a restless unit's that is no unit error. A value that nobody
    flagged is believed unless it is off the unit's usual ones as a unit error is, by a hundred
    times or more.
    """
    units = doubtful_units(claims)
    values = claims.values.copy()
    values[:, units] = believed_of_doubtful(claims.take(units))
    return values


def doubtful_units(claims: Claims) -> Ints:
    """The units that may have a value which is not to be believed. They are usually few."""
    least = np.fmin.reduce(claims.values)
    others = np.flatnonzero(least <= 0)
    values = claims.values[:, others]
    least[others] = np.where(values > 0, values, np.inf).min(axis=0)
    wide_range = np.fmax.reduce(claims.values) > _NARROW_RANGE * least
    return np.flatnonzero(claims.undecided.any(axis=0) | wide_range)


def latest(values: Floats) -> Floats:
    """Each unit's nearest value that is not NaN."""
    nearest: Floats = values[0].copy()
    lacking = np.flatnonzero(np.isnan(nearest))
    nearest[lacking] = values[np.isnan(values[:, lacking]).argmin(axis=0), lacking]
    return nearest


def believed_of_doubtful(
    claims: Claims,
    related: Sequence[Claims] = (),
    guess: Floats | float = np.nan,
    years: Sequence[tuple[int, int]] = (),
) -> Floats:
    """What `believed` gives for `doubtful_units`, going from the oldest period to the newest.

    Args:
        claims: The figure's own history.
        related: The histories of the columns that move with it.
        guess: For a unit with no trusted value, the size to tell a unit error by.
        years: The pairs of rows that are a year apart.
    """
    if not claims.values.size:
        return claims.values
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


def _steadiest_partner(claims: Claims, related: Sequence[Claims]) -> tuple[Claims, Floats]:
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
