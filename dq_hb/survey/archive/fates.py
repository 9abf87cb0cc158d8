"""What can become of a decision: it stands, is replaced, or lapses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dq_hb.data.table import unit_name
from dq_hb.errors import listing
from dq_hb.survey.archive.entries import ON_WHOLE_PERIOD, Action, Cell, Entry, cite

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
        replaced: By a decision's number, the later decision that took its place.
    """

    standing: dict[Cell, Entry] = field(default_factory=dict)
    lapsed: list[Lapse] = field(default_factory=list)
    replaced: dict[int, Entry] = field(default_factory=dict)

    @property
    def corrections(self) -> list[Entry]:
        """The corrections that stand."""
        return [entry for entry in self.standing.values() if entry.action == Action.CORRECT]

    @property
    def blocking(self) -> list[Lapse]:
        """The lapses that hold up the final."""
        return [lapse for lapse in self.lapsed if lapse.blocks]

    def states(self) -> dict[int, str]:
        """A few words on each decision, by its number. A withdrawal has none."""
        states = {entry.id: STANDS for entry in self.standing.values()}
        for lapse in self.lapsed:
            states[lapse.entry.id] = f"lapsed, as {lapse.why}"
        for number, later in self.replaced.items():
            states[number] = f"replaced by decision {later.id}"
        return states


def replacements(entries: Sequence[Entry]) -> dict[int, Entry]:
    """By a decision's number, the later decision that took its place."""
    replaced: dict[int, Entry] = {}
    latest: dict[tuple[object, ...], Entry] = {}
    for entry in entries:
        for number in entry.replaces or ():
            replaced[number] = entry
        # In the store's first format, a decision replaced the last one on its value without a word.
        value = (*entry.unit, entry.column, entry.old)
        if value in latest and entry.action not in ON_WHOLE_PERIOD:
            replaced.setdefault(latest[value].id, entry)
        latest[value] = entry
    return replaced


def in_force(entries: Sequence[Entry], replaced: Mapping[int, Entry] | None = None) -> list[Entry]:
    """The decisions on values that nobody has replaced or withdrawn. Some may have lapsed.

    `replaced` is their `replacements`, if those are known already.
    """
    if replaced is None:
        replaced = replacements(entries)
    idle = {*ON_WHOLE_PERIOD, Action.WITHDRAW}
    return [entry for entry in entries if entry.id not in replaced and entry.action not in idle]
