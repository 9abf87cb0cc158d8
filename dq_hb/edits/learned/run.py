"""A model trained on earlier periods, and applied to one."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.edits.detectors.scale import Scale
from dq_hb.edits.learned import estimators
from dq_hb.edits.learned.examples import examples_from
from dq_hb.edits.learned.linear import LinearModel
from dq_hb.edits.learned.period import Period, largest_strata
from dq_hb.edits.learned.settings import LearnedSettings
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.reasons import Reason, Reasons, is_accepted, mark, screen
from dq_hb.errors import counted
from dq_hb.stats import Floats, Mask
from dq_hb.stats.multivariate.gaussian import SingularError, has_values
from dq_hb.stats.suspicion import ERROR_RATE

_LEAST_UNITS = 50
_LEAST_UNITS_PER_COLUMN = 10
# One training unit in so many is held out, to set the limits by.
_HOLD_OUT_EVERY = 3
# Residuals are clipped at so many standard errors for training, because finals keep real outliers.
_MOST_RESIDUAL = 5
# This keeps the odds finite.
_MOST_CHANCE = 1 - 1e-9


class Assessment(NamedTuple):
    """What a model says of some units.

    Attributes:
        expected: The expected values, on the log scale.
        margin: How far from those a value may be, on the log scale. It is NaN if that is unknown.
        score: Above 1 for a unit that is to be flagged.
    """

    expected: Floats
    margin: Floats
    score: Floats
    notes: tuple[str, ...] = ()


def judge_by_model(settings: LearnedSettings, panel: Panel) -> Judgement:
    """Train on the panel's earlier periods, and give each of its units a verdict."""
    strata = largest_strata(panel, settings.by)
    now = Period.read(settings, panel, strata, for_training=False)
    scale = Scale.of(now.values, "log")
    earlier = [
        Period.read(settings, before, strata, for_training=True).usable(scale)
        for before in panel.panels_before(settings.window, settings.lag)
    ]
    reasons = screen(now.value)
    if not panel.earlier(settings.lags):
        mark(reasons, ALL, Reason.NO_BASELINE)
    _exclude_for_want_of_data(reasons, scale.forward(now.values), earlier)

    value = now.value
    expected, lower, upper, score = np.full((4, len(panel)), np.nan)
    notes: list[str] = []
    judged = np.flatnonzero(is_accepted(reasons))
    if judged.size:
        try:
            assessment = LearnedRun.of(settings, earlier, scale).assess(now.take(judged))
        except SingularError:
            mark(reasons, ALL, Reason.SINGULAR)
        else:
            back = scale.of_columns(slice(1)).back
            expected[judged] = back(assessment.expected)
            lower[judged] = back(assessment.expected - assessment.margin)
            upper[judged] = back(assessment.expected + assessment.margin)
            score[judged] = assessment.score
            notes += assessment.notes
    flagged = score > 1
    reasons[flagged] = np.where(value[flagged] < expected[flagged], Reason.LOW, Reason.HIGH)

    def columns(rows: Rows) -> Columns:
        figures = {
            "value": value[rows],
            "reference": expected[rows],
            "expected": expected[rows],
            "lower": lower[rows],
            "upper": upper[rows],
            "score": score[rows],
        }
        if settings.target == "error":
            odds = score[rows]
            figures["suspicion"] = odds / (1 + odds)
        return figures

    return Judgement(reasons, columns, notes=lambda: notes)


def _exclude_for_want_of_data(reasons: Reasons, scaled: Floats, earlier: list[Period]) -> None:
    mark(reasons, np.isnan(scaled[:, 0]), Reason.ZERO)
    mark(reasons, ~has_values(scaled[:, 1:]), Reason.MISSING)
    needed = max(_LEAST_UNITS, _LEAST_UNITS_PER_COLUMN * scaled.shape[1])
    if sum(period.size for period in earlier) < needed:
        mark(reasons, ALL, Reason.TOO_FEW_UNITS)


@dataclass(frozen=True)
class LearnedRun:
    """A sample of the earlier periods and its linear model, on which an estimator improves."""

    settings: LearnedSettings
    training: list[Period]
    linear: LinearModel
    rng: np.random.Generator

    @classmethod
    def of(cls, settings: LearnedSettings, earlier: list[Period], scale: Scale) -> Self:
        """Draw the sample and fit the linear model. It may raise `SingularError`."""
        rng = np.random.default_rng(settings.seed)
        earlier = [period for period in earlier if period.size]
        units_per_period = estimators.most_rows(settings.model) // len(earlier)
        if settings.target == "error":
            units_per_period //= 2  # each gives a right example and a wrong one
        training = [period.sample(units_per_period, rng) for period in earlier]
        return cls(settings, training, LinearModel.fit(training, scale), rng)

    def assess(self, now: Period) -> Assessment:
        """Train the estimator, and score the current units by it."""
        if self.settings.target == "value":
            return self._by_residual(now)
        return self._by_odds_of_error(now)

    def _by_residual(self, now: Period) -> Assessment:
        """Predict the linear model's residuals, and allow misses like those of held-out units."""
        forecasts = [self.linear.forecast(period) for period in self.training]
        inputs = np.concatenate([forecast.inputs for forecast in forecasts])
        residuals = np.concatenate([forecast.residuals for forecast in forecasts])
        weights = np.concatenate([period.weights for period in self.training])
        held_out = np.arange(weights.size) % _HOLD_OUT_EVERY == 0
        target = np.clip(residuals[~held_out], -_MOST_RESIDUAL, _MOST_RESIDUAL)
        regressor = self._fit(inputs[~held_out], target, weights[~held_out])
        misses = np.abs(residuals[held_out] - regressor.predict(inputs[held_out]))
        allowed_miss = float(np.quantile(misses, 1 - self.settings.alpha))

        forecast = self.linear.forecast(now)
        predicted = regressor.predict(forecast.inputs)
        return Assessment(
            expected=forecast.expected + predicted * forecast.standard_error,
            margin=allowed_miss * forecast.standard_error,
            score=np.abs(forecast.residuals - predicted) / allowed_miss,
        )

    def _by_odds_of_error(self, now: Period) -> Assessment:
        """Learn to tell right values from wrong ones. The score is the odds of an error."""
        by_period = [examples_from(period, self.settings, self.rng) for period in self.training]
        classifier = self._fit(
            np.concatenate([self.linear.evidence(examples.units) for examples in by_period]),
            np.concatenate([examples.is_wrong for examples in by_period]),
            np.concatenate([examples.units.weights for examples in by_period]),
        )
        chance = np.clip(classifier.predict_proba(self.linear.evidence(now))[:, 1], 0, _MOST_CHANCE)
        real_errors = sum(examples.real_errors for examples in by_period)
        return Assessment(
            expected=self.linear.forecast(now).expected,
            margin=np.full(now.size, np.nan),
            # Half of the examples were wrong, and far fewer real values are.
            score=chance / (1 - chance) * ERROR_RATE / (1 - ERROR_RATE),
            notes=(f"Learned from {counted(real_errors, 'real error')}, and from planted ones.",),
        )

    def _fit(self, inputs: Floats, target: Floats | Mask, weights: Floats) -> Any:
        settings = self.settings
        return estimators.fitted(
            settings.model, settings.parameters, settings.seed, inputs, target, weights
        )
