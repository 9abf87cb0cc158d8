"""What became of one period's units and values in a later one, as tallies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dq_hb.data import provenance
from dq_hb.data.panel import Baseline, Panel
from dq_hb.edits.delivery.shares import Tally, Unit
from dq_hb.stats import Floats, Ints, Mask

# A ratio needs this many units for its median to mean something.
LEAST_UNITS = 10


def _sizes(values: Floats) -> Floats:
    """The absolute values, with NaN for one that is zero, missing or infinite."""
    return np.where(np.isfinite(values) & (values != 0), np.abs(values), np.nan)


@dataclass(frozen=True)
class PeriodPair:
    """A period, and the earlier one that it is compared with.

    Attributes:
        older_lags: The periods before that. A unit that is back from one of them is not new.
    """

    panel: Panel
    baseline: Baseline
    older_lags: Sequence[int] = ()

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

    def absent(self, column: str, *, by_count: bool) -> Tally:
        """The earlier units that have no row now. Without a column, they can only be counted."""
        table = self.baseline.table
        sizes = np.zeros(len(table))
        if self.baseline.has_numbers(column):
            sizes = np.nan_to_num(_sizes(table.observed(column)))
        sizes[provenance.absent(table)] = np.nan
        return Tally.of(table, self.baseline.keys, sizes, self.baseline.exits, by_count=by_count)

    def new(self, column: str, *, by_count: bool) -> Tally:
        """The units that the earlier periods lack."""
        sizes = np.where(self.responded, np.nan_to_num(_sizes(self.now(column))), np.nan)
        return self._tally(sizes, self._never_seen, by_count=by_count)

    def blank(self, column: str, *, by_count: bool) -> Tally:
        """The units that had an amount, and now have none."""
        sizes = _sizes(self.before(column))
        return self._tally(sizes, np.isnan(self.now(column)), by_count=by_count)

    def zero(self, column: str, *, by_count: bool) -> Tally:
        """The units that had an amount, and now have zero."""
        sizes = _sizes(self.before(column))
        return self._tally(sizes, self.now(column) == 0, by_count=by_count)

    def changed_sign(self, column: str) -> Tally:
        before = self.before(column)
        return self._tally(_sizes(before), self.now(column) * before < 0, by_count=True)

    def out_of_line(self, column: str, factor: float, typical: float) -> Tally:
        """The units that moved over `factor` times as much, or as little, as the typical one."""
        ratios = self.log_ratios(column)
        sizes = np.where(np.isnan(ratios), np.nan, np.abs(self.before(column)))
        return self._tally(sizes, np.abs(ratios - typical) > np.log(factor), by_count=True)

    def largest_mover(self, column: str) -> Unit | None:
        """The unit whose value changed by the largest amount."""
        changes = np.abs(self.now(column) - self.before(column))
        known = np.flatnonzero(~np.isnan(changes))
        return Unit.largest_in(self.panel.table, self.panel.keys, changes, known)

    @cached_property
    def _never_seen(self) -> Ints:
        rows = self.baseline.entries
        for baseline in self.panel.baselines(self.older_lags):
            rows = rows[baseline.rows[rows] < 0]
        return rows

    def _tally(self, sizes: Floats, chosen: Mask | Ints, *, by_count: bool) -> Tally:
        keys = self.baseline.current_keys
        return Tally.of(self.panel.table, keys, sizes, chosen, by_count=by_count)
