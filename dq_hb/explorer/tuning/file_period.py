"""A period from files that belong to no survey."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dq_hb.data.table import as_text
from dq_hb.engine.check import Check
from dq_hb.errors import DataError
from dq_hb.explorer.tuning.data_files import CURRENT_FILE, EARLIER_FILE, DataFiles
from dq_hb.explorer.tuning.dataset import Dataset, EarlierPeriods, periods_before
from dq_hb.survey.archive.entries import Cell, Entry
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.file_decisions import FileDecisions, record_for_files
from dq_hb.survey.store.record import Record


@dataclass(kw_only=True, eq=False)
class FilePeriod(Dataset):
    """One of the periods in some files.

    Attributes:
        lag: How far apart two files are that do not name their periods.
        audit: Where decisions are recorded.
    """

    files: DataFiles
    lag: int
    audit: FileDecisions
    _standing: dict[Cell, Entry] = field(default_factory=dict, init=False)

    @classmethod
    def latest(cls, files: DataFiles, store: Path, lag: int = 1) -> Self:
        """Open the latest period in the files. Decisions on it go to `store`."""
        period = max(files.period_titles, default=CURRENT_FILE)
        return cls._open(files, period, record_for_files(store), lag)

    def at(self, period: str) -> Self:
        if period not in self.periods:
            raise DataError(f"{self.name} has no period {period}")
        return self._open(self.files, period, self.audit.record, self.lag)

    @classmethod
    def _open(cls, files: DataFiles, period: str, record: Record, lag: int) -> Self:
        name = files.paths[0].name
        if files.calendar:
            by_lag = periods_before(files.calendar, period)
            titles = files.period_titles
        else:
            by_lag = {lag: EARLIER_FILE}
            titles = {CURRENT_FILE: name, EARLIER_FILE: "the earlier file"}
        table = files.tables[period]
        earlier = EarlierPeriods(
            titles={lag: titles[other] for lag, other in by_lag.items() if other in files.tables},
            load=lambda lag: files.tables[by_lag[lag]],
            spellings=table.columns,
        )
        dataset = cls(
            name=name,
            title=titles[period],
            period=period,
            periods=files.period_titles,
            table=table,
            earlier=earlier,
            key=files.key,
            label=files.label,
            season=files.calendar.season if files.calendar else None,
            notes=files.notes,
            unread=files.unread,
            files=files,
            lag=lag,
            audit=FileDecisions(record, files.digest, period),
        )
        dataset._read_decisions()
        return dataset

    @property
    def decisions(self) -> Mapping[Cell, Entry]:
        return self._standing

    def _read_decisions(self) -> None:
        self._standing = self.audit.standing(self.units, self.table.columns)

    def decide(self, row: int, decision: Decision, check: Check) -> None:
        if self.key:
            unit = [as_text(self.table[name])[row] for name in self.key]
        else:
            unit = [self.units[row]]
        values = self.table[str(decision.column)]
        route = f"explorer, {self.name}"
        self.audit.add(decision, unit, values, row, route=route, edit=check.label)
        self._read_decisions()

    def trail(self) -> list[Entry]:
        return self.audit.trail()

    def states(self) -> dict[int, str]:
        return self.audit.states(self._standing)
