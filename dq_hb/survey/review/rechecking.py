"""Trying new values on a period's edits, without checking the whole period again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from dq_hb.data.panel import Panel
from dq_hb.edits.large_changes import LargeChanges
from dq_hb.edits.rules.edit import RulesEdit
from dq_hb.engine.builtin import BuiltIn
from dq_hb.engine.check import Check, Finding
from dq_hb.engine.result import Result
from dq_hb.stats import Ints
from dq_hb.survey.archive.entries import Cell, with_new_values
from dq_hb.survey.review.review import Review


@dataclass(frozen=True)
class Recheck:
    """A check that was run again.

    Attributes:
        finding: How it went.
        places: For each changed row of the period that it judged, the row in its result.
    """

    finding: Finding
    places: dict[int, int]

    def flags(self, row: int) -> bool:
        """Whether it flags one of the changed rows."""
        result = self.finding.result
        return bool(result and result.is_flagged(np.array([self.places[row]]))[0])


@dataclass(frozen=True)
class Revision:
    """A period with some values changed, on top of the corrections that stand.

    Attributes:
        review: The period before the change.
        new_values: The changes, spelt as the record spells them.
    """

    review: Review
    new_values: Mapping[Cell, str | None]

    @cached_property
    def table(self) -> pl.DataFrame:
        """The period's units, with the changes."""
        return with_new_values(self.review.corrected, self.new_values)

    def affected(self) -> dict[str, tuple[Check, Result]]:
        """By name, the checks on single units that read a changed column, with their results."""
        changed = {cell.column for cell in self.new_values}
        return {
            name: (finding.check, finding.result)
            for name, finding in self.review.result.findings.items()
            if finding.result
            and not finding.check.edit.judges_delivery
            and not isinstance(finding.check.edit, LargeChanges)  # it judges only imputed values
            and changed & set(columns_read(finding.check))
        }

    def recheck(self, check: Check, before: Result) -> Recheck:
        """Run one of the `affected` checks on the changed table."""
        rows: Ints = np.unique([cell.row for cell in self.new_values])
        if isinstance(check.edit, RulesEdit) and check.mostly == 1:
            # Rules judge each record alone, and locating the other records' errors is slow.
            panel = Panel(self.table[rows], key=self.review.survey.key)
            return Recheck(check.attempt(panel), {int(row): at for at, row in enumerate(rows)})
        # This panel has its units matched already, but its scope is that of the old values.
        panel = before.panel.revised(self.table).within(np.ones(len(self.table), bool))
        return Recheck(check.attempt(panel), {int(row): int(row) for row in rows})


def columns_read(check: Check) -> Collection[str]:
    """The columns of the current period on which a check's verdict on a unit depends."""
    edit = check.edit
    columns = [*edit.subjects, *edit.number_columns, *edit.label_columns]
    if isinstance(edit, BuiltIn):
        columns += edit.named_columns
    if check.row_condition:
        columns += check.row_condition.columns
    return columns
