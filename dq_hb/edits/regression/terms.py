"""What the edits have in common that explain a column by others and by its own past."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.engine.edit import ColumnEdit
from dq_hb.engine.last_trusted import reference_at
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.reasons import Reason, mark, screen
from dq_hb.stats import Floats, Mask
from dq_hb.stats.cluster import main_cluster
from dq_hb.stats.groups import Groups, median
from dq_hb.stats.regression import NORMAL_MAD

UNITS_PER_TERM = 10


class RegressionEdit(ColumnEdit):
    """An edit that judges a column by some terms.

    Attributes:
        column: The column to judge.
        on: Other columns to take as terms.
        lag: The earlier periods whose value of `column` is a term, such as [1, 12].
        by: The columns whose values form the strata.
        weight: A column of sampling weights.
    """

    on: Several[str] = EMPTY
    lag: Several[Annotated[int, Field(ge=1)]] = EMPTY
    by: Several[str] = EMPTY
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

    @property
    def term_names(self) -> str:
        return " and ".join([*self.on, *(f"its value at lag {lag}" for lag in self.lag)])

    def describe(self) -> str:
        within = f" within each {' and '.join(self.by)}" if self.by else ""
        return f"{self.column} must be near its robust regression on {self.term_names}{within}"


class Terms:
    """A regression of logarithms, and a reason for each unit that lacks a positive term.

    With `allow_negative`, a negative term counts by its absolute value instead.

    Attributes:
        usable: The units that can be fitted to. The others have zeros for logarithms.
        design: A row of ones, and each term's logarithm less its `centre`.
        sign: The sign that each value should have: that of its nearest earlier value or, with no
            lags, of the first column that it is regressed on.
    """

    def __init__(self, edit: RegressionEdit, panel: Panel, *, allow_negative: bool = False) -> None:
        self.value, history = panel.values(edit.column), panel.history(edit.lags)
        self.reasons = reasons = screen(self.value)
        terms = {name: panel.values(name) for name in edit.on}
        for own in terms.values():
            mark(reasons, np.isinf(own), Reason.INFINITE)
        if edit.lags and not history:
            mark(reasons, ALL, Reason.NO_BASELINE)
        for lag in history:
            terms[f"lag {lag}"] = reference_at(panel, edit.column, lag, reasons).values
        for term in terms.values():
            mark(reasons, ~np.isfinite(term), Reason.MISSING)
            if not allow_negative:
                mark(reasons, term < 0, Reason.NEGATIVE)
            mark(reasons, (term == 0) & (self.value == 0), Reason.BOTH_ZERO)
            mark(reasons, term == 0, Reason.ZERO)
        table = np.reshape([*terms.values()], (len(terms), len(panel)))
        self.names = list(terms)
        self.usable = (reasons == 0) & (self.value > 0) & (table > 0).all(axis=0)
        self.sign = np.sign(table[len(edit.on) if history else 0]) if terms else 1
        self.target = np.log(np.where(self.usable, self.value, 1))
        logs = np.where(reasons == 0, np.log(np.abs(table)), 0)
        # Centring keeps the equations well conditioned, whatever the unit of measure.
        self.centres = np.nan_to_num([median(own[self.usable]) for own in logs])
        self.design = np.vstack([np.ones(len(panel)), logs - self.centres[:, None]])

    def spelt(self, coefficients: Floats) -> dict[str, Floats]:
        """Each stratum's coefficients by name, for the terms as they were before centring."""
        slopes = {f"slope {name}": coefficients[:, n] for n, name in enumerate(self.names, 1)}
        return {"intercept": coefficients[:, 0] - coefficients[:, 1:] @ self.centres} | slopes

    def in_main_cluster(self, groups: Groups) -> Mask:
        """The usable units, but for those in a far cluster of their group's ratios to a term."""
        kept: Mask = self.usable.copy()
        for log_ratio in self.target - self.design[1:]:
            ratios = np.where(self.usable, np.exp(log_ratio), np.nan).__getitem__
            kept &= ~np.isnan(
                main_cluster(groups.rank(ratios)).confine(ratios, ratios, groups)(ALL)
            )
        return kept

    def unremarkable(self, rows: Rows = ALL, among: Mask | None = None) -> Mask:
        """Which of the rows have no wild ratio. An error in a term would drag any other start.

        Only the units `among` count, which by default are all the usable ones.
        """
        usable = (self.usable if among is None else among)[rows]
        start: Mask = usable.copy()
        for own in self.target[rows] - self.design[1:, rows]:
            distance = np.abs(own - median(own[usable]))
            start &= distance <= 3 * median(distance[usable]) / NORMAL_MAD
        return start
