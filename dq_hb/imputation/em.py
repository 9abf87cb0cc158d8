"""Imputation from the multivariate normal model."""

from contextlib import suppress
from typing import ClassVar

import numpy as np

from dq_hb.edits.detectors.scale import Scale, Transform
from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.predictive import Lags
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats
from dq_hb.stats.multivariate.gaussian import Sample, SingularError, em, independent

_MOST_ITERATIONS = 200


class EM(Imputer):
    """Each hole's expectation, given all else that the unit has, under a model fitted by EM.

    Attributes:
        on: Further columns for the model.
        lag: The earlier periods whose values of the columns are in it too.
        by: The columns whose values form the strata.
        transform: "log", on which a zero counts as missing, or "none".
        draw: Draw from the hole's distribution in place of taking its expectation. That keeps the
            column's spread as well as its total.
    """

    kind: ClassVar[str] = "em"

    on: Several[str] = EMPTY
    lag: Lags = EMPTY
    by: Several[str] = EMPTY
    transform: Transform = "log"
    draw: bool = False

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.lag)))

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.on, *self.by)

    def impute(self, sheet: Worksheet) -> None:
        places = self.targets(sheet)
        names = [sheet.columns[place] for place in places]
        # The columns to fill come first.
        current = [sheet.known(name) for name in dict.fromkeys([*names, *self.on])]
        earlier = [sheet.earlier(name, lag) for name in names for lag in self.lags]
        values = np.array([*current, *earlier]).T
        scale = Scale.of(values, self.transform)
        scaled = scale.forward(values)
        holes = sheet.holes[places]
        for rows in sheet.strata(self.by):
            if not holes[:, rows].any():
                continue
            with suppress(SingularError):
                completed = self._complete(scaled[rows], sheet.weights[rows], sheet.rng)
                for place, estimates in zip(places, scale.back(completed).T, strict=False):
                    sheet.fill(place, rows, estimates)

    def _complete(self, values: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        """Fill the gaps in values by `[unit, column]`, but for columns that cannot be modelled."""
        has_enough = (~np.isnan(values)).sum(axis=0) > values.shape[1] + 1
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        modelled = has_enough & varies
        if not modelled.any():
            return values
        sample = Sample(values[:, modelled])
        start = independent(sample.x, weights)
        model = em(sample, np.where(sample.counts > 0, weights, 0), start, _MOST_ITERATIONS)
        completed = values.copy()
        completed[:, modelled] = model.filled(sample)
        if self.draw:
            # The square root of the covariance of each pattern's gaps turns noise into a draw.
            variances, axes = np.linalg.eigh(model.uncertainty(sample.patterns))
            roots = axes * np.sqrt(np.maximum(variances, 0))[:, None] @ axes.swapaxes(-1, -2)
            completed[:, modelled] += sample.times(roots, rng.normal(size=sample.x.shape))
        return completed
