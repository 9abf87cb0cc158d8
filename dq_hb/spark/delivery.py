"""Delivery's tests, which run on the driver and put their questions to the executors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from dq_hb.data.panel import Slot
from dq_hb.data.table import Table
from dq_hb.edits.delivery.edit import FAILURE, Delivery
from dq_hb.edits.delivery.parts import DeliveryPart, Parts
from dq_hb.spark.matched import Figures
from dq_hb.spark.periods import Part, Periods
from dq_hb.spark.spread import Spread, Tasks

T = TypeVar("T")
R = TypeVar("R")


def delivery_figures(edit: Delivery, periods: Periods, lags: Sequence[int]) -> Figures:
    """What is wrong with the delivery, going by its earlier periods at some lags."""
    if not lags:
        return {}
    parts = periods.parts
    if any(_holding_text(periods.no_units, edit.columns)):
        unreadable = set(parts.flat_map(partial(_unreadable, columns=edit.columns)).collect())
        parts = parts.map(partial(_without, columns=unreadable))
    spread = _SpreadParts(parts.map(lambda part: DeliveryPart(part.panel(), lags)), periods.tasks)
    with np.errstate(all="ignore"):
        return {FAILURE: edit.failure_of(spread, lags, periods.no_units.panel().title)}


@dataclass(frozen=True)
class _SpreadParts(Parts):
    parts: Spread[DeliveryPart]
    tasks: Tasks

    def ask(
        self, answer: Callable[[DeliveryPart], Iterable[T]], combine: Callable[[list[T]], R]
    ) -> list[R]:
        numbered = self.parts.flat_map(lambda part: enumerate(answer(part)))
        combined = self.tasks.combine(numbered, combine)
        return [combined[number] for number in range(len(combined))]


def _holding_text(part: Part, columns: Sequence[str]) -> Iterator[tuple[Slot, str]]:
    for slot, table in part.earlier.items():
        for name in columns:
            if name in table.columns and not table[name].dtype.is_numeric():
                yield slot, name


def _unreadable(part: Part, columns: Sequence[str]) -> Iterator[tuple[Slot, str]]:
    """Earlier figures that hold words. One word anywhere means that none of them is read."""
    for slot, name in _holding_text(part, columns):
        table = Table(part.earlier[slot], "the prior table")
        if len(table) and not table.has_numbers(name):
            yield slot, name


def _without(part: Part, columns: set[tuple[Slot, str]]) -> Part:
    earlier = {
        slot: table.drop(name for name in table.columns if (slot, name) in columns)
        for slot, table in part.earlier.items()
    }
    return part._replace(earlier=earlier)
