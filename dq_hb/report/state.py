"""The state that a report's page leads with, which is kept up to date after the page is written.

A page's flags belong to its inputs for good, but finalising changes no input, and a link to an
earlier page outlives it. So the lead is a marked part of the page, which `restate` replaces.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dq_hb.errors import DataError
from dq_hb.report.templates import template
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.review.review import Review
from dq_hb.survey.review.status import PeriodStatus, period_status, status_of
from dq_hb.survey.store.files import write_whole
from dq_hb.survey.store.schema import TABLES

PAGE = "report.html"
# Users' text is escaped, so it cannot close the element early.
_LEAD = re.compile(rb'<section id="state".*?</section>', re.DOTALL)


@dataclass(frozen=True)
class Lead:
    """Where a period stands now.

    Attributes:
        final: Its latest final, which may be out of date.
        inputs: The version of its present inputs, if they can be read.
    """

    archive: Archive
    status: PeriodStatus
    final: Version | None
    inputs: str | None

    @classmethod
    def of(cls, archive: Archive, period: str, review: Review | None = None) -> Self:
        """Look at a period. A `review` of its present inputs spares checking it again."""
        final = inputs = None
        with suppress(DataError):  # the status says what is wrong
            inputs = archive.inputs(period).version
            final = archive.final(period)
        if review and review.inputs.version == inputs:
            return cls(archive, status_of(review), final, inputs)
        return cls(archive, period_status(archive, period), final, inputs)

    def html(self, version: str) -> str:
        """The lead of the page that was made from a version of the inputs."""
        folder = period_folder(self.archive, self.status.period)
        is_outdated = version != self.inputs
        has_newer = is_outdated and self.inputs and (folder / self.inputs / PAGE).exists()
        lead = template("state.html").render(
            status=self.status,
            final=self.final,
            is_unattended=self.archive.survey.finalise == "unattended",
            is_outdated=is_outdated,
            newer=f"../{self.inputs}/{PAGE}" if has_newer else None,
        )
        return lead.strip()

    def put_on_pages(self) -> None:
        """Replace the lead of each of the period's pages on which it differs."""
        for path in _pages(self.archive, self.status.period):
            page = path.read_bytes()
            lead = self.html(path.parent.name).encode()
            if (old := _LEAD.search(page)) and old[0] != lead:
                write_whole(path, page[: old.start()] + lead + page[old.end() :])


def period_folder(archive: Archive, period: str) -> Path:
    """The folder with a period's reports, one for each version of its inputs."""
    return archive.store.folder / "reports" / archive.survey.name / period


def _pages(archive: Archive, period: str) -> list[Path]:
    return list(period_folder(archive, period).glob(f"*/{PAGE}"))


def restate(archive: Archive, period: str, review: Review | None = None) -> None:
    """Make every page of a period say where it stands now. A `review` of it saves time."""
    if _pages(archive, period):
        Lead.of(archive, period, review).put_on_pages()


@contextmanager
def restating_finals(archive: Archive) -> Iterator[None]:
    """Afterwards, restate each period that was finalised meanwhile, such as a run's baselines."""
    before = archive.record.last_number(TABLES)
    yield
    for period in archive.record.periods_since(TABLES, before, kind="final"):
        restate(archive, period)
