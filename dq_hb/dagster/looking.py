"""The sensor's look at a survey's sources and store, which goes on between ticks if it must."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from dataclasses import asdict, dataclass, field
from itertools import chain
from threading import Lock, Thread
from typing import NamedTuple

from dq_hb.dagster.keys import Stage
from dq_hb.dagster.partitions import SurveyPartitions
from dq_hb.dagster.runs import DAGSTER
from dq_hb.errors import DataError, OutageError, UnsettledError, listing
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.digest import digest
from dq_hb.survey.store.schema import CHECKS, DECISIONS

# A look stops at the first chance after this, so that what it has found need not wait for the rest.
_LOOK_SECONDS = 25
# The time that the periods get even if a source was slow to open, as it may be at every look.
_LEAST_SECONDS_FOR_PERIODS = 10


class Place(NamedTuple):
    """How far a look has come: the number of a part, and the last of its periods that is done."""

    part: int = 0
    period: str = ""


class ChangedPeriod(NamedTuple):
    """A period that is not as it was when a run was last asked for.

    Attributes:
        name: What the cursor calls it.
        key: Its partition.
        state: Something that changes whenever it should run again.
        versions: The data versions that a run would now give its assets, if it can be read.
    """

    place: Place
    name: str
    key: str
    state: str
    versions: dict[Stage, str | None] | None


@dataclass
class Look:
    """One look at the periods after a place. It asks nothing of Dagster's instance.

    Attributes:
        seen: The state of each period when a run was last asked for.
        stop: The place that was reached, if time ran out.
        changed: The periods that may need a run.
        notes: Sentences on what is waited for, or cannot be run.
        faults: The errors of files whose periods are unknown.
    """

    partitions: SurveyPartitions
    seen: Mapping[str, str]
    start: Place
    deadline: float = field(default_factory=lambda: time.monotonic() + _LOOK_SECONDS)
    stop: Place | None = None
    changed: list[ChangedPeriod] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: list[DataError] = field(default_factory=list)

    def run(self) -> None:
        survey = self.partitions.survey
        for number, part in list(enumerate(survey.each_part()))[self.start.part :]:
            place = self.start if number == self.start.part else Place(number)
            if time.monotonic() > self.deadline:
                self.stop = place
            else:
                archive = Archive(part, settle_seconds=survey.settle_seconds, who=DAGSTER)
                with archive.record.reading_once(CHECKS, DECISIONS):
                    self.stop = self._look_at_part(archive, place)
            if self.stop:
                return

    def _look_at_part(self, archive: Archive, start: Place) -> Place | None:
        # What is read is kept, so that no later look parses it again. That is done step by step,
        # as writing takes time too.
        for _ in chain(archive.inbox.open_in_turn(), archive.final_inbox.open_in_turn()):
            archive.keep()
            if time.monotonic() > self.deadline:
                return start
        archive.keep()
        runnable, note = runnable_periods(self.partitions, archive)
        deadline = max(self.deadline, time.monotonic() + _LEAST_SECONDS_FOR_PERIODS)
        stop = None
        for period in (period for period in runnable if period > start.period):
            try:
                self._look_at_period(archive, Place(start.part, period), runnable[period])
            except UnsettledError as error:
                self.notes.append(str(error))
            archive.keep()
            if time.monotonic() > deadline:
                stop = Place(start.part, period)
                break
        for fault in archive.inbox.errors:
            self.notes.append(str(fault))
            if not isinstance(fault, UnsettledError):
                self.faults.append(fault)
        self.notes += [sentence for sentence in (note, archive.unread) if sentence]
        return stop

    def _look_at_period(self, archive: Archive, place: Place, key: str) -> None:
        period = place.period
        name = f"{archive.survey.part} {period}" if archive.survey.part else period
        state = _state(archive, period)
        if self.seen.get(name) != state:
            self.changed.append(ChangedPeriod(place, name, key, state, _versions(archive, period)))


class Looker:
    """Looks on a thread, one look at a time, as nothing can cut short the reading of a file."""

    def __init__(self) -> None:
        self._latest: Future[Look] | None = None
        self._lock = Lock()

    def finish(self, look: Look, seconds: float) -> Look | None:
        """Wait so long for a look to end: this one, or an earlier one that outlasted its wait."""
        with self._lock:
            if not self._latest:
                self._latest = Future()
                # It writes each file whole or not at all, so a server need not wait for it to exit.
                Thread(target=_run, args=(look, self._latest), daemon=True).start()
            if not wait([self._latest], seconds).done:
                return None
            ended, self._latest = self._latest, None
        return ended.result()


def _run(look: Look, future: Future[Look]) -> None:
    try:
        look.run()
    except BaseException as error:  # which includes a panic in Polars
        future.set_exception(error)
    else:
        future.set_result(look)


def runnable_periods(
    partitions: SurveyPartitions, archive: Archive
) -> tuple[dict[str, str], str | None]:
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
        check = archive.record.last_check(period)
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


def _versions(archive: Archive, period: str) -> dict[Stage, str | None] | None:
    try:
        final = archive.final(period)
        inputs = archive.inputs(period)
    except DataError:
        return None
    return {Stage.FLAGS: inputs.version, Stage.FINAL: final.version if final else None}
