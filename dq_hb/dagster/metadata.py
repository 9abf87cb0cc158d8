"""Findings as Dagster's check results."""

import warnings
from typing import Any

import dagster as dg
import polars as pl

from dq_hb.engine.check import Finding, Outcome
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
        check_spec(name, asset, check.describe(), blocking=check.hard, **options)
        for name, check in suite.checks.items()
    ]


def check_result(
    key: dg.AssetCheckKey,
    finding: Finding,
    flags: pl.DataFrame | None = None,
    plot: str | None = None,
    **more: Any,
) -> dg.AssetCheckResult:
    """`flags` are the check's undecided flags, most important first."""
    metadata: dict[str, Any] = {"outcome": finding.outcome.value}
    sentences = [f"Could not run: {finding.error}"]
    if finding.result and flags is not None:
        summary = finding.result.summary
        metadata |= {
            "units": summary.units,
            "flagged": summary.flagged,
            "flag rate": round(summary.flag_rate, 5),
            "undecided": len(flags),
            "excluded": summary.excluded,
            "reasons": ", ".join(f"{n:,} {reason}" for reason, n in summary.reasons.items())
            or "none",
        }
        judged = counted(summary.accepted + summary.flagged, "unit")
        sentences = [f"{summary.flagged:,} of {judged} flagged, {finding.decided:,} decided."]
        if finding.check.edit.judges_delivery:
            sentences = [delivery_verdict(finding)]
        if len(flags):
            metadata["top flags"] = _table(flags.head(TOP_FLAGS))
        if len(flags) > TOP_FLAGS:
            sentences += [f"The table shows the first {TOP_FLAGS}."]
        if plot:
            metadata["plot"] = dg.MetadataValue.md(f"![The edit's plots]({plot})")
        sentences += summary.notes
    return dg.AssetCheckResult(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=finding.outcome is Outcome.PASSED,
        severity=dg.AssetCheckSeverity.ERROR if finding.blocks else dg.AssetCheckSeverity.WARN,
        description=" ".join(sentences),
        metadata=metadata | more,
    )


def _table(flags: pl.DataFrame) -> dg.MetadataValue[Any]:
    named = ["name"] if "name" in flags.columns and flags["name"].is_not_null().any() else []
    shown = flags.select(
        "unit",
        *named,
        "reason",
        value=number(pl.col("value")),
        reference=number(pl.col("reference")),
        accepted=passing(),
        score=number(pl.col("score"), 3),
    )
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown.fill_null("").to_dicts()])
