"""Whether a delivery's medians and totals moved more than history and season make likely."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from dq_hb.edits.delivery.inspection import SAMPLE_UNITS, Inspection, Objection, typical_change
from dq_hb.edits.delivery.parts import DeliveryPart
from dq_hb.edits.delivery.shares import largest_of, positions
from dq_hb.stats import Floats, Ints, precedent

# In a total's change, no unit weighs more than the one of this rank by size, and none counts as
# further from the typical change than this.
_HEAVIEST_RANK = 5
_WIDEST_GAP = np.log(2)


def moved(delivery: Inspection) -> Iterator[Objection]:
    """Object if a figure's typical unit, or else its total, moved too far."""
    for_totals = _series_for_totals(delivery)
    for name, sample in delivery.sampled_series.items():
        typical = _movement(delivery, sample, _typical_change)
        if typical.excess > 1:
            yield _objection(delivery, f"The typical unit's {name}", name, typical)
            continue
        total = _movement(delivery, for_totals[name], _total_change)
        if total.excess > 1:
            yield _objection(delivery, f"Total {name}", name, total)


def _series_for_totals(delivery: Inspection) -> dict[str, Floats]:
    """Each figure's series of all respondents or, if they are too many, of the largest."""
    samples, columns = delivery.sampled_series, delivery.columns
    if all(sample.shape[1] == delivery.respondents for sample in samples.values()):
        return samples

    def sizes(part: DeliveryPart) -> Iterator[tuple[Ints, Floats]]:
        for name in columns:
            yield positions(part.panel.table), np.nan_to_num(np.abs(part.latest_pair.before(name)))

    largest = delivery.parts.ask(sizes, _positions_of_largest)

    def series(part: DeliveryPart) -> Iterator[Floats]:
        for name, chosen in zip(columns, largest, strict=True):
            yield part.series(name, np.flatnonzero(np.isin(positions(part.panel.table), chosen)))

    return dict(zip(columns, delivery.parts.ask(series, np.hstack), strict=True))


def _positions_of_largest(parts: Sequence[tuple[Ints, Floats]]) -> Ints:
    places, sizes = map(np.concatenate, zip(*parts, strict=True))
    # Which of some equal units are taken depends on their order, so that is the table's.
    order = np.argsort(places, kind="stable")
    largest: Ints = places[order[np.argpartition(-sizes[order], SAMPLE_UNITS)[:SAMPLE_UNITS]]]
    return largest


def _movement(
    delivery: Inspection, series: Floats, log_change: Callable[[Floats, Floats], float]
) -> precedent.Movement:
    """Chain the changes between periods into levels, and compare the last with its forecast."""
    lags = delivery.lags
    changes = [log_change(later, earlier) for later, earlier in pairwise(series)]
    levels = np.full(lags[-1] + 1, np.nan)
    levels[[0, *lags]] = -np.cumsum([0, *changes])
    return precedent.movement(levels, lags[0], delivery.season)


def _typical_change(later: Floats, earlier: Floats) -> float:
    return typical_change(np.log(later / earlier))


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
    [mover] = delivery.parts.ask(lambda part: [part.latest_pair.largest_mover(column)], largest_of)
    largest_change = f"; the largest change is in {mover.name}" if mover else ""
    sentence = (
        f"{what} is {times:,g} times that of {delivery.prior_title}, where {low:.2g} to "
        f"{high:.2g} is likely{largest_change}."
    )
    return Objection(column, movement.excess, sentence)
