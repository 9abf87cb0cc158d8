"""The first page: each survey's periods, with their states and what holds each up."""

from typing import Any, NamedTuple

from dq_hb.explorer.desk.watch import Watch
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.definition import Survey
from dq_hb.survey.review.overview import statuses
from dq_hb.survey.store.record import Record
from dq_hb.survey.store.schema import DECISIONS, TABLES


class Periods(NamedTuple):
    """Where a survey stands.

    Attributes:
        rows: Those of `dq-hb status`, latest first.
        unread: Sentences on the files that no period has.
        last_numbers: Of the decisions and of the tables that were then on `record`.
    """

    rows: list[dict[str, Any]]
    unread: list[str]
    record: Record
    last_numbers: list[int]


class PeriodsWatch(Watch[Periods]):
    def __init__(self, survey: Survey) -> None:
        super().__init__()
        self.survey = survey

    def load(self, before: Periods | None) -> Periods:
        archive = Archive(self.survey)
        last_numbers = _last_numbers(archive.record)
        rows = list(statuses(archive, archive.periods))[::-1]
        unread = [str(error) for error in archive.inbox.errors]
        if archive.unread:
            unread.append(archive.unread)
        if before and (before.rows, before.unread, before.last_numbers) == (
            rows,
            unread,
            last_numbers,
        ):
            return before
        return Periods(rows, unread, archive.record, last_numbers)

    def follow(self, before: Periods) -> Periods:
        return before if _last_numbers(before.record) == before.last_numbers else self.load(before)


def _last_numbers(record: Record) -> list[int]:
    return [record.last_number(DECISIONS), record.last_number(TABLES)]
