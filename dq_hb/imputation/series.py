"""Imputers for long series, such as prices."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from dq_hb.edits.learned import estimators
from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats, Mask

# Every period keeps this much weight, so that a kernel fit far from all of them is still defined.
_LEAST_KERNEL_WEIGHT = 1e-6
# A network is not trained on fewer returns.
_LEAST_EXAMPLES = 30
# Anything smaller counts as zero in a fit, and is never divided by.
_TINY = 1e-12


class Series(Imputer):
    """The unit's last value, times a return that is predicted from the unit's own past returns.

    A return is the change in the logarithm from one period to the next, so values must be positive.

    Attributes:
        on: Covariates, such as an index, whose returns in the same period are terms.
        order: How many of the column's own earlier returns are terms.
        vector: Whether those of all the imputed columns are, as in a vector autoregression.
        window: How many earlier periods to fit to.
        model: "linear"; "kernel", a local linear fit; or "mlp", one network for all units.
    """

    kind: ClassVar[str] = "series"

    on: Several[str] = EMPTY
    order: int = Field(default=0, ge=0, le=50)
    vector: bool = False
    window: int = Field(default=100, ge=3, le=1000)
    model: Literal["linear", "kernel", "mlp"] = "linear"

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(range(1, self.window + self.order + 2))

    @property
    def reads(self) -> tuple[str, ...]:
        return self.on

    def impute(self, sheet: Worksheet) -> None:
        places = self.targets(sheet)
        names = [sheet.columns[place] for place in places]
        depth = max(sheet.panel.earlier(self.lags), default=0)
        # The periods that have all of their terms: the current one, and those to fit to.
        span = depth - self.order
        rows = np.flatnonzero(sheet.holes[places].any(axis=0))
        if span < 2 or not rows.size:
            return
        logs = {name: np.log(sheet.history(name, depth)[:, rows]) for name in {*names, *self.on}}
        returns = {name: _returns(series) for name, series in logs.items()}
        for place, name in zip(places, names, strict=True):
            terms = [np.ones((span, rows.size))]
            terms += [returns[covariate][:span] for covariate in self.on if covariate != name]
            lagged_columns = names if self.vector else [name]
            for lagged in lagged_columns:
                terms += [returns[lagged][lag : lag + span] for lag in range(1, self.order + 1)]
            predicted = self._predict(np.transpose(terms), returns[name][:span].T, sheet.rng)
            sheet.fill(place, rows, np.exp(logs[name][1] + predicted))

    def _predict(self, terms: Floats, returns: Floats, rng: np.random.Generator) -> Floats:
        """Each unit's return at lag 0, from `terms[unit, lag, term]` and `returns[unit, lag]`."""
        now = terms[:, 0]
        usable = ~np.isnan(terms[:, 1:].sum(axis=2) + returns[:, 1:])
        past = np.where(usable[..., None], terms[:, 1:], 0)
        past_returns = np.where(usable, returns[:, 1:], 0)
        if self.model == "mlp":
            return _by_network(now, past[usable], past_returns[usable], rng)
        weights = usable.astype(float)
        if self.model == "kernel":
            weights *= _kernel_weights(now, past, usable)
        predicted = _by_least_squares(now, past, past_returns, weights)
        return np.where(usable.sum(axis=1) > terms.shape[2], predicted, np.nan)


def _returns(logs: Floats) -> Floats:
    """The returns by `[lag, unit]`, from the logarithms by the same."""
    returns = -np.diff(logs, axis=0)
    return np.where(np.isfinite(returns), returns, np.nan)


def _kernel_weights(now: Floats, past: Floats, usable: Mask) -> Floats:
    """Gaussian weights for the periods whose terms were like today's, with Scott's bandwidth."""
    periods = usable.sum(axis=1, keepdims=True)
    dimensions = past.shape[2] - 1  # the intercept is none
    bandwidths = np.sqrt((past**2).sum(axis=1) / periods) * periods ** (-1 / (dimensions + 4))
    squares = np.nan_to_num(((past - now[:, None]) / bandwidths[:, None]) ** 2)
    weights: Floats = np.exp(-squares.sum(axis=2) / 2) + _LEAST_KERNEL_WEIGHT
    return weights


def _by_least_squares(now: Floats, past: Floats, returns: Floats, weights: Floats) -> Floats:
    """A weighted fit for each unit. In the subscripts, u is a unit, t a period, i and j terms."""
    products = np.einsum("ut,uti,utj->uij", weights, past, past)
    moments = np.einsum("ut,uti,ut->ui", weights, past, returns)
    inverses = np.linalg.pinv(products, _TINY, hermitian=True)
    predicted: Floats = np.einsum("ui,uij,uj->u", now, inverses, moments)
    return predicted


def _by_network(now: Floats, past: Floats, returns: Floats, rng: np.random.Generator) -> Floats:
    """One fit for all units, whose periods are pooled in `past` and `returns`."""
    if returns.size < _LEAST_EXAMPLES:
        return np.full(len(now), np.nan)
    sample = rng.permutation(returns.size)[: estimators.most_rows("mlp")]
    term_scales = np.sqrt((past**2).mean(axis=0)) + _TINY
    spread = returns.std() + _TINY
    seed = int(rng.integers(2**31))
    model = estimators.fitted(
        "mlp", {}, seed, past[sample] / term_scales, returns[sample] / spread, np.ones(sample.size)
    )
    predicted = spread * model.predict(np.nan_to_num(now / term_scales))
    return np.where(np.isnan(now).any(axis=1), np.nan, predicted)
