"""A period lined up with its earlier ones on the cluster, and the way back to a panel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from dq_hb.data import matching
from dq_hb.data.panel import LONE, Panel, Slot
from dq_hb.data.table import Table
from dq_hb.edits.delivery.parts import baseline_at
from dq_hb.edits.delivery.shares import POSITION
from dq_hb.edits.hb.edit import HB
from dq_hb.engine.base_result import Overlap
from dq_hb.engine.check import Check
from dq_hb.engine.suite import Suite
from dq_hb.spark.periods import Part, Periods, lags_to_read
from dq_hb.spark.spread import DRIVER, Packets, Spread, Tasks, by_hash

T = TypeVar("T")
Figures = Mapping[str, Any]
# The keys of the units that have entered, and of those that have gone.
_Unmatched = tuple[pl.DataFrame, pl.DataFrame]

# The addresses of what stays on the executors. The units may take several, from theirs on.
_UNMATCHED, _UNITS = 1, 2
_PRESENT = "present"


def _earlier(slot: Slot, name: str) -> str:
    return f"__lag {slot}__{name}"


@dataclass(frozen=True)
class Units:
    """Some units, each on one row with its earlier values.

    Attributes:
        slots: The earlier periods that the rows have.
    """

    rows: pl.DataFrame
    key: tuple[str, ...]
    slots: tuple[Slot, ...]

    def panel(self, overall: Figures | None) -> Panel:
        """The units as part of a survey with some figures or, with None, as all of it."""
        earlier = {}
        for slot, names in self._earlier_columns().items():
            present = self.rows[_earlier(slot, _PRESENT)].to_numpy()
            earlier[slot] = self.rows.select(list(names)).rename(names), present
        return Panel.part(self.only(()).rows, earlier, self.key, overall)

    def only(self, slots: Sequence[Slot]) -> "Units":
        """The units with just some of their earlier periods."""
        unwanted = tuple(_earlier(slot, "") for slot in self.slots if slot not in slots)
        names = [name for name in self.rows.columns if not name.startswith(unwanted)]
        return Units(self.rows[names], self.key, tuple(slots))

    def pieces(self, by: Sequence[str], tasks: int) -> Iterator[tuple[int, pl.DataFrame]]:
        """The rows in pieces, each addressed to the task that is to have its strata whole."""
        if not by:
            return iter([(0, self.rows)])
        return by_hash(self.rows, Table(self.rows, "the current table").labels(by), tasks)

    def with_pieces(self, pieces: Sequence[pl.DataFrame]) -> "Units":
        """These units and some more."""
        return replace(self, rows=pl.concat([self.rows, *pieces], rechunk=True))

    def _earlier_columns(self) -> dict[Slot, dict[str, str]]:
        """By period, what its columns are called here and in its own table."""
        names = self.rows.columns
        prefixes = {slot: _earlier(slot, "=") for slot in self.slots}
        return {
            slot: {name: name.removeprefix(prefix) for name in names if name.startswith(prefix)}
            for slot, prefix in prefixes.items()
        }


class Turnover(NamedTuple):
    """How many of the units are in an earlier period, and how many of its own have gone."""

    matched: int
    exits: int


@dataclass(frozen=True)
class Layout:
    """One way to share the units out among tasks.

    Attributes:
        no_units: The same columns with no rows, on which the driver can try any work.
    """

    parts: Spread[Units]
    no_units: Units

    def map(self, work: Callable[[Panel], T], overall: Figures | None) -> Spread[T]:
        return self.parts.map(lambda units: work(units.panel(overall)))


@dataclass
class Matched:
    """One matching of a period with its earlier ones, which all of a suite's checks share.

    Attributes:
        cut_by: The strata by which the cached units are already cut into pieces.
        by_key: The units, in parts of about one size.
        turnover: For each earlier period.
        figures: The figures of the whole survey that every check on these units may ask for.
    """

    periods: Periods
    cached: Packets
    cut_by: tuple[str, ...]
    by_key: Layout
    turnover: dict[Slot, Turnover]
    figures: dict[str, Any] = field(default_factory=dict)
    _mismatches: dict[Slot, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, suite: Suite, periods: Periods, kept: ExitStack) -> Self:
        """Match the units and cache them, until `kept` is closed."""
        slots = list(periods.no_units.earlier)
        baselines = {_baseline_slot(check, slots) for check in suite.checks.values()}
        cut_by, count = _common_strata(suite), len(periods.tasks)

        def match(part: Part) -> Iterator[tuple[int, Any]]:
            units, turnover, unmatched = _match(part, baselines)
            yield DRIVER, turnover
            yield _UNMATCHED, unmatched
            yield from ((_UNITS + task, piece) for task, piece in units.pieces(cut_by, count))

        cached = periods.parts.flat_map(match).packed().persist(kept)
        counted = cached.collect()
        turnover = {
            slot: Turnover(*np.sum([part[slot] for part in counted], axis=0).tolist())
            for slot in slots
        }
        no_units, _, _ = _match(periods.no_units, baselines)
        parts = cached.from_address(_UNITS).undelivered().map(no_units.with_pieces)
        return cls(periods, cached, cut_by, Layout(parts, no_units), turnover)

    @property
    def tasks(self) -> Tasks:
        return self.periods.tasks

    @property
    def lags(self) -> set[int]:
        """The lags that have a table of their own. A lone table has none."""
        return {slot for slot in self.turnover if slot != LONE}

    def history(self, check: Check) -> list[int]:
        """Those of a check's lags that are at hand."""
        return list(self.by_key.no_units.panel(None).history(check.edit.lags))

    def by_strata(self, by: tuple[str, ...], checks: Sequence[Check]) -> Layout:
        """The units in parts that have whole strata, with the periods that some checks read."""
        if by != self.cut_by:
            return self._regrouped(by, self.tasks, checks)
        no_units = self.by_key.no_units
        delivered = self.cached.from_address(_UNITS).deliver(self.tasks)
        return Layout(delivered.map(no_units.with_pieces), no_units)

    def in_one_task(self, checks: Sequence[Check]) -> Layout:
        """All units together, with the periods that some checks read."""
        one_task = Tasks.of(self.cached.table.sparkSession, 1)
        return self._regrouped((), one_task, checks)

    def _regrouped(self, by: Sequence[str], tasks: Tasks, checks: Sequence[Check]) -> Layout:
        slots = list(self.turnover)
        if self.lags:
            # Even an edit that reads no earlier period learns from the nearest about blanks.
            slots = sorted({min(self.lags), *lags_to_read(Suite(checks), list(self.lags))})
        no_units, count = self.by_key.no_units.only(slots), len(tasks)
        pieces = self.by_key.parts.flat_map(lambda units: units.only(slots).pieces(by, count))
        return Layout(pieces.packed().deliver(tasks).map(no_units.with_pieces), no_units)

    def overlap(self, check: Check) -> Overlap | None:
        """How many units match the check's nearest baseline, and how many that has."""
        slot = _baseline_slot(check, list(self.turnover))
        return Overlap(self.turnover[slot].matched, self.periods.sizes[slot]) if slot else None

    def exits(self, check: Check) -> int:
        """How many units of the check's nearest baseline have gone."""
        slot = _baseline_slot(check, list(self.turnover))
        return self.turnover[slot].exits if slot else 0

    def key_mismatch(self, check: Check) -> str | None:
        """A sentence on why entries and exits may be the same units, if they seem to be."""
        slot = _baseline_slot(check, list(self.turnover))
        if slot is None or not self.exits(check):
            return None

        def explain(parts: list[_Unmatched]) -> str | None:
            entries, exits = map(pl.concat, zip(*parts, strict=True))
            return matching.likely_mismatch(entries, exits) if len(entries) else None

        if slot not in self._mismatches:
            unmatched = self.cached.at(_UNMATCHED).map(lambda by_slot: (slot, by_slot[slot]))
            self._mismatches |= self.tasks.combine(unmatched, explain)
        return self._mismatches[slot]


def _common_strata(suite: Suite) -> tuple[str, ...]:
    """The strata that all of a suite's edits need whole, if there are such."""
    strata = {edit.by if isinstance(edit, HB) else () for edit in suite.edits}
    return strata.pop() if len(strata) == 1 else ()


def _baseline_slot(check: Check, slots: Sequence[Slot]) -> Slot | None:
    """Which of the earlier tables is the nearest that a check reads."""
    if LONE in slots and check.edit.lags:
        return LONE
    return next((lag for lag in check.edit.lags if lag in slots), None)


def _match(
    part: Part, baselines: set[Slot | None]
) -> tuple[Units, dict[Slot, Turnover], dict[Slot, _Unmatched]]:
    """A part's units, its turnover, and the keys that some `baselines` leave unmatched."""
    panel = part.panel()
    columns = part.current.drop(POSITION, strict=False).get_columns()
    turnover, unmatched = {}, {}
    for slot, table in part.earlier.items():
        baseline = baseline_at(panel, 1 if slot == LONE else slot)
        present = baseline.rows >= 0
        rows = pl.Series(baseline.rows).set(pl.Series(~present), None)
        columns.append(pl.Series(_earlier(slot, _PRESENT), present))
        columns += [
            values.gather(rows).alias(_earlier(slot, f"={values.name}"))
            for values in table.drop(*part.key, POSITION, strict=False)
        ]
        turnover[slot] = Turnover(baseline.matched, baseline.exits.size)
        if slot in baselines:
            unmatched[slot] = panel.keys[baseline.entries], table[list(part.key)][baseline.exits]
    panel.require_unique_keys()
    return Units(pl.DataFrame(columns), part.key, tuple(part.earlier)), turnover, unmatched
