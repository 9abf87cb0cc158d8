"""One period as it stands: its findings, and the decisions that settle them."""

from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.data.table import Table, unit_names
from dq_hb.edits.large_changes import LargeChanges
from dq_hb.engine.check import Check, Finding, Outcome
from dq_hb.engine.selective import Selection
from dq_hb.engine.suite import SuiteResult
from dq_hb.errors import DataError, DqHbError, counted, listing
from dq_hb.imputation.chain import Chain
from dq_hb.imputation.result import Imputation
from dq_hb.stats import Floats, Ints
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.baselines import Baselines
from dq_hb.survey.archive.entries import (
    ACCEPT,
    Cell,
    Entry,
    corrected,
    decided_absent,
    with_rows_for,
)
from dq_hb.survey.archive.fates import in_force, unsettled
from dq_hb.survey.archive.respondents import with_absent
from dq_hb.survey.review.imputing import impute
from dq_hb.survey.store.schema import CHECKS

# How many lapsed decisions a period's notes name. Its report has a table of them.
_MOST_LAPSES = 10


class Review:
    """A period's responses, checked against its baselines, with the decisions that still hold.

    Soft edits judge the values as reported, so that deciding one flag never raises another. Hard
    edits judge the corrected and imputed values, which are the ones that would be published. The
    delivery as a whole is judged as it arrived.

    Attributes:
        reported: The responses.
        units: The responses, followed by a blank row for each expected unit that sent none. The
            rows of flags and decisions are rows of this table.
        corrected: The same with reviewers' corrections.
        fates: What has become of each decision. `decisions` are those that stand.
        acceptance: The entry that lets this very delivery through, if there is one.
    """

    def __init__(self, archive: Archive, period: str) -> None:
        self.archive, self.survey, self.period = archive, archive.survey, period
        self.inputs = archive.inputs(period)
        self.responses = archive.responses(period)
        self.reported = archive.table(self.inputs.responses)
        self.baselines = Baselines.load(archive, period, self.inputs)
        entries = [e for e in archive.decisions(period) if e.id <= self.inputs.decision]
        decided = decided_absent(in_force(entries), self.reported, self.survey)
        try:
            self.units, panel = with_absent(self.reported, self.baselines, decided)
        except DataError:  # repeated keys, say, which the checks will report
            self.units = with_rows_for(decided, self.reported, self.survey.key)
            panel = self.baselines.panel(self.units)

        self.fates = archive.fates(period, entries, self.units)
        self.decisions = self.fates.standing
        self.acceptance = next(
            (e for e in entries if e.action == ACCEPT and e.old == self.inputs.responses), None
        )
        self.corrected = corrected(self.units, self.decisions)
        self._settled: dict[int, dict[Cell, Entry]] = {}
        self.result = archive.checks.each(panel, self._find)
        self.imputation: Imputation | None = None
        self.imputation_fault: str | None = None
        # Without every edit's flags, a wrong value could be given to others.
        ran = len(self.result.results) == len(self.result.findings)
        if archive.chain and ran and not self._is_wrong_delivery:
            self._impute(archive.chain, panel)

    @property
    def _is_wrong_delivery(self) -> bool:
        findings = self.result.findings.values()
        return any(found.stops and found.check.edit.judges_delivery for found in findings)

    def _impute(self, chain: Chain, panel: Panel) -> None:
        try:
            self.imputation = impute(self, chain, panel.revised(self.corrected))
        except DqHbError as error:
            self.imputation_fault = f"imputation could not run: {error}"
            return
        self.imputation_fault = self.imputation.holes
        if not self.imputation.methods:
            return
        changed = [name for name, cells in self.imputation.imputed.items() if cells.any()]
        reported = (self.corrected[name].alias(provenance.reported_name(name)) for name in changed)
        imputed = panel.revised(self.imputation.marked.with_columns(reported))
        findings = self.result.findings
        self.result = SuiteResult({name: self._again(findings[name], imputed) for name in findings})

    def _again(self, before: Finding, imputed: Panel) -> Finding:
        """A finding as it is once values have been imputed."""
        check = before.check
        if isinstance(check.edit, LargeChanges):
            # A chain may fill columns that no edit reads. Categories among them have no total.
            filled = filter(
                imputed.table.is_numeric, self.imputation.imputed if self.imputation else ()
            )
            edit = check.edit.replace(columns=list(dict.fromkeys([*check.edit.columns, *filled])))
            return self._settled_attempt(check.replace(edit=edit), imputed)
        if not _judges_final(check):
            return before
        after = self._attempt(check, imputed)
        if not (before.blocks and before.result and after.result) or after.blocks:
            return after
        units = counted(before.result.count("flagged"), "unit")
        note = f"It passes only thanks to imputation: {units} failed it as reported."
        return replace(after, result=after.result.with_note(note))

    def weights(self) -> Floats | None:
        if not (column := self.survey.weight):
            return None
        self.archive.require_numbers(self.period, "responses", self.reported, [column])
        return Table(self.units, self.period).numbers(column)

    def _find(self, check: Check, panel: Panel) -> Finding:
        archive, edit = self.archive, check.edit
        try:
            archive.require_numbers(self.period, "responses", self.reported, edit.number_columns)
            if check not in archive.guards:  # those make do with whatever history there is
                self.baselines.require(edit)
        except DqHbError as error:
            return Finding(check, error=str(error))
        if _judges_final(check) and self.corrected is not self.units:
            panel = panel.revised(self.corrected)
        return self._settled_attempt(check, panel)

    def _settled_attempt(self, check: Check, panel: Panel) -> Finding:
        finding = self._attempt(check, panel)
        self._settled[id(check)] = self._settle(finding)
        return replace(finding, decided=len(self.settled(finding)))

    def _attempt(self, check: Check, panel: Panel) -> Finding:
        if other := self.baselines.stand_in(check.edit):
            with suppress(DataError):  # the check meets the same error, and reports it
                panel = panel.with_stand_in(check.edit.lags[0], other)
        return replace(check.attempt(panel), accepted=bool(self.acceptance))

    def _settle(self, finding: Finding) -> dict[Cell, Entry]:
        """The decision that settles each flagged value.

        That is one on the value itself, or a correction of another value of the unit with which
        the edit accepts it.
        """
        result, edit = finding.result, finding.check.edit
        if not (result and self.decisions) or finding.check.hard:
            return {}
        rows = np.unique([cell.row for cell in self.decisions])
        flagged = [
            Cell(int(row), column)
            for column, marks in result.suspects(rows).items()
            for row in rows[marks]
        ]
        settled = {cell: self.decisions[cell] for cell in flagged if cell in self.decisions}
        mended = {
            cell.row: entry
            for cell, entry in self.decisions.items()
            if entry.action == "correct" and cell.column in edit.number_columns
        }
        if unsure := [cell for cell in flagged if cell not in settled and cell.row in mended]:
            again = finding.check.attempt(result.panel.revised(self.corrected)).result
            if again:
                accepted = again.judgement.reasons == 0
                settled |= {cell: mended[cell.row] for cell in unsure if accepted[cell.row]}
        closed = {cell.row: e for cell, e in self.decisions.items() if e.action == "closed"}
        return {cell: closed[cell.row] for cell in flagged if cell.row in closed} | settled

    def settled_cells(self, finding: Finding) -> dict[Cell, Entry]:
        """The decision that settles each of a check's flagged values."""
        return self._settled.get(id(finding.check), {})

    def settled(self, finding: Finding) -> dict[int, Entry]:
        """The latest decision on each flag whose suspect values are all settled, by row."""
        cells = self.settled_cells(finding)
        if not (finding.result and cells):
            return {}
        rows = np.unique([cell.row for cell in cells])
        unsettled = {
            row
            for column, marks in finding.result.suspects(rows).items()
            for row in rows[marks]
            if Cell(int(row), column) not in cells
        }
        latest = sorted(cells.items(), key=lambda pair: (pair[0].row, pair[1].id))
        return {cell.row: entry for cell, entry in latest if cell.row not in unsettled}

    def unsettled_cells(self, finding: Finding) -> dict[str, Ints]:
        """For each column, the rows in which a check flags it and no decision settles that."""
        if not finding.result:
            return {}
        rows, settled = finding.result.flagged_rows, self.settled_cells(finding)
        cells = {}
        for column, marks in finding.result.suspects(rows).items():
            done = [cell.row for cell in settled if cell.column == column]
            cells[column] = rows[marks & ~np.isin(rows, done)]
        return cells

    def open_rows(self, finding: Finding) -> Ints:
        """The flags that hold up finalising: undecided, of a failed check that asks for review."""
        if not (finding.result and _asks_for_review(finding)):
            return np.zeros(0, np.intp)
        rows = finding.result.flagged_rows
        return rows[~np.isin(rows, list(self.settled(finding)))]

    def selection(self, rows: Ints | None = None) -> Selection:
        """Selective editing of the values that are not settled yet."""
        findings, survey = self.result.findings.values(), self.survey
        decided: dict[str, list[int]] = {}
        for cells in [self.decisions, *map(self.settled_cells, findings)]:
            for cell in cells:
                decided.setdefault(cell.column, []).append(cell.row)
        return Selection(findings, survey.weight, survey.domains, rows=rows, decided=decided)

    @cached_property
    def open_cells(self) -> dict[str, Ints]:
        """For each column, the rows whose value awaits a decision."""
        cells: dict[str, Ints] = {}
        for finding in filter(_asks_for_review, self.result.findings.values()):
            for column, rows in self.unsettled_cells(finding).items():
                if rows.size:
                    cells[column] = np.union1d(cells[column], rows) if column in cells else rows
        return cells

    @cached_property
    def undecided(self) -> dict[str, Ints]:
        """Those of the open cells that imputation has not replaced, or has changed too much."""
        imputed = dict(self.imputation.imputed) if self.imputation else {}
        for found in self.result.findings.values():
            if found.result and isinstance(found.check.edit, LargeChanges):
                for column, is_large in found.result.suspects().items():
                    if column in imputed:
                        imputed[column] = imputed[column] & ~is_large
        left = {
            column: rows[~imputed[column][rows]] if column in imputed else rows
            for column, rows in self.open_cells.items()
        }
        return {column: rows for column, rows in left.items() if rows.size}

    @property
    def stops(self) -> list[str]:
        """Why the delivery is stopped as a whole, if it is."""
        findings = self.result.findings.values()
        return list(dict.fromkeys(str(found.objection) for found in findings if found.stops))

    @property
    def blockers(self) -> list[str]:
        """A sentence for a stop, each hard edit that fails or could not run, and each `faults`."""
        blockers = []
        if self.stops:
            blockers.append(f"the delivery is stopped: {' '.join(self.stops).removesuffix('.')}")
        for name, found in self.result.findings.items():
            if found.error:
                blockers.append(f"{name} could not run: {found.error}")
            elif found.blocks and not found.stops:
                blockers.append(f"hard edit {name} fails")
        return [*blockers, *self.faults.values()]

    @property
    def faults(self) -> dict[str, str]:
        """What holds up the final besides the edits, by the name under which it is recorded."""
        faults = {"(imputation)": self.imputation_fault} if self.imputation_fault else {}
        if lapses := self.fates.blocking:
            faults["(lapsed corrections)"] = unsettled(lapses)
        return faults

    @property
    def notes(self) -> list[str]:
        """What a reader should know about the period's file and its history."""
        notes = [*self.archive.notes(self.period), *self.baselines.notes]
        if unread := self.archive.unread:
            notes.append(unread)
        if entry := self.acceptance:
            notes.append(f"{entry.who} accepted this delivery on {entry.at[:10]}: {entry.note}")
        return [
            *notes,
            *(f"{lapse}." for lapse in self.fates.lapsed[:_MOST_LAPSES] if not lapse.blocks),
        ]

    def obstacle(self) -> str | None:
        """Why the period cannot be finalised, or None if it can."""
        if self.blockers:
            return "; ".join(self.blockers)
        count = sum(rows.size for rows in self.undecided.values())
        if not count or self.survey.finalise == "unattended":
            return None
        keys = self.units.select(self.survey.key)
        first = [
            f"{unit} {column}"
            for column, rows in self.undecided.items()
            for unit in unit_names(keys[rows[:5]])
        ]
        return f"{counted(count, 'flagged value')} undecided: {listing(first, total=count)}"

    @cached_property
    def outcomes(self) -> dict[str, dict[str, Any]]:
        """How each check went, as the record holds it."""
        edits: dict[str, dict[str, Any]] = {}
        for name, found in self.result.findings.items():
            edits[name] = {
                "outcome": found.outcome.value,
                "blocks": found.blocks,
                "flagged": found.result.count("flagged") if found.result else 0,
                "open": int(self.open_rows(found).size),
            }
            if found.stops:
                edits[name]["stops"] = found.objection
        for name in self.faults:
            edits[name] = {"outcome": "failed", "blocks": True, "flagged": 0, "open": 0}
        return edits

    def record(self) -> None:
        """Record what was read and, unless it is the latest there already, the outcome."""
        archive, inputs = self.archive, asdict(self.inputs)
        archive.note_outcomes(self.period, self.inputs.responses, self.outcomes)
        archive.keep()
        with archive.record.transaction() as record:
            known = record.rows(CHECKS, period=self.period)
            if not known or (known[-1].inputs, known[-1].edits) != (inputs, self.outcomes):
                row = {"period": self.period, "inputs": inputs, "edits": self.outcomes}
                record.add(CHECKS, row | {"who": archive.who})


def _judges_final(check: Check) -> bool:
    return check.hard and not check.edit.judges_delivery


def _asks_for_review(finding: Finding) -> bool:
    return finding.check.asks_for_review and finding.outcome is Outcome.FAILED
