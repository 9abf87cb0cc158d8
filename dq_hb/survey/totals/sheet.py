"""The rows that count in one period's totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import Table, as_text
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.publishing import for_publication
from dq_hb.survey.definition import Survey


@dataclass(frozen=True, eq=False)
class Sheet:
    """A period's units, followed by its adjustments. Excluded rows are not in it.

    Attributes:
        survey: The definition.
        table: The rows, with their marks.
        units: How many of the rows are units.
    """

    survey: Survey
    table: Table
    units: int

    @classmethod
    def of(
        cls, archive: Archive, version: Version, units: pl.DataFrame, *others: pl.DataFrame
    ) -> Self:
        """Some units, with the adjustments among a version's other rows and any more `others`."""
        if stored := version.part("others"):
            others = (*others, archive.table(stored))
        rows = units
        for table in others:
            # The definition may have named more adjustments since they were stored.
            adjustments = provenance.adjustments(archive.survey.set_apart(table)[1])
            if len(adjustments):
                rows = for_publication(rows, adjustments, {})
        return cls(archive.survey, Table(rows, version.period), len(units))

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def is_adjustment(self) -> Mask:
        return np.arange(len(self)) >= self.units

    @property
    def is_weighted(self) -> bool:
        """Whether it has the weights that the survey asks for, if any."""
        return not self.survey.weight or self.table.has_numbers(self.survey.weight)

    def has_total(self, column: str) -> bool:
        return self.is_weighted and self.table.has_numbers(column)

    @cached_property
    def weights(self) -> Floats:
        """A row without a weight stands for itself, as it does in selective editing."""
        if not self.survey.weight:
            return np.ones(len(self))
        weights = self.table.numbers(self.survey.weight)
        return np.where(np.isnan(weights), 1, weights)

    def values(self, column: str) -> Floats:
        """Each row's number, or NaN."""
        return self.table.numbers(column)

    def weighted(self, values: Floats) -> Floats:
        """What each row adds to a total of some values. A blank adds nothing."""
        amounts = np.where(np.isnan(values), 0, values)
        return amounts * self.weights if self.survey.weight else amounts

    def amounts(self, column: str) -> Floats:
        """What each row adds to a column's total."""
        return self.weighted(self.values(column))

    def has_labels(self, names: Sequence[str]) -> bool:
        return all(self.table.has(name) for name in names)

    def labels(self, names: Sequence[str]) -> pl.DataFrame:
        """Some columns as text, which is how they are compared between periods."""
        return as_labels(self.table.labels(names))


def as_labels(columns: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([as_text(column) for column in columns])


def taken(values: Floats, rows: Ints) -> Floats:
    """The values in some rows, with NaN for the row -1."""
    return np.append(values, np.nan)[rows]


def marked(marks: Mask, rows: Ints) -> Mask:
    """The marks of some rows, with false for the row -1."""
    return np.append(marks, False)[rows]
