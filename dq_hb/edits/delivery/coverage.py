"""Who is in a delivery, and how much of it is filled in."""

from collections.abc import Callable, Iterator
from functools import partial

from dq_hb.edits.delivery.inspection import Inspection, Objection
from dq_hb.edits.delivery.step import Part, Step

# The shares that may always be lost: of the units, and of a total.
_LOST_UNITS, _LOST_TOTAL = 0.15, 0.1
# Samples grow by design more often than they shrink.
_NEW_UNITS, _NEW_TOTAL = 0.25, 0.2


def absent(delivery: Inspection) -> Iterator[Objection]:
    first = next(iter(delivery.columns), "")
    measure = partial(Step.absent, column=first, by_count=True)
    what = f"the units of {delivery.prior} have no row"
    yield from delivery.over_limit(measure, _LOST_UNITS, what, None)
    for name in delivery.columns:
        measure = partial(Step.absent, column=name, by_count=False)
        what = f"the {name} of {delivery.prior} has no row"
        yield from delivery.over_limit(measure, _LOST_TOTAL, what, name)


def new(delivery: Inspection) -> Iterator[Objection]:
    # A unit that is back after a pause is not new.
    unknown = delivery.step.baseline.entries
    for baseline in delivery.history.values():
        unknown = unknown[baseline.rows[unknown] < 0]
    measure = partial(Step.new, column=next(iter(delivery.columns), ""), by_count=True)
    found = measure(delivery.step, rows=unknown)
    yield from delivery.over_limit(measure, _NEW_UNITS, "the units are new", None, found)
    for name in delivery.columns:
        measure = partial(Step.new, column=name, by_count=False)
        found, what = measure(delivery.step, rows=unknown), f"{name} comes from new units"
        yield from delivery.over_limit(measure, _NEW_TOTAL, what, name, found)


def blank(delivery: Inspection) -> Iterator[Objection]:
    return _emptied(delivery, Step.blank, "blank")


def zero(delivery: Inspection) -> Iterator[Objection]:
    return _emptied(delivery, Step.zero, "zero")


def _emptied(delivery: Inspection, share: Callable[..., Part], state: str) -> Iterator[Objection]:
    for name in delivery.columns:
        measure = partial(share, column=name, by_count=False)
        what = f"the {name} of {delivery.prior} is now {state}"
        yield from delivery.over_limit(measure, _LOST_TOTAL, what, name)
        measure = partial(share, column=name, by_count=True)
        what = f"the units that had {name} in {delivery.prior} now have it {state}"
        yield from delivery.over_limit(measure, _LOST_UNITS, what, name)
