"""One period as it stands: its findings, and the decisions that settle them."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from dq_hb.data.table import Table, unit_names
from dq_hb.edits.large_changes import LargeChanges
from dq_hb.engine.check import Finding, Outcome
from dq_hb.engine.selective import Selection
from dq_hb.engine.suite import SuiteResult
from dq_hb.errors import counted, listing
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.cut_offs import covered_by
from dq_hb.survey.archive.entries import day_of
from dq_hb.survey.archive.fates import describe_blocking
from dq_hb.survey.archive.resolving import for_period
from dq_hb.survey.review.checking import Blocker, CheckedPeriod, check_snapshot
from dq_hb.survey.review.settling import (
    rows_in,
    settled_by,
    settled_cells,
    size_of,
    unsettled_cells,
    unsettled_in,
    without,
)
from dq_hb.survey.review.snapshot import Snapshot
from dq_hb.survey.store.entries import Entry
from dq_hb.survey.store.schema import CHECKS

# How many lapsed decisions a period's notes name. Its report has a table of them all.
_MOST_LAPSES_NAMED = 10
# How many undecided values a refusal to finalise names.
_MOST_VALUES_NAMED = 5
_MOST_BLOCKERS_NAMED = 10


class Review:
    """A period's responses, checked against its baselines, with the decisions that still hold.

    Soft edits judge the values as reported, so that deciding one flag never raises another. Hard
    edits judge the corrected and imputed values, which are the ones that would be published. The
    delivery as a whole is judged as it arrived.

    The period is read and checked when the review is made, and nothing is written. A review does
    not follow later deliveries or decisions: make a new one to see them.

    Args:
        archive: The survey's periods.
        period: The period to check, as the survey's calendar names it, such as "2024-02".

    Attributes:
        survey: The definition.
        inputs: The version of everything that was read.
        responses: The delivery that was checked.
        reported: Its rows.
        units: The responses, followed by a blank row for each expected unit that sent none. The
            rows of flags and decisions are rows of this table.
        corrected: `units` with reviewers' corrections.
        baselines: The earlier periods that it was compared with.
        panel: `units`, matched with the baselines.
        entries: The period's decisions as the record held them, oldest first.
        fates: What has become of each decision.
        decisions: The decision that stands on each cell.
        acceptance: The entry that lets this very delivery through, if there is one.
        cut_off: The latest entry that lets flagged values pass unreviewed, if there is one.
        result: Each check's finding. One that could not run has an error in place of a result.
        imputation: What the survey's imputation did, if it has any and that could run.

    Raises:
        DataError: The period has no responses, or they cannot be read.
    """

    def __init__(self, archive: Archive, period: str) -> None:
        # None of this may be put off, or a decision made meanwhile could reach only a part of it.
        snapshot = Snapshot.take(for_period(archive, period), period)
        self._hold(snapshot, check_snapshot(snapshot))

    def _hold(self, snapshot: Snapshot, checked: CheckedPeriod) -> None:
        self._snapshot = snapshot
        self.archive = snapshot.archive
        self.survey = snapshot.archive.survey
        self.period = snapshot.period
        self.panel = snapshot.panel
        self.inputs = snapshot.inputs
        self.responses = snapshot.responses
        self.reported = snapshot.reported
        self.units = snapshot.units
        self.corrected = snapshot.corrected
        self.baselines = snapshot.baselines
        self.entries = snapshot.entries
        self.fates = snapshot.fates
        self.decisions = snapshot.fates.standing
        self.acceptance = snapshot.acceptance
        self.cut_off = snapshot.cut_off
        self.result = checked.result
        self.imputation = checked.imputation
        self._imputation_fault = checked.imputation_fault
        if self.cut_off:
            findings = self.result.findings.items()
            self.result = SuiteResult({name: self._under_cut_off(one) for name, one in findings})

    def _under_cut_off(self, finding: Finding) -> Finding:
        """A finding that says so if the cut-off has closed the last of its flags."""
        if self.rows_below_cut_off(finding).size and not self.open_rows(finding).size:
            return replace(finding, below_cut_off=True)
        return finding

    def with_latest_decisions(self) -> "Review":
        """A review of the same delivery and baselines, with the decisions now on record.

        It is much quicker than a new review, as soft edits need not run again.
        """
        snapshot = self._snapshot.with_latest_decisions()
        if not snapshot:
            return Review(self.archive, self.period)
        review = Review.__new__(Review)
        review._hold(snapshot, check_snapshot(snapshot, self.result))
        return review

    def weights(self) -> Floats | None:
        """The sampling weight of each row of `units`, if the survey has a `weight` column."""
        column = self.survey.weight
        if not column:
            return None
        self.archive.require_numbers(self.period, "responses", self.reported, [column])
        return Table(self.units, self.period).numbers(column)

    def settled(self, finding: Finding) -> dict[int, Entry]:
        """By row, the latest decision on each flag whose suspect values are all settled.

        Args:
            finding: One of the findings in `result`.
        """
        if not finding.result:
            return {}
        numbers = settled_by(finding)
        entries = {entry.id: entry for entry in self.entries.numbered(numbers)}
        pairs = zip(finding.result.flagged_rows.tolist(), numbers.tolist(), strict=True)
        return {row: entries[number] for row, number in pairs if number}

    def answered_by(self, finding: Finding) -> Ints:
        """For each flagged row, the number of the decision or cut-off that closed it, or else 0.

        Args:
            finding: One of the findings in `result`.
        """
        numbers = settled_by(finding)
        if not (finding.result and self.cut_off):
            return numbers
        is_below = np.isin(finding.result.flagged_rows, self.rows_below_cut_off(finding))
        return np.where(is_below, self.cut_off.id, numbers)

    def open_rows(self, finding: Finding) -> Ints:
        """The rows of the undecided flags of a check, if it has failed and asks for review.

        Args:
            finding: One of the findings in `result`.
        """
        if not finding.result or not _awaits_review(finding):
            return np.zeros(0, np.intp)
        return finding.result.flagged_rows[np.flatnonzero(self.answered_by(finding) == 0)]

    def rows_below_cut_off(self, finding: Finding) -> Ints:
        """The rows of a check's flags that nobody has decided, and that the cut-off lets pass.

        Args:
            finding: One of the findings in `result`.
        """
        if not self.below_cut_off or finding.check.hard or not _awaits_review(finding):
            return np.zeros(0, np.intp)
        unsettled = unsettled_cells(finding)
        return np.setdiff1d(rows_in(unsettled), rows_in(without(unsettled, self.below_cut_off)))

    def selection(self, rows: Ints | None = None) -> Selection:
        """Rank the values that are not settled yet by their effect on the published totals.

        Args:
            rows: The rows of `units` to rank, if not all of them.
        """
        findings = self.result.findings.values()
        decided = self.decisions.rows_by_column()
        for finding in findings:
            for column, settled in settled_cells(finding).items():
                decided[column] = np.append(decided.get(column, settled), settled)
        survey = self.survey
        return Selection(findings, survey.weight, survey.domains, rows=rows, decided=decided)

    def ranked_flagged_units(self) -> tuple[Ints, Floats]:
        """The rows that any check asks to review, in selective editing's order, with priorities."""
        flagged = np.zeros(len(self.units), bool)
        for finding in self.result.findings.values():
            if finding.result and finding.check.asks_for_review:
                flagged |= finding.result.is_flagged()
        if not flagged.any():
            return np.zeros(0, np.intp), np.zeros(0)
        selection = self.selection(np.flatnonzero(flagged))
        return selection.rows[selection.order], selection.priority[selection.order]

    @cached_property
    def unreviewed_cells(self) -> dict[str, Ints]:
        """For each column, the rows whose value is flagged and has no decision of its own."""
        return unsettled_in(filter(_awaits_review, self.result.findings.values()))

    @cached_property
    def below_cut_off(self) -> dict[str, Ints]:
        """For each column, the unreviewed rows that the cut-off lets pass."""
        if not self.cut_off:
            return {}
        findings = self.result.findings.values()
        failing = unsettled_in(one for one in findings if one.check.hard and _awaits_review(one))
        soft = without(self.unreviewed_cells, failing)
        return covered_by(self.cut_off, soft, self.units, self.survey.key)

    @cached_property
    def open_cells(self) -> dict[str, Ints]:
        """For each column, the rows whose value awaits a decision."""
        return without(self.unreviewed_cells, self.below_cut_off)

    @cached_property
    def undecided(self) -> dict[str, Ints]:
        """For each column, the open rows that imputation has left, or has changed too much."""
        imputed = self._safely_imputed()
        undecided = {}
        for column, rows in self.open_cells.items():
            if column in imputed:
                rows = rows[~imputed[column][rows]]
            if rows.size:
                undecided[column] = rows
        return undecided

    def _safely_imputed(self) -> dict[str, Mask]:
        """For each column, the values that were imputed and not flagged as large changes."""
        imputed = dict(self.imputation.imputed) if self.imputation else {}
        for finding in self.result.findings.values():
            if finding.result and isinstance(finding.check.edit, LargeChanges):
                for column, is_large in finding.result.suspects().items():
                    if column in imputed:
                        imputed[column] = imputed[column] & ~is_large
        return imputed

    @property
    def stops(self) -> list[str]:
        """Why the delivery is stopped as a whole. If it is not, the list is empty."""
        findings = self.result.findings.values()
        return list(dict.fromkeys(str(finding.objection) for finding in findings if finding.stops))

    @property
    def blockers(self) -> list[str]:
        """A sentence for a stop, each edit that blocks, and each of the `faults`."""
        return [str(blocker) for blocker in self._blockers()]

    def _blockers(self) -> list[Blocker]:
        blockers = []
        if self.stops:
            objections = " ".join(self.stops).removesuffix(".")
            blockers.append(Blocker(f"the delivery is stopped: {objections}"))
        names_by_error: dict[str, list[str]] = {}
        for name, finding in self.result.findings.items():
            if finding.error:
                names_by_error.setdefault(finding.error, []).append(name)
            elif finding.blocks and not finding.stops:
                blockers.append(Blocker(f"hard edit {name} fails"))
        blockers += [Blocker(listing(names), error) for error, names in names_by_error.items()]
        return [*blockers, *self._faults().values()]

    @property
    def faults(self) -> dict[str, str]:
        """What holds up the final besides the edits, by the name under which it is recorded."""
        return {name: str(fault) for name, fault in self._faults().items()}

    def _faults(self) -> dict[str, Blocker]:
        faults = {}
        if self._imputation_fault:
            faults["(imputation)"] = self._imputation_fault
        if lapses := self.fates.blocking:
            faults["(lapsed corrections)"] = Blocker(describe_blocking(lapses))
        return faults

    @property
    def notes(self) -> list[str]:
        """What a reader should know about the period's file and its history."""
        notes = [*self.archive.notes(self.period), *self.baselines.notes]
        if unread := self.archive.unread:
            notes.append(unread)
        if entry := self.acceptance:
            notes.append(f"{entry.who} accepted this delivery on {day_of(entry)}: {entry.note}")
        if (entry := self.cut_off) and self.below_cut_off:
            count = counted(size_of(self.below_cut_off), "flagged value")
            notes.append(
                f"{entry.who} accepted {count} below a cut-off on {day_of(entry)}, without "
                f"reviewing them: {entry.note}"
            )
        lapses = self.fates.lapsed[:_MOST_LAPSES_NAMED]
        notes += [f"{lapse}." for lapse in lapses if not lapse.blocks]
        return notes

    def obstacle(self, *, brief: bool = False) -> str | None:
        """Why the period cannot be finalised, or None if it can.

        Args:
            brief: Name what could not run, but leave out its error.
        """
        if blockers := self._blockers():
            shown = [one.brief if brief else str(one) for one in blockers[:_MOST_BLOCKERS_NAMED]]
            if len(blockers) > len(shown):
                shown.append(f"and {len(blockers) - len(shown):,} more")
            return "; ".join(shown)
        count = size_of(self.undecided)
        if not count or self.survey.finalise == "unattended":
            return None
        keys = self.units.select(self.survey.key)
        examples = [
            f"{unit} {column}"
            for column, rows in self.undecided.items()
            for unit in unit_names(keys[rows[:_MOST_VALUES_NAMED]])
        ]
        named = listing(examples, total=count, most=_MOST_VALUES_NAMED)
        return f"{counted(count, 'flagged value')} undecided: {named}"

    @cached_property
    def outcomes(self) -> dict[str, dict[str, Any]]:
        """How each check went, by its name, as the record holds it."""
        outcomes: dict[str, dict[str, Any]] = {}
        for name, finding in self.result.findings.items():
            outcomes[name] = {
                "outcome": finding.outcome.value,
                "blocks": finding.blocks,
                "flagged": finding.result.count("flagged") if finding.result else 0,
                "open": int(self.open_rows(finding).size),
            }
            if finding.stops:
                outcomes[name]["stops"] = finding.objection
        for name in self.faults:
            outcomes[name] = {
                "outcome": Outcome.FAILED.value,
                "blocks": True,
                "flagged": 0,
                "open": 0,
            }
        return outcomes

    def record(self) -> None:
        """Record what was read and, unless it is the latest on record already, the outcome."""
        archive = self.archive
        inputs = asdict(self.inputs)
        archive.note_outcomes(self.period, self.inputs.responses, self.outcomes)
        archive.keep()
        with archive.record.transaction() as record:
            earlier = record.last_check(self.period)
            if earlier and earlier.inputs == inputs and earlier.edits == self.outcomes:
                return
            row = {"period": self.period, "inputs": inputs, "edits": self.outcomes}
            record.add(CHECKS, row | {"who": archive.who})


def _awaits_review(finding: Finding) -> bool:
    return finding.check.asks_for_review and finding.outcome is Outcome.FAILED
