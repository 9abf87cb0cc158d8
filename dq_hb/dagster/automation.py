"""What starts a survey's runs: a schedule, and a sensor on its inputs."""

import json
import time
from dataclasses import asdict

import dagster as dg
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition

from dq_hb.dagster.assets import DAGSTER, asset_key
from dq_hb.dagster.partitions import partition_key
from dq_hb.errors import DataError
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.digest import digest
from dq_hb.survey.definition import Survey
from dq_hb.survey.inbox import UnsettledError
from dq_hb.survey.review.overview import last_check

# Dagster gives up on a tick after a minute, so a long first look is spread over several.
_TICK_SECONDS = 30


def build_schedule(
    survey: Survey, job: UnresolvedAssetJobDefinition, partitions: dg.PartitionsDefinition[str]
) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=f"{survey.name}_latest",
        cron_schedule=survey.schedule,
        job=job,
        description="Checks the latest period that has responses.",
    )
    def latest(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        archive = Archive(survey, settle_seconds=survey.settle_seconds)
        for error in archive.inbox.errors:
            raise error
        periods = _runnable(archive, partitions)
        if not periods:
            return dg.SkipReason("No period has responses yet.")
        return dg.RunRequest(partition_key=partition_key(survey, periods[-1]))

    return latest


def build_sensor(
    survey: Survey, job: UnresolvedAssetJobDefinition, partitions: dg.PartitionsDefinition[str]
) -> dg.SensorDefinition:
    statuses = dg.DefaultSensorStatus

    @dg.sensor(
        name=f"{survey.name}_changes",
        job=job,
        minimum_interval_seconds=int(min(max(survey.settle_seconds, 1), 30)),
        default_status=statuses.RUNNING if survey.watch else statuses.STOPPED,
        description="Checks a period when its responses, baselines, decisions or final change.",
    )
    def changes(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        archive = Archive(survey, settle_seconds=survey.settle_seconds, who=DAGSTER)
        # A run key would not do: a file that returns to an earlier version must run again.
        seen: dict[str, str] = json.loads(context.cursor or "{}")
        requests: list[dg.RunRequest] = []
        waiting, deadline = [], time.monotonic() + _TICK_SECONDS
        for period in _runnable(archive, partitions):
            if requests and time.monotonic() > deadline:
                break
            try:
                state = _state(archive, period)
            except UnsettledError as error:
                waiting.append(str(error))
                continue
            if seen.get(period) != state and not _is_shown(context.instance, archive, period):
                requests.append(dg.RunRequest(partition_key=partition_key(survey, period)))
            seen[period] = state
        archive.keep()  # or every tick would parse a file that was only saved again
        for fault in archive.inbox.errors:
            if not (requests or isinstance(fault, UnsettledError)):
                raise fault  # no period can answer for a file whose periods are unknown
            waiting.append(str(fault))
        reason = None if requests else next(iter(waiting), archive.unread or "Nothing has changed.")
        return dg.SensorResult(requests, skip_reason=reason, cursor=json.dumps(seen))

    return changes


def _runnable(archive: Archive, partitions: dg.PartitionsDefinition[str]) -> list[str]:
    keys = set(partitions.get_partition_keys())
    return [period for period in archive.periods if partition_key(archive.survey, period) in keys]


def _state(archive: Archive, period: str) -> str:
    """Something that changes whenever the period should run again."""
    try:
        final, check = archive.final(period), last_check(archive, period)
        if not (final and check):
            return digest([asdict(archive.inputs(period)), final and final.version])
        # A change to the suite or the definition leaves final periods alone.
        inputs = asdict(archive.inputs(period, earlier=list(check.inputs["baselines"])))
        return digest(
            [inputs | {name: check.inputs[name] for name in ("suite", "definition")}, final.version]
        )
    except UnsettledError:
        raise
    except DataError as error:  # the run will fail on this, once, where people will see it
        return digest(str(error))


def _is_shown(instance: dg.DagsterInstance, archive: Archive, period: str) -> bool:
    """Whether Dagster's latest run of the period, however it began, had the present inputs."""

    def shown(asset: str) -> str | None:
        key = partition_key(archive.survey, period)
        chosen = dg.AssetRecordsFilter(asset_key(archive.survey, asset), asset_partitions=[key])
        for record in instance.fetch_materializations(chosen, limit=1).records:
            assert record.asset_materialization
            return (record.asset_materialization.tags or {}).get("dagster/data_version")
        return None

    try:
        final, inputs = archive.final(period), archive.inputs(period)
    except DataError:
        return False
    return shown("flags") == inputs.version and shown("final") == (final and final.version)
