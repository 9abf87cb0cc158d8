"""When a column is so blank that finding nothing wrong in the rest is no pass."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.errors import counted


class Blanks(NamedTuple):
    """How many of some units are blank in a column.

    Attributes:
        had_values: Whether the units are those that had a value in the nearest earlier period.
    """

    column: str
    blank: int
    units: int
    had_values: bool


def blanks(panel: Panel, columns: Sequence[str]) -> list[Blanks]:
    """Count each column's blanks, among the units that should have a value."""
    # Even an edit that reads no earlier period can learn from one that a column is sparse.
    nearest = panel.baselines(panel.nearest_lags()) if panel.key else []
    counts = []
    for name in columns:
        expected = ~provenance.inapplicable(panel.table, name)
        if panel.scope is not None:
            expected &= panel.scope
        had_values = bool(nearest) and nearest[0].has_numbers(name)
        if had_values:
            expected &= ~np.isnan(nearest[0].values(name))
        is_blank = np.isnan(panel.table.numbers(name)[expected])
        counts.append(Blanks(name, int(is_blank.sum()), is_blank.size, had_values))
    return counts


def mostly_blank(columns: Iterable[Blanks]) -> str | None:
    """A sentence on the first column that is too blank. With no history, that takes more blanks."""
    for name, blank, units, had_values in columns:
        if blank > units * (0.5 if had_values else 0.75):
            which = " that had a value before" if had_values else ""
            return f"{name} is blank in {blank:,} of the {counted(units, 'unit')}{which}."
    return None
