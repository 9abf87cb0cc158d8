"""A figure's earlier values for each unit, with what is known of where they come from."""

from collections.abc import Callable, Collection, Hashable, Mapping
from functools import partial
from typing import TypeVar

import numpy as np

from dq_hb.data import provenance
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.stats import Floats, Ints
from dq_hb.stats.levels import Claims, doubtful_units

T = TypeVar("T")
# Up to this size a history takes little room, and lining it up again would be much of the work.
_MOST_UNITS_KEPT = 10_000


class Histories:
    """Some figures' earlier values. What takes little room is kept, for edits to share."""

    def __init__(self, panel: Panel, baselines: Mapping[int, Baseline]) -> None:
        self.lags = tuple(baselines)
        self._baselines = baselines.values()
        self._panel = panel
        self._is_small = len(panel) <= _MOST_UNITS_KEPT
        self._kept: dict[Hashable, object] = {}

    def claims(self, column: str, units: Rows = ALL) -> Claims:
        """What `claims_of` gives for these baselines. It must not be changed."""
        line_up = partial(claims_of, self._baselines, column)
        if not self._is_small:
            return line_up(units)
        return self._once(Claims, column, line_up).take(units)

    def values(self, column: str) -> Floats:
        """The values of all units' claims, as an array that may be changed."""
        values = self.claims(column).values
        return values.copy() if self._is_small else values

    def doubtful(self, column: str) -> Ints:
        """A column's `doubtful_units`."""
        return self._once(doubtful_units, column, lambda: doubtful_units(self.claims(column)))

    def _once(self, kind: Hashable, column: str, work: Callable[[], T]) -> T:
        result = self._panel.shared.once((kind, column, self.lags), work)
        self._kept[kind, column] = result
        return result


def claims_of(baselines: Collection[Baseline], column: str, units: Rows = ALL) -> Claims:
    """A figure's earlier values, with a row per baseline and a column for each of the units.

    A period in which the figure was not collected yet is blank, but one must have it.
    """
    nearest = next(iter(baselines))
    if not any(baseline.table.has(column) for baseline in baselines):
        nearest.values(column)  # raises the error that suggests another name
    shape = len(baselines), nearest.rows[units].size
    claims = Claims(np.empty(shape), np.zeros(shape, bool), np.zeros(shape, bool))
    for place, baseline in enumerate(baselines):
        table = baseline.table
        if not table.has(column):
            claims.values[place] = np.nan
            continue
        claims.values[place] = baseline.take(provenance.claimed(table, column), units, np.nan)
        if provenance.has_verdicts(table, column):
            claims.undecided[place] = baseline.take(provenance.undecided(table, column), units, 0)
            claims.decided[place] = baseline.take(provenance.decided(table, column), units, 0)
    claims.values[np.isinf(claims.values)] = np.nan
    return claims
