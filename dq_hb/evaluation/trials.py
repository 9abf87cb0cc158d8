"""Periods whose true values are known, on which edits can be tried."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dq_hb.data import provenance
from dq_hb.data.panel import Panel, Prior
from dq_hb.data.table import Frame, Key, Table, as_text
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError
from dq_hb.evaluation.planting import Planted, Planting, plant
from dq_hb.stats import Floats, Ints


class Errors(NamedTuple):
    """Each unit's weighted absolute error in one column, and the column's true weighted total."""

    amounts: Floats
    total: float


@dataclass(frozen=True)
class Truth:
    """A table of true values, and each reporting unit's row in it, or -1."""

    table: Table
    rows: Ints

    @classmethod
    def of(cls, reported: Panel, truth: Frame | None) -> Self:
        """Match a table of true values by key. Without one, what was reported is the truth."""
        if truth is None:
            return cls(reported.table, np.arange(len(reported)))
        name = f"the truth of {reported.table.name}"
        paired = Panel(reported.table.frame, {1: truth}, reported.key, prior_names={1: name})
        matches = paired.baselines([1])
        if not matches or (matches[0].rows < 0).all():
            raise DataError(f"{name} has none of the units that reported")
        return cls(matches[0].table, matches[0].rows)

    def values(self, column: str, *, numeric: bool) -> NDArray[Any]:
        """The true values, row for row with the reported ones. An imputed one is not known."""
        unknown = (self.rows < 0) | provenance.imputed(self.table, column)[self.rows]
        return np.where(unknown, np.nan, _values(self.table, column, numeric=numeric)[self.rows])


def _values(table: Table, column: str, *, numeric: bool) -> NDArray[Any]:
    if numeric:
        return table.numbers(column)
    return as_text(table.labels([column]).to_series()).to_numpy()


@dataclass(frozen=True)
class Replicate:
    """A trial's period, as it was reported or with one set of planted errors, and its truth."""

    panel: Panel
    truth: Truth

    def revised(self, table: Frame) -> "Replicate":
        """A replicate of the same units and truth, with other values."""
        return Replicate(self.panel.revised(table), self.truth)

    def cells(self, column: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """A column's true and reported values: as numbers if they are, and otherwise as text."""
        numeric = self.panel.table.is_numeric(column)
        true = self.truth.values(column, numeric=numeric)
        return true, _values(self.panel.table, column, numeric=numeric)

    def weights(self, column: str, suite: Suite, sampling: str | None) -> Floats:
        """Each unit's true weight in the column's estimate, which is zero if it lacks one."""
        edits = [check.edit for check in suite.checks.values() if check.edit.subject == column]
        weights = np.ones(len(self.panel))
        for name in {sampling, *(edit.mean_weight for edit in edits)}:
            if name:
                weights *= np.fmax(self.truth.values(name, numeric=True), 0)
        return weights

    def errors(self, column: str, weights: Floats) -> Errors:
        """A column's errors, where both values are known. A wrong category counts as 1."""
        true, reported = self.cells(column)
        known = ~(pd.isna(true) | pd.isna(reported))
        if true.dtype == object:
            return Errors(np.where(known & (true != reported), weights, 0), float(weights @ known))
        known &= np.isfinite(true) & np.isfinite(reported)
        true = np.where(known, true, 0)
        reported = np.where(known, reported, 0)
        return Errors(weights * np.abs(reported - true), float(weights @ np.abs(true)))


@dataclass(frozen=True)
class Trial:
    """One period as it was reported and as it truly was, with its earlier periods.

    Attributes:
        reported: A pandas or Polars table with a row per unit.
        truth: The true values, matched by key. Leave it out if what was reported is clean.
        prior: The period before, or a mapping from lag to table.
        key: The columns that identify a unit.
        period: What to call the period in results and messages.
    """

    reported: Frame
    truth: Frame | None = None
    prior: Prior = None
    key: Key = None
    period: str = "the trial"

    def panel(self) -> Panel:
        """The reported table, matched with the earlier periods."""
        return Panel(self.reported, self.prior, self.key, name=self.period)

    def as_reported(self) -> Replicate:
        """The period with its truth, and no errors but its real ones."""
        panel = self.panel()
        return Replicate(panel, Truth.of(panel, self.truth))

    def planted(self, planting: Planting, number: int) -> Iterator[Planted]:
        """The reported table with each set of planted gaps and errors.

        Args:
            planting: What to plant, in the columns that it names.
            number: The trial's position among the trials, so that each gets different errors.
        """
        for repeat in range(planting.seeds):
            yield plant(
                self.reported,
                planting.columns,
                rate=planting.rate,
                missing=planting.missing,
                kinds=planting.kinds,
                shared=planting.shared,
                prior=self.prior,
                key=self.key,
                seed=[planting.seed, number, repeat],
            )

    def replicates(
        self, suite: Suite, planting: Planting | None, number: int
    ) -> Iterator[Replicate]:
        """The period as it was reported, and then with each set of planted errors.

        Args:
            suite: Its figures get the errors, unless the planting names columns.
            planting: What to plant, if anything.
            number: The trial's position among the trials, so that each gets different errors.
        """
        reported = self.as_reported()
        yield reported
        if planting:
            in_columns = planting.replace(columns=planting.columns or suite.figures)
            for planted in self.planted(in_columns, number):
                yield reported.revised(planted.y3)


def resolved_for(suite: Suite, trials: Sequence[Trial]) -> Suite:
    """A suite with its patterns matched against the columns that all of the trials have."""
    if not (suite.patterns and trials):
        return suite
    panels = [trial.panel() for trial in trials]
    tables = [panel.table for panel in panels]
    tables += [table for panel in panels for table in panel.earlier(suite.nearest_lags).values()]
    everywhere = set.intersection(*(set(table.columns) for table in tables))
    anywhere = {name for table in tables for name in table.columns}
    latest = Panel(panels[-1].table.frame, key=panels[-1].key)
    return suite.resolve(latest, ignore=anywhere - everywhere)
