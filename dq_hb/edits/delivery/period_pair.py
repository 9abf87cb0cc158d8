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
_UNITS_SPARED = 2
# A ratio needs this many units for its median to mean something.
LEAST_UNITS = 10


class Share(NamedTuple):
    """Some units as a share of all, either by count or by their part of a total.

    Attributes:
        whole: The share that they all make up.
        without_largest: The share without the largest few, which is what a limit applies to.
        largest_unit: The name of the unit that adds most to it.
    """

    whole: float
    without_largest: float
    largest_unit: str


_NO_SHARE = Share(0, 0, "")


def _share(keys: pl.DataFrame, sizes: Floats, chosen: Mask | Ints, *, by_count: bool) -> Share:
    """The chosen units' share of all those whose size is not NaN."""
    rows = np.arange(sizes.size)[chosen]
    rows = rows[~np.isnan(sizes[rows])]
    if rows.size == 0:
        return _NO_SHARE
    total = np.count_nonzero(~np.isnan(sizes)) if by_count else np.nansum(sizes)
    if total == 0:
        return _NO_SHARE
    amounts = np.ones(rows.size) if by_count else np.sort(sizes[rows])
    largest_row = int(rows[sizes[rows].argmax()])
    return Share(
        whole=amounts.sum() / total,
        without_largest=amounts[:-_UNITS_SPARED].sum() / total,
        largest_unit=unit_names(keys[largest_row])[0],
    )


def _sizes(values: Floats) -> Floats:
    """The absolute values, with NaN for one that is zero, missing or infinite."""
    return np.where(np.isfinite(values) & (values != 0), np.abs(values), np.nan)


@dataclass(frozen=True)
class PeriodPair:
    """A period, and the earlier one that it is compared with."""

    panel: Panel
    baseline: Baseline

    @cached_property
    def responded(self) -> Mask:
        return ~provenance.absent(self.panel.table)

    def now(self, column: str) -> Floats:
        """The values that respondents gave in the later period. Imputed ones are NaN."""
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

    def log_ratios(self, column: str) -> Floats:
        """Each unit's log ratio to its earlier value, where it has one."""
        ratios = np.log(self.now(column) / self.before(column))
        return np.where(np.isfinite(ratios), ratios, np.nan)

    def absent(self, column: str, *, by_count: bool) -> Share:
        """The earlier units that have no row now. Without a column, they can only be counted."""
        table = self.baseline.table
        sizes = np.zeros(len(table))
        if self.baseline.has_numbers(column):
            sizes = np.nan_to_num(_sizes(table.observed(column)))
        sizes[provenance.absent(table)] = np.nan
        return _share(self.baseline.keys, sizes, self.baseline.exits, by_count=by_count)

    def new(self, column: str, *, by_count: bool, rows: Ints | None = None) -> Share:
        """The units that the earlier period lacks, or just those of them that are in `rows`."""
        rows = self.baseline.entries if rows is None else rows
        sizes = np.where(self.responded, np.nan_to_num(_sizes(self.now(column))), np.nan)
        return _share(self.panel.keys, sizes, rows, by_count=by_count)

    def blank(self, column: str, *, by_count: bool) -> Share:
        """The units that had an amount, and now have none."""
        sizes = _sizes(self.before(column))
        return _share(self.panel.keys, sizes, np.isnan(self.now(column)), by_count=by_count)

    def zero(self, column: str, *, by_count: bool) -> Share:
        """The units that had an amount, and now have zero."""
        sizes = _sizes(self.before(column))
        return _share(self.panel.keys, sizes, self.now(column) == 0, by_count=by_count)

    def changed_sign(self, column: str) -> Share:
        before = self.before(column)
        return _share(self.panel.keys, _sizes(before), self.now(column) * before < 0, by_count=True)

    def out_of_line(self, column: str, factor: float) -> Share:
        """The units that moved over `factor` times as much, or as little, as the typical one."""
        ratios = self.log_ratios(column)
        if np.count_nonzero(~np.isnan(ratios)) < LEAST_UNITS:
            return _NO_SHARE
        sizes = np.where(np.isnan(ratios), np.nan, np.abs(self.before(column)))
        is_far = np.abs(ratios - median(ratios)) > np.log(factor)
        return _share(self.panel.keys, sizes, is_far, by_count=True)
