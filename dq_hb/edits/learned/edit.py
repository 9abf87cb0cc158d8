"""The model-based edit."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from dq_hb.data.panel import Panel
from dq_hb.edits.learned.estimators import Estimator
from dq_hb.edits.learned.run import LearnedRun
from dq_hb.edits.regression.terms import RegressionEdit
from dq_hb.engine.judgement import Judgement
from dq_hb.engine.parameters import Alpha, Seed


class Learned(RegressionEdit):
    """Flag values by a scikit-learn model that is trained afresh on earlier final periods.

    `on`, `lag` and `by` are what the model sees, and may have gaps.

    Attributes:
        model: "mlp", "svm", "linear" (IMAI's) or "trees".
        target: Predict the "value" and flag large residuals, or predict the "error" itself, from
            reviewers' corrections and from planted errors.
        window: How many earlier periods to learn from. Those that are given are used.
        alpha: For "value", the share of clean units that may be flagged.
        parameters: For the estimator, such as `{"hidden_layer_sizes": [64]}`.
        seed: For the training sample, the planted errors and the estimator.
    """

    kind: ClassVar[str] = "learned"

    model: Estimator = "mlp"
    target: Literal["value", "error"] = "value"
    window: int = Field(default=3, ge=1, le=1000)
    alpha: Alpha = 0.01
    parameters: dict[str, Any] = Field(default_factory=dict)
    seed: Seed = 0

    def __hash__(self) -> int:
        return hash((self.column, self.on, self.lag, self.model, self.target))

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(
            sorted({back + lag for back in range(self.window + 1) for lag in (0, *self.lag)} - {0})
        )

    @property
    def as_reported(self) -> tuple[str, ...]:
        return (self.column,) * (self.target == "error")

    @property
    def learns(self) -> bool:
        return True

    @property
    def matches_units(self) -> bool:
        return bool(self.lag)

    @property
    def default_name(self) -> str:
        return f"{self.column}_{self.model}_{self.target}"

    def describe(self) -> str:
        aim = (
            "near what a model predicts"
            if self.target == "value"
            else "unlikely to be an error, judging"
        )
        return f"{self.column} must be {aim} from {self.term_names} ({self.model})"

    def judge(self, panel: Panel) -> Judgement:
        return LearnedRun(self, panel).judgement
