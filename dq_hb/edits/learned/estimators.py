"""The scikit-learn estimators that edits and imputers learn with. None is ever saved or loaded."""

import warnings
from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal, NamedTuple

from dq_hb.errors import DefinitionError, DqHbError
from dq_hb.stats import Floats, Mask

Estimator = Literal["mlp", "svm", "linear", "trees"]


class _Family(NamedTuple):
    """Where scikit-learn keeps a kind of estimator, and the parameters that we give it."""

    module: str
    regressor: str
    classifier: str
    defaults: dict[str, Any]


_FAMILIES: dict[Estimator, _Family] = {
    "mlp": _Family(
        "neural_network",
        "MLPRegressor",
        "MLPClassifier",
        {"hidden_layer_sizes": (32, 16), "early_stopping": True, "learning_rate_init": 0.01},
    ),
    "svm": _Family("svm", "SVR", "SVC", {}),
    "linear": _Family("linear_model", "Ridge", "LogisticRegression", {"max_iter": 1000}),
    "trees": _Family(
        "ensemble",
        "HistGradientBoostingRegressor",
        "HistGradientBoostingClassifier",
        {"early_stopping": True},
    ),
}


def most_rows(name: Estimator) -> int:
    """How many units to learn from. An SVM's time grows with their square."""
    return 3000 if name == "svm" else 20_000


def fitted(
    name: Estimator,
    parameters: Mapping[str, Any],
    seed: int,
    inputs: Floats,
    target: Floats | Mask,
    weights: Floats,
) -> Any:
    """A fitted classifier if the target is true or false, and otherwise a fitted regressor."""
    try:
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.exceptions import ConvergenceWarning
    except ImportError:
        raise DqHbError("this needs the learn extra: pip install 'dq-hb[learn]'") from None
    family = _FAMILIES[name]
    classifies = target.dtype == bool
    module = import_module(f"sklearn.{family.module}")
    estimator = getattr(module, family.classifier if classifies else family.regressor)()
    seeding = {"random_state": seed} if "random_state" in estimator.get_params() else {}
    try:
        estimator.set_params(**(family.defaults | seeding | dict(parameters)))
        if name == "svm" and classifies:  # an SVM gives no probabilities by itself
            estimator = CalibratedClassifierCV(estimator, cv=3, ensemble=False)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return estimator.fit(inputs, target, sample_weight=weights / weights.mean())
    except ValueError as error:
        raise DefinitionError(f"{name} cannot be fitted: {error}") from None
