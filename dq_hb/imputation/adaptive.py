"""Imputation by Adaptive HB's expected values."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from dq_hb.edits.adaptive_hb.edit import AdaptiveHB
from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.rivals import Forecaster, LogSeries, RivalForecasts
from dq_hb.stats.sharing import SharedWork, fingerprint

# The columns of a longer form are not assumed to be related.
_MOST_RELATED = 3


class Adaptive(Imputer):
    """The value expected from the unit's history, its season, its stratum and related columns.

    A unit that shows no activity gets zero. One whose last value was negative is left to the next
    imputer, as are all units if there is no earlier period.

    Attributes:
        on: The related columns. The default is the others that are being imputed, if up to three.
        by: The columns whose values form the strata.
        season: How many periods make a year. In a survey, the default is the survey's.
        window: How many earlier periods to read, as in `AdaptiveHB`.
    """

    kind: ClassVar[str] = "adaptive"

    on: Several[str] = EMPTY
    by: Several[str] = EMPTY
    season: int | None = Field(default=None, ge=2, le=366)
    window: int | None = Field(default=None, ge=1, le=1000)

    @property
    def lags(self) -> tuple[int, ...]:
        return AdaptiveHB("any", season=self.season, window=self.window).lags

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.on, *self.by)

    def with_season(self, season: int) -> Self:
        return self.replace(season=season) if self.season is None else self

    def impute(self, sheet: Worksheet) -> None:
        places = self.targets(sheet)
        depth = max(sheet.panel.earlier(self.lags), default=0)
        if not depth:
            return
        related = self._related([sheet.columns[place] for place in places])
        forecaster = Forecaster(sheet.panel.strata(self.by).groups, self.season, SharedWork())
        for place in places:
            rows = sheet.rows_to_fill(place)
            if not rows.size:
                continue
            name = sheet.columns[place]
            history = sheet.history(name, depth)
            related_histories = [sheet.history(other, depth) for other in related if other != name]
            expected = _expected(forecaster, history, related_histories, rows)
            past = history[1:, rows]
            expected[_last_values(past) < 0] = np.nan
            expected[_is_idle(past, [other[:2, rows] for other in related_histories])] = 0
            sheet.fill(place, rows, expected)

    def _related(self, imputed: list[str]) -> list[str]:
        if self.on:
            return list(dict.fromkeys(self.on))
        return list(dict.fromkeys(imputed)) if len(imputed) <= _MOST_RELATED + 1 else []


def _expected(forecaster: Forecaster, history: Floats, related: list[Floats], rows: Ints) -> Floats:
    """The mean of the rival predictions, each weighted by how far it is trusted."""
    related_logs = [_logs(other) for other in related]
    rivals = RivalForecasts.of(_logs(history), related_logs, forecaster).take(rows)
    mean_log = (rivals.trust * rivals.expected).sum(axis=0) / rivals.trust.sum(axis=0)
    expected: Floats = np.exp(mean_log)
    return expected


def _logs(values: Floats) -> LogSeries:
    logs = np.log(np.where(values > 0, values, np.nan))
    return LogSeries(logs, key=fingerprint(logs))


def _last_values(past: Floats) -> Floats:
    """Each unit's latest value that is known, from values by `[lag - 1, unit]`."""
    latest = (~np.isnan(past)).argmax(axis=0)
    last: Floats = past[latest, np.arange(past.shape[1])]
    return last


def _is_idle(past: Floats, related: list[Floats]) -> Mask:
    """The units whose figure should be zero, as activity stops and starts in all figures at once.

    `past` has the figure's earlier values, and `related` each other figure's at lags 0 and 1.
    """
    last = _last_values(past)
    unknown = np.full((2, last.size), np.nan)
    activity_now, activity_before = np.fmax.reduce([unknown, *related])
    is_inactive = np.where(np.isnan(activity_now), last == 0, activity_now == 0)
    was_never_active = (last == 0) & ~(past > 0).any(axis=0)
    # A figure that was positive while the others were zero does not depend on them.
    is_independent = (last > 0) & (activity_before == 0)
    idle: Mask = (is_inactive | was_never_active) & ~is_independent
    return idle
