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
from dq_hb.imputation.predictive import Predictive, Stratum
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Mask
from dq_hb.stats.multivariate import waid
from dq_hb.stats.multivariate.gaussian import Sample, SingularError
from dq_hb.stats.multivariate.som import Map
from dq_hb.stats.multivariate.trc import broad_model

# A term that fewer units have is left out of the model.
_LEAST_VALUES = 10
# Inputs and residuals are capped at so many spreads, so that outliers do not dominate the fit.
_INPUT_CAP = 4
_RESIDUAL_CAP = 8


class ScaledPredictive(Predictive):
    """An imputer whose terms may have gaps. `on` defaults to the other columns being imputed.

    Attributes:
        transform: The scale of the model: "log", on which a zero counts as missing, or "none".
        min_units: A stratum with fewer units to learn from is left to the next imputer.
    """

    transform: Transform = "log"
    min_units: int = Field(default=30, ge=10)

    def predictors(self, sheet: Worksheet, name: str) -> list[str]:
        names = self.on or [sheet.columns[place] for place in self.targets(sheet)]
        return [other for other in names if other != name]

    def predict(self, stratum: Stratum, sheet: Worksheet) -> Floats:
        values = np.c_[stratum.target, stratum.terms]
        scale = Scale.of(values, self.transform)
        scaled = scale.forward(values)
        training = ~np.isnan(scaled[:, 0])
        if training.sum() < self.min_units:
            raise SingularError
        examples = scaled[training]
        has_enough = (~np.isnan(examples)).sum(axis=0) >= _LEAST_VALUES
        varies = np.fmax.reduce(examples) > np.fmin.reduce(examples)
        modelled = has_enough & varies
        if not modelled[0]:
            raise SingularError
        predicted = self._predict_scaled(scaled[:, modelled], training, stratum, sheet)
        return Scale(self.transform, scale.size[:1]).back(predicted)

    @abstractmethod
    def _predict_scaled(
        self, scaled: Floats, training: Mask, stratum: Stratum, sheet: Worksheet
    ) -> Floats:
        """Predict the first column of `scaled` from the others, by the units in `training`."""


class Learned(ScaledPredictive):
    """A linear prediction, plus what a scikit-learn model learns of its residuals.

    It needs the `learn` extra.

    Attributes:
        model: "mlp" for a neural network, "svm", "linear", or "trees" for gradient boosting.
        parameters: Settings for the scikit-learn estimator.
    """

    kind: ClassVar[str] = "learned"

    model: Estimator = "mlp"
    parameters: dict[str, Any] = Field(default_factory=dict)

    def _predict_scaled(
        self, scaled: Floats, training: Mask, stratum: Stratum, sheet: Worksheet
    ) -> Floats:
        weights = stratum.weights
        linear = broad_model(scaled[training], weights[training])
        # With the target blanked, the linear model predicts it along with the terms' gaps.
        terms = Sample(np.c_[np.full(len(scaled), np.nan), scaled[:, 1:]])
        filled = linear.filled(terms)
        standardised = (filled - linear.centre) / np.sqrt(np.diag(linear.scatter))
        inputs = np.c_[np.clip(standardised, -_INPUT_CAP, _INPUT_CAP), ~terms.observed]
        predicted = filled[:, 0]

        sample = sheet.rng.permutation(np.flatnonzero(training))[: estimators.most_rows(self.model)]
        residuals = (scaled[:, 0] - predicted)[sample]
        spread = np.abs(residuals).mean()
        target = np.clip(residuals / spread, -_RESIDUAL_CAP, _RESIDUAL_CAP)
        seed = int(sheet.rng.integers(2**31))
        model = estimators.fitted(
            self.model, self.parameters, seed, inputs[sample], target, weights[sample]
        )
        # Noise and donors need the predictions of the training units too.
        wanted = np.flatnonzero(~training) if self.take == "prediction" else np.arange(len(scaled))
        predicted[wanted] += spread * model.predict(inputs[wanted])
        return predicted


class SOMNodes(ScaledPredictive):
    """The mean of the unit's node in a self-organising map of the terms."""

    kind: ClassVar[str] = "som"

    def _predict_scaled(
        self, scaled: Floats, training: Mask, stratum: Stratum, sheet: Worksheet
    ) -> Floats:
        terms = scaled[:, 1:]
        if not terms.shape[1]:
            raise SingularError
        has_terms = training & ~np.isnan(terms).all(axis=1)
        linear = broad_model(terms[has_terms], stratum.weights[has_terms])
        points = (linear.filled(Sample(terms)) - linear.centre) / np.sqrt(np.diag(linear.scatter))

        weights = stratum.weights[training]
        som = Map.fit(points[training], weights)
        _, training_nodes = som.nearest(points[training])
        node_totals = np.bincount(training_nodes, weights * scaled[training, 0], len(som.nodes))
        node_weights = np.bincount(training_nodes, weights, len(som.nodes))
        occupied = node_weights > 0
        node_means = node_totals[occupied] / node_weights[occupied]
        _, nodes = Map(som.nodes[occupied], som.deviations[occupied]).nearest(points)
        return node_means[nodes]


class WAIDLeaves(ScaledPredictive):
    """The robust mean of the unit's leaf in a WAID regression tree.

    Attributes:
        classes: Columns of categories that the tree may split by, as well as by the terms.
        min_leaf: The fewest units in a leaf.
    """

    kind: ClassVar[str] = "waid"

    classes: Several[str] = EMPTY
    min_leaf: int = Field(default=10, ge=5, le=10**9)

    @property
    def reads(self) -> tuple[str, ...]:
        return (*super().reads, *self.classes)

    def _predict_scaled(
        self, scaled: Floats, training: Mask, stratum: Stratum, sheet: Worksheet
    ) -> Floats:
        ordered = [waid.binned(term) for term in scaled[:, 1:].T]
        unordered = covariates(sheet.panel, (), self.classes, stratum.rows)
        weights = np.where(training, stratum.weights, 0)
        classes = [*ordered, *unordered]
        predicted = np.empty(len(scaled))
        for leaf in waid.grow(scaled[:, :1], weights, classes, len(ordered), self.min_leaf):
            predicted[leaf.rows] = leaf.path[-1].mean[0]
        return predicted
