"""The period under review as it counts in totals, beside what was reported."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.matching import first_matches
from dq_hb.data.table import Table
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.publishing import for_publication
from dq_hb.survey.review.finalising import damage, is_current
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.entries import Action
from dq_hb.survey.totals.sheet import Sheet, as_labels, marked, taken

# In how many earlier periods an absent unit's domain is looked for.
_PERIODS_RECALLED = 3


class Figure(NamedTuple):
    """One column, for each row of a sheet.

    Attributes:
        reported: The value as it was sent, or NaN. An adjustment's is as it stands.
        corrected: The value after reviewers' corrections.
        value: The value that counts.
        imputed: Whether that was imputed.
        responded: Whether the row is a unit that sent a value.
        missing: Whether it is a unit that owes a value and sent none.
    """

    reported: Floats
    corrected: Floats
    value: Floats
    imputed: Mask
    responded: Mask
    missing: Mask


@dataclass(frozen=True, eq=False)
class Current:
    """A period's final if that is current, and else what its final would be.

    Attributes:
        review: The period.
        sheet: The rows that count. An expected unit that has no value has a blank one.
        rows: For each of those, its row in `review.units`, or -1.
        final: The final that the values come from, if they do.
    """

    review: Review
    sheet: Sheet
    rows: Ints
    final: Version | None

    @classmethod
    def of(cls, review: Review) -> Self:
        archive = review.archive
        final = archive.final(review.period)
        if final and (not is_current(final, review.inputs) or damage(archive, final)):
            final = None
        if final:
            units, rows = _units_of_final(review, final)
        else:
            imputation = review.imputation
            units = imputation.marked if imputation and imputation.methods else review.corrected
            rows = np.arange(len(units))
        sheet = Sheet.of(archive, final or review.responses, units)
        return cls(review, sheet, np.append(rows, np.full(len(sheet) - len(units), -1)), final)

    @cached_property
    def _figures(self) -> dict[str, Figure]:
        return {}

    def figure(self, column: str) -> Figure:
        """A column that the sheet has a total of."""
        if column not in self._figures:
            self._figures[column] = self._figure(column)
        return self._figures[column]

    def _figure(self, column: str) -> Figure:
        sheet = self.sheet
        value = sheet.values(column)
        reported, corrected = (self._values_in(table, column) for table in self._stages)
        is_blank = np.isnan(reported)
        confirmed = marked(self.decided(Action.CONFIRM, column), self.rows)
        is_excused = self.closed | confirmed | provenance.inapplicable(sheet.table, column)
        return Figure(
            reported,
            corrected,
            value,
            imputed=provenance.imputed(sheet.table, column),
            responded=~sheet.is_adjustment & ~is_blank,
            missing=~sheet.is_adjustment & is_blank & ~is_excused,
        )

    @cached_property
    def _stages(self) -> tuple[Table, Table]:
        review = self.review
        reported = Table(review.units, review.period)
        is_same = review.corrected is review.units
        return reported, reported if is_same else Table(review.corrected, review.period)

    def _values_in(self, table: Table, column: str) -> Floats:
        values = self.sheet.values(column)
        if not table.has_numbers(column):  # only a supplied final has it
            return values
        return np.where(self.sheet.is_adjustment, values, taken(table.numbers(column), self.rows))

    def decided(self, action: Action, column: str | None = None) -> Mask:
        """The rows of `review.units` with such a decision on a column, or on any."""
        decided = np.zeros(len(self.review.units), bool)
        decisions = self.review.decisions.saying(action)
        if column is None:
            decided[decisions.rows] = True
        elif column in decisions.places_by_column:
            decided[decisions.rows[decisions.places_by_column[column]]] = True
        return decided

    @cached_property
    def closed(self) -> Mask:
        """The rows of units that a reviewer said have closed."""
        return marked(self.decided(Action.CLOSED), self.rows)

    def labels(self, by: tuple[str, ...]) -> pl.DataFrame:
        """Each row's domain. An absent unit that adds nothing is where it was last seen."""
        labels = self.sheet.labels(by)
        is_absent = provenance.absent(self.sheet.table)
        rows = np.flatnonzero(is_absent)
        if not any(column.gather(rows).has_nulls() for column in labels):
            return labels
        for column in filter(self.sheet.has_total, self.review.archive.figures):
            rows = rows[np.isnan(self.sheet.values(column)[rows])]
        key = self.review.survey.key
        keys = self.sheet.labels(key)[rows]
        for _, earlier in sorted(self.review.baselines.tables.items())[:_PERIODS_RECALLED]:
            places = pl.Series(first_matches(keys, as_labels(earlier.select(key)))).replace(
                -1, None
            )
            for known in as_labels(earlier.select(name for name in by if name in earlier)):
                column_now = labels[known.name].clone()
                filled = column_now.gather(rows).fill_null(known.gather(places))
                labels = labels.with_columns(column_now.scatter(rows, filled))
        return labels


def _units_of_final(review: Review, final: Version) -> tuple[pl.DataFrame, Ints]:
    """A final's units, then a blank row for each that it leaves out, and their rows in `units`."""
    table = review.archive.table(final.version)
    key = review.survey.key
    if set(key) - set(table.columns):
        return table, np.full(len(table), -1)
    rows = first_matches(as_labels(table.select(key)), as_labels(review.units.select(key)))
    left_out = np.flatnonzero(~np.isin(np.arange(len(review.units)), rows))
    blanks = review.units[left_out].drop(review.archive.figures, strict=False)
    return for_publication(table, blanks, {}), np.append(rows, left_out)
