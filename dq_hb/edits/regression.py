"""The robust regression edit."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from dq_hb.edits.edit import ColumnEdit
from dq_hb.edits.hb import HB, Exponent, Widths
from dq_hb.edits.hb_run import HBRun
from dq_hb.edits.judgement import Judgement, Reason, Reasons, mark, screen
from dq_hb.edits.model import Several
from dq_hb.edits.panel import Panel
from dq_hb.edits.table import ALL
from dq_hb.stats import Floats, Ints, Mask, regression
from dq_hb.stats.groups import Groups, median

_UNITS_PER_TERM = 10


class _Fit(NamedTuple):
    units: Ints
    coefficients: Floats
    scale: Floats


class Regression(ColumnEdit):
    """Flag values that are far from a robust regression on other columns and earlier values.

    The regression is of logarithms, by Tukey's biweight. HB then judges the ratio of each value to
    its fitted one, and `u`, `c` and `weight` mean what they do there.

    Attributes:
        column: The column to judge.
        on: Other columns to regress on.
        lag: The earlier periods whose value of `column` to regress on, such as [1, 12].
        by: The columns whose values form the strata. One with under 10 usable units for each
            coefficient takes the whole survey's.
    """

    kind: ClassVar[str] = "regression"

    on: Several[str] = ()
    lag: Several[Annotated[int, Field(ge=1)]] = ()
    by: Several[str] = ()
    u: Exponent = 0.5
    c: Widths = 4
    weight: str | None = None

    def model_post_init(self, context: Any, /) -> None:
        if not (self.on or self.lag):
            raise ValueError("give on (other columns), lag (earlier periods) or both")
        if self.column in self.on:
            raise ValueError("on must name other columns; give lag to use an earlier period")

    @property
    def number_columns(self) -> tuple[str, ...]:
        return (self.column, *self.on, *filter(None, [self.weight]))

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.lag)))

    @property
    def reference_name(self) -> str:
        return "its fitted value"

    def describe(self) -> str:
        terms = " and ".join([*self.on, *(f"its value at lag {lag}" for lag in self.lags)])
        within = f" within each {' and '.join(self.by)}" if self.by else ""
        return f"{self.column} must be near its robust regression on {terms}{within}"

    def judge(self, panel: Panel) -> Judgement:
        value = panel.values(self.column)
        reasons, terms = self._terms(panel, value)
        usable = (reasons == 0) & (value > 0)
        target, logs = np.log(np.where(usable, value, 1)), np.log([*terms.values()])
        logs = np.where(reasons == 0, logs.reshape(len(terms), len(panel)), 0)
        # Centring keeps the equations well conditioned, whatever the unit of measure.
        centres = np.nan_to_num([median(own[usable]) for own in logs])
        design = np.vstack([np.ones(len(panel)), logs - centres[:, None]])
        start = _unremarkable(target - logs, usable)

        def fit(groups: Groups) -> _Fit:
            found = regression.robust_fit(design, target, usable.astype(float), groups, start)
            return _Fit(groups.sum(usable.astype(float)).astype(int), *found)

        strata, plain = panel.strata(self.by), self._as_hb(len(design))
        whole = fit(Groups.single(len(panel)))
        # A stratum in the wrong unit of measure would fit itself well.
        residual = target - whole.coefficients[0] @ design + np.where(usable, 0, np.nan)
        shift = np.abs(strata.groups.rank(residual.__getitem__).quantile(0.5))
        own = fit(strata.groups) if self.by else whole
        pooled = (own.units < plain.min_units) | (shift > np.log(plain.shift_limit))
        coefficients = np.where(pooled[:, None], whole.coefficients, own.coefficients)
        fitted = np.exp(regression.predict(design, coefficients, strata.groups))
        judgement = HBRun(plain, panel, (value, np.where(reasons == 0, fitted, np.nan), reasons))

        def bounds() -> pd.DataFrame:
            slopes = {f"slope {name}": coefficients[:, n] for n, name in enumerate(terms, 1)}
            intercept = coefficients[:, 0] - coefficients[:, 1:] @ centres
            model = strata.table(intercept=intercept, **slopes).drop(columns=list(self.by))
            return pd.concat([judgement.bounds(), model], axis=1)

        return replace(judgement.judgement, bounds=bounds)

    def _as_hb(self, terms: int) -> HB:
        shared = {name: getattr(self, name) for name in ("column", "by", "u", "c", "weight")}
        return HB(**shared, min_units=_UNITS_PER_TERM * terms)

    def _terms(self, panel: Panel, value: Floats) -> tuple[Reasons, dict[str, Floats]]:
        """What to regress on, and a reason for each unit that lacks a positive value of it."""
        reasons, history = screen(value), panel.history(self.lags)
        terms = {name: panel.values(name) for name in self.on}
        for own in terms.values():
            mark(reasons, np.isinf(own), Reason.INFINITE)
        if self.lags and not history:
            mark(reasons, ALL, Reason.NO_BASELINE)
        for lag, baseline in history.items():
            terms[f"lag {lag}"] = baseline.values(self.column)
            mark(reasons, baseline.entries, Reason.NEW_UNIT)
        for own in terms.values():
            mark(reasons, ~np.isfinite(own), Reason.MISSING)
            mark(reasons, own < 0, Reason.NEGATIVE)
            mark(reasons, (own == 0) & (value == 0), Reason.BOTH_ZERO)
            mark(reasons, own == 0, Reason.ZERO)
        return reasons, terms


def _unremarkable(log_ratios: Floats, usable: Mask) -> Mask:
    """The units none of whose ratios is wild. An error in a term would drag any other start."""
    start = usable.copy()
    for own in log_ratios:
        distance = np.abs(own - median(own[usable]))
        start &= distance <= 3 * median(distance[usable]) / regression.NORMAL_MAD
    return start
