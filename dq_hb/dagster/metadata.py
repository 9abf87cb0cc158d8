"""Findings as Dagster's check results."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import dagster as dg
import polars as pl

from dq_hb.engine.check import Finding, Outcome
from dq_hb.engine.groups import GroupResult
from dq_hb.engine.reasons import Status
from dq_hb.engine.suite import Suite
from dq_hb.errors import counted
from dq_hb.report.sentences import delivery_verdict, number, passing
from dq_hb.report.text import markdown

# Dagster's tables have no paging, and thousands of rows take many seconds to show.
TOP_FLAGS = 25


def check_spec(
    name: str, asset: dg.AssetKey, description: str, **options: Any
) -> dg.AssetCheckSpec:
    """With `partitions_def`, a check has a status per period, and no later pass hides a failure."""
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return dg.AssetCheckSpec(name, asset=asset, description=markdown(description), **options)


def suite_specs(suite: Suite, asset: dg.AssetKey, **options: Any) -> list[dg.AssetCheckSpec]:
    return [
        check_spec(name, asset, group.describe(), blocking=group.hard, **options)
        for name, group in suite.groups.items()
    ]


class TopFlags(NamedTuple):
    """How many undecided flags an entry of a suite has, and the first of them, spelt out."""

    total: int
    rows: list[dict[str, str]]


def top_flags(flags: pl.DataFrame, groups: Mapping[str, GroupResult]) -> dict[str, TopFlags]:
    """Each entry's share of some undecided flags, which come most important first.

    Spelling numbers takes long to start, so it is done once for all of the entries.
    """
    entry_of = {edit: name for name, group in groups.items() for edit in group.findings}
    top = {name: TopFlags(0, []) for name in groups}
    if flags.is_empty():
        return top
    entry = pl.col("edit").cast(pl.String).replace_strict(entry_of, default=None)
    first = (
        flags.with_columns(entry=entry)
        .with_columns(total=pl.len().over("entry"))
        .filter(pl.col("entry").is_not_null(), pl.int_range(pl.len()).over("entry") < TOP_FLAGS)
    )
    shown = first.select(
        *(name for name in ("unit", "name", "column", "reason") if name in flags.columns),
        value=number(pl.col("value")),
        reference=number(pl.col("reference")),
        accepted=passing(),
        score=number(pl.col("score"), 3),
    )
    rows = shown.fill_null("").to_dicts()
    for name, total, row in zip(first["entry"], first["total"], rows, strict=True):
        top[name] = TopFlags(total, [*top[name].rows, row])
    return top


def check_result(
    key: dg.AssetCheckKey,
    group: GroupResult,
    flags: TopFlags,
    plots: Mapping[str, str],
    **more: Any,
) -> dg.AssetCheckResult:
    """One result for an entry of a suite, however many columns that has.

    Args:
        key: The check.
        group: What the entry found.
        flags: Its undecided flags.
        plots: By check, the address of an image to show.
        **more: Further metadata.
    """
    is_wide = group.group.is_wide
    sentences = _wide_sentences(group) if is_wide else _sentences(*group.findings.values())
    metadata: dict[str, Any] = {"outcome": group.outcome.value}
    if any(finding.result for finding in group.findings.values()):
        metadata |= _counts(group, undecided=flags.total)
    if is_wide and group.failing:
        metadata["worst columns"] = _column_table(list(group.failing.values())[:TOP_FLAGS])
    if flags.rows:
        metadata["top flags"] = _flag_table(flags.rows, with_column=is_wide)
    if flags.total > TOP_FLAGS:
        sentences.insert(1, f"The table shows the first {TOP_FLAGS}.")
    if plots:
        images = (f"![The edit's plots]({address})" for address in plots.values())
        metadata["plot"] = dg.MetadataValue.md("\n\n".join(images))
    return dg.AssetCheckResult(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=group.outcome is Outcome.PASSED,
        severity=dg.AssetCheckSeverity.ERROR if group.blocks else dg.AssetCheckSeverity.WARN,
        description=" ".join(sentences),
        metadata=metadata | more,
    )


def _sentences(finding: Finding) -> list[str]:
    if not finding.result:
        return [f"Could not run: {finding.error}"]
    summary = finding.result.summary
    if finding.check.edit.judges_delivery:
        return [delivery_verdict(finding), *summary.notes]
    judged = counted(summary.accepted + summary.flagged, "unit")
    return [
        f"{summary.flagged:,} of {judged} flagged, {finding.decided:,} decided.",
        *summary.notes,
    ]


def _wide_sentences(group: GroupResult) -> list[str]:
    failing = group.failing
    flagged = counted(group.count(Status.FLAGGED), "value")
    columns = counted(len(group.findings), "column")
    sentences = [
        f"{len(failing):,} of {columns} do not pass: {flagged} flagged, {group.decided:,} decided."
    ]
    if failing:
        worst = next(iter(failing.values()))
        sentences += [f"The worst is {worst.check.edit.subject}.", *_sentences(worst)]
    return [*sentences, group.group.note] if group.group.note else sentences


def _counts(group: GroupResult, undecided: int) -> dict[str, Any]:
    summaries = [finding.result.summary for finding in group.findings.values() if finding.result]
    reasons = sum((Counter(summary.reasons) for summary in summaries), Counter[str]())
    flagged = group.count(Status.FLAGGED)
    return {
        "units": summaries[0].units,
        "flagged": flagged,
        "flag rate": round(flagged / max(flagged + group.count(Status.ACCEPTED), 1), 5),
        "undecided": undecided,
        "excluded": group.count(Status.EXCLUDED),
        "reasons": ", ".join(f"{units:,} {reason}" for reason, units in reasons.items()) or "none",
    }


def _column_table(findings: Sequence[Finding]) -> dg.MetadataValue[Any]:
    rows: list[dict[str, Any]] = [
        {
            "column": finding.check.edit.subject,
            "outcome": finding.outcome.value,
            "flagged": finding.result.count(Status.FLAGGED) if finding.result else None,
            "decided": finding.decided,
        }
        for finding in findings
    ]
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows])


def _flag_table(rows: list[dict[str, str]], *, with_column: bool) -> dg.MetadataValue[Any]:
    left_out = set() if with_column else {"column"}
    if not any(row.get("name") for row in rows):
        left_out.add("name")
    shown = [{name: row[name] for name in row if name not in left_out} for row in rows]
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown])
