"""The scikit-learn estimators that edits and imputers learn with. None is ever saved or loaded."""

import warnings
from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal

import numpy as np

from dq_hb.errors import DefinitionError, DqHbError
from dq_hb.stats import Floats

Estimator = Literal["mlp", "svm", "linear", "trees"]
_NETWORK = {"hidden_layer_sizes": (32, 16), "early_stopping": True, "learning_rate_init": 0.01}
# Each one's module, its regressor and its classifier, and our settings.
_ESTIMATORS: dict[str, tuple[str, str, str, dict[str, Any]]] = {
    "mlp": ("neural_network", "MLPRegressor", "MLPClassifier", _NETWORK),
    "svm": ("svm", "SVR", "SVC", {}),
    "linear": ("linear_model", "Ridge", "LogisticRegression", {"max_iter": 1000}),
    "trees": (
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
    name: Estimator, settings: Mapping[str, Any], seed: int, x: Floats, y: np.ndarray, w: Floats
) -> Any:
    """A classifier if `y` is true or false, and otherwise a regressor."""
    module, regressor, classifier, ours = _ESTIMATORS[name]
    try:
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.exceptions import ConvergenceWarning
    except ImportError:
        raise DqHbError("this needs the learn extra: pip install 'dq-hb[learn]'") from None
    estimator = getattr(
        import_module(f"sklearn.{module}"), classifier if y.dtype == bool else regressor
    )()
    seeded = {"random_state": seed} if "random_state" in estimator.get_params() else {}
    try:
        estimator.set_params(**ours | seeded | dict(settings))
        if name == "svm" and y.dtype == bool:
            estimator = CalibratedClassifierCV(estimator, cv=3, ensemble=False)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return estimator.fit(x, y, sample_weight=w / w.mean())
    except ValueError as error:
        raise DefinitionError(f"{name} cannot be fitted: {error}") from None
