"""Imputers that predict a column from some terms, a stratum at a time."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints
from dq_hb.stats.multivariate.gaussian import SingularError

Lags = Several[Annotated[int, Field(ge=1, le=100_000)]]


class Stratum(NamedTuple):
    """What a model needs to predict one column in one stratum. Each array has an entry per unit.

    Attributes:
        rows: The units' rows in the worksheet.
        terms: What to predict from, by `[unit, term]`.
        target: The column's values, with NaN for those that are not to be learned from.
        weights: The sampling weights.
    """

    rows: Ints
    terms: Floats
    target: Floats
    weights: Floats


class Predictive(Imputer):
    """An imputer that fits a model to each stratum, and predicts a column from some terms.

    Attributes:
        on: The columns to predict from.
        lag: The earlier periods whose value of the column to predict from.
        by: The columns whose values form the strata.
        take: What a hole gets: the "prediction"; that with the residual of a random unit, as
            "noise"; or the value of the "donor" whose prediction is nearest.
        min_units: A stratum with fewer units to learn from is left to the next imputer.
    """

    on: Several[str] = EMPTY
    lag: Lags = EMPTY
    by: Several[str] = EMPTY
    take: Literal["prediction", "noise", "donor"] = "prediction"
    min_units: int = Field(default=5, ge=1)

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.lag)))

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.on, *self.by)

    def predictors(self, sheet: Worksheet, name: str) -> list[str]:
        """The columns from which to predict the column `name`."""
        return [other for other in self.on if other != name]

    @abstractmethod
    def predict(self, stratum: Stratum, sheet: Worksheet) -> Floats:
        """A prediction, or NaN, for each of a stratum's units."""

    def impute(self, sheet: Worksheet) -> None:
        # One draw for each unit keeps the residuals of its columns together.
        draws = sheet.rng.random(len(sheet.panel))
        for place in self.targets(sheet):
            for stratum in self._strata_to_fill(sheet, place):
                with suppress(SingularError):
                    predicted = self.predict(stratum, sheet)
                    self._fill(sheet, place, stratum, predicted, draws[stratum.rows])

    def _strata_to_fill(self, sheet: Worksheet, place: int) -> Iterator[Stratum]:
        """The strata that have holes in a column, and enough units to learn from."""
        name = sheet.columns[place]
        holes = np.isnan(sheet.values[place])
        predictors = self.predictors(sheet, name)
        is_its_only_term = self.on and not predictors and not self.lag
        if is_its_only_term or not holes.any():
            return
        target = sheet.known(name)
        columns = []
        for predictor in predictors:
            values = sheet.current(predictor)
            # An imputed term serves to predict from, but not to learn from.
            target[np.isnan(sheet.known(predictor)) & ~np.isnan(values)] = np.nan
            columns.append(values)
        columns += [sheet.earlier(name, lag) for lag in self.lags]
        terms = np.reshape(columns, (len(columns), target.size)).T
        for rows in sheet.strata(self.by):
            if holes[rows].any() and np.isfinite(target[rows]).sum() >= self.min_units:
                yield Stratum(rows, terms[rows], target[rows], sheet.weights[rows])

    def _fill(
        self, sheet: Worksheet, place: int, stratum: Stratum, predicted: Floats, draws: Floats
    ) -> None:
        rows = stratum.rows
        target = stratum.target
        if self.take == "prediction":
            sheet.fill(place, rows, predicted)
            return
        donors = np.flatnonzero(np.isfinite(target + predicted))
        if not donors.size:
            return
        if self.take == "noise":
            sheet.fill(place, rows, _with_residuals(predicted, target, donors, draws))
        else:
            chosen = _nearest_in_prediction(predicted, donors, draws)
            values = np.where(np.isfinite(predicted), target[chosen], np.nan)
            sheet.fill(place, rows, values, rows[chosen])


def _with_residuals(predicted: Floats, target: Floats, donors: Ints, draws: Floats) -> Floats:
    """Each prediction with a random donor's residual: as a factor, if no value is negative."""
    chosen = donors[(draws * donors.size).astype(int)]
    if (predicted[donors] > 0).all() and (target[donors] >= 0).all():
        in_proportion: Floats = predicted * target[chosen] / predicted[chosen]
        return in_proportion
    shifted: Floats = predicted + (target - predicted)[chosen]
    return shifted


def _nearest_in_prediction(predicted: Floats, donors: Ints, draws: Floats) -> Ints:
    """For each unit, the donor whose prediction is nearest. Its draw decides among any that tie."""
    donors = donors[np.argsort(predicted[donors], kind="stable")]
    ordered = predicted[donors]
    midpoints = (ordered[1:] + ordered[:-1]) / 2
    nearest = ordered[np.searchsorted(midpoints, predicted)]
    first_tied = ordered.searchsorted(nearest, "left")
    tied = ordered.searchsorted(nearest, "right") - first_tied
    chosen: Ints = donors[first_tied + (draws * tied).astype(int)]
    return chosen
