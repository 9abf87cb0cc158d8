"""Decisions on a file that belongs to no survey."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import polars as pl

from dq_hb.data.table import unit_name
from dq_hb.survey.archive.entries import Cell, Entry
from dq_hb.survey.archive.fates import Fates, in_force, replacements
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.decisions import is_news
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
    """The audit trail of one period of a file, which is known by its `file_digest`."""

    record: Record
    digest: str
    period: str

    @property
    def _filed_as(self) -> str:
        return f"{self.digest} {self.period}"

    def trail(self) -> list[Entry]:
        """Every decision, oldest first."""
        return self.record.rows(DECISIONS, period=self._filed_as)

    def standing(self, units: pl.Series, columns: Sequence[str]) -> dict[Cell, Entry]:
        """The decisions in force on a table that has these units and columns."""
        decisions = {}
        for entry in in_force(self.trail()):
            row = units.index_of(unit_name(entry.unit))
            if row is not None and entry.column in columns:
                decisions[Cell(row, entry.column)] = entry
        return decisions

    def states(self, standing: dict[Cell, Entry]) -> dict[int, str]:
        """By number, whether each decision stands or was replaced."""
        return Fates(standing, replaced=replacements(self.trail())).states()

    def add(
        self,
        decision: Decision,
        unit: list[str],
        values: pl.Series,
        row: int,
        *,
        route: str,
        edit: str,
    ) -> None:
        """Record a decision on one of a column's values, unless it is on record already."""
        entry = decision.entry(self._filed_as, unit, values.name, values[row], values.dtype)
        entry |= {"route": route, "edits": [edit]}
        with self.record.transaction() as record:
            on_column = record.rows(DECISIONS, period=self._filed_as, column=values.name)
            on_cell = [earlier for earlier in on_column if earlier.unit == unit]
            if is_news(entry, decision.replaces, on_cell):
                replaced = [on_cell[-1].id] if on_cell else []
                record.add(DECISIONS, entry | {"replaces": replaced})
