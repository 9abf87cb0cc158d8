"""The limits that some linear atoms put on one field, given the values of the others."""

from collections.abc import Sequence

import numpy as np

from dq_hb.logic.atoms import Linear, Matrix, excess
from dq_hb.stats import Floats

# How far inside a strict inequality its limit is put, as a share.
_INSIDE = 1e-9


class Edges:
    """Every one of the atoms has the field in it."""

    def __init__(self, atoms: Sequence[Linear], field: int) -> None:
        self._matrix = matrix = Matrix(atoms)
        self._others = [other for other in matrix.used if other != field]
        is_field = np.equal(matrix.used, field)
        self._coefficients = matrix.coefficients[:, ~is_field]
        self._slopes = matrix.coefficients[:, is_field]

    def interval(self, records: Floats) -> Floats:
        """The least and the greatest value, a row each. A missing value of another counts as 0."""
        limits, matrix, slopes = np.empty((2, records.shape[1])), self._matrix, self._slopes
        if not slopes.size:
            limits[0], limits[1] = -np.inf, np.inf
            return limits
        values = records[self._others]
        values[~np.isfinite(values)] = 0
        with np.errstate(over="ignore"):
            edges = 0 - excess(self._coefficients, matrix.constants, values) / slopes
        if matrix.strict.any():
            margins = _INSIDE * np.clip(np.abs(edges), 1e-3, np.finfo(float).max)
            edges -= matrix.strict * np.sign(slopes) * margins
        edges.max(axis=0, initial=-np.inf, where=(slopes < 0) | matrix.equal, out=limits[0])
        edges.min(axis=0, initial=np.inf, where=(slopes > 0) | matrix.equal, out=limits[1])
        limits[:, (limits[0] == np.inf) | (limits[1] == -np.inf)] = np.nan  # no float will do
        return limits
