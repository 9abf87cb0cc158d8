"""The limits that some linear atoms put on one field, given the values of the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dq_hb.logic.atoms import Linear, Matrix, excess
from dq_hb.stats import Floats

# How far inside a strict inequality its limit is put, as a share of the limit or of the least size.
_INSIDE = 1e-9
_LEAST_SIZE = 1e-3
# It is at least so many times as far inside as rounding reaches.
_PAST_ROUNDING = 10


def just_inside(edges: Floats, rounding: Floats | float) -> Floats:
    """How far from some edges a value must be, to meet a strict inequality beyond doubt."""
    share = np.maximum(_INSIDE, _PAST_ROUNDING * rounding)
    margins: Floats = share * np.clip(np.abs(edges), _LEAST_SIZE, np.finfo(float).max)
    return margins


@dataclass(frozen=True, eq=False)
class Edges:
    """Some atoms that all have one field in them, solved for that field.

    Attributes:
        slopes: A column of the field's coefficients.
        others: The atoms' other fields.
        coefficients: The coefficients of those.
    """

    matrix: Matrix
    slopes: Floats
    others: list[int]
    coefficients: Floats

    @classmethod
    def of(cls, atoms: Sequence[Linear], field: int) -> Self:
        matrix = Matrix.of(atoms)
        is_field = np.equal(matrix.used, field)
        return cls(
            matrix=matrix,
            slopes=matrix.coefficients[:, is_field],
            others=[other for other in matrix.used if other != field],
            coefficients=matrix.coefficients[:, ~is_field],
        )

    def interval(self, records: Floats) -> Floats:
        """The least and the greatest value, a row each. A missing value of another counts as 0."""
        matrix, slopes = self.matrix, self.slopes
        limits = np.empty((2, records.shape[1]))
        lower, upper = limits
        if not slopes.size:
            lower.fill(-np.inf)
            upper.fill(np.inf)
            return limits
        values = records[self.others]
        values[~np.isfinite(values)] = 0
        with np.errstate(over="ignore"):
            # Subtracting from 0 never gives -0.0, as negating would.
            edges = (
                0 - excess(self.coefficients, matrix.constants, values, matrix.rounding) / slopes
            )
        if matrix.strict.any():
            margins = just_inside(edges, matrix.rounding)
            edges -= np.where(matrix.strict, np.sign(slopes) * margins, 0)
        edges.max(axis=0, initial=-np.inf, where=(slopes < 0) | matrix.equal, out=lower)
        edges.min(axis=0, initial=np.inf, where=(slopes > 0) | matrix.equal, out=upper)
        limits[:, (lower == np.inf) | (upper == -np.inf)] = np.nan  # no float will do
        return limits
