"""The classical estimators."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from dq_hb.engine.model import default
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.predictive import Lags, Predictive, Stratum
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Mask
from dq_hb.stats.groups import Groups
from dq_hb.stats.regression import least_squares, robust_fit


class Mean(Predictive):
    """The weighted mean of the stratum."""

    kind: ClassVar[str] = "mean"

    def model_post_init(self, context: Any, /) -> None:
        if self.on or self.lag:
            raise ValueError("a mean takes no on or lag: use ratio, trend or regression")

    def predict(self, stratum: Stratum, sheet: Worksheet) -> Floats:
        known = ~np.isnan(stratum.target)
        mean = np.average(stratum.target[known], weights=stratum.weights[known])
        return np.full(known.size, mean)


class Ratio(Predictive):
    """The unit's value of the column `on`, times the stratum's ratio of the two weighted totals."""

    kind: ClassVar[str] = "ratio"

    def model_post_init(self, context: Any, /) -> None:
        if len(self.on) + len(self.lag) != 1:
            raise ValueError("give one column as on, or one lag")

    def predict(self, stratum: Stratum, sheet: Worksheet) -> Floats:
        term = stratum.terms[:, 0]
        has_both = ~np.isnan(term + stratum.target)
        if has_both.sum() < self.min_units:
            return np.full(term.size, np.nan)
        weights = stratum.weights[has_both]
        ratio = weights @ stratum.target[has_both] / (weights @ term[has_both])
        return term * ratio


class Trend(Ratio):
    """The unit's earlier value, moved as the stratum's total has moved since.

    Attributes:
        lag: The one earlier period to start from.
    """

    kind: ClassVar[str] = "trend"

    lag: Lags = default((1,))


class LastValue(Imputer):
    """The unit's last value that was not imputed itself.

    Attributes:
        window: How many periods back to look.
    """

    kind: ClassVar[str] = "last_value"

    window: int = Field(default=12, ge=1, le=1000)

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(range(1, self.window + 1))

    def impute(self, sheet: Worksheet) -> None:
        for place in self.targets(sheet):
            for lag in sheet.panel.earlier(self.lags):
                rows = sheet.rows_to_fill(place)
                if rows.size:
                    sheet.fill(place, rows, sheet.earlier(sheet.columns[place], lag)[rows])


class Regression(Predictive):
    """A linear regression on the columns `on` and the values at `lag`. A unit needs them all.

    Attributes:
        log: Fit to logarithms, which needs positive values and predicts a median.
        robust: Fit by Tukey's biweight, and not by least squares.
    """

    kind: ClassVar[str] = "regression"

    log: bool = True
    robust: bool = True

    def model_post_init(self, context: Any, /) -> None:
        if not (self.on or self.lag):
            raise ValueError("give on (other columns), lag (earlier periods) or both")

    def predict(self, stratum: Stratum, sheet: Worksheet) -> Floats:
        terms = np.log(stratum.terms) if self.log else stratum.terms
        target = np.log(stratum.target) if self.log else stratum.target
        usable = np.isfinite(terms).all(axis=1) & np.isfinite(target)
        coefficient_count = terms.shape[1] + 1
        if usable.sum() < self.min_units or usable.sum() <= coefficient_count:
            return np.full(target.size, np.nan)
        design = _design(terms, usable)
        coefficients = self._fit(design[:, usable], target[usable], stratum.weights[usable])
        predicted: Floats = coefficients @ design
        return np.exp(predicted) if self.log else predicted

    def _fit(self, design: Floats, target: Floats, weights: Floats) -> Floats:
        one_group = Groups.single(target.size)
        if self.robust:
            by_group, _ = robust_fit(design, target, weights, one_group, np.ones(target.size, bool))
        else:
            by_group = least_squares(design, target, weights, one_group)
        coefficients: Floats = by_group[0]
        return coefficients


def _design(terms: Floats, usable: Mask) -> Floats:
    """An intercept and the terms, by `[term, unit]`, centred and scaled to keep the fit stable."""
    ranges = np.ptp(terms[usable], axis=0)
    scaled = (terms - terms[usable].mean(axis=0)) / np.where(ranges == 0, 1, ranges)
    design: Floats = np.c_[np.ones(len(terms)), np.where(np.isfinite(scaled), scaled, np.nan)].T
    return design
