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

_STEPS = 200


class EM(Imputer):
    """Each hole's expectation, given all else that the unit has, under a model fitted by EM.

    Attributes:
        on: Further columns for the model.
        lag: The earlier periods whose values of the columns are in it too.
        by: The columns whose values form the strata.
        transform: "log", on which a zero counts as missing, or "none".
        draw: Draw from the distribution, which keeps the spread, and not just the totals.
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

    def impute(self, sheet: Worksheet) -> None:
        places = self.targets(sheet)
        names = [sheet.columns[place] for place in places]
        columns = [sheet.known(name) for name in dict.fromkeys([*names, *self.on])]
        values = np.array(
            columns + [sheet.earlier(name, lag) for name in names for lag in self.lags]
        ).T
        scale, holes = Scale.of(values, self.transform), sheet.holes[places]
        x = scale.forward(values)
        for rows in sheet.strata(self.by):
            if holes[:, rows].any():
                with suppress(SingularError):
                    filled = scale.back(self._complete(x[rows], sheet.weights[rows], sheet.rng))
                    for place, own in zip(places, filled.T, strict=False):
                        sheet.fill(place, rows, own)

    def _complete(self, x: Floats, w: Floats, rng: np.random.Generator) -> Floats:
        """A column with too few values to model stays as it is."""
        used = ((~np.isnan(x)).sum(axis=0) > x.shape[1] + 1) & (
            np.fmax.reduce(x) > np.fmin.reduce(x)
        )
        if not used.any():
            return x
        sample, x = Sample(x[:, used]), x.copy()
        model = em(sample, w * (sample.counts > 0), independent(sample.x, w), _STEPS)
        x[:, used] = model.filled(sample)
        if self.draw:
            variances, axes = np.linalg.eigh(model.uncertainty(sample.patterns))
            roots = axes * np.sqrt(np.maximum(variances, 0))[:, None] @ axes.mT
            x[:, used] += sample.times(roots, rng.normal(size=sample.x.shape))
        return x
