"""A period from files that belong to no survey."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from dq_hb.data.table import as_text
from dq_hb.engine.check import Check
from dq_hb.errors import DataError, counted
from dq_hb.explorer.tuning.data_files import CURRENT_FILE, EARLIER_FILE, DataFiles
from dq_hb.explorer.tuning.dataset import Dataset, EarlierPeriods, periods_before, row_names
from dq_hb.reading.amending.files import Amended, amend
from dq_hb.survey.archive.entries import Cell
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.file_decisions import FileDecisions, file_digest, record_for_files
from dq_hb.survey.review.typed_numbers import plain_spelling
from dq_hb.survey.store.entries import Action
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
        table = files.sheets[period].table
        earlier = EarlierPeriods(
            titles={lag: titles[other] for lag, other in by_lag.items() if other in files.sheets},
            load=lambda lag: files.sheets[by_lag[lag]].table,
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
            audit=_audit(files, period, record),
        )
        dataset.catch_up()
        return dataset

    def catch_up(self) -> None:
        if self.audit.last_number() != self.last_decision:
            trail = self.audit.trail()
            self.trail, self.fates = trail, self.audit.fates(trail)

    def plain_number(self, text: str) -> str:
        return plain_spelling(text, self.files.layout.decimal or self.audit.sheet.decimal)

    def decide(self, row: int, decision: Decision, check: Check) -> list[str]:
        cell = Cell(row, str(decision.column))
        self.audit.add(decision, cell, route=f"explorer, {self.name}", edit=check.label)
        return []

    def corrected_file(self) -> Amended:
        files = self.files
        origin = files.origins[self.period]
        path = files.paths[origin]
        if file_digest(path, files.layout.sheet) != files.digests[origin]:
            raise DataError(f"{path.name} has changed since it was read. Read it again.")
        numbers = {}
        lapsed = 0
        for period, sheet in files.sheets.items():
            if files.origins[period] != origin:
                continue
            audit = _audit(files, period, self.audit.record)
            fates = audit.fates(audit.trail())
            lapsed += sum(lapse.entry.action == Action.CORRECT for lapse in fates.lapsed)
            for cell, entry in fates.standing.items():
                if entry.action == Action.CORRECT:
                    numbers[sheet.rows[cell.row], cell.column] = entry.new
        file = amend(path, files.layout, self.audit.sheet, numbers)
        if lapsed:
            file.losses.append(f"It lacks {counted(lapsed, 'correction')} that lapsed.")
        return file


def _audit(files: DataFiles, period: str, record: Record) -> FileDecisions:
    sheet = files.sheets[period]
    keys = [as_text(sheet.table[name]) for name in files.key] or [row_names(len(sheet.table))]
    digest = files.digests[files.origins[period]]
    return FileDecisions(record, files.digests[0], period, digest, sheet, pl.DataFrame(keys))
