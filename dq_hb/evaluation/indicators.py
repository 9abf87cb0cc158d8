"""EUREDIT's indicators for one variable, numbered as in Barcaroli's account of the project.

Values that are not numbers are categories. They are nominal, unless `order` lists them in order.
An indicator whose denominator is zero is NaN.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dq_hb.errors import DataError
from dq_hb.stats import Floats, Ints, Mask

Order = Sequence[Any] | None


def detection(
    true: ArrayLike,
    reported: ArrayLike,
    flagged: ArrayLike,
    weights: ArrayLike | None = None,
    order: Order = None,
) -> dict[str, float]:
    """Indicators 1 to 9, over the cells that have both a true and a reported value."""
    truth, given, w, known = _aligned(true, reported, weights, flagged)
    accepted = ~np.asarray(flagged, bool)[known]
    wrong = truth != given
    missed, false_alarms = (wrong & accepted).sum(), (~wrong & ~accepted).sum()
    counts = {
        "alpha": _over(missed, wrong.sum()),
        "beta": _over(false_alarms, (~wrong).sum()),
        "delta": _over(missed + false_alarms, wrong.size),
    }
    if order is None and truth.dtype.kind == "f":
        return counts | _influence(truth, given, accepted, w)
    distance = _distance(*_codes(truth, given, order), ordinal=order is not None)
    return counts | {"DCAT": _over(w @ (distance * accepted), w.size)}


def _influence(true: Floats, reported: Floats, accepted: Mask, w: Floats) -> dict[str, float]:
    left = np.where(accepted, reported - true, 0)
    total, bias, n = w @ true, w @ left, w.size
    with np.errstate(all="ignore"):
        without_each = (bias - w * left) * w.sum() / (w.sum() - w)
    variance = _over((n - 1) * ((without_each - bias) ** 2).sum(), n * (n > 1))
    quartiles = np.ptp(np.quantile(true, [0.25, 0.75])) if n else 0
    kept, kept_w = reported[accepted], w[accepted]
    moments = {
        f"AREm{k}": abs(_over(_mean(kept**k, kept_w), _mean(true**k, w)) - 1) for k in (1, 2)
    }
    return {
        "RAE": _over(bias, total),
        "RRASE": _over(np.sqrt(w @ left**2), total),
        "RER": _over(np.ptp(left[left != 0]), quartiles) if left.any() else 0.0,
        "variance": variance,
        "t": _over(bias, np.sqrt(variance)),
        **moments,
    }


def imputation(
    true: ArrayLike, imputed: ArrayLike, weights: ArrayLike | None = None, order: Order = None
) -> dict[str, float]:
    """Indicators 10 to 18. Give only the cells that were imputed."""
    truth, given, w, _ = _aligned(true, imputed, weights)
    if order is None and truth.dtype.kind == "f":
        return _closeness(truth, given, w) | _distribution(truth, given, w)
    return _agreement(*_codes(truth, given, order), ordinal=order is not None)


def _closeness(true: Floats, imputed: Floats, w: Floats) -> dict[str, float]:
    from scipy.special import stdtr

    n, squares = w.size, w @ imputed**2
    slope = _over(w @ (imputed * true), squares)
    mse = _over(w @ (true - slope * imputed) ** 2, max(n - 1, 0))
    t = _over(slope - 1, np.sqrt(_over(mse, squares)))
    x, y = imputed - _mean(imputed, w), true - _mean(true, w)
    return {
        "slope": slope,
        "slope_p": float(2 * stdtr(n - 1, -abs(t))),
        "MSE": mse,
        "R2": 1 - _over(mse * (n - 1), w @ true**2),
        "r": _over(w @ (x * y), np.sqrt((w @ x**2) * (w @ y**2))),
        "dL1": _mean(np.abs(imputed - true), w),
        "dL2": _mean((imputed - true) ** 2, w) ** 0.5,
    }


def _distribution(true: Floats, imputed: Floats, w: Floats) -> dict[str, float]:
    points, place = np.unique(np.concatenate([true, imputed]), return_inverse=True)
    steps = np.bincount(place, np.concatenate([w, -w]), points.size) / (w.sum() or 1)
    gaps = np.abs(steps.cumsum() - steps)  # between the shares that lie strictly below each point
    widths = np.diff(points, prepend=np.floor(points[:1]))
    return {
        "KS": float(gaps.max()) if w.size else np.nan,
        **{f"KS{a}": _over(widths @ gaps**a, widths.sum()) for a in (1, 2)},
        **{f"m{k}": abs(_mean(true**k - imputed**k, w)) for k in (1, 2)},
    }


def _agreement(true: Ints, imputed: Ints, *, ordinal: bool) -> dict[str, float]:
    from scipy.special import chdtrc

    n, size = true.size, max(true.max(initial=0), imputed.max(initial=0)) + 1
    wrong = _over((true != imputed).sum(), n)
    cross = np.bincount(imputed * size + true, minlength=size**2).reshape(size, size)
    surplus = (cross.sum(axis=1) - cross.sum(axis=0))[:-1]
    matrix = (np.diag(cross.sum(axis=1) + cross.sum(axis=0)) - cross - cross.T)[:-1, :-1]
    wald, df = surplus @ np.linalg.pinv(matrix) @ surplus, np.linalg.matrix_rank(matrix)
    return {
        "D": wrong,
        "epsilon": float(np.maximum(0, wrong - 2 * np.sqrt(_over(wrong * (1 - wrong), n)))),
        "Dgen": _over(_distance(true, imputed, ordinal=ordinal).sum(), n),
        "W": float(wald),
        "W_df": float(df),
        "W_p": float(chdtrc(df, wald)) if df else 1.0,
    }


def _aligned(
    true: ArrayLike, other: ArrayLike, weights: ArrayLike | None, *more: ArrayLike
) -> tuple[NDArray[Any], NDArray[Any], Floats, Mask]:
    """The cells in which both values are known, their weights, and which cells those are."""
    sides = [pd.Series(np.asarray(own)).infer_objects() for own in (true, other)]
    w = np.ones(len(sides[0])) if weights is None else np.asarray(weights, float)
    if len(sizes := {np.size(own) for own in (*sides, w, *more)}) > 1:
        raise DataError(f"the values, flags and weights differ in length: {sorted(sizes)}")
    known = (sides[0].notna() & sides[1].notna()).to_numpy()
    if not (np.isfinite(w[known]) & (w[known] >= 0)).all():
        raise DataError("each known value needs a weight of zero or more")
    kept = [own[known].infer_objects() for own in sides]
    kind = float if all(own.dtype.kind in "iuf" for own in kept) else object
    return kept[0].to_numpy(kind), kept[1].to_numpy(kind), w[known], known


def _codes(true: NDArray[Any], other: NDArray[Any], order: Order) -> tuple[Ints, Ints]:
    both = np.concatenate([true, other])
    codes = pd.factorize(both)[0] if order is None else pd.Index(order).get_indexer(pd.Index(both))
    if (codes < 0).any():
        raise DataError(f"order lacks the category {both[codes < 0][0]!r}")
    return codes[: true.size], codes[true.size :]


def _distance(true: Ints, other: Ints, *, ordinal: bool) -> Floats:
    return np.asarray(np.abs(true - other) if ordinal else true != other, float)


def _mean(values: Floats, w: Floats) -> float:
    return _over(w @ values, w.sum())


def _over(numerator: Any, denominator: Any) -> float:
    return float(numerator) / float(denominator) if denominator else np.nan
