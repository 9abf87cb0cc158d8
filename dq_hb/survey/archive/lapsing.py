"""Which decisions still apply to a period's responses, and why the others have lapsed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import Table, unit_name
from dq_hb.errors import DamageError
from dq_hb.stats import Mask
from dq_hb.survey.archive.absent import with_decided_rows
from dq_hb.survey.archive.entries import MISSING, Cell, column_now, key_now, spell
from dq_hb.survey.archive.fates import Fates, Lapse
from dq_hb.survey.archive.placing import Placed, place
from dq_hb.survey.definition import Survey
from dq_hb.survey.store.entries import Action, Entries, Entry


class ResponsesRead(NamedTuple):
    """A period's responses as a check or a reviewer once read them.

    Attributes:
        version: The stored table.
        settings: The digest of the settings that read it, if that is known.
    """

    version: str
    settings: str | None


class _Change(NamedTuple):
    """The last responses to which a decision applied, and those that came next."""

    before: ResponsesRead
    after: ResponsesRead


@dataclass(frozen=True)
class ResponseHistory:
    """A period's responses now, and the way to what they were before.

    Attributes:
        survey: The definition as it is now.
        units: The responses, with a row for each absent unit that has been decided on.
        reads: Gives what has been read, oldest first, and lastly what is read now. It is only
            called if a decision has lapsed.
        load: Gives a stored table.
    """

    survey: Survey
    units: pl.DataFrame
    reads: Callable[[], list[ResponsesRead]]
    load: Callable[[str], pl.DataFrame]

    def fates(self, entries: Entries, known: Fates) -> Fates:
        """What has become of each decision. Their cells are those of `units`.

        A cell or a lapse that is `known` already is not worked out again.
        """
        current = entries.in_force
        placed = known.standing.only(np.isin(known.standing.entries.numbers, current.numbers))
        others = current.without(placed.entries.numbers)
        placed = placed.joined_by(_applicable(others, self.units, self.survey))
        unplaced = current.numbers[~np.isin(current.numbers, placed.entries.numbers)].tolist()
        lapse_of = {lapse.entry.id: lapse for lapse in known.lapsed}
        if unexplained := set(unplaced).difference(lapse_of):
            lapse_of |= {one.entry.id: one for one in self._lapses(current.numbered(unexplained))}
        # A cell has two decisions if one was made under an earlier key or column name.
        followers = placed.followers()
        standing = placed.only(~np.isin(placed.entries.numbers, list(followers)))
        return Fates(
            standing, [lapse_of[number] for number in unplaced], entries.replaced | followers
        )

    def _lapses(self, entries: Entries) -> list[Lapse]:
        changes = self._last_changes(entries)
        cells = place(entries, self.units, self.survey, fit=None).cells()
        lapses = []
        for entry in entries:
            redefined = self._was_redefined(entry, changes.get(entry.id))
            cause = "the definition has changed" if redefined else "the period was sent again"
            effect = self._effect(entry, cells.get(entry.id))
            blocks = redefined and entry.action == Action.CORRECT
            lapses.append(Lapse(entry, f"{cause}, and {effect}", blocks))
        return lapses

    def _last_changes(self, entries: Entries) -> dict[int, _Change]:
        """By a decision's number, the change at which it stopped applying."""
        *earlier, after = self.reads()
        changes: dict[int, _Change] = {}
        for before in reversed(earlier):
            if before != after and (unexplained := entries.without(changes)):
                try:
                    table = self.load(before.version)
                except DamageError:  # a lost earlier delivery must not hold up the period for ever
                    continue
                table = with_decided_rows(table, unexplained, self.survey)
                for number in _applicable(unexplained, table, self.survey).cells():
                    changes[number] = _Change(before, after)
            after = before
        return changes

    def _was_redefined(self, entry: Entry, change: _Change | None) -> bool:
        """Whether a decision lapsed through a change of definition, and not a new delivery."""
        if change and change.before.version == change.after.version:
            return True
        if change and change.before.settings:
            return change.before.settings != change.after.settings
        # The record does not say, so go by whether the decision's columns have gone.
        column = column_now(entry.column, self.units, self.survey)
        key = key_now(entry, self.units, self.survey)
        return not column or not key

    def _effect(self, entry: Entry, cell: Cell | None) -> str:
        """What is now in the place of the value that was reviewed."""
        if not column_now(entry.column, self.units, self.survey):
            return f"there is no column {entry.column!r}"
        if not cell or _is_absent(self.units)[cell.row]:
            return f"no one row has {'/'.join(self.survey.key)} {unit_name(entry.unit)}"
        return f"{cell.column} is now {spell(self.units[cell.row, cell.column]) or MISSING}"


def _applicable(entries: Entries, units: pl.DataFrame, survey: Survey) -> Placed:
    """The decisions whose values are still the ones that were reviewed."""
    placed = place(entries, units, survey)
    is_absent = _is_absent(units)[placed.rows]
    has_returned = placed.has_action(Action.CLOSED) & ~is_absent
    has_gone = is_absent & placed.entries.is_based_on("absent", False)
    return placed.only(~(has_gone | has_returned))


def _is_absent(units: pl.DataFrame) -> Mask:
    return provenance.absent(Table(units, "the responses"))
