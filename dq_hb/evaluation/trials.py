"""Periods whose true values are known, on which edits can be tried."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from dq_hb.data import provenance
from dq_hb.data.panel import Key, Panel, Prior
from dq_hb.data.table import Frame, Table, as_text
from dq_hb.engine.model import EMPTY, Model, Several, default
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError
from dq_hb.evaluation.planting import KINDS, Planted, plant
from dq_hb.reading.header import respelling
from dq_hb.stats import Floats
from dq_hb.survey.archive.archive import Archive


class Planting(Model):
    """The errors to plant in each trial. The fields are as in `plant`.

    Attributes:
        columns: The default is every figure that the suite reads, but for sampling weights.
        seeds: How many times each period is spoilt anew.
        seed: Changes all of the errors.
    """

    columns: Several[str] = EMPTY
    rate: float | dict[str, float] = 0.05
    missing: float | dict[str, float] = 0.0
    kinds: Several[str] = default(KINDS)
    seeds: int = Field(default=3, ge=1, le=1000)
    seed: int = Field(default=0, ge=0)
    shared: float = Field(default=0, ge=0, le=1)


@dataclass(frozen=True)
class Trial:
    """One period as it was reported and as it truly was, with its earlier periods.

    Attributes:
        truth: Matched with `reported` by key. Leave it out if what was reported is clean.
    """

    reported: Frame
    truth: Frame | None = None
    prior: Prior = None
    key: Key = None
    period: str = "the trial"

    def draws(self, suite: Suite, planting: Planting | None, number: int) -> Iterator["Draw"]:
        """The period as reported, and then with each set of planted errors."""
        yield (draw := self._as_reported())
        if planting:
            own = planting.replace(columns=planting.columns or suite.figures)
            yield from (draw.revised(planted.y3) for planted in self._planted(own, number))

    def spoilt(self, planting: Planting, number: int) -> Iterator[tuple[str, "Draw"]]:
        """Y2 and Y3 by name, for each set of planted gaps and errors."""
        draw = self._as_reported()
        for planted in self._planted(planting, number):
            yield from (("Y2", draw.revised(planted.y2)), ("Y3", draw.revised(planted.y3)))

    def _as_reported(self) -> "Draw":
        panel = Panel(self.reported, self.prior, self.key, name=self.period)
        return Draw(panel, _Truth(panel, self.truth))

    def _planted(self, planting: Planting, number: int) -> Iterator[Planted]:
        settings = planting.model_dump(include={"columns", "rate", "missing", "kinds", "shared"})
        for seed in range(planting.seeds):
            seeds = [planting.seed, number, seed]
            yield plant(self.reported, **settings, prior=self.prior, key=self.key, seed=seeds)


class _Truth:
    """The true values, row for row with the reported ones. An imputed one is not known."""

    def __init__(self, panel: Panel, truth: Frame | None) -> None:
        self.table, self.rows = panel.table, np.arange(len(panel))
        if truth is not None:
            name = f"the truth of {panel.table.name}"
            paired = Panel(panel.table.frame, {1: truth}, panel.key, prior_names={1: name})
            matches = paired.baselines([1])
            if not matches or (matches[0].rows < 0).all():
                raise DataError(f"{name} has none of the units that reported")
            self.table, self.rows = matches[0].table, matches[0].rows

    def values(self, column: str, *, numeric: bool) -> NDArray[Any]:
        unknown = (self.rows < 0) | provenance.imputed(self.table, column)[self.rows]
        return np.where(unknown, np.nan, _cells(self.table, column, numeric)[self.rows])


def _cells(table: Table, column: str, numeric: bool) -> NDArray[Any]:
    if numeric:
        return table.numbers(column)
    return as_text(table.labels([column]).to_series()).to_numpy()


@dataclass(frozen=True)
class Draw:
    """One version of a trial's period."""

    panel: Panel
    _truth: _Truth

    def revised(self, table: Frame) -> "Draw":
        return Draw(self.panel.revised(table), self._truth)

    def cells(self, column: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """A column's true and reported values: as numbers if they are, and otherwise as text."""
        numeric = self.panel.table.is_numeric(column)
        return self._truth.values(column, numeric=numeric), _cells(
            self.panel.table, column, numeric
        )

    def weights(self, column: str, suite: Suite, sampling: str | None) -> Floats:
        """Each unit's true weight in the column's estimate. A unit that lacks one has none."""
        edits = [check.edit for check in suite.checks.values() if check.edit.subject == column]
        weights = np.ones(len(self.panel))
        for name in filter(None, {sampling, *(edit.mean_weight for edit in edits)}):
            weights *= np.fmax(self._truth.values(name, numeric=True), 0)
        return weights

    def errors(self, column: str, weights: Floats) -> tuple[Floats, float]:
        """Each unit's weighted absolute error, and the true total. A wrong category counts 1."""
        true, reported = self.cells(column)
        known = ~(pd.isna(true) | pd.isna(reported))
        if true.dtype == object:
            return weights * (known & (true != reported)), float(weights @ known)
        known &= np.isfinite(true) & np.isfinite(reported)
        true, reported = np.where(known, true, 0), np.where(known, reported, 0)
        return weights * np.abs(reported - true), float(weights @ np.abs(true))


class SurveyTrials:
    """A survey's final periods as trials. `columns` are wanted besides those of its suite."""

    def __init__(self, archive: Archive, columns: Sequence[str] = ()) -> None:
        self._columns = columns
        self.archive, self.calendar = archive, archive.calendar
        self._table = cache(self._final)

    @cached_property
    def _versions(self) -> dict[str, str]:
        finals = {period: self.archive.final(period) for period in self.archive.final_periods}
        return {period: final.version for period, final in finals.items() if final}

    def _final(self, period: str, current: str) -> pl.DataFrame:
        return self._respelt(self.archive.baseline(period, self._versions[period], current=current))

    def _respelt(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.rename(respelling(table.columns, self._columns))

    def latest(
        self, count: int, needs: Sequence[int], lags: Sequence[int], *, real: bool
    ) -> list[Trial]:
        """The last periods that are final, as are those at the lags in `needs`, oldest first.

        A trial has the finals at `lags`. If `real`, it has the period's responses, where they are
        at hand, so that whatever was corrected or revised is an error.
        """
        shift, versions = self.calendar.shift, self._versions
        usable = [own for own in versions if all(shift(own, -lag) in versions for lag in needs)]
        if not usable:
            also = f", along with the one at lag {max(needs)} before it" if needs else ""
            raise DataError(f"no period is final{also}, so there is no truth to go by")
        return [self._trial(period, lags, real=real) for period in usable[-count:]]

    def _trial(self, period: str, lags: Sequence[int], *, real: bool) -> Trial:
        archive, survey = self.archive, self.archive.survey
        earlier = {lag: self.calendar.shift(period, -lag) for lag in lags}
        # Without an id map, a final is the same table for every later period.
        current = period if survey.id_map else ""
        prior = {
            n: self._table(own, current) for n, own in earlier.items() if own in self._versions
        }
        final = provenance.without_undecided(self._table(period, current))
        version = archive.responses(period).version if real and period in archive.periods else None
        if version and version != self._versions[period]:
            return Trial(self._respelt(archive.table(version)), final, prior, survey.key, period)
        return Trial(final, None, prior, survey.key, period)
