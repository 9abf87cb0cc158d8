"""Fit a column as a sum of a few others, in spite of gross errors.

This is least squares, reweighted again and again. Records that fit badly lose their weight, and so
do columns with small coefficients.
"""

import numpy as np

from dq_hb.stats import Floats, Ints

# The first rounds look for an exact fit. The later ones charge so much for a term, per record, that
# only the shortest is left of several sums that differ by rounding.
_FITTING_ROUNDS = 8
_SHORTENING_ROUNDS = 10
_TERM_COST = 0.3
# A column with a smaller coefficient is dropped.
_NEGLIGIBLE = 0.02
# A value is suspect at so many times its usual share of the total.
_FAR_TOO_LARGE = 3
# No closer fit, as a share of a record's terms, earns more weight. It keeps the equations solvable.
_CLOSEST_FIT = 1e-5


def fit_sum(total: Floats, columns: Floats, *, blank_is_zero: bool) -> Ints:
    """The whole multiple of each column that comes nearest to making up a total.

    It is only a candidate, which the caller must try on the records.

    Args:
        total: A value for each record, none of which is zero or blank.
        columns: A row for each column, with NaN for a blank.
        blank_is_zero: If not, a record counts for little where a term is blank.
    """
    values = np.nan_to_num(columns)
    sizes = np.abs(values)
    usual = _usual_shares(sizes / np.abs(total))
    doubts = np.zeros(sizes.shape) if blank_is_zero else np.isnan(columns) * usual * np.abs(total)
    # A value that is far too large would pin its column's coefficient, so its record counts as
    # one of the size that the value implies.
    implied_sizes = sizes / (usual * _FAR_TOO_LARGE)
    kept = np.arange(len(columns))
    # Of two columns that would do equally well, the earlier wins.
    coefficients = np.linspace(1, 0.7, kept.size)
    variances = (np.abs(total) + implied_sizes.max(axis=0)) ** 2 / total.size
    for cost in [1.0] * _FITTING_ROUNDS + [_TERM_COST * total.size] * _SHORTENING_ROUNDS:
        coefficients = _ridge(total, values, variances * cost, np.minimum(np.abs(coefficients), 1))
        gaps = total - coefficients @ values
        scales = np.abs(total) + np.abs(coefficients) @ sizes + implied_sizes.max(axis=0)
        usual_gap = max(float(np.quantile(np.abs(gaps) / scales, 0.4)), _CLOSEST_FIT)
        variances = gaps**2 + (usual_gap * scales) ** 2 + (np.abs(coefficients) @ doubts) ** 2
        matters = np.abs(coefficients) > _NEGLIGIBLE
        kept, coefficients = kept[matters], coefficients[matters]
        values, sizes, doubts = values[matters], sizes[matters], doubts[matters]
        implied_sizes = implied_sizes[matters]
        if not kept.size:
            break
    multiples = np.zeros(len(columns), np.int64)
    multiples[kept] = np.rint(np.clip(coefficients, -2, 2))
    return multiples


def _usual_shares(shares: Floats) -> Floats:
    """The geometric mean of each row, without its zeros, as a column."""
    counts = np.maximum(np.count_nonzero(shares, axis=1), 1)
    means: Floats = np.exp(np.log(np.where(shares > 0, shares, 1)).sum(axis=1) / counts)
    return means[:, None]


def _ridge(total: Floats, values: Floats, variances: Floats, likely_sizes: Floats) -> Floats:
    """Weighted least squares, with each coefficient held back to about its likely size."""
    weights = variances**-0.5
    design = values * weights * likely_sizes[:, None]
    normal = design @ design.T
    # The relative part is for columns that are so large that adding 1 would change nothing.
    np.fill_diagonal(normal, normal.diagonal() * (1 + 1e-13) + 1)
    coefficients: Floats = likely_sizes * np.linalg.solve(normal, design @ (total * weights))
    return coefficients
