"""A group of many columns' checks in a few words, and as rows of a sheet."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from dq_hb.engine.check import Finding, Outcome
from dq_hb.engine.groups import GroupResult
from dq_hb.engine.reasons import Status
from dq_hb.engine.suite import SuiteResult
from dq_hb.errors import counted

SUMMARY_SHEET = "Summary"


def outcome_in_words(finding: Finding) -> str:
    """A check's outcome, by what it asks of a reviewer."""
    if finding.stops:
        return "stopped"
    if finding.outcome is Outcome.FAILED and not finding.blocks:
        return "below the cut-off" if finding.below_cut_off else "to review"
    return finding.outcome.value


def worst_outcome(group: GroupResult) -> str:
    """The outcome of a group's worst column, in words."""
    worst_first = (group.failing or group.findings).values()
    return outcome_in_words(min(worst_first, key=lambda finding: finding.below_cut_off))


def worst_first(groups: Mapping[str, GroupResult]) -> list[str]:
    """The names of some groups: those that block, and then the rest, by their undecided flags."""

    def rank(name: str) -> tuple[bool, int]:
        group = groups[name]
        return not group.blocks, group.decided - group.count(Status.FLAGGED)

    return sorted(groups, key=rank)


def column_counts(group: GroupResult) -> str:
    """How many columns had each outcome, such as "200 columns: 3 to review, 197 passed."."""
    counts = Counter(map(outcome_in_words, (group.failing | group.findings).values()))
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
    return f"{counted(len(group.findings), 'column')}: {outcomes}."


def notes_of(finding: Finding) -> tuple[str, ...]:
    """What a check has to say about the data, or why it could not run."""
    return finding.result.summary.notes if finding.result else (str(finding.error),)


def summary_rows(result: SuiteResult) -> pl.DataFrame:
    """A row per group. After a wide one's come its failing columns, which have a `column`."""
    rows = []
    for name, group in result.groups.items():
        if not group.group.is_wide:
            rows.append(_row(name, None, group, " ".join(notes_of(group.findings[name]))))
            continue
        notes = " ".join(filter(None, [column_counts(group), group.group.note]))
        rows.append(_row(name, None, group, notes))
        for check, finding in group.failing.items():
            alone = GroupResult(group.group, {check: finding})
            rows.append(_row(check, finding.check.edit.subject, alone, " ".join(notes_of(finding))))
    return pl.DataFrame(rows, schema_overrides={"column": pl.String})


def _row(name: str, column: str | None, group: GroupResult, note: str) -> dict[str, object]:
    return {
        "edit": name,
        "column": column,
        "outcome": worst_outcome(group),
        **{status.value: group.count(status) for status in Status},
        "decided": group.decided,
        "remarks": note,
    }
