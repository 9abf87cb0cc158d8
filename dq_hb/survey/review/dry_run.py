"""Finding out what `decide` would refuse, without recording anything."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dq_hb.errors import ReviewError
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.decisions import (
    _by_cell,
    _distinct_proposals,
    _Refusals,
    _refuse_hard_failures,
    is_news,
)
from dq_hb.survey.review.proposals import DecisionValidator
from dq_hb.survey.review.review import Review


class _RefusalsByDecision(_Refusals):
    def __init__(self) -> None:
        self.found: list[tuple[Decision, str]] = []

    @contextmanager
    def catching(self, decision: Decision) -> Iterator[None]:
        try:
            yield
        except ReviewError as error:
            self.found.append((decision, str(error)))


def refusals_of(
    review: Review, decisions: Sequence[Decision], route: str
) -> list[tuple[Decision, str]]:
    """Every decision that would be refused, with the reason, whatever stage would refuse it."""
    validator = DecisionValidator.prepare(review, decisions)
    refusals = _RefusalsByDecision()
    proposals = _distinct_proposals(validator, decisions, refusals)
    if validator.supplied is not None:
        _refuse_hard_failures(review, proposals, refusals)
    earlier = _by_cell(review.archive.decisions(review.period), review)
    for proposal in proposals:
        if proposal.cell:
            with refusals.catching(proposal.decision):
                entry = proposal.entry | {"route": route}
                is_news(entry, proposal.decision.replaces, earlier.get(proposal.cell, []))
    return refusals.found
