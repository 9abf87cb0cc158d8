"""Whether a delivery's medians and totals moved more than history and season make likely."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from dq_hb.data.table import unit_names
from dq_hb.edits.delivery.inspection import SAMPLE, Inspection, Objection
from dq_hb.edits.delivery.step import LEAST_UNITS
from dq_hb.stats import Floats, precedent
from dq_hb.stats.groups import median

# No unit weighs more in a total's change than the one that is this far down by size.
_HEAVIEST = 5


def moved(delivery: Inspection) -> Iterator[Objection]:
    for name, series in delivery.sampled.items():
        what, movement = f"The typical unit's {name}", _movement(delivery, series, _typical_change)
        if not movement.excess > 1:
            if series.shape[1] < np.count_nonzero(delivery.step.responded):
                sizes = np.nan_to_num(np.abs(delivery.step.before(name)))
                series = delivery.series(name, np.argpartition(-sizes, SAMPLE)[:SAMPLE])
            what, movement = f"Total {name}", _movement(delivery, series, _total_change)
        if movement.excess > 1:
            yield Objection(name, movement.excess, _sentence(delivery, what, name, movement))


def _movement(
    delivery: Inspection, series: Floats, change: Callable[[Floats, Floats], float]
) -> precedent.Movement:
    lags = list(delivery.history)
    levels = np.full(lags[-1] + 1, np.nan)
    levels[[0, *lags]] = -np.cumsum([0, *(change(*pair) for pair in pairwise(series))])
    return precedent.movement(levels, lags[0], delivery.season)


def _typical_change(later: Floats, earlier: Floats) -> float:
    changes = np.log(later / earlier)
    changes = changes[np.isfinite(changes)]
    return median(changes) if changes.size >= LEAST_UNITS else np.nan


def _total_change(later: Floats, earlier: Floats) -> float:
    """The change of the total, with no single unit allowed to move it far."""
    changes, typical = np.log(later / earlier), _typical_change(later, earlier)
    if np.isnan(typical):
        return np.nan
    known = np.isfinite(changes)
    sizes = np.abs(earlier[known])
    weights = np.minimum(sizes, np.partition(sizes, -_HEAVIEST)[-_HEAVIEST])
    gaps = np.clip(changes[known] - typical, -np.log(2), np.log(2))
    return typical + float(np.average(gaps, weights=weights))


def _sentence(delivery: Inspection, what: str, column: str, movement: precedent.Movement) -> str:
    low, high = np.exp(movement.expected + np.array([-movement.leeway, movement.leeway]))
    gaps = np.abs(delivery.step.now(column) - delivery.step.before(column))
    driver = unit_names(delivery.panel.keys[int(np.nanargmax(gaps))])[0]
    times = float(f"{np.exp(movement.change):.3g}")
    return (
        f"{what} is {times:,g} times that of {delivery.prior}, where {low:.2g} to {high:.2g} "
        f"is likely; the largest change is in {driver}."
    )
