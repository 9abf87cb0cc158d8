"""Imputers that predict a column from some terms, a stratum at a time."""

from abc import abstractmethod
from contextlib import suppress
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints
from dq_hb.stats.multivariate.gaussian import SingularError

Lags = Several[Annotated[int, Field(ge=1)]]


class Predictive(Imputer):
    """An imputer with a model.

    Attributes:
        on: The columns to predict from.
        lag: The earlier periods whose value of the column to predict from.
        by: The columns whose values form the strata.
        take: The "prediction"; that with the residual of a random unit, as "noise"; or the value
            of the "donor" whose prediction is nearest.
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

    def terms(self, sheet: Worksheet, name: str) -> list[str]:
        """The columns to predict one from."""
        return [own for own in self.on if own != name]

    @abstractmethod
    def predict(self, x: Floats, y: Floats, w: Floats, sheet: Worksheet, rows: Ints) -> Floats:
        """A prediction, or NaN, for each of a stratum's rows. `x` has a column per term, and `y`
        is NaN in the rows that are not to be learned from.
        """

    def impute(self, sheet: Worksheet) -> None:
        # One draw for each unit keeps the residuals of its columns together.
        luck = sheet.rng.random(len(sheet.panel))
        for place in self.targets(sheet):
            name, holes = sheet.columns[place], np.isnan(sheet.values[place])
            names, y = self.terms(sheet, name), sheet.known(name)
            if not holes.any() or (self.on and not (names or self.lag)):
                continue
            x = [*map(sheet.current, names), *(sheet.earlier(name, lag) for lag in self.lags)]
            terms = np.reshape(x, (len(x), y.size)).T
            for own, values in zip(names, x, strict=False):
                y[np.isnan(sheet.known(own)) & ~np.isnan(values)] = np.nan  # the term is imputed
            for rows in sheet.strata(self.by):
                if holes[rows].any() and np.isfinite(y[rows]).sum() >= self.min_units:
                    with suppress(SingularError):
                        predicted = self.predict(
                            terms[rows], y[rows], sheet.weights[rows], sheet, rows
                        )
                        self._give(sheet, place, rows, predicted, y[rows], luck[rows])

    def _give(
        self, sheet: Worksheet, place: int, rows: Ints, predicted: Floats, y: Floats, luck: Floats
    ) -> None:
        if self.take == "prediction":
            return sheet.fill(place, rows, predicted)
        pool = np.flatnonzero(np.isfinite(y + predicted))
        if not pool.size:
            return None
        if self.take == "noise":
            chosen = pool[(luck * pool.size).astype(int)]
            in_proportion = predicted * y[chosen] / predicted[chosen]
            positive = (predicted[pool] > 0).all() and (y[pool] >= 0).all()
            return sheet.fill(
                place, rows, in_proportion if positive else predicted + (y - predicted)[chosen]
            )
        pool = pool[np.argsort(predicted[pool], kind="stable")]
        levels = predicted[pool]
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, predicted)]
        first, last = (levels.searchsorted(nearest, side) for side in ("left", "right"))
        chosen = pool[first + (luck * (last - first)).astype(int)]  # any of those that tie
        return sheet.fill(place, rows, y[chosen] + 0 * predicted, rows[chosen])
