"""Reverse calibration."""

from typing import Any, ClassVar

import numpy as np
from pydantic import FiniteFloat

from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats.multivariate.weighted import quantile


class ReverseCalibration(Imputer):
    """Scale the positive values that were found wrong, all alike, so that a total is a robust one.

    That total has the good values as they are, and each wrong one at what the good ones predict.

    Attributes:
        on: A column to predict from, by the median ratio. The default is the good values' mean.
        by: The columns whose values form the strata.
        total: The weighted total to reach, if you have your own.
    """

    kind: ClassVar[str] = "reverse_calibration"

    on: Several[str] = EMPTY
    by: Several[str] = EMPTY
    total: FiniteFloat | None = None

    def model_post_init(self, context: Any, /) -> None:
        if len(self.on) > 1 or (
            self.total is not None and (self.by or self.on or len(self.columns) != 1)
        ):
            raise ValueError("give at most one column as on, or else a total and its one column")

    def impute(self, sheet: Worksheet) -> None:
        w = sheet.weights
        for place in self.targets(sheet):
            reported, known = sheet.original[place], sheet.known(sheet.columns[place])
            size = sheet.current(self.on[0]) if self.on else np.ones(w.size)
            wrong = np.isnan(sheet.values[place]) & (reported > 0) & np.isfinite(reported + size)
            for rows in sheet.strata(self.by):
                outliers, good = rows[wrong[rows]], rows[np.isfinite(known[rows] / size[rows])]
                if not (outliers.size and good.size):
                    continue
                ratios = known[good] / size[good]
                usual = (
                    quantile(ratios, w[good], 0.5)
                    if self.on
                    else np.average(ratios, weights=w[good])
                )
                theirs = usual * w[outliers] @ size[outliers]
                if self.total is not None:
                    theirs = self.total - w @ np.nan_to_num(sheet.values[place])
                if theirs > 0:
                    sheet.fill(
                        place,
                        outliers,
                        reported[outliers] * theirs / (w[outliers] @ reported[outliers]),
                    )
