"""One period as it stands: its findings, and the decisions that settle them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from dq_hb.edits.check import Check, Finding, Outcome
from dq_hb.edits.panel import Panel
from dq_hb.edits.selective import Selection
from dq_hb.edits.suite import SuiteResult
from dq_hb.edits.table import Table, joined
from dq_hb.errors import BaselineError, DqHbError, counted, listing
from dq_hb.imputation.chain import Chain
from dq_hb.imputation.result import Imputation
from dq_hb.stats import Floats, Ints
from dq_hb.survey.archive import Archive, whoami
from dq_hb.survey.imputing import impute
from dq_hb.survey.store import CHECKS, DECISIONS

Entry = sa.Row[Any]
# How a reviewer writes that there is no value.
MISSING = "missing"


def spell(value: object) -> str | None:
    """A cell as the audit trail holds it: text that gives back the same value."""
    if value is None:
        return None
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def unit_name(parts: Sequence[str | None]) -> str:
    return "/".join(part or "" for part in parts)


def describe_entry(entry: Mapping[str, Any]) -> str:
    """A decision in a few words, such as "corrected revenue 5300000 to 5300"."""
    value = f"{entry['column']} {entry['old'] or MISSING}"
    if entry["action"] == "correct":
        return f"corrected {value} to {entry['new'] or MISSING}"
    return f"confirmed {value}" if entry["action"] == "confirm" else f"reopened {value}"


@dataclass(frozen=True)
class Cell:
    row: int
    column: str


def corrected(reported: pl.DataFrame, decisions: Mapping[Cell, Entry]) -> pl.DataFrame:
    changes: dict[str, dict[int, str | None]] = {}
    for cell, entry in decisions.items():
        if entry.action == "correct":
            changes.setdefault(cell.column, {})[cell.row] = entry.new
    columns = []
    for name, own in changes.items():
        kind = pl.Float64 if reported[name].dtype.is_numeric() else pl.String
        new = pl.Series(list(own.values()), dtype=pl.String).cast(kind)
        columns.append(reported[name].cast(kind).clone().scatter(list(own), new))
    return reported.with_columns(columns) if columns else reported


class Review:
    """A period's responses, checked against its baselines, with the decisions that still hold.

    Soft edits judge the values as reported, so that deciding one flag never raises another. Hard
    edits judge the corrected and imputed values, which are the ones that would be published.
    """

    def __init__(self, archive: Archive, period: str) -> None:
        self.archive, self.survey, self.period = archive, archive.survey, period
        self.inputs = archive.inputs(period)
        self.reported = archive.table(self.inputs.responses)
        self.decisions = self._standing_decisions()
        self.corrected = corrected(self.reported, self.decisions)
        self.earlier = {lag: archive.calendar.shift(period, -lag) for lag in archive.lags}
        self._baselines = {
            lag: archive.baseline(earlier, version, current=period)
            for lag, earlier in self.earlier.items()
            if (version := self.inputs.baselines[earlier])
        }
        finals = {lag: f"the final of {earlier}" for lag, earlier in self.earlier.items()}
        panel = Panel(
            self.reported, self._baselines, self.survey.key, name=period, prior_names=finals
        )
        self.result = archive.suite.each(panel, self._find)
        self.imputation: Imputation | None = None
        self.imputation_fault: str | None = None
        # Without every edit's flags, a wrong value could be given to others.
        if archive.chain and len(self.result.results) == len(self.result.findings):
            self._impute(archive.chain, panel)

    def _impute(self, chain: Chain, panel: Panel) -> None:
        try:
            self.imputation = impute(self, chain, panel.revised(self.corrected))
        except DqHbError as error:
            self.imputation_fault = f"imputation could not run: {error}"
            return
        self.imputation_fault = self.imputation.holes
        if not self.imputation.methods:
            return
        imputed = panel.revised(self.imputation.table)
        self.result = SuiteResult(
            {
                name: found.check.attempt(imputed) if found.check.hard else found
                for name, found in self.result.findings.items()
            }
        )

    @cached_property
    def _unit_names(self) -> pl.Series:
        return joined(self.reported.select(self.survey.key))

    def weights(self) -> Floats | None:
        if not (column := self.survey.weight):
            return None
        self.archive.require_numbers(self.period, "responses", self.reported, [column])
        return Table(self.reported, self.period).numbers(column)

    def rows_of(self, units: Sequence[str]) -> dict[str, list[int]]:
        """The rows of each unit that is present."""
        rows: dict[str, list[int]] = {}
        for row in self._unit_names.is_in(units).arg_true() if units else ():
            rows.setdefault(self._unit_names[row], []).append(row)
        return rows

    def _standing_decisions(self) -> dict[Cell, Entry]:
        """The latest decision on each cell that was made about the value that it now holds."""
        entries = self.archive.store.rows(DECISIONS, period=self.period)
        entries = [entry for entry in entries if entry.id <= self.inputs.decision]
        rows, standing = self.rows_of([unit_name(entry.unit) for entry in entries]), {}
        keys = self.reported.select(self.survey.key)
        for entry in entries:
            column = self.archive.spelling(entry.column, self.reported) or ""
            for row in rows.get(unit_name(entry.unit), []) if column else ():
                if (
                    list(keys.row(row)) == entry.unit
                    and spell(self.reported[row, column]) == entry.old
                ):
                    standing[Cell(row, column)] = entry
        return {cell: entry for cell, entry in standing.items() if entry.action != "withdraw"}

    def _find(self, check: Check, panel: Panel) -> Finding:
        try:
            self._require_inputs(check)
        except DqHbError as error:
            return Finding(check, error=str(error))
        revised = check.hard and self.corrected is not self.reported
        finding = check.attempt(panel.revised(self.corrected) if revised else panel)
        return replace(finding, decided=len(self.settled(finding)))

    def _require_inputs(self, check: Check) -> None:
        archive, edit = self.archive, check.edit
        archive.require_numbers(self.period, "responses", self.reported, edit.number_columns)
        earlier = {lag: self.earlier[lag] for lag in edit.lags}
        for lag, period in earlier.items():
            if lag in self._baselines:
                archive.require_numbers(period, "final", self._baselines[lag], edit.earlier_columns)
        if not self._baselines.keys() & earlier.keys():
            for period in filter(self.survey.expects, earlier.values()):
                why = archive.unreadable.get(period, "finalise it first")
                raise BaselineError(f"the baseline, {period}, is not final: {why}")

    def settled(self, finding: Finding) -> dict[int, Entry]:
        """The decision that settles each flag, by row.

        That is one on the flagged value, or a correction of a value that it was compared with.
        """
        if not (finding.result and self.decisions) or finding.check.hard:
            return {}
        rows = np.array([cell.row for cell in self.decisions])
        flagged, suspects = finding.result.is_flagged(rows), finding.result.suspects(rows)
        corrections, direct, read = {}, {}, finding.check.edit.number_columns
        for place, (cell, entry) in enumerate(self.decisions.items()):
            if cell.column in suspects and suspects[cell.column][place]:
                direct[cell.row] = entry
            elif flagged[place] and entry.action == "correct" and cell.column in read:
                corrections[cell.row] = entry
        return dict(sorted((corrections | direct).items()))

    def open_rows(self, finding: Finding) -> Ints:
        """The flags that hold up finalising: undecided, of a failed check that asks for review."""
        asks = finding.check.severity != "info" and finding.outcome is Outcome.FAILED
        if not (finding.result and asks):
            return np.zeros(0, np.intp)
        rows = finding.result.flagged_rows
        return rows[~np.isin(rows, list(self.settled(finding)))]

    def selection(self, rows: Ints | None = None) -> Selection:
        """Selective editing of the values that are not settled yet."""
        decided: dict[str, list[int]] = {}
        for cell in self.decisions:
            decided.setdefault(cell.column, []).append(cell.row)
        findings, survey = self.result.findings.values(), self.survey
        for finding in findings:
            for column in finding.check.edit.subjects:
                decided.setdefault(column, []).extend(self.settled(finding))
        return Selection(findings, survey.weight, survey.domains, rows=rows, decided=decided)

    @cached_property
    def open_cells(self) -> dict[str, Ints]:
        """For each column, the rows whose value awaits a decision."""
        cells: dict[str, Ints] = {}
        for finding in self.result.findings.values():
            if finding.result and (rows := self.open_rows(finding)).size:
                for column, marks in finding.result.suspects(rows).items():
                    if marks.any():
                        cells[column] = (
                            np.union1d(cells[column], rows[marks])
                            if column in cells
                            else rows[marks]
                        )
        return cells

    @cached_property
    def undecided(self) -> dict[str, Ints]:
        """Those of the open cells that imputation has not replaced."""
        imputed = self.imputation.imputed if self.imputation else {}
        left = {
            column: rows[~imputed[column][rows]] if column in imputed else rows
            for column, rows in self.open_cells.items()
        }
        return {column: rows for column, rows in left.items() if rows.size}

    @property
    def blockers(self) -> list[str]:
        """A sentence for each hard edit that fails, each that could not run, and holes left."""
        return [
            f"{name} could not run: {found.error}" if found.error else f"hard edit {name} fails"
            for name, found in self.result.findings.items()
            if found.blocks
        ] + [*filter(None, [self.imputation_fault])]

    def obstacle(self) -> str | None:
        """Why the period cannot be finalised, or None if it can."""
        if self.blockers:
            return "; ".join(self.blockers)
        count = sum(rows.size for rows in self.undecided.values())
        if not count or self.survey.finalise == "unattended":
            return None
        first = [
            f"{self._unit_names[int(row)]} {column}"
            for column, rows in self.undecided.items()
            for row in rows[:5]
        ]
        return f"{counted(count, 'flagged value')} undecided: {listing(first, total=count)}"

    def record(self) -> Entry:
        """Add the outcome to the record, unless it is the latest there already."""
        edits = {
            name: {
                "outcome": found.outcome.value,
                "blocks": found.blocks,
                "flagged": found.result.count("flagged") if found.result else 0,
                "open": int(self.open_rows(found).size),
            }
            for name, found in self.result.findings.items()
        }
        if self.imputation_fault:
            edits["(imputation)"] = {"outcome": "failed", "blocks": True, "flagged": 0, "open": 0}
        row = {"period": self.period, "inputs": asdict(self.inputs), "edits": edits}
        with self.archive.store.transaction() as records:
            known = records.rows(CHECKS, period=self.period)
            if not known or (known[-1].inputs, known[-1].edits) != (row["inputs"], edits):
                records.add(CHECKS, row | {"who": whoami()})
            return records.rows(CHECKS, period=self.period)[-1]
