"""What starts a survey's runs: a schedule, and a sensor on its inputs."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import dagster as dg
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition
from dagster._core.storage.partition_status_cache import AssetPartitionStatus

from dq_hb.dagster.keys import Stage, asset_key
from dq_hb.dagster.looking import ChangedPeriod, Look, Looker, Place, runnable_periods
from dq_hb.dagster.partitions import SurveyPartitions
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.review.running import require_readable_inbox

# Dagster gives up on a tick after a minute. Of that, a tick waits so long for its look at the
# sources, and has ended its questions about what is running by then.
_SECONDS_TO_WAIT = 38
_TICK_SECONDS = 45
# Dagster works on each request too, before the tick ends.
_MOST_RUNS = 1000
# Where the cursor has the place at which a tick stopped. No period has this name.
_CARRY_ON = "carry on at"


def build_schedule(
    partitions: SurveyPartitions, job: UnresolvedAssetJobDefinition
) -> dg.ScheduleDefinition:
    survey = partitions.survey

    @dg.schedule(
        name=f"{survey.name}_latest",
        cron_schedule=survey.schedule,
        execution_timezone=survey.timezone,
        job=job,
        description="Checks the latest period that has responses.",
    )
    def latest(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        keys, notes = [], []
        for part in survey.each_part():
            archive = Archive(part, settle_seconds=survey.settle_seconds)
            require_readable_inbox(archive)
            runnable, note = runnable_periods(partitions, archive)
            keys += list(runnable.values())[-1:]
            if note:
                context.log.warning(note)
                notes.append(note)
        if survey.source.is_handed_in:  # what has come in is not known until a run loads it
            keys = _latest_keys(partitions)
        if not keys:
            return dg.SkipReason(" ".join(notes) or "No period has responses yet.")
        return [dg.RunRequest(partition_key=key) for key in keys]

    return latest


def _latest_keys(partitions: SurveyPartitions) -> list[str]:
    window = partitions.windows.get_last_partition_window()
    if not window:
        return []
    period = partitions.survey.calendar.containing(window.start.date())
    return [partitions.key(part, period) for part in partitions.survey.each_part()]


def build_sensor(
    partitions: SurveyPartitions, job: UnresolvedAssetJobDefinition
) -> dg.SensorDefinition:
    survey = partitions.survey
    statuses = dg.DefaultSensorStatus
    looker = Looker()

    @dg.sensor(
        name=f"{survey.name}_changes",
        job=job,
        minimum_interval_seconds=int(min(max(survey.settle_seconds, 1), 30)),
        default_status=statuses.RUNNING if survey.watch else statuses.STOPPED,
        description="Checks a period when its responses, baselines, decisions or final change.",
    )
    def changes(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        # A run key would not do: a file that returns to an earlier version must run again.
        seen = json.loads(context.cursor or "{}")
        start = Place(*seen.pop(_CARRY_ON, ()))
        deadline = time.monotonic() + _TICK_SECONDS
        look = looker.finish(Look(partitions, dict(seen), start), _SECONDS_TO_WAIT)
        if not look:
            waiting = "The sources are still being read. The next tick carries on."
            return dg.SensorResult(skip_reason=waiting, cursor=context.cursor or "{}")
        tick = _Tick(context.instance, partitions, seen, deadline)
        stop = tick.attend_to(look.changed) or look.stop
        tick.notes += look.notes
        if stop:
            seen[_CARRY_ON] = stop
            tick.notes.append("There was no time to look at everything. The next tick carries on.")
        # A tick that fails keeps its old cursor, so one that is part of a longer look must not.
        is_whole_look = look.start == Place() and not stop
        if look.faults and not tick.due and is_whole_look:
            raise look.faults[0]  # no period can answer for a file whose periods are unknown
        if tick.due and tick.notes:
            context.log.warning(" ".join(tick.notes))
        return dg.SensorResult(
            [dg.RunRequest(partition_key=key) for key in tick.due],
            skip_reason=None if tick.due else next(iter(tick.notes), "Nothing has changed."),
            cursor=json.dumps(seen),
        )

    return changes


@dataclass
class _Tick:
    """Asks Dagster which of the changed periods need a run.

    Attributes:
        seen: The state of each period when a run was last asked for. It is the sensor's cursor.
        due: The keys of the partitions to run.
        notes: Sentences on what is waited for.
    """

    instance: dg.DagsterInstance
    partitions: SurveyPartitions
    seen: dict[str, str]
    deadline: float
    due: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def attend_to(self, periods: Sequence[ChangedPeriod]) -> Place | None:
        """Go through some periods. If time runs out, give the place that was reached."""
        for period in periods:
            self._attend_to(period)
            is_full = time.monotonic() > self.deadline or len(self.due) == _MOST_RUNS
            if is_full and period is not periods[-1]:
                return period.place
        return None

    def _attend_to(self, period: ChangedPeriod) -> None:
        statuses = self._statuses(period.key)
        if AssetPartitionStatus.IN_PROGRESS in statuses:
            self.notes.append(f"A run of {period.name} is under way.")  # it may be enough
            return
        if AssetPartitionStatus.FAILED in statuses or not self._is_shown(period):
            self.due.append(period.key)
        self.seen[period.name] = period.state

    def _statuses(self, key: str) -> Sequence[AssetPartitionStatus | None]:
        statuses = []
        for stage in (Stage.RESPONSES, Stage.FLAGS):
            asset = asset_key(self.partitions.survey, stage)
            by_key = self.instance.get_status_by_partition(asset, [key], self.partitions.definition)
            statuses.append(by_key[key] if by_key else None)
        return statuses

    def _is_shown(self, period: ChangedPeriod) -> bool:
        """Whether Dagster's latest run of the period, however it began, had the present inputs."""
        if not period.versions:
            return False
        versions = period.versions.items()
        return all(self._shown_version(stage, period.key) == now for stage, now in versions)

    def _shown_version(self, stage: Stage, key: str) -> str | None:
        asset = asset_key(self.partitions.survey, stage)
        chosen = dg.AssetRecordsFilter(asset, asset_partitions=[key])
        records = self.instance.fetch_materializations(chosen, limit=1).records
        latest = records[0].asset_materialization if records else None
        return (latest.tags or {}).get("dagster/data_version") if latest else None
