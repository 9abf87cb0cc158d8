"""GX's row conditions, in the form that GX saves them, evaluated without GX."""

import operator
from functools import reduce
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import model_validator

from dq_hb.data.table import Table
from dq_hb.engine.comparable import with_column, with_parameters
from dq_hb.engine.model import Model
from dq_hb.errors import located
from dq_hb.stats import Mask

_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ORDERINGS = ("<", "<=", ">", ">=")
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
    """Which units a check applies to. A missing value satisfies only `!=` and `NOT_IN`.

    A parameter is read in its column's type, and one that cannot be is an error.
    """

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
        if any(isinstance(value, list | tuple | set | dict) for value in self._values):
            raise ValueError("a parameter is a number, text, a date, true or false")

    @property
    def _values(self) -> list[object]:
        values = self.parameter if isinstance(self.parameter, list) else [self.parameter]
        return [value for value in values if value is not None]

    @property
    def columns(self) -> tuple[str, ...]:
        names = tuple(column.name for column in (self.column, self.other_column) if column)
        return names + tuple(name for part in self.conditions for name in part.columns)

    def holds(self, table: Table) -> Mask:
        """Which rows of a table meet the condition."""
        if not self.column:
            join = np.logical_and if self.type == "and" else np.logical_or
            return reduce(join, (part.holds(table) for part in self.conditions))
        left = table.labels([self.column.name]).to_series()
        if not self.operator:
            return (left.is_null() == self.is_null).to_numpy()
        with located("row_condition"):
            if self.other_column:
                right = table.labels([self.other_column.name]).to_series()
                return _against_column(left, self.operator, right)
            return _against_values(left, self.operator, self._values)


def _against_values(column: pl.Series, sign: str, values: list[object]) -> Mask:
    held = np.zeros(len(column), bool)
    # An empty column's type is an accident, and says nothing about the parameter.
    if column.count():
        ordered = sign in _ORDERINGS
        for left, right in with_parameters(column, values, ordered=ordered):
            matches = _COMPARE[sign](left, right) if ordered else left.is_in(right.implode())
            held |= matches.fill_null(False).to_numpy()
    return ~held if sign in ("!=", "NOT_IN") else held


def _against_column(column: pl.Series, sign: str, other: pl.Series) -> Mask:
    present = column.is_not_null() & other.is_not_null()
    if not present.any():
        return present.to_numpy()
    left, right = with_column(column, other, ordered=sign in _ORDERINGS)
    held: pl.Series = _COMPARE[sign](left, right)
    return (held.fill_null(sign == "!=") & present).to_numpy()
