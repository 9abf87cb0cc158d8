"""What one expectation asks of a validation."""

from dataclasses import dataclass
from typing import Any

from dq_hb.engine.binding import DEFAULT_NAME, is_bound
from dq_hb.engine.check import Check
from dq_hb.engine.edit import Edit
from dq_hb.engine.suite import Suite

# The `prior` that stands for the earlier batches of the asset that is being validated.
EARLIER_BATCHES = "earlier_batches"


@dataclass(frozen=True)
class Request:
    """An edit, and the data that it is to run on.

    Attributes:
        prior: The name of its earlier periods.
        key: The columns that identify a unit.
        index_columns: The columns by which GX lists unexpected rows.
        condition: The row condition, as GX's execution engines take it.
        check: The edit and its condition as dq_hb's engine runs them, on earlier batches.
    """

    prior: str
    key: tuple[str, ...]
    index_columns: tuple[str, ...]
    condition: dict[str, Any]
    check: Check

    @property
    def edit(self) -> Edit:
        return self.check.edit

    @property
    def scope(self) -> str:
        """The same text for all requests that are limited to the same rows."""
        return repr(self.condition)

    @property
    def columns(self) -> list[str]:
        """The columns that the batch must have."""
        edit = self.edit
        return [
            *self.key,
            *self.index_columns,
            *edit.number_columns,
            *edit.label_columns,
            *edit.subjects,
        ]

    @property
    def judging_columns(self) -> list[str]:
        """The columns by which the engine looks for passing errors in the asset's batches."""
        return Suite([self.check]).columns if self.reads_asset else []

    @property
    def earlier_columns(self) -> list[str]:
        """The columns that it may read from earlier periods. Any number can prove to be sparse."""
        edit = self.edit
        numbers = [*edit.earlier_columns, *edit.number_columns]
        return [*self.key, *numbers, *edit.earlier_labels, *edit.helped_by, *self.judging_columns]

    @property
    def reads_asset(self) -> bool:
        """Whether its earlier periods are the earlier batches of the asset that is validated."""
        if is_bound(self.prior):
            return False
        if self.prior == DEFAULT_NAME:
            return bool(self.edit.lags)
        return self.prior == EARLIER_BATCHES
