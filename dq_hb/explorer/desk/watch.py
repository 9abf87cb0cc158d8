"""Keeping something up to date on a thread, so that no reviewer waits for another's work."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from time import monotonic
from typing import Generic, TypeVar

from dq_hb.errors import describe

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_BETWEEN_UPDATES = 1
# Reading a large survey's sources is slow, so it gets no more than this share of the time.
_SHARE_FOR_SOURCES = 0.1


@dataclass(frozen=True)
class Failure:
    """Why something cannot be shown."""

    message: str


class Watch(ABC, Generic[T]):
    """Something that all tabs share. It is updated for as long as any of them looks at it.

    Attributes:
        latest: None until it has been loaded. A failure takes its place, lest it pass for current.
    """

    def __init__(self) -> None:
        self.latest: T | Failure | None = None
        self.looked_at = monotonic()
        self._thread = ThreadPoolExecutor(1)
        self._job: Future[T | Failure] | None = None
        self._update_due = self._sources_due = 0.0

    @abstractmethod
    def load(self, before: T | None) -> T:
        """Read the sources and the record. If nothing has changed, this may give `before` again."""

    @abstractmethod
    def follow(self, before: T) -> T:
        """Catch up with just the record, which is quick."""

    def look(self) -> T | Failure | None:
        """The latest, at once. An update is started if one is due."""
        now = self.looked_at = monotonic()
        if now >= self._update_due and (not self._job or self._job.done()):
            self.update(sources=now >= self._sources_due)
        return self.latest

    def update(self, *, sources: bool) -> Future[T | Failure]:
        self._job = self._thread.submit(self._update, sources)
        return self._job

    def in_turn(self, work: Callable[[], R]) -> Future[R]:
        """Do some work on the thread, between updates."""
        return self._thread.submit(work)

    def _update(self, sources: bool) -> T | Failure:
        start = monotonic()
        before = None if isinstance(self.latest, Failure) else self.latest
        latest: T | Failure
        try:
            latest = self.follow(before) if before and not sources else self.load(before)
        except Exception as error:
            failure = Failure(describe(error))
            latest = self.latest if self.latest == failure else failure
        self.latest = latest

        end = monotonic()
        self._update_due = end + _SECONDS_BETWEEN_UPDATES
        if sources or not before:
            self._sources_due = end + (end - start) / _SHARE_FOR_SOURCES
        if isinstance(latest, Failure):
            self._update_due = max(self._update_due, self._sources_due)
        return latest
