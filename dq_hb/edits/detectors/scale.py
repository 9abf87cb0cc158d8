"""The scale on which a detector sees the columns."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from dq_hb.stats import Floats
from dq_hb.stats.groups import median

Transform = Literal["log", "none"]
# A column with more than this share of negative values has them for real, as profit does.
_SIGNED = 0.1
# How far below its logarithm a negative value is put, in a column that should have none.
_WRONG_SIGN = 20


@dataclass(frozen=True)
class Scale:
    """Logarithms, in which a zero is a gap. A signed column has asinh(value / `size`)."""

    transform: Transform
    size: Floats

    @classmethod
    def of(cls, values: Floats, transform: Transform) -> Self:
        """`values` has a row per unit."""
        sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), np.nan)
        signed = (values < 0).sum(axis=0) > _SIGNED * (sizes > 0).sum(axis=0)
        return cls(
            transform,
            np.array(
                [
                    median(own) if is_signed else np.nan
                    for own, is_signed in zip(sizes.T, signed, strict=True)
                ]
            ),
        )

    def forward(self, values: Floats) -> Floats:
        if self.transform == "log":
            logs = np.log(np.abs(values)) - _WRONG_SIGN * (values < 0)
            values = (
                logs
                if np.isnan(self.size).all()
                else np.where(np.isnan(self.size), logs, np.arcsinh(values / self.size))
            )
        return np.where(np.isfinite(values), values, np.nan)

    def back(self, scaled: Floats) -> Floats:
        if self.transform == "none":
            return scaled
        return np.where(np.isnan(self.size), np.exp(scaled), np.sinh(scaled) * self.size)
