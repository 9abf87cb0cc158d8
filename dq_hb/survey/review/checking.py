"""Running a survey's checks and its imputation on a snapshot of one period."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.edits.large_changes import LargeChanges
from dq_hb.engine.check import Check, Finding
from dq_hb.engine.suite import SuiteResult
from dq_hb.errors import DataError, DqHbError, counted
from dq_hb.imputation.result import Imputation
from dq_hb.survey.review.imputing import impute
from dq_hb.survey.review.settling import settle
from dq_hb.survey.review.snapshot import Snapshot


@dataclass(frozen=True)
class Blocker:
    """Something that holds up a final, whatever is decided about the flags.

    Attributes:
        summary: What is wrong or, with an `error`, the name of what could not run.
        error: Why it could not run.
    """

    summary: str
    error: str | None = None

    @property
    def brief(self) -> str:
        return self.summary if self.error is None else f"{self.summary} could not run"

    def __str__(self) -> str:
        return self.brief if self.error is None else f"{self.brief}: {self.error}"


class CheckedPeriod(NamedTuple):
    """Each check's finding, any imputation, and why that is incomplete, if it is."""

    result: SuiteResult
    imputation: Imputation | None = None
    imputation_fault: Blocker | None = None


def check_snapshot(snapshot: Snapshot, earlier: SuiteResult | None = None) -> CheckedPeriod:
    """Run every check, impute, and then judge the imputed values.

    Args:
        snapshot: The period.
        earlier: What was found in the same tables, before some of the decisions were made.
    """
    unchanged = _unchanged_by_decisions(earlier) if earlier else {}
    chain = snapshot.archive.chain

    def find(check: Check, panel: Panel) -> Finding:
        if finding := unchanged.get(id(check)):
            return _with_decisions(snapshot, finding)
        return _run_check(snapshot, check, panel)

    result = snapshot.archive.checks.each(snapshot.panel, find)
    if not chain or not _may_impute(result):
        return CheckedPeriod(result)
    try:
        imputation = impute(snapshot, result, chain)
    except DqHbError as error:
        return CheckedPeriod(result, imputation_fault=Blocker("imputation", str(error)))
    holes = imputation.holes
    if imputation.methods:
        result = _after_imputing(snapshot, result, imputation)
    return CheckedPeriod(result, imputation, Blocker(holes) if holes else None)


def _unchanged_by_decisions(found: SuiteResult) -> dict[int, Finding]:
    """The findings of the checks that judge values as reported, by the check's identity."""
    return {
        id(finding.check): finding
        for finding in found.findings.values()
        if finding.result
        and not _judges_final_values(finding.check)
        and not isinstance(finding.check.edit, LargeChanges)
    }


def _run_check(snapshot: Snapshot, check: Check, panel: Panel) -> Finding:
    archive = snapshot.archive
    columns = check.edit.number_columns
    try:
        archive.require_numbers(snapshot.period, "responses", snapshot.reported, columns)
        if check not in archive.guards:  # those make do with whatever history there is
            snapshot.baselines.require(check.edit)
    except DqHbError as error:
        return Finding(check, error=str(error))
    has_corrections = snapshot.corrected is not snapshot.units
    if has_corrections and _judges_final_values(check):
        panel = panel.revised(snapshot.corrected)
    return _attempt(snapshot, check, panel)


def _attempt(snapshot: Snapshot, check: Check, panel: Panel) -> Finding:
    """Run a check against the baselines that there are, and apply the decisions to its flags."""
    if stand_in := snapshot.baselines.stand_in(check.edit):
        with suppress(DataError):  # the check meets the same error, and reports it
            panel = panel.with_stand_in(check.edit.lags[0], stand_in)
    return _with_decisions(snapshot, check.attempt(panel))


def _with_decisions(snapshot: Snapshot, finding: Finding) -> Finding:
    finding = replace(finding, accepted=snapshot.acceptance is not None)
    return settle(finding, snapshot.fates.standing, snapshot.corrected)


def _judges_final_values(check: Check) -> bool:
    """Whether a check reads the corrected and imputed values, and not the reported ones."""
    return check.hard and not check.edit.judges_delivery


def _may_impute(result: SuiteResult) -> bool:
    for finding in result.findings.values():
        # Without every edit's flags, a wrong value could be given to other units.
        if not finding.result:
            return False
        if finding.stops and finding.check.edit.judges_delivery:
            return False
    return True


def _after_imputing(snapshot: Snapshot, before: SuiteResult, imputation: Imputation) -> SuiteResult:
    """The findings, with those checks run again that judge imputed values."""
    replaced_columns = [
        snapshot.corrected[name].alias(provenance.reported_name(name))
        for name, is_imputed in imputation.imputed.items()
        if is_imputed.any()
    ]
    panel = snapshot.panel.revised(imputation.marked.with_columns(replaced_columns))
    findings = dict(before.findings)
    for name, finding in before.findings.items():
        check = finding.check
        if isinstance(check.edit, LargeChanges):
            # A chain may fill columns that no edit reads. Categories among them have no total.
            filled = [column for column in imputation.imputed if panel.table.is_numeric(column)]
            edit = check.edit.replace(columns=list(dict.fromkeys([*check.edit.columns, *filled])))
            findings[name] = _attempt(snapshot, check.replace(edit=edit), panel)
        elif _judges_final_values(check):
            findings[name] = _noting_a_rescue(finding, _attempt(snapshot, check, panel))
    return SuiteResult(findings)


def _noting_a_rescue(before: Finding, after: Finding) -> Finding:
    """The finding after imputation, with a note if it is only through imputation that it passes."""
    if before.result and after.result and before.blocks and not after.blocks:
        units = counted(before.result.count("flagged"), "unit")
        note = f"It passes only thanks to imputation: {units} failed it as reported."
        return replace(after, result=after.result.with_note(note))
    return after
