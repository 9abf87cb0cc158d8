"""Deciding from a user's own program, which has no screen on which to show a receipt."""

import logging
from collections.abc import Sequence
from typing import Any

from dq_hb.survey.review import decisions as recording
from dq_hb.survey.review.cautions import CAUTION, cautions
from dq_hb.survey.review.decision import Decision
from dq_hb.survey.review.review import Review


def decide(review: Review, decisions: Sequence[Decision], route: str) -> list[dict[str, Any]]:
    """Record some decisions on a period: all of them, or none if one is refused.

    A decision that is on record already is not recorded again. One that would overrule a
    colleague's is refused unless its `replaces` names that one. The review itself does not change:
    make a new one to see the decisions' effect. Any `cautions` about the corrections are logged as
    warnings, by the logger "dq_hb".

    Args:
        review: The period as the reviewer saw it.
        decisions: What the reviewer says.
        route: How the decisions came, such as "python", for the audit trail.

    Returns:
        The entries that were added to the record.

    Raises:
        ReviewError: Some decisions are refused. The message says which, and why.
    """
    entries = recording.decide(review, decisions, route)
    # Not a Python warning, which a filter could raise as an error once the entries are recorded.
    for sentence in cautions(review, entries):
        logging.getLogger("dq_hb").warning("%s%s", CAUTION, sentence)
    return entries
