"""Decisions on a file that belongs to no survey."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import polars as pl

from dq_hb.data.table import unit_name, unit_names
from dq_hb.reading.reader import Sheet
from dq_hb.survey.archive.entries import Cell, basis_of, spell
from dq_hb.survey.archive.fates import Fates, Lapse
from dq_hb.survey.archive.placing import Placed
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.decisions import is_news
from dq_hb.survey.store.entries import Entries, Entry
from dq_hb.survey.store.record import Record, sqlite_in
from dq_hb.survey.store.schema import DECISIONS

# What stands for the survey's name in the store. No survey can have it.
_NO_SURVEY = "(files)"


def record_for_files(store: Path) -> Record:
    """The part of a store's record that belongs to no survey."""
    return Record(sqlite_in(store), _NO_SURVEY)


def file_digest(path: Path, sheet: object) -> str:
    """What a file's decisions are filed under, so that they apply to no other contents or sheet."""
    return sha256(path.read_bytes() + repr(sheet).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class FileDecisions:
    """The audit trail of one period in some files.

    Attributes:
        record: Where it is kept.
        filed_under: The `file_digest` of the file that is being checked.
        period: The period's name.
        digest: That of the file which holds the period, which may be the earlier one.
        sheet: The period's rows.
        keys: Each row's unit, as text.
    """

    record: Record
    filed_under: str
    period: str
    digest: str
    sheet: Sheet
    keys: pl.DataFrame

    @property
    def _filed_as(self) -> str:
        return f"{self.filed_under} {self.period}"

    def last_number(self) -> int:
        """The number of the latest decision, or 0."""
        return self.record.last_number(DECISIONS, self._filed_as)

    def trail(self) -> Entries:
        """Every decision, oldest first."""
        return self.record.decisions(self._filed_as)

    def fates(self, trail: Entries) -> Fates:
        """Which of the decisions stand, were replaced, or fit the file no more."""
        standing = {}
        lapsed = []
        for entry in trail.in_force:
            if cell := self._cell_of(entry):
                standing[cell] = entry.id
            else:
                lapsed.append(Lapse(entry, "no cell has that value as the file is now read"))
        cells = {number: cell for cell, number in standing.items()}
        return Fates(Placed.of(trail, cells), lapsed, trail.replaced)

    def add(self, decision: Decision, cell: Cell, *, route: str, edit: str) -> None:
        """Record a decision on a cell, unless it is on record already."""
        values = self.sheet.table[cell.column]
        unit = self.keys.row(cell.row)
        entry = decision.entry(self._filed_as, unit, cell.column, values[cell.row], values.dtype)
        basis = {"file": self.digest, "row": self.sheet.rows[cell.row]}
        entry |= {"route": route, "edits": [edit], "basis": basis}
        with self.record.transaction() as record:
            on_column = record.decisions(self._filed_as).where(column=cell.column)
            on_cell = [earlier for earlier in on_column if self._cell_of(earlier) == cell]
            if is_news(entry, decision.replaces, on_cell):
                replaced = [on_cell[-1].id] if on_cell else []
                record.add(DECISIONS, entry | {"replaces": replaced})

    def _cell_of(self, entry: Entry) -> Cell | None:
        """A decision goes by its row in the file where it can, so that it outlasts the key."""
        table = self.sheet.table
        basis = basis_of(entry)
        if basis.get("file") == self.digest:
            row = self.sheet.rows.index_of(basis["row"])
        else:
            row = self._units.index_of(unit_name(entry.unit))
        if row is None or entry.column not in table.columns:
            return None
        return Cell(row, entry.column) if spell(table[row, entry.column]) == entry.old else None

    @cached_property
    def _units(self) -> pl.Series:
        return unit_names(self.keys)
