"""The plots of a group's checks."""

from collections.abc import Callable

from dq_hb.engine.check import Finding
from dq_hb.engine.groups import GroupResult
from dq_hb.report import svg
from dq_hb.report.charts import Chart, chart

MOST_PLOTS = 3


def charts_of(
    group: GroupResult, reference_name: Callable[[Finding], str] | None = None
) -> dict[str, Chart]:
    """By check, its chart. A wide group has only those of its worst few columns."""
    findings = group.findings
    if group.group.is_wide:
        findings = {
            name: finding
            for name, finding in group.failing.items()
            if finding.result and finding.result.flagged_rows.size
        }
    charts = {}
    for name, finding in list(findings.items())[:MOST_PLOTS]:
        reference = reference_name(finding) if reference_name else None
        if finding.result and (drawn := chart(finding.result, reference)):
            charts[name] = drawn
    return charts


def plots_of(
    group: GroupResult, reference_name: Callable[[Finding], str] | None = None
) -> dict[str, str]:
    """By check, its chart as the address of an embedded image."""
    return svg.images(charts_of(group, reference_name))
