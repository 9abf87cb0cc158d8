"""The step that receives a period's responses."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from dq_hb.dagster.baselines import has_time
from dq_hb.dagster.frames import as_polars
from dq_hb.dagster.keys import upstream_key
from dq_hb.dagster.partitions import SurveyPeriod
from dq_hb.dagster.runs import DAGSTER, is_automatic, lasting_failure
from dq_hb.errors import DataError, DefinitionError, DqHbError, OutageError
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.resolving import for_period
from dq_hb.survey.review.running import require_readable_inbox
from dq_hb.survey.source import HandedIn

Events = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]


def receive(context: dg.AssetExecutionContext, partition: SurveyPeriod, upstream: Any) -> Events:
    """Store the responses and check their structure. `upstream` is what an IO manager loaded."""
    survey, period = partition
    try:
        archive = _open(context, partition, upstream)
        if (
            survey.source.asset
            and is_automatic(context.run)
            and not _has_responses(archive, period)
        ):
            # The upstream asset was updated, which need not mean that this period has come in.
            context.log.info(f"{period} has no responses yet.")
            return
        responses = _require_usable(archive, period)
    except DqHbError as error:
        yield dg.AssetCheckResult(passed=False, description=str(error))
        # Dagster's own message, which alerts send, would only count the failed checks.
        cause = f"{period}: {error}"
        raise (
            dg.Failure(cause) if isinstance(error, OutageError) else lasting_failure(context, cause)
        ) from None
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(responses.version),
        metadata={
            "dagster/row_count": len(archive.table(responses.version)),
            "source": responses.origin,
            "path": dg.MetadataValue.path(str(archive.store.path(responses.version))),
        },
        check_results=[
            dg.AssetCheckResult(passed=True, description=" ".join(archive.notes(period)) or None)
        ],
    )


def _open(context: dg.AssetExecutionContext, partition: SurveyPeriod, upstream: Any) -> Archive:
    survey, period = partition
    key = upstream_key(survey)
    if not (key and survey.source.is_handed_in):
        return Archive(survey, who=DAGSTER)
    place = f"the asset {key.to_user_string()}"
    says_its_periods = bool(survey.source.period or survey.source.wide)
    upstream_partitions = context.job_def.asset_layer.get(key).partitions_def
    is_one_period = bool(upstream_partitions) and has_time(upstream_partitions)
    if not (says_its_periods or is_one_period):
        raise DefinitionError(f"{place} is not partitioned by time, so its source needs `period`")
    table = as_polars(upstream, place)
    handed_in = HandedIn(table, place, None if says_its_periods else period) if len(table) else None
    archive = Archive(survey, who=DAGSTER, handed_in=handed_in)
    require_readable_inbox(archive)
    # Only this step sees the table, so it stores the history too. A partition speaks for itself
    # alone: a few stray rows in it are not another period's responses.
    for held in archive.inbox.periods & {period} if is_one_period else archive.inbox.periods:
        archive.responses(held)
        archive.final(held)
    archive.keep()
    return archive


def _has_responses(archive: Archive, period: str) -> bool:
    return bool(archive.inbox.get(period) or archive.holdings.versions(period, "responses"))


def _require_usable(archive: Archive, period: str) -> Version:
    from dq_hb.dagster.structure import require_structure  # Pandera is slow to import

    source = archive.survey.source
    # What an earlier run stored must not pass for what the asset holds now.
    if source.is_handed_in and not archive.inbox.get(period):
        raise DataError(f"the asset {'/'.join(source.asset)} has no rows of it")
    responses = archive.responses(period)
    archive.keep()
    table = archive.table(responses.version)
    suite = for_period(archive, period).suite
    archive.require_numbers(period, "responses", table, suite.number_columns)
    require_structure(table, archive.survey, suite, responses.origin)
    return responses
