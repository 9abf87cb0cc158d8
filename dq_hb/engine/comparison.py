"""Edits that compare each value with one reference."""

from typing import Any

import numpy as np
from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.data.table import ALL, NO_ROWS
from dq_hb.engine.edit import ColumnEdit
from dq_hb.engine.last_trusted import reference_at
from dq_hb.engine.pairs import Pairs
from dq_hb.engine.reasons import Reason, mark, screen


class Comparison(ColumnEdit):
    """An edit that compares a column with its earlier value, or with another column.

    Attributes:
        against: Another column to compare with, in place of an earlier period.
        lag: How many periods back the reference is.
    """

    against: str | None = None
    lag: int = Field(default=1, ge=1)

    def model_post_init(self, context: Any, /) -> None:
        if self.against and self.lag != 1:
            raise ValueError("give against (another column) or lag (an earlier period), not both")
        if self.against == self.column:
            raise ValueError("against must name another column; leave it out to use a prior period")

    @property
    def number_columns(self) -> tuple[str, ...]:
        return (self.column, self.against) if self.against else (self.column,)

    @property
    def lags(self) -> tuple[int, ...]:
        return (self.lag,) if self.lag and not self.against else ()

    @property
    def default_name(self) -> str:
        if self.against:
            return f"{super().default_name}_{self.against}"
        if self.lag > 1:
            return f"{super().default_name}_lag_{self.lag}"
        return super().default_name

    @property
    def reference_name(self) -> str:
        earlier = "the prior period" if self.lag == 1 else f"{self.lag} periods earlier"
        return self.against or earlier

    def pairs(self, panel: Panel) -> Pairs:
        """Each unit's value and reference, and a reason where the pair cannot be compared."""
        value = panel.values(self.column)
        reasons = screen(value)
        stand_ins = NO_ROWS
        if self.against:
            reference = panel.values(self.against)
            mark(reasons, np.isinf(reference), Reason.INFINITE)
        elif panel.baselines(self.lags):
            reference, stand_ins = reference_at(panel, self.column, self.lag, reasons)
        else:
            reference = np.full(value.shape, np.nan)
            mark(reasons, ALL, Reason.NO_BASELINE)
        return Pairs.of(value, reference, reasons, stand_ins)
