"""Imputers that share their models with the detectors."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from dq_hb.edits.detectors.scale import Scale, Transform
from dq_hb.edits.detectors.waid import covariates
from dq_hb.edits.learned import estimators
from dq_hb.edits.learned.estimators import Estimator
from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.predictive import Predictive
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.multivariate import waid
from dq_hb.stats.multivariate.gaussian import Sample, SingularError
from dq_hb.stats.multivariate.som import Map
from dq_hb.stats.multivariate.trc import broad_model


class _Scaled(Predictive):
    """A model of the column and its terms, which may have gaps. `on` defaults to the others."""

    transform: Transform = "log"
    min_units: int = Field(default=30, ge=10)

    def terms(self, sheet: Worksheet, name: str) -> list[str]:
        names = self.on or [sheet.columns[place] for place in self.targets(sheet)]
        return [own for own in names if own != name]

    def predict(self, x: Floats, y: Floats, w: Floats, sheet: Worksheet, rows: Ints) -> Floats:
        scale = Scale.of(values := np.c_[y, x], self.transform)
        scaled = scale.forward(values)
        taught = ~np.isnan(scaled[:, 0])
        if taught.sum() < self.min_units:
            raise SingularError
        own = scaled[taught]
        used = ((~np.isnan(own)).sum(axis=0) >= 10) & (np.fmax.reduce(own) > np.fmin.reduce(own))
        if not used[0]:
            raise SingularError
        predicted = self.learn(scaled[:, used], taught, w, sheet, rows)
        return Scale(self.transform, scale.size[:1]).back(predicted)

    @abstractmethod
    def learn(self, z: Floats, taught: Mask, w: Floats, sheet: Worksheet, rows: Ints) -> Floats:
        """Predict the first column of `z` from the others."""


class Learned(_Scaled):
    """A scikit-learn model of what a linear one leaves, with fields as in the edit `Learned`."""

    kind: ClassVar[str] = "learned"

    model: Estimator = "mlp"
    parameters: dict[str, Any] = Field(default_factory=dict)

    def learn(self, z: Floats, taught: Mask, w: Floats, sheet: Worksheet, rows: Ints) -> Floats:
        linear, terms = (
            broad_model(z[taught], w[taught]),
            Sample(np.c_[np.full(len(z), np.nan), z[:, 1:]]),
        )
        filled = linear.filled(terms)
        inputs = np.c_[
            np.clip((filled - linear.centre) / np.sqrt(np.diag(linear.scatter)), -4, 4),
            ~terms.observed,
        ]
        chosen = sheet.rng.permutation(np.flatnonzero(taught))[: estimators.most_rows(self.model)]
        residuals = (z[:, 0] - filled[:, 0])[chosen]
        spread, seed = np.abs(residuals).mean(), int(sheet.rng.integers(2**31))
        target = np.clip(residuals / spread, -8, 8)
        model = estimators.fitted(
            self.model, self.parameters, seed, inputs[chosen], target, w[chosen]
        )
        wanted = np.flatnonzero(~taught if self.take == "prediction" else np.ones(len(z)))
        filled[wanted, 0] += spread * model.predict(inputs[wanted])
        return filled[:, 0]


class SOMNodes(_Scaled):
    """The mean of the unit's node in a self-organising map of the terms."""

    kind: ClassVar[str] = "som"

    def learn(self, z: Floats, taught: Mask, w: Floats, sheet: Worksheet, rows: Ints) -> Floats:
        if z.shape[1] < 2:
            raise SingularError
        present = taught & ~np.isnan(z[:, 1:]).all(axis=1)
        model = broad_model(z[present, 1:], w[present])
        terms = (model.filled(Sample(z[:, 1:])) - model.centre) / np.sqrt(np.diag(model.scatter))
        found = Map.fit(terms[taught], w[taught])
        sums, weights = (
            np.bincount(found.nearest(terms[taught])[1], own, len(found.nodes))
            for own in (w[taught] * z[taught, 0], w[taught])
        )
        used = weights > 0
        return (sums[used] / weights[used])[
            Map(found.nodes[used], found.deviations[used]).nearest(terms)[1]
        ]


class WAIDLeaves(_Scaled):
    """The robust mean of the unit's leaf in a WAID tree of the terms and of `classes`."""

    kind: ClassVar[str] = "waid"

    classes: Several[str] = EMPTY
    min_leaf: int = Field(default=10, ge=5)

    @property
    def reads(self) -> tuple[str, ...]:
        return super().reads + self.classes

    def learn(self, z: Floats, taught: Mask, w: Floats, sheet: Worksheet, rows: Ints) -> Floats:
        classes = [*map(waid.binned, z[:, 1:].T), *covariates(sheet.panel, (), self.classes, rows)]
        predicted = np.empty(len(z))
        for leaf in waid.grow(z[:, :1], w * taught, classes, z.shape[1] - 1, self.min_leaf):
            predicted[leaf.rows] = leaf.path[-1].mean[0]
        return predicted
