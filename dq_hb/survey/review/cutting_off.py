"""Letting the flagged values that matter least pass without a review."""

import numpy as np

from dq_hb.errors import ReviewError, counted
from dq_hb.stats import Ints
from dq_hb.survey.archive.cut_offs import listing_of
from dq_hb.survey.review.decisions import entry_on_period
from dq_hb.survey.review.review import Review
from dq_hb.survey.review.settling import rows_in, size_of, without
from dq_hb.survey.store.entries import CUT_OFF
from dq_hb.survey.store.schema import DECISIONS


def cells_below(review: Review, keep: int | None, error: float | None) -> dict[str, Ints]:
    """For each column, the unreviewed rows that `cut_off` would let pass."""
    if (keep is None) == (error is None):
        raise ReviewError("give either the number of units to keep, or the error that may be left")
    if keep is not None and keep < 0:
        raise ReviewError("the number of units to keep cannot be negative")
    unreviewed = review.unreviewed_cells
    if not unreviewed:
        return {}
    if keep is None:
        kept = review.selection().table(error=error).index.to_numpy()
    else:
        order, _ = review.ranked_flagged_units()
        kept = order[np.isin(order, rows_in(unreviewed))][:keep]
    findings = review.result.findings.values()
    failing = [review.open_rows(finding) for finding in findings if finding.check.hard]
    return without(unreviewed, dict.fromkeys(unreviewed, np.concatenate([kept, *failing])))


def cut_off(
    review: Review,
    note: str,
    route: str,
    *,
    keep: int | None = None,
    error: float | None = None,
    who: str | None = None,
) -> Review:
    """Accept the flagged values below a cut-off, so that they no longer hold up the final.

    They do not count as reviewed: the final marks them as undecided, and their expected error is
    still left. Units that fail a hard edit stay open, as do flags that are raised later and values
    that are sent again changed. The cut-off takes the place of any earlier one.

    Args:
        review: The period as the reviewer saw it.
        note: Why the rest need no review.
        route: How the decision came, such as "python", for the audit trail.
        keep: How many units stay open, from the top of the callback list.
        error: Instead, keep open the units that must be reviewed for no total to have more than
            this share of error left.
        who: The reviewer. The default is the archive's `who`.

    Returns:
        The period with the cut-off.

    Raises:
        ReviewError: The note is blank, or nothing lies below the cut-off.
    """
    cells = cells_below(review, keep, error)
    if not cells and not review.below_cut_off:
        raise ReviewError("no flagged value lies below that cut-off")
    return _record(review, cells, note, route, who)


def lift_cut_off(review: Review, note: str, route: str, who: str | None = None) -> Review:
    """Open the flagged values again that a cut-off has let pass. The arguments are `cut_off`'s."""
    if not review.below_cut_off:
        raise ReviewError(f"no value of {review.period} lies below a cut-off")
    return _record(review, {}, note, route, who)


def describe_cut_off(review: Review) -> str:
    """How many values lie below a period's cut-off, and how many above it."""
    accepted = counted(size_of(review.below_cut_off), "flagged value")
    return f"{accepted} accepted unreviewed, {size_of(review.open_cells):,} undecided."


def _record(
    review: Review, cells: dict[str, Ints], note: str, route: str, who: str | None
) -> Review:
    if not note.strip():
        raise ReviewError("give a note that says why")
    entry = entry_on_period(review, CUT_OFF, note, route, who) | {
        "new": str(size_of(cells)),
        "basis": {
            "responses": review.inputs.responses,
            "reading": review.inputs.reading,
            "values": listing_of(cells, review.units, review.survey.key),
        },
    }
    review.archive.keep()
    with review.archive.record.transaction() as record:
        replaced = record.rows(DECISIONS, period=review.period, action=CUT_OFF)[-1:]
        seen = review.cut_off.id if review.cut_off else None
        if replaced and replaced[0].id != seen:
            raise ReviewError(f"{replaced[0].who} has just changed the cut-off. Look again.")
        record.add(DECISIONS, entry | {"replaces": [earlier.id for earlier in replaced]})
    after = review.with_latest_decisions()
    after.record()
    return after
