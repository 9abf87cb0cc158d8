"""A plugin: an edit that finds guesses among measured figures."""

import numpy as np
from pydantic import Field

from dq_hb import ColumnEdit, Judgement, Panel


class Rounding(ColumnEdit):
    """Flag a round figure from a unit that gave an exact one last period."""

    kind = "rounding"

    step: float = Field(default=1000, gt=0)

    @property
    def lags(self) -> tuple[int, ...]:
        return (1,)

    def describe(self) -> str:
        return f"{self.column} must not turn into a multiple of {self.step:g}"

    def judge(self, panel: Panel) -> Judgement:
        value, before = panel.values(self.column), panel.earlier_values(self.column)
        return Judgement.of(
            value,
            excluded={"nothing_before": np.isnan(before), "round_before": before % self.step == 0},
            flagged={"looks_guessed": (value > 0) & (value % self.step == 0)},
            reference=before,
            expected=before,
        )
