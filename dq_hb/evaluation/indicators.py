"""EUREDIT's indicators for one variable, numbered as in Barcaroli's account of the project.

Values that are not numbers are categories. They are nominal, unless `order` lists them in order.
An indicator whose denominator is zero is NaN.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dq_hb.errors import DataError
from dq_hb.stats import Floats, Ints, Mask

Order = Sequence[Any] | None


class _Pairs(NamedTuple):
    """The cells that have both a true value and a given one, which was reported or imputed."""

    true: NDArray[Any]
    given: NDArray[Any]
    weights: Floats
    known: Mask  # which of all the cells these are

    @property
    def are_numbers(self) -> bool:
        return self.true.dtype.kind == "f"


def detection(
    true: ArrayLike,
    reported: ArrayLike,
    flagged: ArrayLike,
    weights: ArrayLike | None = None,
    order: Order = None,
) -> dict[str, float]:
    """Indicators 1 to 9, on how well errors were found. Cells that lack a value are left out.

    Args:
        true: Each cell's true value.
        reported: Each cell's reported value.
        flagged: Whether each cell was flagged.
        weights: Each cell's sampling weight.
        order: The categories in order, if they are ordinal.

    Returns:
        The shares of errors missed (`alpha`), of right values flagged (`beta`) and of all cells
        misjudged (`delta`). The errors that are left are measured by `RAE`, `RRASE`, `RER`,
        `variance`, `t`, `AREm1` and `AREm2` for numbers, and by `DCAT` for categories.

    Examples:
        >>> from dq_hb.evaluation import indicators
        >>> true, reported = [10, 20, 30, 40], [10, 200, 35, 40]
        >>> figures = indicators.detection(true, reported, [False, True, False, False])
        >>> figures["alpha"], figures["beta"], figures["RAE"]
        (0.5, 0.0, 0.05)
    """
    pairs = _paired(true, reported, weights, flagged)
    accepted = ~np.asarray(flagged, bool)[pairs.known]
    wrong = pairs.true != pairs.given
    missed = (wrong & accepted).sum()
    false_alarms = (~wrong & ~accepted).sum()
    rates = {
        "alpha": _ratio(missed, wrong.sum()),
        "beta": _ratio(false_alarms, (~wrong).sum()),
        "delta": _ratio(missed + false_alarms, wrong.size),
    }
    if order is None and pairs.are_numbers:
        return rates | _influence(pairs.true, pairs.given, accepted, pairs.weights)
    distances = _distances(*_category_codes(pairs, order), ordinal=order is not None)
    return rates | {"DCAT": _ratio(pairs.weights @ np.where(accepted, distances, 0), wrong.size)}


def _influence(true: Floats, reported: Floats, accepted: Mask, weights: Floats) -> dict[str, float]:
    """Indicators 4 to 9: what the errors that were accepted do to the estimates."""
    left = np.where(accepted, reported - true, 0)
    total = weights @ true
    bias = weights @ left
    variance = _jackknife_variance(left, weights)
    relative_range = 0.0
    if left.any():
        interquartile_range = np.ptp(np.quantile(true, [0.25, 0.75]))
        relative_range = _ratio(np.ptp(left[left != 0]), interquartile_range)
    figures = {
        "RAE": _ratio(bias, total),
        "RRASE": _ratio(np.sqrt(weights @ left**2), total),
        "RER": relative_range,
        "variance": variance,
        "t": _ratio(bias, np.sqrt(variance)),
    }
    for power in (1, 2):
        accepted_moment = _mean(reported[accepted] ** power, weights[accepted])
        figures[f"AREm{power}"] = abs(_ratio(accepted_moment, _mean(true**power, weights)) - 1)
    return figures


def _jackknife_variance(values: Floats, weights: Floats) -> float:
    """The variance of a weighted total, from leaving out each unit in turn."""
    units = weights.size
    if units < 2:
        return np.nan
    total = weights @ values
    with np.errstate(all="ignore"):
        without_each = (total - weights * values) * weights.sum() / (weights.sum() - weights)
    return _ratio((units - 1) * ((without_each - total) ** 2).sum(), units)


def imputation(
    true: ArrayLike, imputed: ArrayLike, weights: ArrayLike | None = None, order: Order = None
) -> dict[str, float]:
    """Indicators 10 to 18, on how well values were imputed. Give only the cells that were.

    Args:
        true: Each cell's true value.
        imputed: Each cell's imputed value.
        weights: Each cell's sampling weight. The indicators for categories are unweighted.
        order: The categories in order, if they are ordinal.

    Returns:
        For numbers, how close the values are (`slope`, `slope_p`, `MSE`, `R2`, `r`, `dL1`, `dL2`)
        and how well their distribution is kept (`KS`, `KS1`, `KS2`, `m1`, `m2`). For categories,
        the same by `D`, `epsilon` and `Dgen`, and by `W`, `W_df` and `W_p`.

    Examples:
        >>> from dq_hb.evaluation import indicators
        >>> indicators.imputation([10, 20], [12, 16])["dL1"]
        3.0
    """
    pairs = _paired(true, imputed, weights)
    if order is None and pairs.are_numbers:
        closeness = _closeness(pairs.true, pairs.given, pairs.weights)
        return closeness | _distribution(pairs.true, pairs.given, pairs.weights)
    true_codes, imputed_codes = _category_codes(pairs, order)
    agreement = _agreement(true_codes, imputed_codes, ordinal=order is not None)
    return agreement | _stuart_maxwell(true_codes, imputed_codes)


def _closeness(true: Floats, imputed: Floats, weights: Floats) -> dict[str, float]:
    """Indicators 13 to 15: the regression of true on imputed values, and their distance."""
    from scipy.special import stdtr

    freedom = weights.size - 1
    squares = weights @ imputed**2
    slope = _ratio(weights @ (imputed * true), squares)
    mse = _ratio(weights @ (true - slope * imputed) ** 2, max(freedom, 0))
    t_statistic = _ratio(slope - 1, np.sqrt(_ratio(mse, squares)))
    return {
        "slope": slope,
        "slope_p": float(2 * stdtr(freedom, -abs(t_statistic))),
        "MSE": mse,
        "R2": 1 - _ratio(mse * freedom, weights @ true**2),
        "r": _correlation(imputed, true, weights),
        "dL1": _mean(np.abs(imputed - true), weights),
        "dL2": _mean((imputed - true) ** 2, weights) ** 0.5,
    }


def _correlation(first: Floats, second: Floats, weights: Floats) -> float:
    first = first - _mean(first, weights)
    second = second - _mean(second, weights)
    return _ratio(weights @ (first * second), np.sqrt((weights @ first**2) * (weights @ second**2)))


def _distribution(true: Floats, imputed: Floats, weights: Floats) -> dict[str, float]:
    """Indicators 17 and 18: the gaps between the two distribution functions, and their moments."""
    points, positions = np.unique(np.concatenate([true, imputed]), return_inverse=True)
    signed_weights = np.concatenate([weights, -weights])
    steps = np.bincount(positions, signed_weights, points.size) / (weights.sum() or 1)
    gaps = np.abs(steps.cumsum() - steps)  # between the shares that lie strictly below each point
    widths = np.diff(points, prepend=np.floor(points[:1]))
    return {
        "KS": float(gaps.max()) if weights.size else np.nan,
        "KS1": _mean(gaps, widths),
        "KS2": _mean(gaps**2, widths),
        "m1": abs(_mean(true - imputed, weights)),
        "m2": abs(_mean(true**2 - imputed**2, weights)),
    }


def _agreement(true: Ints, imputed: Ints, *, ordinal: bool) -> dict[str, float]:
    """Indicators 10 to 12: how often, and how far, the imputed category is wrong."""
    share_wrong = _ratio((true != imputed).sum(), true.size)
    standard_error = np.sqrt(_ratio(share_wrong * (1 - share_wrong), true.size))
    return {
        "D": share_wrong,
        "epsilon": float(np.maximum(0, share_wrong - 2 * standard_error)),
        "Dgen": _ratio(_distances(true, imputed, ordinal=ordinal).sum(), true.size),
    }


def _stuart_maxwell(true: Ints, imputed: Ints) -> dict[str, float]:
    """Indicator 16: the test that the categories' shares are kept."""
    from scipy.special import chdtrc

    size = max(true.max(initial=0), imputed.max(initial=0)) + 1
    counts = np.bincount(imputed * size + true, minlength=size**2).reshape(size, size)
    imputed_totals = counts.sum(axis=1)
    true_totals = counts.sum(axis=0)
    # The last category is left out, as its surplus follows from the others'.
    surplus = (imputed_totals - true_totals)[:-1]
    covariance = (np.diag(imputed_totals + true_totals) - counts - counts.T)[:-1, :-1]
    wald = surplus @ np.linalg.pinv(covariance) @ surplus
    freedom = np.linalg.matrix_rank(covariance) if covariance.size else 0
    return {
        "W": float(wald),
        "W_df": float(freedom),
        "W_p": float(chdtrc(freedom, wald)) if freedom else 1.0,
    }


def _paired(
    true: ArrayLike, given: ArrayLike, weights: ArrayLike | None, flagged: ArrayLike | None = None
) -> _Pairs:
    """Check that the arrays belong together, and leave out the cells that lack either value."""
    true_cells = pd.Series(np.asarray(true)).infer_objects()
    given_cells = pd.Series(np.asarray(given)).infer_objects()
    all_weights = np.ones(true_cells.size) if weights is None else np.asarray(weights, float)
    sizes = {true_cells.size, given_cells.size, all_weights.size}
    if flagged is not None:
        sizes.add(np.size(flagged))
    if len(sizes) > 1:
        raise DataError(f"the values, flags and weights differ in length: {sorted(sizes)}")
    known = (true_cells.notna() & given_cells.notna()).to_numpy()
    known_weights = all_weights[known]
    if not (np.isfinite(known_weights) & (known_weights >= 0)).all():
        raise DataError("each known value needs a weight of zero or more")
    true_cells = true_cells[known].infer_objects()
    given_cells = given_cells[known].infer_objects()
    are_numbers = true_cells.dtype.kind in "iuf" and given_cells.dtype.kind in "iuf"
    dtype = float if are_numbers else object
    return _Pairs(true_cells.to_numpy(dtype), given_cells.to_numpy(dtype), known_weights, known)


def _category_codes(pairs: _Pairs, order: Order) -> tuple[Ints, Ints]:
    """The true and the given categories as numbers, which follow `order` if there is one."""
    both = np.concatenate([pairs.true, pairs.given])
    codes = pd.factorize(both)[0] if order is None else pd.Index(order).get_indexer(pd.Index(both))
    if (codes < 0).any():
        raise DataError(f"order lacks the category {both[codes < 0][0]!r}")
    return codes[: pairs.true.size], codes[pairs.true.size :]


def _distances(true: Ints, given: Ints, *, ordinal: bool) -> Floats:
    return np.asarray(np.abs(true - given) if ordinal else true != given, float)


def _mean(values: Floats, weights: Floats) -> float:
    return _ratio(weights @ values, weights.sum())


def _ratio(numerator: Any, denominator: Any) -> float:
    return float(numerator) / float(denominator) if denominator else np.nan
