"""Each unit's expected value, from the earlier values that can be believed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dq_hb.data.history import claims_of
from dq_hb.data.panel import Baseline, Panel
from dq_hb.edits.adaptive_hb.settings import AdaptiveSettings
from dq_hb.engine.reasons import Reason, Reasons, mark, screen
from dq_hb.stats import Floats
from dq_hb.stats.groups import median
from dq_hb.stats.levels import believed, latest
from dq_hb.stats.rivals import RivalForecasts
from dq_hb.stats.suspicion import repeat_suspicion


@dataclass(frozen=True)
class ExpectedValues:
    """Each unit's value beside what was expected of it.

    A unit whose figure is negative by habit is judged as its mirror image.

    Attributes:
        signs: -1 for those units and 1 for the rest, which turns figures back to how they came.
        rivals: All of the forecasts, of which `expected` is the most trusted.
        repeat_suspicion: The probability that the value is last period's, sent again by mistake.
        reasons: A reason for each unit that has no ratio to its expected value.
    """

    value: Floats
    expected: Floats
    signs: Floats
    rivals: RivalForecasts
    repeat_suspicion: Floats
    reasons: Reasons

    @classmethod
    def of(cls, edit: AdaptiveSettings, panel: Panel, history: Mapping[int, Baseline]) -> Self:
        earlier = _believed_values(edit, panel, history)
        subject, *related = (
            _Mirrored.of(panel.values(name), earlier.pop(name)) for name in edit.earlier_columns
        )
        lags = list(history)
        series = subject.log_series(panel, lags)
        related_series = [column.log_series(panel, lags) for column in related]
        rivals = RivalForecasts.of(
            series, related_series, panel.strata(edit.by).groups, edit.season
        )
        expected = np.exp(rivals.of_best(rivals.expected))

        value = subject.current
        last = latest(subject.earlier)
        never_positive = np.isnan(np.fmax.reduce(series[1:]))
        was_idle = never_positive & (last == 0)
        is_new = np.logical_and.reduce([baseline.rows < 0 for baseline in history.values()])
        # A unit with no history can still be judged by a related column.
        has_ratio = (value > 0) & (expected > 0)
        has_no_reference = ~np.isfinite(last) & ~has_ratio

        reasons = screen(value)
        mark(reasons, has_no_reference & is_new, Reason.NEW_UNIT)
        mark(reasons, has_no_reference, Reason.MISSING)
        mark(reasons, (value == 0) & (last == 0), Reason.BOTH_ZERO)
        mark(reasons, value < 0, Reason.LOW)
        mark(reasons, value == 0, Reason.FELL_TO_ZERO)
        mark(reasons, was_idle, Reason.ROSE_FROM_ZERO)
        expected[was_idle] = 0
        return cls(
            value=value,
            expected=expected,
            signs=subject.signs,
            rivals=rivals,
            repeat_suspicion=repeat_suspicion(series[[0, *lags]]),
            reasons=reasons,
        )


class _Mirrored(NamedTuple):
    """A column's current and earlier values, negated in the units that are negative by habit."""

    current: Floats
    earlier: Floats
    signs: Floats

    @classmethod
    def of(cls, current: Floats, earlier: Floats) -> Self:
        last = latest(earlier)
        never_positive = ~(earlier > 0).any(axis=0)
        stays_negative = (last < 0) & (never_positive | (current <= 0))
        starts_negative = (current < 0) & never_positive & ~np.isnan(last)
        negative = stays_negative | starts_negative
        signs = np.where(negative, -1.0, 1.0)
        if negative.any():
            return cls(current * signs, earlier * signs, signs)
        return cls(current, earlier, signs)

    def log_series(self, panel: Panel, lags: list[int]) -> Floats:
        """The values as a forecast takes them: logarithms, with a row for every lag from 0."""
        series = np.full((max(lags) + 1, len(panel)), np.nan)
        series[0] = self.current
        series[lags] = self.earlier
        np.log(series, out=series)
        series[np.isinf(series)] = np.nan
        if panel.scope is not None:
            series[:, ~panel.scope] = np.nan
        return series


def _believed_values(
    edit: AdaptiveSettings, panel: Panel, history: Mapping[int, Baseline]
) -> dict[str, Floats]:
    """By column, the earlier values to go by: a row for each period that is at hand."""
    claims = {name: claims_of(history.values(), name) for name in edit.earlier_columns}
    years = _rows_a_year_apart(list(history), edit.season)
    values = {}
    for name in claims:
        others = [other for other in claims if other != name]
        guess = None
        if others:
            partner = panel.values(others[0])
            guess = partner * median(panel.values(name) / partner)
        related = [claims[other] for other in others]
        values[name] = believed(claims[name], related, guess=guess, years=years)
    return values


def _rows_a_year_apart(lags: list[int], season: int | None) -> list[tuple[int, int]]:
    if season is None:
        return []
    row_of = {lag: row for row, lag in enumerate(lags)}
    return [(row_of[lag], row_of[lag + season]) for lag in lags if lag + season in row_of]
