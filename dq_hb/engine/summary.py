"""A result in counts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from dq_hb.engine.reasons import Status, Verdict
from dq_hb.errors import counted

Counts = Mapping[Verdict, int]


def count_with(counts: Counts, status: str) -> int:
    return sum(units for verdict, units in counts.items() if verdict.status == status)


@dataclass(frozen=True)
class Summary:
    """How many units had each status and reason, and what the edit has to say about the data.

    Attributes:
        units: All units of the period.
        accepted: The units that passed.
        flagged: The units that need a look.
        excluded: The units that could not be judged.
        reasons: How many of the flagged and excluded units have each reason.
        exits: The units of the nearest earlier period that have gone.
        notes: Sentences on anything that the edit did differently for this data.
    """

    units: int
    accepted: int
    flagged: int
    excluded: int
    reasons: dict[str, int]
    exits: int
    notes: tuple[str, ...]

    @classmethod
    def of(cls, counts: Counts, exits: int, notes: Iterable[str | None]) -> Self:
        """Sum up the counts of each verdict. Notes that are None are left out."""
        return cls(
            units=sum(counts.values()),
            accepted=count_with(counts, Status.ACCEPTED),
            flagged=count_with(counts, Status.FLAGGED),
            excluded=count_with(counts, Status.EXCLUDED),
            reasons={verdict.reason: units for verdict, units in counts.items() if verdict.reason},
            exits=exits,
            notes=tuple(note for note in notes if note),
        )

    @property
    def flag_rate(self) -> float:
        """The share of judged units that were flagged."""
        return self.flagged / max(self.accepted + self.flagged, 1)

    def __str__(self) -> str:
        counts = f"{self.accepted:,} accepted, {self.flagged:,} flagged, {self.excluded:,} excluded"
        return " ".join([f"{counted(self.units, 'unit')}: {counts}.", *self.notes])
