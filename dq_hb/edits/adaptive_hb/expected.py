"""Each unit's expected value, from the earlier values that can be believed."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from dq_hb.data.history import Histories
from dq_hb.data.panel import Baseline, Panel
from dq_hb.edits.adaptive_hb.settings import AdaptiveSettings
from dq_hb.engine.reasons import Reason, Reasons, mark, screen
from dq_hb.stats import Floats, Mask
from dq_hb.stats.groups import Groups, median
from dq_hb.stats.levels import believed_of_doubtful, latest
from dq_hb.stats.rivals import Forecaster, LogSeries, RivalForecasts
from dq_hb.stats.sharing import fingerprint
from dq_hb.stats.suspicion import repeat_suspicion
from dq_hb.stats.whole import overall, side_by_side


@dataclass(frozen=True)
class ExpectedValues:
    """Each unit's value beside what was expected of it.

    A unit whose figure is negative by habit is judged as its mirror image.

    Attributes:
        signs: -1 for those units and 1 for the rest, which turns figures back to how they came.
        rivals: All of the forecasts, of which `expected` is the most trusted.
        repeat_suspicion: The probability that the value is last period's, sent again by mistake.
        reasons: A reason for each unit that has no ratio to its expected value.
        kept: The shared work that stays at hand for other edits, and for after a correction.
    """

    value: Floats
    expected: Floats
    signs: Floats
    rivals: RivalForecasts
    repeat_suspicion: Floats
    reasons: Reasons
    kept: tuple[Histories, Forecaster]

    @classmethod
    def of(cls, edit: AdaptiveSettings, panel: Panel, history: Mapping[int, Baseline]) -> Self:
        histories = Histories(panel, history)
        strata, subject, *related = side_by_side(
            partial(_strata, panel, edit.by),
            *(partial(_figure, edit, panel, histories, name) for name in edit.earlier_columns),
            numbers=len(panel),
        )
        forecaster = Forecaster(strata, edit.season, panel.shared)
        rivals, suspicion_of_repeat = side_by_side(
            partial(RivalForecasts.of, subject, related, forecaster),
            partial(repeat_suspicion, subject.logs, list(history)),
        )
        expected = np.exp(rivals.of_best(rivals.expected))

        value, last, series = subject.current, subject.last, subject.logs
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
            repeat_suspicion=suspicion_of_repeat,
            reasons=reasons,
            kept=(histories, forecaster),
        )


@dataclass(frozen=True)
class _Mirrored(LogSeries):
    """A column's series, negated in the units that are negative by habit.

    Attributes:
        current: The current values, and not their logarithms.
        last: Likewise, each unit's latest earlier value.
        signs: -1 for the negated units, and 1 for the rest.
    """

    current: Floats
    last: Floats
    signs: Floats

    @classmethod
    def of(
        cls, current: Floats, earlier: Floats, lags: Sequence[int], in_scope: Mask, key: Hashable
    ) -> Self:
        last = latest(earlier)
        never_positive = ~(earlier > 0).any(axis=0)
        stays_negative = (last < 0) & (never_positive | (current <= 0))
        starts_negative = (current < 0) & never_positive & ~np.isnan(last)
        signs = np.where(stays_negative | starts_negative, -1.0, 1.0)

        rows = {0: current} | dict(zip(lags, earlier, strict=True))
        factors = np.where(in_scope, signs, np.nan)
        logs = np.empty((max(lags) + 1, current.size))
        for lag, row in enumerate(logs):
            np.log(rows.get(lag, np.nan) * factors, out=row)
            row[np.isinf(row)] = np.nan
        return cls(logs, key, current * signs, last * signs, signs)


def _strata(panel: Panel, by: tuple[str, ...]) -> Groups:
    """The units' strata, with numbers that all parts of a survey agree on."""
    if not (panel.is_part and by):
        return panel.strata(by).groups
    names = panel.table.labels(by).to_struct().struct.json_encode()
    every_name = overall(np.unique, names.unique().to_numpy())
    codes = names.cast(pl.Enum(every_name.tolist())).to_physical()
    return Groups(codes.to_numpy(), every_name.size)


def _figure(edit: AdaptiveSettings, panel: Panel, histories: Histories, column: str) -> _Mirrored:
    """A column's series, which is one object for all edits that believe the same of its values."""
    current, lags = panel.values(column), histories.lags
    others = [other for other in edit.earlier_columns if other != column]
    guess = None
    if others:
        partner = panel.values(others[0])
        guess = partner * overall(median, current / partner)
    units = histories.doubtful(column)
    of_doubtful = believed_of_doubtful(
        histories.claims(column, units),
        [histories.claims(other, units) for other in others],
        np.nan if guess is None else guess[units],
        _rows_a_year_apart(lags, edit.season),
    )

    def mirrored() -> _Mirrored:
        earlier = histories.values(column)
        earlier[:, units] = of_doubtful
        return _Mirrored.of(current, earlier, lags, in_scope, key)

    in_scope = np.ones(len(panel), bool) if panel.scope is None else panel.scope
    # The earlier tables are fixed, so which of their values are left out says all about them.
    contents = current, in_scope, np.packbits(np.isnan(of_doubtful))
    key = _Mirrored, column, lags, *map(fingerprint, contents)
    series = panel.shared.once(key, mirrored)
    if others:  # whose own edits may well read this column too
        panel.shared.linger(series)
    return series


def _rows_a_year_apart(lags: Sequence[int], season: int | None) -> list[tuple[int, int]]:
    if season is None:
        return []
    row_of = {lag: row for row, lag in enumerate(lags)}
    return [(row_of[lag], row_of[lag + season]) for lag in lags if lag + season in row_of]
