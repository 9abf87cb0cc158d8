"""Finalising a period, and then telling the places that show it."""

from dq_hb.report.period import Report
from dq_hb.report.warehouse import publish
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.review.finalising import finalise
from dq_hb.survey.review.review import Review


def finalise_and_publish(archive: Archive, period: str) -> Version:
    """Finalise a period, and bring its reports and any warehouse up to date."""
    final = finalise(archive, period)
    if archive.survey.warehouse:
        publish(Report(Review(archive, period)))
    return final
