"""What became of one period's units and values in a later one, as shares."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import unit_names
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import median

# The largest few units of a fault are not counted, since other edits flag those one by one.
_SPARED = 2
# A ratio needs this many units for its median to mean something.
LEAST_UNITS = 10


class Part(NamedTuple):
    """Some units as a share of all.

    Attributes:
        share: Of the units, or of the total.
        counted: The share without the largest few, which is what a limit applies to.
        largest: The unit that adds most to it.
    """

    share: float
    counted: float
    largest: str


NOTHING = Part(0, 0, "")


def part(keys: pl.DataFrame, sizes: Floats, chosen: Mask | Ints, *, by_count: bool) -> Part:
    """`sizes` has NaN for the units that do not count."""
    rows = np.arange(sizes.size)[chosen]
    rows = rows[~np.isnan(sizes[rows])]
    total = np.count_nonzero(~np.isnan(sizes)) if by_count else np.nansum(sizes)
    if not (rows.size and total):
        return NOTHING
    amounts = np.ones(rows.size) if by_count else np.sort(sizes[rows])
    largest = unit_names(keys[int(rows[sizes[rows].argmax()])])[0]
    return Part(amounts.sum() / total, amounts[:-_SPARED].sum() / total, largest)


def _sizes(values: Floats) -> Floats:
    return np.where(np.isfinite(values) & (values != 0), np.abs(values), np.nan)


@dataclass(frozen=True)
class Step:
    """A period, and the earlier one that it is compared with."""

    panel: Panel
    baseline: Baseline

    @cached_property
    def responded(self) -> Mask:
        return ~provenance.absent(self.panel.table)

    def now(self, column: str) -> Floats:
        table = self.panel.table
        if not table.has_numbers(column):
            return np.full(len(table), np.nan)
        values = np.where(provenance.imputed(table, column), np.nan, table.numbers(column))
        return np.where(self.responded, values, np.nan)

    def before(self, column: str) -> Floats:
        """The earlier values of the units that responded now."""
        if not self.baseline.has_numbers(column):
            return np.full(len(self.panel), np.nan)
        return np.where(self.responded, self.baseline.observed(column), np.nan)

    def absent(self, column: str, *, by_count: bool) -> Part:
        """The earlier units that have no row now. Without a column, they can only be counted."""
        table = self.baseline.table
        sizes = np.zeros(len(table))
        if self.baseline.has_numbers(column):
            sizes = np.nan_to_num(_sizes(table.observed(column)))
        sizes[provenance.absent(table)] = np.nan
        return part(self.baseline.keys, sizes, self.baseline.exits, by_count=by_count)

    def new(self, column: str, *, by_count: bool, rows: Ints | None = None) -> Part:
        """The units that the earlier period lacks, or just those of them that are in `rows`."""
        rows = self.baseline.entries if rows is None else rows
        sizes = np.where(self.responded, np.nan_to_num(_sizes(self.now(column))), np.nan)
        return part(self.panel.keys, sizes, rows, by_count=by_count)

    def blank(self, column: str, *, by_count: bool) -> Part:
        sizes = _sizes(self.before(column))
        return part(self.panel.keys, sizes, np.isnan(self.now(column)), by_count=by_count)

    def zero(self, column: str, *, by_count: bool) -> Part:
        sizes = _sizes(self.before(column))
        return part(self.panel.keys, sizes, self.now(column) == 0, by_count=by_count)

    def changed_sign(self, column: str) -> Part:
        now, before = self.now(column), self.before(column)
        return part(self.panel.keys, _sizes(before), now * before < 0, by_count=True)

    def ratios(self, column: str) -> Floats:
        """Each unit's log ratio to its earlier value, where it has one."""
        ratios = np.log(self.now(column) / self.before(column))
        return np.where(np.isfinite(ratios), ratios, np.nan)

    def apart(self, column: str, factor: float) -> Part:
        """The units that moved over `factor` times as much, or as little, as the typical one."""
        ratios = self.ratios(column)
        if np.count_nonzero(~np.isnan(ratios)) < LEAST_UNITS:
            return NOTHING
        sizes = np.where(np.isnan(ratios), np.nan, np.abs(self.before(column)))
        far = np.abs(ratios - median(ratios)) > np.log(factor)
        return part(self.panel.keys, sizes, far, by_count=True)
