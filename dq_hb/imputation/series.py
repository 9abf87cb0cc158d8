"""Imputers for long series, such as prices."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from dq_hb.edits.learned import estimators
from dq_hb.engine.model import EMPTY, Several
from dq_hb.imputation.imputer import Imputer
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Floats


class Series(Imputer):
    """The unit's last value, times a return that is predicted from the unit's own past returns.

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

    def impute(self, sheet: Worksheet) -> None:
        places, depth = self.targets(sheet), max(sheet.panel.earlier(self.lags), default=0)
        names, span = [sheet.columns[place] for place in places], depth - self.order
        rows = np.flatnonzero(sheet.holes[places].any(axis=0))
        if span < 2 or not rows.size:
            return
        logs = {name: np.log(sheet.history(name, depth)[:, rows]) for name in {*names, *self.on}}
        returns = {
            name: np.where(np.isfinite(own := -np.diff(series, axis=0)), own, np.nan)
            for name, series in logs.items()
        }
        for place, name in zip(places, names, strict=True):
            terms = [
                np.ones((span, rows.size)),
                *(returns[own][:span] for own in self.on if own != name),
            ]
            terms += [
                returns[own][lag:][:span]
                for own in (names if self.vector else [name])
                for lag in range(1, self.order + 1)
            ]
            predicted = self._predict(np.transpose(terms), returns[name][:span].T, sheet)
            sheet.fill(place, rows, np.exp(logs[name][1] + predicted))

    def _predict(self, x: Floats, y: Floats, sheet: Worksheet) -> Floats:
        """`x` is by unit, period and term. The first period is the one to predict."""
        now, past, y = x[:, 0], x[:, 1:], y[:, 1:]
        usable = ~np.isnan(past.sum(axis=2) + y)
        past, y = np.where(usable[..., None], past, 0), np.where(usable, y, 0)
        if self.model == "mlp":
            return self._by_network(now, past[usable], y[usable], sheet)
        w = 1.0 * usable
        if self.model == "kernel":
            counts = usable.sum(axis=1, keepdims=True)
            widths = np.sqrt((past**2).sum(axis=1) / counts) * counts ** (-1 / (x.shape[2] + 3))
            w *= (
                np.exp(
                    -np.nan_to_num(((past - now[:, None]) / widths[:, None]) ** 2).sum(axis=2) / 2
                )
                + 1e-6
            )
        cross, right = (
            np.einsum("ut,uti,utj->uij", w, past, past),
            np.einsum("ut,uti,ut->ui", w, past, y),
        )
        predicted = np.einsum("ui,uij,uj->u", now, np.linalg.pinv(cross, 1e-12, True), right)
        return np.where(usable.sum(axis=1) > x.shape[2], predicted, np.nan)

    def _by_network(self, now: Floats, past: Floats, y: Floats, sheet: Worksheet) -> Floats:
        if y.size < 30:
            return np.full(len(now), np.nan)
        chosen = sheet.rng.permutation(y.size)[: estimators.most_rows("mlp")]
        scales, spread = np.sqrt((past**2).mean(axis=0)) + 1e-12, y.std() + 1e-12
        seed = int(sheet.rng.integers(2**31))
        model = estimators.fitted(
            "mlp", {}, seed, past[chosen] / scales, y[chosen] / spread, np.ones(chosen.size)
        )
        predicted: Floats = spread * model.predict(np.nan_to_num(now / scales)) + 0 * now.sum(
            axis=1
        )
        return predicted
