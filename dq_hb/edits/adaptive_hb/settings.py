"""Adaptive HB's parameters, and the columns and periods that they make it read."""

from typing import Any, Literal

from pydantic import Field

from dq_hb.engine.edit import ColumnEdit
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.parameters import Exponent, Width

_LEAST_DEFAULT_WINDOW = 12


class AdaptiveSettings(ColumnEdit):
    """The parameters of `AdaptiveHB`, which describes each of them."""

    related: Several[str] = EMPTY
    by: Several[str] = EMPTY
    season: int | None = Field(default=None, ge=2, le=366)
    window: int | None = Field(default=None, ge=1, le=1000)
    u: Exponent = 0.8
    c: Width = 4
    weight: str | None = None
    min_units: int = Field(default=10, ge=1)
    zeros: Literal["flag", "large"] = "flag"
    plain_c: Width | None = None
    tolerance: float = Field(default=0, ge=0, le=1)

    def model_post_init(self, context: Any, /) -> None:
        if self.column in self.related or len(set(self.related)) < len(self.related):
            raise ValueError("related must name other columns, each once")

    @property
    def number_columns(self) -> tuple[str, ...]:
        columns = (self.column, *self.related)
        return (*columns, self.weight) if self.weight else columns

    @property
    def earlier_columns(self) -> tuple[str, ...]:
        return (self.column, *self.related)

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.by

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(range(1, self._periods_to_read + 1))

    @property
    def _periods_to_read(self) -> int:
        if self.window:
            return self.window
        if self.season:
            # The step into this season two years ago starts one period before that.
            return max(_LEAST_DEFAULT_WINDOW, 2 * self.season + 1)
        return _LEAST_DEFAULT_WINDOW
