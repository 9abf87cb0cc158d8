"""Who is in a delivery, and how much of it is filled in."""

from collections.abc import Callable, Iterable
from functools import partial

from dq_hb.edits.delivery.inspection import Inspection, Limit, Objection
from dq_hb.edits.delivery.period_pair import PeriodPair
from dq_hb.edits.delivery.shares import Tally

# The shares that may always be lost: of the units, and of a total.
_LOST_UNITS = 0.15
_LOST_TOTAL = 0.1
# More may be new, because samples grow by design more often than they shrink.
_NEW_UNITS = 0.25
_NEW_TOTAL = 0.2


def absent(delivery: Inspection) -> Iterable[Objection]:
    """Object if too many units, or too much of a total, have no row."""
    of_units = Limit(
        partial(PeriodPair.absent, column=_size_column(delivery), by_count=True),
        always_allowed=_LOST_UNITS,
        what=f"the units of {delivery.prior_title} have no row",
        column=None,
    )
    of_totals = [
        Limit(
            partial(PeriodPair.absent, column=name, by_count=False),
            always_allowed=_LOST_TOTAL,
            what=f"the {name} of {delivery.prior_title} has no row",
            column=name,
        )
        for name in delivery.columns
    ]
    return delivery.over_limits([of_units, *of_totals]).values()


def new(delivery: Inspection) -> Iterable[Objection]:
    """Object if too many units, or too much of a total, are new."""
    of_units = Limit(
        partial(PeriodPair.new, column=_size_column(delivery), by_count=True),
        always_allowed=_NEW_UNITS,
        what="the units are new",
        column=None,
    )
    of_totals = [
        Limit(
            partial(PeriodPair.new, column=name, by_count=False),
            always_allowed=_NEW_TOTAL,
            what=f"{name} comes from new units",
            column=name,
        )
        for name in delivery.columns
    ]
    return delivery.over_limits([of_units, *of_totals]).values()


def _size_column(delivery: Inspection) -> str:
    """The figure that tells which is the largest of some units that are only counted."""
    return delivery.columns[0] if delivery.columns else ""


def blank(delivery: Inspection) -> Iterable[Objection]:
    """Object if too many values, or too much of a total, have become blank."""
    return _emptied(delivery, PeriodPair.blank, "blank")


def zero(delivery: Inspection) -> Iterable[Objection]:
    """Object if too many values, or too much of a total, have become zero."""
    return _emptied(delivery, PeriodPair.zero, "zero")


def _emptied(
    delivery: Inspection, measure: Callable[..., Tally], state: str
) -> Iterable[Objection]:
    limits = []
    for name in delivery.columns:
        of_total = Limit(
            partial(measure, column=name, by_count=False),
            always_allowed=_LOST_TOTAL,
            what=f"the {name} of {delivery.prior_title} is now {state}",
            column=name,
        )
        of_units = Limit(
            partial(measure, column=name, by_count=True),
            always_allowed=_LOST_UNITS,
            what=f"the units that had {name} in {delivery.prior_title} now have it {state}",
            column=name,
        )
        limits += [of_total, of_units]
    return delivery.over_limits(limits).values()
