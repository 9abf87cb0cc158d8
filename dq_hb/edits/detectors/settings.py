"""The fields that every detector has."""

from typing import Any, ClassVar

from pydantic import Field

from dq_hb.edits.detectors.scale import Transform
from dq_hb.engine.edit import ColumnsEdit
from dq_hb.engine.model import EMPTY, Several
from dq_hb.engine.parameters import Alpha


class DetectorSettings(ColumnsEdit):
    """What a detector reads and how strict it is, whatever its method.

    Attributes:
        columns: The columns to judge together.
        by: The columns whose values form the strata.
        weight: A column of sampling weights.
        alpha: The share of clean units that may be flagged.
        transform: "log" suits skewed amounts, and leaves zeros unjudged. "none" takes the values
            as they are.
    """

    statistics: ClassVar[tuple[str, ...]] = ()
    """The columns that the method adds to a result's tables."""

    columns: Several[str] = Field(min_length=1, max_length=100, kw_only=False)
    by: Several[str] = EMPTY
    weight: str | None = None
    alpha: Alpha = 0.01
    transform: Transform = "log"

    def model_post_init(self, context: Any, /) -> None:
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("columns must name each column once")

    @property
    def number_columns(self) -> tuple[str, ...]:
        """The judged columns and the weight."""
        return (*self.columns, self.weight) if self.weight else self.columns

    @property
    def label_columns(self) -> tuple[str, ...]:
        """The columns that form the strata."""
        return self.by
