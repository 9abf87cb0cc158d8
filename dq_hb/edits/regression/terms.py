"""What the edits have in common that explain a column by others and by its own past."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.engine.edit import ColumnEdit
from dq_hb.engine.last_trusted import reference_at
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.reasons import Reason, Reasons, is_accepted, mark, screen
from dq_hb.stats import Floats, Mask
from dq_hb.stats.cluster import main_cluster
from dq_hb.stats.groups import Groups, median
from dq_hb.stats.regression import NORMAL_MAD

# How many usable units a stratum needs for each coefficient, to have a regression of its own.
UNITS_PER_TERM = 10
# A log ratio that is over this many standard deviations from the median is wild.
_WILD_DEVIATIONS = 3


class RegressionEdit(ColumnEdit):
    """An edit that explains a column by terms: other columns, and its own earlier values.

    Attributes:
        column: The column to judge.
        on: Other columns to take as terms.
        lag: The earlier periods whose value of `column` is a term, such as [1, 12].
        by: The columns whose values form the strata.
        weight: A column of sampling weights.
    """

    on: Several[str] = EMPTY
    lag: Several[Annotated[int, Field(ge=1, le=100_000)]] = EMPTY
    by: Several[str] = EMPTY
    weight: str | None = None

    def model_post_init(self, context: Any, /) -> None:
        if not (self.on or self.lag):
            raise ValueError("give on (other columns), lag (earlier periods) or both")
        if self.column in self.on:
            raise ValueError("on must name other columns; give lag to use an earlier period")

    @property
    def number_columns(self) -> tuple[str, ...]:
        columns = (self.column, *self.on)
        return (*columns, self.weight) if self.weight else columns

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
        """The terms, in words."""
        return " and ".join([*self.on, *(f"its value at lag {lag}" for lag in self.lag)])

    def describe(self) -> str:
        within = f" within each {' and '.join(self.by)}" if self.by else ""
        return f"{self.column} must be near its robust regression on {self.term_names}{within}"


@dataclass(frozen=True)
class Terms:
    """The data of a regression of logarithms.

    Attributes:
        value: The figure that is judged.
        reasons: A reason for each unit that lacks a term.
        usable: The units that can be fitted to. The others have zeros for logarithms.
        sign: The sign that each value should have: that of its nearest earlier value or, with no
            lags, of the first column that it is regressed on.
        target: The logarithm of the value.
        names: What each term is called.
        centres: The median logarithm of each term.
        design: A row of ones, and a row for each term: its logarithm less its centre.
    """

    value: Floats
    reasons: Reasons
    usable: Mask
    sign: Floats | int
    target: Floats
    names: list[str]
    centres: Floats
    design: Floats

    @classmethod
    def of(cls, edit: RegressionEdit, panel: Panel, *, allow_negative: bool = False) -> Self:
        """Read the terms. With `allow_negative`, a negative one counts by its absolute value."""
        value = panel.values(edit.column)
        reasons = screen(value)
        terms = _read_terms(edit, panel, reasons)
        for term in terms.values():
            mark(reasons, ~np.isfinite(term), Reason.MISSING)
            if not allow_negative:
                mark(reasons, term < 0, Reason.NEGATIVE)
            mark(reasons, (term == 0) & (value == 0), Reason.BOTH_ZERO)
            mark(reasons, term == 0, Reason.ZERO)

        table = np.reshape([*terms.values()], (len(terms), len(panel)))
        usable = is_accepted(reasons) & (value > 0) & (table > 0).all(axis=0)
        has_lagged_terms = len(terms) > len(edit.on)
        signed_term = len(edit.on) if has_lagged_terms else 0
        logs = np.where(is_accepted(reasons), np.log(np.abs(table)), 0)
        # Centring keeps the equations well conditioned, whatever the unit of measure.
        centres = np.nan_to_num([median(term[usable]) for term in logs])
        return cls(
            value=value,
            reasons=reasons,
            usable=usable,
            sign=np.sign(table[signed_term]) if terms else 1,
            target=np.log(np.where(usable, value, 1)),
            names=list(terms),
            centres=centres,
            design=np.vstack([np.ones(len(panel)), logs - centres[:, None]]),
        )

    def named_coefficients(self, coefficients: Floats) -> dict[str, Floats]:
        """Each stratum's coefficients by name, for the terms as they were before centring."""
        slopes = coefficients[:, 1:]
        named = {"intercept": coefficients[:, 0] - slopes @ self.centres}
        for name, slope in zip(self.names, slopes.T, strict=True):
            named[f"slope {name}"] = slope
        return named

    def in_main_cluster(self, groups: Groups) -> Mask:
        """The usable units, but for those in a far cluster of their group's ratios to a term."""
        kept: Mask = self.usable.copy()
        for log_ratio in self.target - self.design[1:]:
            ratios = np.where(self.usable, np.exp(log_ratio), np.nan)
            kept &= main_cluster(groups.rank_array(ratios)).contains(ratios, groups)
        return kept

    def without_wild_ratios(self, candidates: Mask, rows: Rows = ALL) -> Mask:
        """Which of the rows are candidates with no wild ratio to a term, among those candidates.

        A fit starts from these, because an error in a term would drag it too far to recover.
        """
        candidates = candidates[rows]
        start: Mask = candidates.copy()
        for log_ratio in self.target[rows] - self.design[1:, rows]:
            distance = np.abs(log_ratio - median(log_ratio[candidates]))
            start &= distance <= _WILD_DEVIATIONS * median(distance[candidates]) / NORMAL_MAD
        return start


def _read_terms(edit: RegressionEdit, panel: Panel, reasons: Reasons) -> dict[str, Floats]:
    """Each term by name: the other columns, and then the earlier periods that are at hand."""
    history = panel.history(edit.lags)
    terms = {name: panel.values(name) for name in edit.on}
    for term in terms.values():
        mark(reasons, np.isinf(term), Reason.INFINITE)
    if edit.lags and not history:
        mark(reasons, ALL, Reason.NO_BASELINE)
    for lag in history:
        terms[f"lag {lag}"] = reference_at(panel, edit.column, lag, reasons).values
    return terms
