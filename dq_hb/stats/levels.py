"""Which of a unit's earlier values to believe, when some were flagged and never reviewed.

Arrays have a row per earlier period, nearest first, and a column per unit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Mask
from dq_hb.stats.unit_errors import probable_factor

# Two values in a row within this factor are one level, whatever the jump that led to them.
_SAME_LEVEL = np.log(1.5)
_SAME_SEASON = np.log(1.25)
# A flagged step this small is history at once, or a restless giant would never show how restless.
_SMALL_STEP = np.log(1.35)
# So is any step but a unit error's, in a unit that has been flagged in so many separate spells.
_RESTLESS_SPELLS = 3
# A ratio to a related column may really move this far, as a price does, or this many usual steps.
_RATIO_MOVE, _RATIO_STEPS = np.log(1.35), 4


class Claims(NamedTuple):
    """A figure's earlier values, and which of them are undecided or were settled by a reviewer."""

    values: Floats
    undecided: Mask
    decided: Mask

    def take(self, units: Mask) -> "Claims":
        return Claims(self.values[:, units], self.undecided[:, units], self.decided[:, units])

    @property
    def trusted(self) -> Floats:
        return np.where(self.undecided, np.nan, self.values)


def believed(
    claims: Claims,
    related: Sequence[Claims] = (),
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
        related: The histories of columns that move with it.
        guess: For a unit with no trusted value, the size to tell a unit error by.
        years: The pairs of rows that are a year apart.
    """
    sizes = np.where(claims.values > 0, claims.values, np.nan)
    doubtful = claims.undecided.any(axis=0) | (np.fmax.reduce(sizes) > 50 * np.fmin.reduce(sizes))
    if not doubtful.any():
        return claims.values
    values = claims.values.copy()
    values[:, doubtful] = _walk(
        claims.take(doubtful),
        [other.take(doubtful) for other in related],
        np.nan if guess is None else guess[doubtful],
        years,
    )
    return values


def latest(values: Floats) -> Floats:
    """Each unit's nearest value that is not NaN."""
    found: Floats = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
    return found


def _walk(
    claims: Claims, related: list[Claims], guess: Floats | float, years: Sequence[tuple[int, int]]
) -> Floats:
    """Go from the oldest period to the newest, keeping each unit's last believed level."""
    values, undecided = claims.values, claims.undecided
    usual = _middle(np.where(claims.trusted > 0, values, np.nan))
    level = np.where(np.isnan(usual), guess, usual)
    partner, leeway = _closest(claims, related)
    recurs = np.zeros(values.shape, bool)
    for pair in map(list, years):
        recurs[pair] |= undecided[pair].all(axis=0) & (_distance(*values[pair]) <= _SAME_SEASON)
    restless = (undecided[:-1] & ~undecided[1:]).sum(axis=0) >= _RESTLESS_SPELLS
    ratio = np.full(level.shape, np.nan)
    kept, last_undecided = values.copy(), np.full(level.shape, np.nan)
    for period in reversed(range(len(values))):
        value, jump = values[period], _distance(values[period], level)
        holds = _distance(value, last_undecided) <= _SAME_LEVEL
        if period:
            reach = np.fmax(np.where(np.isfinite(jump), jump / 2, 0), _SAME_LEVEL)
            holds |= undecided[period - 1] & (_distance(values[period - 1], value) <= reach)
        holds |= jump <= _SMALL_STEP
        factor = probable_factor(value, level)
        contradicts = (ratio > 0) & (_distance(value / partner.values[period], ratio) > leeway)
        contradicts &= partner.values[period] > 0
        # Tenfold changes are too often real for an unflagged one to be doubted.
        gross = np.abs(np.log10(factor)) > 1
        slipped = gross & ~np.isnan(probable_factor(value, usual))
        believe = ~np.isnan(value) & np.where(
            undecided[period],
            (np.isnan(factor) & (restless | (holds & ~contradicts))) | (recurs[period] & ~gross),
            claims.decided[period] | ~slipped,
        )
        kept[period, ~believe] = np.nan
        just_believed = believe & undecided[period]
        last_undecided = np.where(just_believed, value, np.nan)
        level = np.where(believe & (value != 0), value, level)
        sound = believe & (just_believed | ~partner.undecided[period])
        ratio = np.where(
            sound & (partner.values[period] > 0), value / partner.values[period], ratio
        )
    return kept


def _distance(first: Floats, second: Floats) -> Floats:
    """The size of the log ratio: none between zeros, and infinite across zero."""
    distance = np.where(first * second > 0, np.abs(np.log(first / second)), np.inf)
    return np.where(np.isnan(first + second), np.nan, np.where(first == second, 0, distance))


def _middle(values: Floats) -> Floats:
    """Each unit's lower median, or NaN if it has no value."""
    middle = (np.count_nonzero(~np.isnan(values), axis=0) - 1) // 2
    found: Floats = np.take_along_axis(np.sort(values, axis=0), middle[None], axis=0)[0]
    return found


def _closest(claims: Claims, related: list[Claims]) -> tuple[Claims, Floats]:
    """For each unit, the related column to which its ratio is steadiest, and the room it gets."""
    nothing = np.full(claims.values.shape, np.nan)
    if not related or len(nothing) < 2:
        return claims._replace(values=nothing), nothing[0]
    ratios = np.array([claims.trusted / other.trusted for other in related])
    steps = np.array([_middle(_distance(ratio[1:], ratio[:-1])) for ratio in ratios])
    best = np.argmin(np.nan_to_num(steps, nan=np.inf, posinf=np.inf), axis=0)
    units = np.arange(best.size)
    partner = Claims(*(np.array(field)[best, :, units].T for field in zip(*related, strict=True)))
    step, alone = steps[best, units], _middle(_distance(claims.trusted[1:], claims.trusted[:-1]))
    # A column that is steadier by itself than in any ratio, as a count of customers is, may move.
    return partner, np.where(step > 1.2 * alone, np.inf, np.fmax(_RATIO_STEPS * step, _RATIO_MOVE))
