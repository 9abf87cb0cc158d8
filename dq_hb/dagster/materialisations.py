"""What Dagster is told of a period's flags, imputed values and final."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import dagster as dg
import polars as pl

from dq_hb.dagster.metadata import check_result, top_flags
from dq_hb.dagster.totals import totals_metadata
from dq_hb.data.table import records
from dq_hb.engine.check import Finding
from dq_hb.report.addresses import desk_address, report_address
from dq_hb.report.flags import callbacks
from dq_hb.report.period import Report
from dq_hb.report.text import markdown
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.review.finalising import lineage
from dq_hb.survey.review.review import Review

# The files of all flags that a report may have, the handiest first.
_FLAG_FILES = ("flags.xlsx", "flags.csv", "flags.parquet")
_TOP_CALLBACKS = 10


def flags(
    key: dg.AssetKey, report: Report, checks: Collection[dg.AssetCheckKey]
) -> dg.MaterializeResult[Any]:
    """Write the report, and give its figures together with the results of some checks."""
    review = report.review
    files = report.write()
    links = _report_links(report, files)
    undecided = top_flags(report.flags.filter(pl.col("decision").is_null()), review.result.groups)
    results = []
    for name, group in review.result.groups.items():
        if dg.AssetCheckKey(key, name) in checks:
            worst_name, worst = next(iter((group.failing or group.findings).items()))
            result = check_result(
                dg.AssetCheckKey(key, name),
                group,
                undecided[name],
                report.plots[name],
                baseline=_baselines(review, worst),
                explore=_explorer_link(review, edit=worst_name),
                **links,
            )
            results.append(result)
    flagged = report.flags["row"].n_unique()
    metadata: dict[str, Any] = {
        "units": len(review.reported),
        "flagged units": flagged,
        "flag rate": round(flagged / max(len(review.reported), 1), 5),
        "units to review": report.waiting,
        "exits": report.exits["unit"].n_unique(),
    }
    if review.notes:
        metadata["notes"] = " ".join(review.notes)
    metadata |= {
        "callbacks": dg.MetadataValue.md(_callback_list(report)),
        **links,
        "explore": _explorer_link(review),
        **totals_metadata(report.totals),
        "all flags": dg.MetadataValue.path(str(next(filter(None, map(files.get, _FLAG_FILES))))),
        "versions": dg.MetadataValue.json(report.versions),
    }
    version = dg.DataVersion(review.inputs.version)
    return dg.MaterializeResult(
        asset_key=key, data_version=version, metadata=metadata, check_results=results
    )


def imputed(key: dg.AssetKey, report: Report) -> dg.MaterializeResult[Any]:
    imputation = report.review.imputation
    assert imputation  # a review that lacks it has a blocker
    totals = records(imputation.totals)
    return dg.MaterializeResult(
        asset_key=key,
        data_version=dg.DataVersion(report.review.inputs.version),
        metadata={
            "summary": imputation.summary,
            "imputed values": sum(imputation.methods.values()),
            **{f"by {method}": count for method, count in imputation.methods.items()},
            **{f"change in total {total['column']}": total["change"] for total in totals},
            "totals": dg.MetadataValue.table([dg.TableRecord(total) for total in totals]),
            "each value": dg.MetadataValue.path(str(report.write_imputed(imputation))),
        },
    )


def final(key: dg.AssetKey, archive: Archive, version: Version) -> dg.MaterializeResult[Any]:
    return dg.MaterializeResult(
        asset_key=key,
        data_version=dg.DataVersion(version.version),
        metadata={
            "origin": version.origin,
            "by": version.who,
            "lineage": lineage(version),
            "path": dg.MetadataValue.path(str(archive.store.path(version.published))),
        },
    )


def _report_links(report: Report, files: Mapping[str, Path]) -> dict[str, Any]:
    page = files["report.html"]
    address = report_address(report.review.survey, f"{report.name}/report.html") or page.as_uri()
    return {
        "report": dg.MetadataValue.path(str(page)),
        "report link": dg.MetadataValue.url(address),
    }


def _explorer_link(review: Review, **more: str) -> dg.MetadataValue[Any]:
    return dg.MetadataValue.url(desk_address(review.survey, review.period, **more))


def _baselines(review: Review, finding: Finding) -> str:
    used = []
    for period in review.baselines.used_by(finding.check.edit):
        kind = "unreviewed" if period in review.archive.unreviewed else "final"
        used.append(f"{kind} {period} ({str(review.inputs.baselines[period])[:8]})")
    return ", ".join(used) or "none"


def _callback_list(report: Report) -> str:
    lines = [
        f"1. **{markdown(unit['unit'])}** {markdown(unit['name'] or '')}: "
        + markdown(f"{unit['explanation'][0]}.")
        for unit in callbacks(report.flags, _TOP_CALLBACKS).iter_rows(named=True)
    ]
    heading = f"Up to {_TOP_CALLBACKS} units that are likely to hold the most error:\n"
    return "\n".join([heading, *lines]) if lines else "Nothing awaits review."
