"""Each unit's verdict as one byte, which tells its status and the reason for it."""

from collections.abc import Sequence
from enum import IntEnum, StrEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dq_hb.errors import DefinitionError
from dq_hb.stats import Floats, Mask

Reasons = NDArray[np.uint8]
CODES = 256


class Status(StrEnum):
    """What became of a unit. An excluded unit could not be judged, and so has not passed."""

    ACCEPTED = "accepted"
    FLAGGED = "flagged"
    EXCLUDED = "excluded"


class Verdict(NamedTuple):
    """A status with the name of its reason. An accepted unit has no reason."""

    status: Status
    reason: str | None


class Reason(IntEnum):
    """Why a unit was flagged (below `MISSING`) or excluded (from `MISSING` on).

    The gaps in the numbering are for the reasons that an edit names itself.
    """

    ACCEPTED = 0
    LOW = auto()
    HIGH = auto()
    FELL_TO_ZERO = auto()
    ROSE_FROM_ZERO = auto()
    CHANGED_SIGN = auto()
    STRATUM_SHIFT = auto()
    REPEATED = auto()
    BROKEN_RULE = auto()
    OUTLIER = auto()
    INFINITE = auto()
    UNEXPECTED = auto()
    NO_RESPONSE = auto()
    BLANK = auto()
    NEWCOMER = auto()
    LARGE_CHANGE = auto()

    MISSING = 128
    NO_BASELINE = auto()
    NEW_UNIT = auto()
    NEGATIVE = auto()
    BOTH_ZERO = auto()
    ZERO = auto()
    TOO_FEW_UNITS = auto()
    SMALL_STRATUM = auto()
    SINGULAR = auto()

    # These two are no verdict of the edit's: the unit was never put before it.
    OUT_OF_SCOPE = 254
    ABSENT = 255

    @property
    def label(self) -> str:
        """The reason as a result's tables spell it."""
        return self.name.lower()

    @property
    def verdict(self) -> Verdict:
        return Verdict(status_of(self), REASON_NAMES.get(self))


# The codes that are free for an edit's own reasons.
_CUSTOM_CODES = {Status.FLAGGED: range(32, 128), Status.EXCLUDED: range(158, 254)}
STATUSES = list(Status)
# For each code, the place of its status in `STATUSES`, and the name of its built-in reason.
STATUS_PLACES = np.digitize(np.arange(CODES), [Reason.LOW, Reason.MISSING]).astype(np.uint8)
REASON_NAMES = {reason.value: reason.label for reason in Reason if reason is not Reason.ACCEPTED}


def status_of(code: int) -> Status:
    return STATUSES[int(STATUS_PLACES[code])]


def codes_for(names: Sequence[str], status: Status) -> dict[str, int]:
    """A code for each named reason: the built-in one of that name, or else a free one."""
    free = iter(_CUSTOM_CODES[status])
    built_in = {name: code for code, name in REASON_NAMES.items()}
    if len(names) > len(_CUSTOM_CODES[status]):
        raise DefinitionError(f"an edit may name {len(_CUSTOM_CODES[status])} reasons of a status")
    codes = {name: built_in.get(name) or next(free) for name in names}
    for name, code in codes.items():
        if status_of(code) is not status:
            raise DefinitionError(f"{name!r} is a reason of {status_of(code)} units. Rename yours.")
    return codes


# These compare with plain integers, because NumPy would widen the array to compare with an enum.
def is_accepted(reasons: Reasons) -> Mask:
    """The units that have no reason so far."""
    accepted: Mask = reasons == Reason.ACCEPTED.value
    return accepted


def is_flagged(reasons: Reasons) -> Mask:
    return (reasons > Reason.ACCEPTED.value) & (reasons < Reason.MISSING.value)


def is_excluded(reasons: Reasons) -> Mask:
    return reasons >= Reason.MISSING.value


def has_reason(reasons: Reasons, reason: Reason) -> Mask:
    found: Mask = reasons == reason.value
    return found


def screen(value: Floats) -> Reasons:
    """Set aside missing values and flag infinite ones, as every edit does."""
    reasons = np.zeros(value.size, np.uint8)
    not_finite = np.flatnonzero(~np.isfinite(value))
    reasons[not_finite] = np.where(np.isnan(value[not_finite]), Reason.MISSING, Reason.INFINITE)
    return reasons


def mark(reasons: Reasons, rows: NDArray[Any] | slice, reason: int) -> None:
    """Give a reason to those of the rows that have none yet."""
    chosen = reasons[rows]
    chosen[is_accepted(chosen)] = reason
    reasons[rows] = chosen


def name_zeros(reasons: Reasons, value: Floats, reference: Floats) -> None:
    """Say so where a flag comes from a move to or from zero."""
    reasons[has_reason(reasons, Reason.LOW) & (value == 0)] = Reason.FELL_TO_ZERO
    reasons[has_reason(reasons, Reason.HIGH) & (reference == 0)] = Reason.ROSE_FROM_ZERO
