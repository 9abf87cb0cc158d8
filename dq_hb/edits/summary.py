"""A result in counts, and the cases in which having no flags is no pass."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from dq_hb.edits.judgement import Reason
from dq_hb.errors import counted

Counts = Mapping[Reason, int]

NO_BASELINE = "No baseline: there is no earlier period to compare with."
WHY_FEW_MATCH = "Is it the right table, and were the units renumbered?"


def few_match(matched: int, units: int, earlier_units: int) -> str | None:
    if matched < min(units, earlier_units) / 2:
        return f"Only {matched:,} of {units:,} keys match the baseline."
    return None


def nothing_judged(counts: Counts) -> str | None:
    if Reason.TOO_FEW_UNITS in counts:
        return "Too few usable units to fit bounds: see min_units."
    if any(reason.status != "excluded" or reason is Reason.BOTH_ZERO for reason in counts):
        return None
    why = ", ".join(f"{n:,} {reason.name.lower()}" for reason, n in counts.items())
    return f"No unit could be judged ({why or 'the table is empty'})."


def _count(counts: Counts, status: str) -> int:
    return sum(n for reason, n in counts.items() if reason.status == status)


@dataclass(frozen=True)
class Summary:
    """How many units had each status and reason, and what the edit has to say about the data."""

    units: int
    accepted: int
    flagged: int
    excluded: int
    reasons: dict[str, int]
    exits: int
    notes: tuple[str, ...]

    @classmethod
    def of(cls, counts: Counts, exits: int, notes: Iterable[str | None]) -> "Summary":
        return cls(
            units=sum(counts.values()),
            accepted=_count(counts, "accepted"),
            flagged=_count(counts, "flagged"),
            excluded=_count(counts, "excluded"),
            reasons={reason.name.lower(): n for reason, n in counts.items() if reason},
            exits=exits,
            notes=tuple(filter(None, notes)),
        )

    @property
    def flag_rate(self) -> float:
        """The share of judged units that were flagged."""
        return self.flagged / max(self.accepted + self.flagged, 1)

    def __str__(self) -> str:
        counts = f"{self.accepted:,} accepted, {self.flagged:,} flagged, {self.excluded:,} excluded"
        return " ".join([f"{counted(self.units, 'unit')}: {counts}.", *self.notes])


class Tally(ABC):
    """What decides whether a check passes, whether its units are here or on a cluster."""

    @property
    @abstractmethod
    def counts(self) -> Counts:
        """How many units have each reason."""

    @property
    @abstractmethod
    def unchecked(self) -> str | None:
        """Why a lack of flags would not be a pass, or None if the edit could do its work."""

    @property
    def failure(self) -> str | None:
        """Why the table as a whole fails, for edits that do not judge single units."""
        return None

    @property
    def blank(self) -> str | None:
        """A sentence on a column that is too blank for a pass to mean anything, if one is."""
        return None

    def count(self, status: str) -> int:
        """How many units were accepted, flagged or excluded."""
        return _count(self.counts, status)
