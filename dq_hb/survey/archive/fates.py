"""What has become of each of a period's decisions: it stands, was replaced, or has lapsed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import Table, unit_name
from dq_hb.errors import DamageError, listing
from dq_hb.survey.archive.entries import (
    ACCEPT,
    MISSING,
    Cell,
    Entry,
    basis_of,
    cells_of,
    cite,
    column_now,
    key_now,
    spell,
    with_decided_rows,
)
from dq_hb.survey.definition import Survey


class Sighting(NamedTuple):
    """A period's responses, and the digest of the settings that read them, if that is known."""

    responses: str
    reading: str | None


@dataclass(frozen=True)
class Lapse:
    """A decision that cannot reach the final.

    Attributes:
        blocks: It is a correction that a change of definition undid, so someone must settle it.
    """

    entry: Entry
    why: str
    blocks: bool = False

    def __str__(self) -> str:
        return f"{unit_name(self.entry.unit)}: {cite(self.entry)} has lapsed, as {self.why}"


def unsettled(lapses: Sequence[Lapse]) -> str:
    """What is said of the lapses that block."""
    return f"{listing(lapses)}. Make each correction again, or withdraw it"


@dataclass(frozen=True)
class Fates:
    """`replaced` has, by number, the later decision that took each one's place."""

    standing: dict[Cell, Entry] = field(default_factory=dict)
    lapsed: list[Lapse] = field(default_factory=list)
    replaced: dict[int, Entry] = field(default_factory=dict)

    @property
    def blocking(self) -> list[Lapse]:
        return [lapse for lapse in self.lapsed if lapse.blocks]

    def states(self) -> dict[int, str]:
        """By number, a few words on each decision. A withdrawal has none."""
        states = {entry.id: "stands" for entry in self.standing.values()}
        states |= {lapse.entry.id: f"lapsed, as {lapse.why}" for lapse in self.lapsed}
        for number, later in self.replaced.items():
            states[number] = f"replaced by decision {later.id}"
        return states


def replacements(entries: Sequence[Entry]) -> dict[int, Entry]:
    """By number, the later decision that took each one's place."""
    replaced: dict[int, Entry] = {}
    latest: dict[tuple[object, ...], Entry] = {}
    for entry in entries:
        replaced |= dict.fromkeys(entry.replaces or (), entry)
        # In the store's first format, a decision replaced the last one on its value without a word.
        value = (*entry.unit, entry.column, entry.old)
        if entry.action != ACCEPT and value in latest:
            replaced.setdefault(latest[value].id, entry)
        latest[value] = entry
    return replaced


def in_force(entries: Sequence[Entry]) -> list[Entry]:
    """The decisions on values that nobody has replaced or withdrawn."""
    replaced = replacements(entries)
    return [e for e in entries if e.id not in replaced and e.action not in (ACCEPT, "withdraw")]


def applicable(entries: Sequence[Entry], units: pl.DataFrame, survey: Survey) -> dict[int, Cell]:
    """By number, the cell of each decision whose value is still the one that was reviewed."""
    absent = provenance.absent(Table(units, "the responses"))
    cells = cells_of(entries, units, survey)
    for entry in entries:
        if cell := cells.get(entry.id):
            has_gone = absent[cell.row] and not basis_of(entry).get("absent", True)
            if has_gone or (entry.action == "closed" and not absent[cell.row]):
                del cells[entry.id]
    return cells


@dataclass(frozen=True)
class Case:
    """A period's responses now, and the way to what they were before.

    Attributes:
        units: The responses, with a row for each absent unit that has been decided on.
        sightings: Gives what each check has read, oldest first, and lastly what is read now.
        load: Gives a stored table.
    """

    survey: Survey
    units: pl.DataFrame
    sightings: Callable[[], list[Sighting]]
    load: Callable[[str], pl.DataFrame]

    def fates(self, entries: Sequence[Entry]) -> Fates:
        current = in_force(entries)
        cells = applicable(current, self.units, self.survey)
        fates = Fates(replaced=replacements(entries))
        for entry in current:
            if cell := cells.get(entry.id):
                if cell in fates.standing:  # made under an earlier key or column name
                    fates.replaced[fates.standing[cell].id] = entry
                fates.standing[cell] = entry
        fates.lapsed.extend(self._lapses([entry for entry in current if entry.id not in cells]))
        return fates

    def _lapses(self, entries: list[Entry]) -> list[Lapse]:
        if not entries:
            return []
        changes = self._last_changes(entries)
        cells = cells_of(entries, self.units, self.survey, lambda entry, value: True)
        lapses = []
        for entry in entries:
            has_column = bool(column_now(entry.column, self.units, self.survey))
            has_key = bool(key_now(entry, self.units, self.survey))
            before, after = changes.get(entry.id, (None, None))
            if before and after and before.responses == after.responses:
                redefined = True
            elif before and after and before.reading:
                redefined = before.reading != after.reading
            else:
                redefined = not (has_column and has_key)
            cause = "the definition has changed" if redefined else "the period was sent again"
            effect = self._effect(entry, cells.get(entry.id), has_column=has_column)
            lapses.append(
                Lapse(entry, f"{cause}, and {effect}", redefined and entry.action == "correct")
            )
        return lapses

    def _last_changes(self, entries: list[Entry]) -> dict[int, tuple[Sighting, Sighting]]:
        """By number, the last sighting to which each decision applied, and the one after it."""
        *earlier, after = self.sightings()
        changes: dict[int, tuple[Sighting, Sighting]] = {}
        for before in reversed(earlier):
            if before != after and (left := [e for e in entries if e.id not in changes]):
                try:
                    table = self.load(before.responses)
                except DamageError:  # a lost earlier delivery must not hold up the period for ever
                    continue
                table = with_decided_rows(table, left, self.survey)
                changes |= dict.fromkeys(applicable(left, table, self.survey), (before, after))
            after = before
        return changes

    def _effect(self, entry: Entry, cell: Cell | None, *, has_column: bool) -> str:
        if not has_column:
            return f"there is no column {entry.column!r}"
        if not cell or provenance.absent(Table(self.units, "the responses"))[cell.row]:
            return f"no one row has {'/'.join(self.survey.key)} {unit_name(entry.unit)}"
        return f"{cell.column} is now {spell(self.units[cell.row, cell.column]) or MISSING}"
