"""The scale on which a detector sees the columns."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from dq_hb.stats import Floats, Ints
from dq_hb.stats.groups import median

Transform = Literal["log", "none"]
# A column with more than this share of negative values has them for real, as profit does.
_SIGNED_SHARE = 0.1
# How far below its logarithm a negative value is put, in a column that should have none.
_WRONG_SIGN_PENALTY = 20


@dataclass(frozen=True)
class Scale:
    """Logarithms, in which a zero is a gap, or else the values as they are.

    Attributes:
        size: For a column of both signs, its median absolute value, and NaN for any other. Such a
            column has asinh(value / size) in place of a logarithm.
    """

    transform: Transform
    size: Floats

    @classmethod
    def of(cls, values: Floats, transform: Transform) -> Self:
        """The scale that suits some values, which have a row per unit."""
        sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), np.nan)
        is_signed = (values < 0).sum(axis=0) > _SIGNED_SHARE * (sizes > 0).sum(axis=0)
        median_sizes = np.full(is_signed.size, np.nan)
        for column in np.flatnonzero(is_signed):
            median_sizes[column] = median(sizes[:, column])
        return cls(transform, median_sizes)

    def of_columns(self, columns: Ints | slice) -> "Scale":
        """The scale of some of the columns, which may repeat."""
        return Scale(self.transform, self.size[columns])

    def forward(self, values: Floats) -> Floats:
        """The values on this scale, with NaN for any that has no finite place on it."""
        scaled = self._logarithms(values) if self.transform == "log" else values
        return np.where(np.isfinite(scaled), scaled, np.nan)

    def _logarithms(self, values: Floats) -> Floats:
        logs: Floats = np.log(np.abs(values))
        logs[values < 0] -= _WRONG_SIGN_PENALTY
        if np.isnan(self.size).all():
            return logs
        return np.where(np.isnan(self.size), logs, np.arcsinh(values / self.size))

    def back(self, scaled: Floats) -> Floats:
        """Scaled values in the reported unit again."""
        if self.transform == "none":
            return scaled
        return np.where(np.isnan(self.size), np.exp(scaled), np.sinh(scaled) * self.size)
