"""The classical estimators."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from dq_hb.engine.model import default
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.predictive import Lags, Predictive
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints
from dq_hb.stats.groups import Groups
from dq_hb.stats.regression import least_squares, robust_fit


class Mean(Predictive):
    """The weighted mean of the stratum."""

    kind: ClassVar[str] = "mean"

    def model_post_init(self, context: Any, /) -> None:
        if self.on or self.lag:
            raise ValueError("a mean takes no on or lag: use ratio, trend or regression")

    def predict(self, x: Floats, y: Floats, w: Floats, sheet: Worksheet, rows: Ints) -> Floats:
        known = ~np.isnan(y)
        return np.full(y.size, np.average(y[known], weights=w[known]))


class Ratio(Predictive):
    """The unit's value of the column `on`, times the stratum's ratio of the two weighted totals."""

    kind: ClassVar[str] = "ratio"

    def model_post_init(self, context: Any, /) -> None:
        if len(self.on) + len(self.lag) != 1:
            raise ValueError("give one column as on, or one lag")

    def predict(self, x: Floats, y: Floats, w: Floats, sheet: Worksheet, rows: Ints) -> Floats:
        both = ~np.isnan(x[:, 0] + y)
        ratio = (
            w[both] @ y[both] / (w[both] @ x[both, 0]) if both.sum() >= self.min_units else np.nan
        )
        return x[:, 0] * ratio


class Trend(Ratio):
    """The unit's earlier value, moved as the stratum's total has moved since."""

    kind: ClassVar[str] = "trend"

    lag: Lags = default((1,))


class LastValue(Imputer):
    """The unit's last value that was not imputed itself, from the last `window` periods."""

    kind: ClassVar[str] = "last_value"

    window: int = Field(default=12, ge=1, le=1000)

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(range(1, self.window + 1))

    def impute(self, sheet: Worksheet) -> None:
        for place in self.targets(sheet):
            for lag in sheet.panel.earlier(self.lags):
                if (rows := np.flatnonzero(np.isnan(sheet.values[place]))).size:
                    sheet.fill(place, rows, sheet.earlier(sheet.columns[place], lag)[rows])


class Regression(Predictive):
    """A linear regression on the terms, which must all be present.

    Attributes:
        log: Of logarithms, which needs positive values, and predicts a median.
        robust: By Tukey's biweight, and not by least squares.
    """

    kind: ClassVar[str] = "regression"

    log: bool = True
    robust: bool = True

    def model_post_init(self, context: Any, /) -> None:
        if not (self.on or self.lag):
            raise ValueError("give on (other columns), lag (earlier periods) or both")

    def predict(self, x: Floats, y: Floats, w: Floats, sheet: Worksheet, rows: Ints) -> Floats:
        x, y = (np.log(x), np.log(y)) if self.log else (x, y)
        usable = np.isfinite(x).all(axis=1) & np.isfinite(y)
        if usable.sum() < max(self.min_units, x.shape[1] + 2):
            return np.full(y.size, np.nan)
        x = (x - x[usable].mean(axis=0)) / np.where(
            np.ptp(x[usable], axis=0), np.ptp(x[usable], axis=0), 1
        )
        design = np.c_[np.ones(y.size), np.where(np.isfinite(x), x, np.nan)].T
        data = design[:, usable], y[usable], w[usable], Groups.single(int(usable.sum()))
        coefficients = robust_fit(*data, usable[usable])[0] if self.robust else least_squares(*data)
        predicted: Floats = coefficients[0] @ design
        return np.exp(predicted) if self.log else predicted
