"""The classical estimators."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from dq_hb.data import provenance, yes_no
from dq_hb.data.table import Table
from dq_hb.engine.model import default
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.predictive import Lags, Predictive, Stratum
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.logic.atoms import BLANK
from dq_hb.logic.rule_set import RuleSet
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

    Where the rules allow, that may be its last yes or no, or a blank that it gave last time.

    Attributes:
        window: How many periods back to look.
    """

    kind: ClassVar[str] = "last_value"

    window: int = Field(default=12, ge=1, le=1000)

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(range(1, self.window + 1))

    def impute(self, sheet: Worksheet) -> None:
        if sheet.rules:
            self._carry_answers(sheet)
        for place in self.targets(sheet):
            for lag in sheet.panel.earlier(self.lags):
                rows = sheet.rows_to_fill(place)
                if rows.size:
                    sheet.fill(place, rows, sheet.earlier(sheet.columns[place], lag)[rows])

    def _carry_answers(self, sheet: Worksheet) -> None:
        """Repeat each unit's latest yes/no answers and then its blanks, which those may explain."""
        logic = sheet.logic
        for place in dict.fromkeys([*sorted(logic.yes_no), *logic.optional]):
            name = sheet.columns[place]
            rows = np.flatnonzero(np.isnan(sheet.values[place]) & ~sheet.blamed[place])
            if not rows.size or name not in (self.columns or sheet.columns):
                continue
            for baseline in sheet.panel.baselines(list(sheet.panel.earlier(self.lags))[:1]):
                if baseline.table.has(name):
                    records = sheet.values[:, rows]
                    last = _answers_in(baseline.table, logic, place)
                    records[place] = baseline.take(last, rows, np.nan)
                    fits = logic.satisfied(records)
                    sheet.fill(place, rows[fits], records[place, fits])


def _answers_in(table: Table, logic: RuleSet, field: int) -> Floats:
    """A field's yes/no answers and allowed blanks in an earlier period, and NaN for the rest."""
    name = logic.fields[field]
    answers = yes_no.answers(table, name) if field in logic.yes_no else np.full(len(table), np.nan)
    if field in logic.optional:
        answers = np.where(table.is_blank(name), BLANK, answers)
    doubted = provenance.imputed(table, name) | provenance.undecided(table, name)
    return np.where(doubted | provenance.absent(table), np.nan, answers)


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
