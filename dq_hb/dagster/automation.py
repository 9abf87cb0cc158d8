"""What starts a survey's runs: a schedule, and a sensor on its inputs."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import NamedTuple

import dagster as dg
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition
from dagster._core.storage.partition_status_cache import AssetPartitionStatus

from dq_hb.dagster.keys import Stage, asset_key
from dq_hb.dagster.partitions import SurveyPartitions
from dq_hb.dagster.runs import DAGSTER
from dq_hb.errors import DataError, OutageError, UnsettledError, listing
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.digest import digest
from dq_hb.survey.review.overview import last_check
from dq_hb.survey.review.running import require_readable_inbox
from dq_hb.survey.store.schema import CHECKS, DECISIONS

# Dagster gives up on a tick after a minute, so a long look is spread over several.
_TICK_SECONDS = 30
# The time that the periods get even if a source was slow to open, as it may be at every tick.
_LEAST_SECONDS_FOR_PERIODS = 10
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
            runnable, note = _runnable(partitions, archive)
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
        start = _Place(*seen.pop(_CARRY_ON, ()))
        tick = _Tick(context.instance, partitions, seen, time.monotonic() + _TICK_SECONDS)
        stop = tick.look_from(start)
        if stop:
            seen[_CARRY_ON] = stop
            tick.notes.append("There was no time to look at everything. The next tick carries on.")
        # A tick that fails keeps its old cursor, so one that is part of a longer look must not.
        is_whole_look = start == _Place() and not stop
        if tick.faults and not tick.due and is_whole_look:
            raise tick.faults[0]  # no period can answer for a file whose periods are unknown
        if tick.due and tick.notes:
            context.log.warning(" ".join(tick.notes))
        return dg.SensorResult(
            [dg.RunRequest(partition_key=key) for key in tick.due],
            skip_reason=None if tick.due else next(iter(tick.notes), "Nothing has changed."),
            cursor=json.dumps(seen),
        )

    return changes


class _Place(NamedTuple):
    """How far a look has come: the number of a part, and the last of its periods that is done."""

    part: int = 0
    period: str = ""


@dataclass
class _Tick:
    """One look at a survey's sources and store.

    Attributes:
        seen: The state of each period when a run was last asked for. It is the sensor's cursor.
        due: The keys of the partitions to run.
        notes: Sentences on what is waited for, or cannot be run.
        faults: The errors of files whose periods are unknown.
    """

    instance: dg.DagsterInstance
    partitions: SurveyPartitions
    seen: dict[str, str]
    deadline: float
    due: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: list[DataError] = field(default_factory=list)

    def look_from(self, start: _Place) -> _Place | None:
        """Look at the periods after a place. If time runs out, give the place that was reached."""
        survey = self.partitions.survey
        for number, part in list(enumerate(survey.each_part()))[start.part :]:
            place = start if number == start.part else _Place(number)
            if time.monotonic() > self.deadline:
                return place
            archive = Archive(part, settle_seconds=survey.settle_seconds, who=DAGSTER)
            with archive.record.reading_once(CHECKS, DECISIONS):
                if stop := self._look_at_part(archive, place):
                    return stop
        return None

    def _look_at_part(self, archive: Archive, start: _Place) -> _Place | None:
        # What is read is kept, so that no later tick parses it again. That is done step by step,
        # as writing takes time too.
        for _ in chain(archive.inbox.open_in_turn(), archive.final_inbox.open_in_turn()):
            archive.keep()
            if time.monotonic() > self.deadline:
                return start
        archive.keep()
        runnable, note = _runnable(self.partitions, archive)
        deadline = max(self.deadline, time.monotonic() + _LEAST_SECONDS_FOR_PERIODS)
        stop = None
        for period in (period for period in runnable if period > start.period):
            try:
                self._look_at_period(archive, period, runnable[period])
            except UnsettledError as error:
                self.notes.append(str(error))
            archive.keep()
            if time.monotonic() > deadline:
                stop = _Place(start.part, period)
                break
        for fault in archive.inbox.errors:
            self.notes.append(str(fault))
            if not isinstance(fault, UnsettledError):
                self.faults.append(fault)
        self.notes += [sentence for sentence in (note, archive.unread) if sentence]
        return stop

    def _look_at_period(self, archive: Archive, period: str, key: str) -> None:
        name = f"{archive.survey.part} {period}" if archive.survey.part else period
        state = _state(archive, period)
        if self.seen.get(name) == state:
            return
        statuses = self._statuses(key)
        if AssetPartitionStatus.IN_PROGRESS in statuses:
            self.notes.append(f"A run of {name} is under way.")  # it may turn out to be enough
            return
        if AssetPartitionStatus.FAILED in statuses or not self._is_shown(archive, period, key):
            self.due.append(key)
        self.seen[name] = state

    def _statuses(self, key: str) -> Sequence[AssetPartitionStatus | None]:
        statuses = []
        for stage in (Stage.RESPONSES, Stage.FLAGS):
            asset = asset_key(self.partitions.survey, stage)
            by_key = self.instance.get_status_by_partition(asset, [key], self.partitions.definition)
            statuses.append(by_key[key] if by_key else None)
        return statuses

    def _is_shown(self, archive: Archive, period: str, key: str) -> bool:
        """Whether Dagster's latest run of the period, however it began, had the present inputs."""
        try:
            final = archive.final(period)
            inputs = archive.inputs(period)
        except DataError:
            return False
        versions = {Stage.FLAGS: inputs.version, Stage.FINAL: final.version if final else None}
        return all(self._shown_version(stage, key) == versions[stage] for stage in versions)

    def _shown_version(self, stage: Stage, key: str) -> str | None:
        asset = asset_key(self.partitions.survey, stage)
        chosen = dg.AssetRecordsFilter(asset, asset_partitions=[key])
        records = self.instance.fetch_materializations(chosen, limit=1).records
        latest = records[0].asset_materialization if records else None
        return (latest.tags or {}).get("dagster/data_version") if latest else None


def _runnable(partitions: SurveyPartitions, archive: Archive) -> tuple[dict[str, str], str | None]:
    """The key of each period that has responses and a partition, and a sentence on any others."""
    existing = set(partitions.definition.get_partition_keys())
    keys = {period: partitions.key(archive.survey, period) for period in archive.periods}
    runnable = {period: key for period, key in keys.items() if key in existing}
    if len(runnable) == len(keys):
        return runnable, None
    others = listing([period for period in keys if period not in runnable])
    return runnable, (
        f"There are responses for {others}, which Dagster has no partition for yet. "
        "`dq-hb run` can check them now."
    )


def _state(archive: Archive, period: str) -> str:
    """Something that changes whenever the period should run again."""
    try:
        final = archive.final(period)
        check = last_check(archive, period)
        if not (final and check):
            return digest([asdict(archive.inputs(period)), final.version if final else None])
        # A change to the suite or the definition leaves final periods alone.
        inputs = asdict(archive.inputs(period, earlier=list(check.inputs["baselines"])))
        as_checked = {name: check.inputs[name] for name in ("suite", "definition")}
        return digest([inputs | as_checked, final.version])
    except OutageError:  # nothing is known of the period, so it is not due
        raise
    except DataError as error:  # the run will fail on this, once, where people will see it
        return digest(str(error))
