"""Reverse calibration."""

from typing import Any, ClassVar

import numpy as np
from pydantic import FiniteFloat

from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats
from dq_hb.stats.multivariate.weighted import quantile


class ReverseCalibration(Imputer):
    """Scale the positive values that were found wrong, all alike, so that a total is a robust one.

    That total has the good values as they are, and each wrong one at what the good ones predict.

    Attributes:
        on: A column to predict from, by the median ratio. The default is the good values' mean.
        by: The columns whose values form the strata.
        total: The weighted total to reach in place of the robust one. It is for a single column,
            with no `on` or `by`.
    """

    kind: ClassVar[str] = "reverse_calibration"

    on: Several[str] = EMPTY
    by: Several[str] = EMPTY
    total: FiniteFloat | None = None

    def model_post_init(self, context: Any, /) -> None:
        suits_a_total = len(self.columns) == 1 and not self.by and not self.on
        if len(self.on) > 1 or (self.total is not None and not suits_a_total):
            raise ValueError("give at most one column as on, or else a total and its one column")

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.on, *self.by)

    def impute(self, sheet: Worksheet) -> None:
        for place in self.targets(sheet):
            self._calibrate(sheet, place)

    def _calibrate(self, sheet: Worksheet, place: int) -> None:
        weights = sheet.weights
        reported = sheet.original[place]
        size = sheet.current(self.on[0]) if self.on else np.ones(weights.size)
        ratios = sheet.known(sheet.columns[place]) / size
        is_wrong = np.isnan(sheet.values[place]) & (reported > 0) & np.isfinite(reported + size)
        for rows in sheet.strata(self.by):
            wrong = rows[is_wrong[rows]]
            good = rows[np.isfinite(ratios[rows])]
            if not (wrong.size and good.size):
                continue
            # What the wrong values should add up to.
            if self.total is None:
                usual_ratio = self._usual_ratio(ratios[good], weights[good])
                target = usual_ratio * weights[wrong] @ size[wrong]
            else:
                target = self.total - weights @ np.nan_to_num(sheet.values[place])
            if target > 0:
                reported_total = weights[wrong] @ reported[wrong]
                sheet.fill(place, wrong, reported[wrong] * target / reported_total)

    def _usual_ratio(self, ratios: Floats, weights: Floats) -> float:
        if self.on:
            return float(quantile(ratios, weights, 0.5))
        return float(np.average(ratios, weights=weights))
