"""The steps of running a survey's periods, whichever host runs them."""

from collections.abc import Sequence

from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.review.finalising import catch_up, current_final, finalise
from dq_hb.survey.review.review import Review


def periods_to_run(archive: Archive, named: Sequence[str], *, all_periods: bool) -> list[str]:
    """The named periods, oldest first. With none named, the latest period or all of them."""
    # Load the suite now, as a mistake in it is no fault of any one period.
    archive.suite  # noqa: B018
    if named:
        return sorted(archive.calendar.parse(period) for period in named)
    # A file that cannot be read may hold the very period that is wanted.
    require_readable_inbox(archive)
    periods = archive.periods or [archive.survey.first]
    return periods if all_periods else periods[-1:]


def require_readable_inbox(archive: Archive) -> None:
    """Raise the error of the first delivered file that could not be read, if there is one."""
    if archive.inbox.errors:
        raise archive.inbox.errors[0]


def check_period(archive: Archive, period: str) -> Review:
    """Run a period's edits and record the outcome, after any earlier finals that are due."""
    catch_up(archive, period)
    review = Review(archive, period)
    review.record()
    return review


def conclude_run(review: Review) -> None:
    """Finalise a checked period if the survey needs no person for that, and store what was read."""
    archive, period = review.archive, review.period
    unattended = archive.survey.finalise == "unattended"
    if unattended and not review.obstacle() and not current_final(archive, period):
        finalise(archive, period, review=lambda: review)
    archive.keep()
