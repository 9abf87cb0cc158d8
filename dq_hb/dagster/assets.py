"""A survey's assets: its responses, its flag report, what is imputed, and its final."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any
from urllib.parse import quote, urlencode

import dagster as dg
import polars as pl

from dq_hb.dagster.metadata import check_result, check_spec, suite_specs
from dq_hb.data.table import records
from dq_hb.engine.check import Finding
from dq_hb.errors import DqHbError, ReviewError, describe
from dq_hb.explorer import EXPLORER_URL, PORT
from dq_hb.report.flags import callbacks
from dq_hb.report.period import REPORTS_URL, Report
from dq_hb.report.text import markdown
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.definition import Survey
from dq_hb.survey.paths import expand
from dq_hb.survey.review.finalising import catch_up, current_final, finalise, lineage
from dq_hb.survey.review.review import Review

Events = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]
# On a run that no person started: it may record a final, but not make a reviewed one.
AUTOMATIC = "dq_hb/automatic"
# On a run whose one purpose is to finalise.
FINALISING = "dq_hb/finalising"
# Who the audit trail names for what a run does, unless Dagster knows who launched it.
DAGSTER = "dagster"
_TOP_CALLBACKS = 10


def asset_key(survey: Survey, name: str) -> dg.AssetKey:
    return dg.AssetKey([survey.name, name])


def build_assets(
    survey: Survey, partitions: dg.PartitionsDefinition[str]
) -> list[dg.AssetsDefinition]:
    """flags(t) reads final(t-1) from the store: Dagster would take that dependency for a cycle."""
    keys = {name: asset_key(survey, name) for name in ("responses", "flags", "imputed", "final")}
    suite = survey.with_guards(survey.load_suite())
    structure = "The file can be read, has the suite's columns and has one row per unit."

    @dg.asset(
        key=keys["responses"],
        description="The period's responses as received, without the rows that are no respondents.",
        check_specs=[
            check_spec(
                "structure", keys["responses"], structure, blocking=True, partitions_def=partitions
            )
        ],
        output_required=False,
        partitions_def=partitions,
        group_name=survey.name,
    )
    def responses(context: dg.AssetExecutionContext) -> Events:
        yield from _receive(survey, survey.calendar.parse(context.partition_key))

    descriptions = {
        "flags": "The edits' flags, against earlier final periods. Each edit is a check.",
        "imputed": "The values that the survey's chain of imputers will put in the final.",
        "final": "The responses with reviewers' decisions applied: later periods' baseline.",
    }
    if not survey.imputation:
        del descriptions["imputed"]
    specs = [
        dg.AssetSpec(
            keys[name],
            description=descriptions[name],
            deps=[keys[before]],
            partitions_def=partitions,
            group_name=survey.name,
            skippable=True,
        )
        for before, name in pairwise(["responses", *descriptions])
    ]

    # One step makes them all, so that a period's edits and imputation run once.
    @dg.multi_asset(
        name=f"{survey.name}__editing",
        specs=specs,
        check_specs=suite_specs(suite, keys["flags"], partitions_def=partitions),
        can_subset=True,
    )
    def editing(context: dg.AssetExecutionContext) -> Events:
        archive = Archive(survey, who=context.run.tags.get("user") or DAGSTER)
        period, chosen = survey.calendar.parse(context.partition_key), context.selected_asset_keys
        review = cache(lambda: Review(archive, period))
        if keys["flags"] in chosen or context.selected_asset_check_keys:
            if archive.checks.checks.keys() != suite.checks.keys():
                raise dg.Failure("The suite has gained or lost checks: reload the code location.")
            catch_up(archive, period)
            yield from _check(context, review())
        if keys["imputed"] in chosen:
            yield _impute(review())
        if keys["final"] in chosen:
            yield from _finalise(context, archive, period, review)

    return [responses, editing]


def _receive(survey: Survey, period: str) -> Events:
    from dq_hb.dagster.structure import require_structure  # Pandera is slow to import

    try:
        archive = Archive(survey, who=DAGSTER)
        version = archive.responses(period)
        archive.keep()
        table = archive.table(version.version)
        archive.require_numbers(period, "responses", table, archive.suite.number_columns)
        require_structure(table, survey, archive.suite, version.origin)
    except DqHbError as error:
        yield dg.AssetCheckResult(passed=False, description=str(error))
        return
    notes = " ".join(archive.notes(period))
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(version.version),
        metadata={
            "dagster/row_count": len(table),
            "source": version.origin,
            "path": dg.MetadataValue.path(str(archive.store.path(version.version))),
        },
        check_results=[dg.AssetCheckResult(passed=True, description=notes or None)],
    )


def _check(context: dg.AssetExecutionContext, review: Review) -> Events:
    report, key = Report(review), asset_key(review.survey, "flags")
    review.record()
    files = report.write()
    links: dict[str, Any] = {"report": dg.MetadataValue.path(str(files["report.html"]))}
    if root := review.survey.reports_url or os.environ.get(REPORTS_URL):
        address = f"{expand(root).rstrip('/')}/{quote(report.name)}/report.html"
    else:
        address = files["report.html"].as_uri()
    links["report link"] = dg.MetadataValue.url(address)

    undecided = report.flags.filter(pl.col("decision").is_null())
    results = [
        check_result(
            dg.AssetCheckKey(key, name),
            finding,
            undecided.filter(edit=name),
            report.plots.get(name),
            baseline=_baselines(review, finding),
            explore=_explorer_link(review, edit=name),
            **links,
        )
        for name, finding in review.result.findings.items()
        if dg.AssetCheckKey(key, name) in context.selected_asset_check_keys
    ]
    flagged = report.flags["row"].n_unique()
    materialisation: dg.MaterializeResult[Any] = dg.MaterializeResult(
        asset_key=key,
        data_version=dg.DataVersion(review.inputs.version),
        metadata={
            "units": len(review.reported),
            "flagged units": flagged,
            "flag rate": round(flagged / max(len(review.reported), 1), 5),
            "units to review": report.waiting,
            "exits": report.exits["unit"].n_unique(),
            **({"notes": " ".join(review.notes)} if review.notes else {}),
            "callbacks": dg.MetadataValue.md(_callback_list(report)),
            **links,
            "explore": _explorer_link(review),
            "all flags": dg.MetadataValue.path(str(files.get("flags.xlsx", files["flags.csv"]))),
            "versions": dg.MetadataValue.json(report.versions),
        },
        check_results=results,
    )
    yield from [materialisation] if key in context.selected_asset_keys else results
    if review.result.blocked or review.fates.blocking:
        raise _blocked(review)


def _blocked(review: Review) -> dg.Failure:
    return dg.Failure(f"{review.period}: {'; '.join(review.blockers)}", allow_retries=False)


def _impute(review: Review) -> dg.MaterializeResult[Any]:
    if review.blockers or not (imputation := review.imputation):
        raise _blocked(review)
    totals = records(imputation.totals)
    return dg.MaterializeResult(
        asset_key=asset_key(review.survey, "imputed"),
        data_version=dg.DataVersion(review.inputs.version),
        metadata={
            "summary": imputation.summary,
            "imputed values": sum(imputation.methods.values()),
            **{f"by {method}": count for method, count in imputation.methods.items()},
            **{f"change in total {own['column']}": own["change"] for own in totals},
            "totals": dg.MetadataValue.table([dg.TableRecord(own) for own in totals]),
            "each value": dg.MetadataValue.path(str(Report(review).write_imputed(imputation))),
        },
    )


def _explorer_link(review: Review, **more: str) -> dg.MetadataValue[Any]:
    survey = review.survey
    root = survey.explorer_url or os.environ.get(EXPLORER_URL) or f"http://127.0.0.1:{PORT}"
    query = urlencode({"survey": survey.name, "period": review.period} | more)
    return dg.MetadataValue.url(f"{expand(root).rstrip('/')}/?{query}")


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


def _finalise(
    context: dg.AssetExecutionContext, archive: Archive, period: str, review: Callable[[], Review]
) -> Events:
    key, tags = asset_key(archive.survey, "final"), context.run.tags
    try:
        final = current_final(archive, period)
        if not final or final.is_supplied:
            may_wait = AUTOMATIC in tags and archive.survey.finalise == "reviewed"
            if may_wait and not ((known := archive.final(period)) and known.is_supplied):
                raise ReviewError(f"{period} waits for a person to finalise it.")
            final = finalise(archive, period, review=review)
    except ReviewError as error:
        # Open flags are no failure of a run that has only just found them.
        if context.run.asset_selection == {key} or FINALISING in tags:
            raise dg.Failure(describe(error)) from None
        context.log.warning(str(error))
        metadata = {"not final": str(error)}
        context.log_event(
            dg.AssetObservation(key, partition=context.partition_key, metadata=metadata)
        )
        return
    yield dg.MaterializeResult(
        asset_key=key,
        data_version=dg.DataVersion(final.version),
        metadata={
            "origin": final.origin,
            "by": final.who,
            "lineage": lineage(final),
            "path": dg.MetadataValue.path(str(archive.store.path(final.published))),
        },
    )
