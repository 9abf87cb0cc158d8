"""The fields of the model-based edit."""

from typing import Any, Literal

from pydantic import Field

from dq_hb.edits.learned.estimators import Estimator
from dq_hb.edits.regression.terms import RegressionEdit
from dq_hb.engine.parameters import Alpha, Seed


class LearnedSettings(RegressionEdit):
    """Which model is trained, for what, and on which periods.

    Attributes:
        model: "mlp", "svm", "linear" (IMAI's) or "trees".
        target: Predict the "value" and flag large residuals, or predict the "error" itself, from
            reviewers' corrections and from planted errors.
        window: How many earlier periods to learn from. Those that are given are used.
        alpha: For "value", the share of clean units that may be flagged.
        parameters: Passed to the estimator, such as `{"hidden_layer_sizes": [64]}`.
        seed: The seed for the training sample, the planted errors and the estimator.
    """

    model: Estimator = "mlp"
    target: Literal["value", "error"] = "value"
    window: int = Field(default=3, ge=1, le=1000)
    alpha: Alpha = 0.01
    parameters: dict[str, Any] = Field(default_factory=dict)
    seed: Seed = 0

    @property
    def lags(self) -> tuple[int, ...]:
        """The periods in the window, and the lagged terms of those and of the current one."""
        periods = range(self.window + 1)
        lagged = {period + lag for period in periods for lag in self.lag}
        return tuple(sorted(lagged.union(periods[1:])))
