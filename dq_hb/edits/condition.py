"""GX's row conditions, in the form that GX saves them, evaluated without GX."""

import operator
from functools import reduce
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import model_validator

from dq_hb.edits.model import Model
from dq_hb.edits.table import Table, as_text
from dq_hb.stats import Mask

_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FIELDS = {
    "comparison": {"column", "operator", "parameter"},
    "column_comparison": {"column", "operator", "other_column"},
    "nullity": {"column", "is_null"},
    "and": {"conditions"},
    "or": {"conditions"},
}


class Column(Model):
    name: str


class Condition(Model):
    """Which units a check applies to. A missing value satisfies only `!=` and `NOT_IN`."""

    type: Literal["comparison", "column_comparison", "nullity", "and", "or"]
    column: Column | None = None
    operator: Literal["==", "!=", "<", "<=", ">", ">=", "IN", "NOT_IN"] | None = None
    parameter: Any = None
    other_column: Column | None = None
    is_null: bool | None = None
    conditions: tuple["Condition", ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _not_code(cls, fields: Any) -> Any:
        if isinstance(fields, str):
            raise ValueError(
                "write the condition as GX saves it, such as {type: comparison, "
                "column: {name: state}, operator: '==', parameter: CA}"
            )
        return fields

    def model_post_init(self, context: Any, /) -> None:
        if self.settings().keys() - {"type"} != _FIELDS[self.type]:
            raise ValueError(f"type {self.type} takes {', '.join(sorted(_FIELDS[self.type]))}")
        if (self.operator in ("IN", "NOT_IN")) != isinstance(self.parameter, list):
            raise ValueError("IN and NOT_IN take a list as parameter, and no other operator does")

    @property
    def columns(self) -> tuple[str, ...]:
        own = tuple(column.name for column in (self.column, self.other_column) if column)
        return own + tuple(name for part in self.conditions for name in part.columns)

    def holds(self, table: Table) -> Mask:
        if not self.column:
            join = np.logical_and if self.type == "and" else np.logical_or
            return reduce(join, (part.holds(table) for part in self.conditions))
        ours = table.labels([self.column.name]).to_series()
        if not self.operator:
            return (ours.is_null() == self.is_null).to_numpy()
        if self.other_column:
            theirs = table.labels([self.other_column.name]).to_series()
        else:
            values = self.parameter if isinstance(self.parameter, list) else [self.parameter]
            theirs = pl.Series(values, strict=False)
        ours, theirs = self._alike(ours, theirs)
        if self.operator in _COMPARE:
            held: pl.Series = _COMPARE[self.operator](ours, theirs)
            return held.fill_null(self.operator == "!=" and not self.other_column).to_numpy()
        return (ours.is_in(theirs.implode()).fill_null(False) == (self.operator == "IN")).to_numpy()

    @staticmethod
    def _alike(ours: pl.Series, theirs: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Codes read from files are text, yet users compare them with numbers."""
        if ours.dtype.is_numeric() or theirs.dtype.is_numeric():
            return ours.cast(pl.Float64, strict=False), theirs.cast(pl.Float64, strict=False)
        return (ours, theirs) if ours.dtype == theirs.dtype else (as_text(ours), as_text(theirs))
