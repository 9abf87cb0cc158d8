"""Imputation by Adaptive HB's expected values."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.edits.adaptive_hb.edit import AdaptiveHB
from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats.rivals import Rivals

_MOST_RELATED = 3


class Adaptive(Imputer):
    """The value expected from the unit's history, its season, its stratum and related columns.

    Attributes:
        on: The related columns. The default is the others that are being imputed, if up to three.
        by: The columns whose values form the strata.
        season: How many periods make a year.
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

    def impute(self, sheet: Worksheet) -> None:
        places, depth = self.targets(sheet), max(sheet.panel.earlier(self.lags), default=0)
        names = [sheet.columns[place] for place in places]
        related = self.on or names * (len(names) <= _MOST_RELATED + 1)
        for place, name in zip(places, names, strict=True):
            if not (depth and (rows := np.flatnonzero(np.isnan(sheet.values[place]))).size):
                continue
            own, *others = (sheet.history(own, depth) for own in dict.fromkeys([name, *related]))
            first, *rest = (
                np.log(np.where(series > 0, series, np.nan)) for series in (own, *others)
            )
            rivals = Rivals.of(first, rest, sheet.panel.strata(self.by).groups, self.season).take(
                rows
            )
            expected = np.exp(
                (rivals.trust * rivals.expected).sum(axis=0) / rivals.trust.sum(axis=0)
            )
            own, now = (
                own[1:, rows],
                np.array([np.full(rows.size, np.nan), *(other[0, rows] for other in others)]),
            )
            last = own[(~np.isnan(own)).argmax(axis=0), np.arange(rows.size)]
            # Activity stops and starts in all of a unit's figures at once.
            activity = np.fmax.reduce(now)
            idle = np.where(np.isnan(activity), last == 0, activity == 0) | (
                (last == 0) & ~(own > 0).any(axis=0)
            )
            before = np.fmax.reduce(
                [np.full(rows.size, np.nan), *(other[1, rows] for other in others)]
            )
            idle &= ~((last > 0) & (before == 0))  # unless this figure has never needed the others
            sheet.fill(place, rows, np.where(idle, 0, np.where(last < 0, np.nan, expected)))
