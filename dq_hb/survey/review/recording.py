"""Recording what reviewers say about a period, and checking it again afterwards."""

from collections.abc import Sequence
from typing import NamedTuple

from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.review.cautions import CAUTION, cautions
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.decisions import accept, decide
from dq_hb.survey.review.finalising import catch_up
from dq_hb.survey.review.receipt import receipt
from dq_hb.survey.review.review import Review
from dq_hb.survey.review.settling import size_of


class Acceptance(NamedTuple):
    """A delivery that was let through.

    Attributes:
        stops: Why it had been stopped.
        blockers: What still keeps the period from being final.
    """

    period: str
    stops: Sequence[str]
    blockers: Sequence[str]


class RecordedDecisions(NamedTuple):
    """What came of some decisions on one period.

    Attributes:
        new: How many entries were added. A decision that was on record already adds none.
        undecided: How many flagged values still await a decision.
        receipt: Sentences for the reviewer on what the decisions did, and then any cautions.
        review: The period with the decisions.
    """

    period: str
    new: int
    undecided: int
    receipt: list[str]
    review: Review


def accept_delivery(archive: Archive, period: str, note: str, route: str) -> Acceptance:
    """Let a stopped delivery through as it now stands, in the name of the archive's user."""
    period = archive.calendar.parse(period)
    catch_up(archive, period)
    stopped = Review(archive, period)
    accepted = accept(stopped, note, route, archive.who)
    return Acceptance(period, stopped.stops, accepted.blockers)


def record_decisions(
    archive: Archive, period: str, decisions: Sequence[Decision], route: str
) -> RecordedDecisions:
    """Record all of the decisions or none, and bring the period's recorded state up to date."""
    period = archive.calendar.parse(period)
    before = Review(archive, period)
    entries = decide(before, decisions, route)
    cautioned = [f"{CAUTION}{sentence}" for sentence in cautions(before, entries)]
    review = before.with_latest_decisions()
    review.record()
    return RecordedDecisions(
        period,
        new=len(entries),
        undecided=size_of(review.open_cells),
        receipt=[*receipt(review, decisions, entries), *cautioned],
        review=review,
    )
