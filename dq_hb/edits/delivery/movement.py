"""Whether a delivery's medians and totals moved more than history and season make likely."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from dq_hb.data.table import unit_names
from dq_hb.edits.delivery.inspection import SAMPLE_UNITS, Inspection, Objection
from dq_hb.edits.delivery.period_pair import LEAST_UNITS
from dq_hb.stats import Floats, precedent
from dq_hb.stats.groups import median

# In a total's change, no unit weighs more than the one of this rank by size, and none counts as
# further from the typical change than this.
_HEAVIEST_RANK = 5
_WIDEST_GAP = np.log(2)


def moved(delivery: Inspection) -> Iterator[Objection]:
    """Object if a figure's typical unit, or else its total, moved too far."""
    for name, sample in delivery.sampled_series.items():
        typical = _movement(delivery, sample, _typical_change)
        if typical.excess > 1:
            yield _objection(delivery, f"The typical unit's {name}", name, typical)
            continue
        total = _movement(delivery, _series_for_total(delivery, name), _total_change)
        if total.excess > 1:
            yield _objection(delivery, f"Total {name}", name, total)


def _series_for_total(delivery: Inspection, column: str) -> Floats:
    """The series of all respondents or, if they are too many, of the largest."""
    sample = delivery.sampled_series[column]
    if sample.shape[1] == np.count_nonzero(delivery.latest_pair.responded):
        return sample
    sizes = np.nan_to_num(np.abs(delivery.latest_pair.before(column)))
    return delivery.series(column, np.argpartition(-sizes, SAMPLE_UNITS)[:SAMPLE_UNITS])


def _movement(
    delivery: Inspection, series: Floats, log_change: Callable[[Floats, Floats], float]
) -> precedent.Movement:
    """Chain the changes between periods into levels, and compare the last with its forecast."""
    lags = list(delivery.history)
    changes = [log_change(later, earlier) for later, earlier in pairwise(series)]
    levels = np.full(lags[-1] + 1, np.nan)
    levels[[0, *lags]] = -np.cumsum([0, *changes])
    return precedent.movement(levels, lags[0], delivery.season)


def _typical_change(later: Floats, earlier: Floats) -> float:
    changes = np.log(later / earlier)
    changes = changes[np.isfinite(changes)]
    return median(changes) if changes.size >= LEAST_UNITS else np.nan


def _total_change(later: Floats, earlier: Floats) -> float:
    """The log change of the total, with no single unit allowed to move it far."""
    typical = _typical_change(later, earlier)
    if np.isnan(typical):
        return np.nan
    changes = np.log(later / earlier)
    known = np.isfinite(changes)
    sizes = np.abs(earlier[known])
    heaviest = np.partition(sizes, -_HEAVIEST_RANK)[-_HEAVIEST_RANK]
    gaps = np.clip(changes[known] - typical, -_WIDEST_GAP, _WIDEST_GAP)
    return typical + float(np.average(gaps, weights=np.minimum(sizes, heaviest)))


def _objection(
    delivery: Inspection, what: str, column: str, movement: precedent.Movement
) -> Objection:
    low = np.exp(movement.expected - movement.leeway)
    high = np.exp(movement.expected + movement.leeway)
    times = float(f"{np.exp(movement.change):.3g}")
    changes = np.abs(delivery.latest_pair.now(column) - delivery.latest_pair.before(column))
    largest_mover = unit_names(delivery.panel.keys[int(np.nanargmax(changes))])[0]
    sentence = (
        f"{what} is {times:,g} times that of {delivery.prior_title}, where {low:.2g} to "
        f"{high:.2g} is likely; the largest change is in {largest_mover}."
    )
    return Objection(column, movement.excess, sentence)
