"""What can become of a decision: it stands, is replaced, or lapses."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dq_hb.data.table import unit_name
from dq_hb.errors import listing
from dq_hb.survey.archive.entries import cite
from dq_hb.survey.archive.placing import NOTHING_PLACED, Placed
from dq_hb.survey.store.entries import Action, Entries, Entry

# The state of a decision that has been neither replaced nor lapsed.
STANDS = "stands"


@dataclass(frozen=True)
class Lapse:
    """A decision that cannot reach the final.

    Attributes:
        entry: The decision.
        why: What has changed, in words that follow "has lapsed, as".
        blocks: It is a correction that a change of definition undid, so someone must settle it.
    """

    entry: Entry
    why: str
    blocks: bool = False

    def __str__(self) -> str:
        return f"{unit_name(self.entry.unit)}: {cite(self.entry)} has lapsed, as {self.why}"


def describe_blocking(lapses: Sequence[Lapse]) -> str:
    """The lapses that hold up a final, and what to do about them."""
    return f"{listing(lapses)}. Make each correction again, or withdraw it"


@dataclass(frozen=True)
class Fates:
    """What has become of each of a period's decisions.

    Attributes:
        standing: The decision that holds for each cell.
        lapsed: The decisions that no longer apply, although nobody replaced them.
        replaced: By a decision's number, that of the later decision that took its place.
    """

    standing: Placed = field(default_factory=lambda: NOTHING_PLACED)
    lapsed: list[Lapse] = field(default_factory=list)
    replaced: dict[int, int] = field(default_factory=dict)

    @property
    def corrections(self) -> Entries:
        """The corrections that stand."""
        return self.standing.saying(Action.CORRECT).entries

    @property
    def blocking(self) -> list[Lapse]:
        """The lapses that hold up the final."""
        return [lapse for lapse in self.lapsed if lapse.blocks]

    def states(self) -> dict[int, str]:
        """A few words on each decision, by its number. A withdrawal has none."""
        states = dict.fromkeys(self.standing.entries.numbers.tolist(), STANDS)
        for lapse in self.lapsed:
            states[lapse.entry.id] = f"lapsed, as {lapse.why}"
        for number, later in self.replaced.items():
            states[number] = f"replaced by decision {later}"
        return states
