"""A figure's earlier values for each unit, with what is known of where they come from."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from dq_hb.data import provenance
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.stats.levels import Claims

# Up to this size a history takes little room, and lining it up again would be much of the work.
_MOST_UNITS_KEPT = 10_000


class Histories:
    """Some figures' earlier values. Those of a small survey are kept, for its edits to share."""

    def __init__(self, panel: Panel, baselines: Mapping[int, Baseline]) -> None:
        self.lags = tuple(baselines)
        self._baselines = baselines.values()
        self._panel = panel
        self._kept: dict[str, Claims] = {}

    def claims(self, column: str, units: Rows = ALL) -> Claims:
        """What `claims_of` gives for these baselines. It must not be changed."""
        line_up = partial(claims_of, self._baselines, column)
        if len(self._panel) > _MOST_UNITS_KEPT:
            return line_up(units)
        self._kept[column] = self._panel.shared.once((Claims, column, self.lags), line_up)
        return self._kept[column].take(units)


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
        values = baseline.take(provenance.claimed(table, column), units, np.nan)
        values[np.isinf(values)] = np.nan
        claims.values[place] = values
        if (undecided := provenance.undecided(table, column)).any():
            claims.undecided[place] = baseline.take(undecided, units, False)
        if (decided := provenance.decided(table, column)).any():
            claims.decided[place] = baseline.take(decided, units, False)
    return claims
