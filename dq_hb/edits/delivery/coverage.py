"""Who is in a delivery, and how much of it is filled in."""

from collections.abc import Callable, Iterator
from functools import partial

from dq_hb.edits.delivery.inspection import Inspection, Objection
from dq_hb.edits.delivery.period_pair import PeriodPair, Share

# The shares that may always be lost: of the units, and of a total.
_LOST_UNITS = 0.15
_LOST_TOTAL = 0.1
# More may be new, because samples grow by design more often than they shrink.
_NEW_UNITS = 0.25
_NEW_TOTAL = 0.2


def absent(delivery: Inspection) -> Iterator[Objection]:
    """Object if too many units, or too much of a total, have no row."""
    yield from delivery.over_limit(
        partial(PeriodPair.absent, column=_size_column(delivery), by_count=True),
        always_allowed=_LOST_UNITS,
        what=f"the units of {delivery.prior_title} have no row",
        column=None,
    )
    for name in delivery.columns:
        yield from delivery.over_limit(
            partial(PeriodPair.absent, column=name, by_count=False),
            always_allowed=_LOST_TOTAL,
            what=f"the {name} of {delivery.prior_title} has no row",
            column=name,
        )


def new(delivery: Inspection) -> Iterator[Objection]:
    """Object if too many units, or too much of a total, are new."""
    # A unit that is back after a pause is not new.
    never_seen = delivery.latest_pair.baseline.entries
    for baseline in delivery.history.values():
        never_seen = never_seen[baseline.rows[never_seen] < 0]

    measure = partial(PeriodPair.new, column=_size_column(delivery), by_count=True)
    yield from delivery.over_limit(
        measure,
        always_allowed=_NEW_UNITS,
        what="the units are new",
        column=None,
        share=measure(delivery.latest_pair, rows=never_seen),
    )
    for name in delivery.columns:
        measure = partial(PeriodPair.new, column=name, by_count=False)
        yield from delivery.over_limit(
            measure,
            always_allowed=_NEW_TOTAL,
            what=f"{name} comes from new units",
            column=name,
            share=measure(delivery.latest_pair, rows=never_seen),
        )


def _size_column(delivery: Inspection) -> str:
    """The figure that tells which is the largest of some units that are only counted."""
    return delivery.columns[0] if delivery.columns else ""


def blank(delivery: Inspection) -> Iterator[Objection]:
    """Object if too many values, or too much of a total, have become blank."""
    return _emptied(delivery, PeriodPair.blank, "blank")


def zero(delivery: Inspection) -> Iterator[Objection]:
    """Object if too many values, or too much of a total, have become zero."""
    return _emptied(delivery, PeriodPair.zero, "zero")


def _emptied(
    delivery: Inspection, measure: Callable[..., Share], state: str
) -> Iterator[Objection]:
    for name in delivery.columns:
        yield from delivery.over_limit(
            partial(measure, column=name, by_count=False),
            always_allowed=_LOST_TOTAL,
            what=f"the {name} of {delivery.prior_title} is now {state}",
            column=name,
        )
        yield from delivery.over_limit(
            partial(measure, column=name, by_count=True),
            always_allowed=_LOST_UNITS,
            what=f"the units that had {name} in {delivery.prior_title} now have it {state}",
            column=name,
        )
