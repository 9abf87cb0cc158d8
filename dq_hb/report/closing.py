"""Telling the places that show a period that it is final."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from dq_hb.report.period import Report
from dq_hb.report.state import PAGE, period_folder, restate
from dq_hb.report.warehouse import publish
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.review.review import Review


def announce(archive: Archive, final: Version, review: Callable[[], Review]) -> Path | None:
    """Bring a period's reports and any warehouse up to date. Gives its page, if it writes one."""
    page = None
    review = cache(review)
    if final.is_supplied:  # which may have no responses to report on
        restate(archive, final.period)
    elif period_folder(archive, final.period).exists():
        page = Report(review()).write()[PAGE]
    if archive.survey.warehouse:
        checked = review()
        if checked.inputs != archive.inputs(final.period):  # finalising had to start again
            checked = Review(archive, final.period)
        publish(Report(checked))
    return page
