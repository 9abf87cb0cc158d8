"""Which of a check's flags reviewers' decisions have settled, and which are left."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import polars as pl

from dq_hb.engine.check import Finding
from dq_hb.engine.reasons import is_accepted
from dq_hb.engine.result import Result
from dq_hb.stats import Ints
from dq_hb.survey.archive.placing import Placed
from dq_hb.survey.store.entries import Action


@dataclass(frozen=True)
class SettledFinding(Finding):
    """A finding, with what the decisions have settled.

    Attributes:
        settled_cells: For each column, the flagged rows whose value is settled.
        settled_by: For each flagged row, the number of its latest decision if its suspects are all
            settled, and else 0.
        rerun: What the edit makes of the corrected values, if that had to be found out.
    """

    settled_cells: Mapping[str, Ints] = field(kw_only=True, repr=False)
    settled_by: Ints = field(kw_only=True, repr=False, compare=False)
    rerun: Result | None = field(default=None, repr=False)


def settle(finding: Finding, standing: Placed, corrected: pl.DataFrame) -> Finding:
    """A finding as it is once the decisions are taken into account.

    A flagged value is settled by a decision on it, by a correction of another of the unit's values
    with which the edit accepts the unit, or by the unit's having closed. No decision settles a flag
    of a hard edit. The finding may have been settled before, by earlier decisions.
    """
    result = finding.result
    if not result or not standing or finding.check.hard:
        return Finding(finding.check, result, finding.error, accepted=finding.accepted)
    # Each array has a place for each flagged row. Decisions go by their numbers, with 0 for none.
    rows = result.flagged_rows
    suspects = result.suspects(rows)
    on_values = {column: standing.numbers_at(rows, column) for column in suspects}
    is_undecided = np.zeros(rows.size, bool)
    for column, is_suspect in suspects.items():
        is_undecided |= is_suspect & (on_values[column] == 0)

    corrections = np.zeros(rows.size, np.intp)
    for column in finding.check.edit.value_columns:
        on_column = standing.saying(Action.CORRECT).numbers_at(rows, column)
        corrections = np.maximum(corrections, on_column)
    rerun = _rerun(finding, result, corrected) if corrections[is_undecided].any() else None
    on_unit = standing.saying(Action.CLOSED).numbers_at(rows)
    if rerun:
        is_mended = (corrections > 0) & is_accepted(rerun.judgement.reasons[rows])
        on_unit = np.where(is_mended, corrections, on_unit)

    settled_cells = {}
    settled_by = np.zeros(rows.size, np.intp)
    for column, is_suspect in suspects.items():
        numbers = np.where(on_values[column] > 0, on_values[column], on_unit) * is_suspect
        settled_cells[column] = rows[numbers > 0]
        settled_by = np.maximum(settled_by, numbers)
    settled_by[is_undecided & (on_unit == 0)] = 0
    return SettledFinding(
        finding.check,
        result,
        decided=int(np.count_nonzero(settled_by)),
        accepted=finding.accepted,
        settled_cells=settled_cells,
        settled_by=settled_by,
        rerun=rerun,
    )


def _rerun(finding: Finding, result: Result, corrected: pl.DataFrame) -> Result | None:
    """The check's result on the corrected values. One from before serves if those are the same."""
    before = finding.rerun if isinstance(finding, SettledFinding) else None
    if before and corrected.equals(cast(pl.DataFrame, before.panel.table.frame)):
        return before
    return finding.check.attempt(result.panel.revised(corrected)).result


def settled_cells(finding: Finding) -> Mapping[str, Ints]:
    """For each column, the rows in which a check flags it and a decision settles that."""
    return finding.settled_cells if isinstance(finding, SettledFinding) else {}


def settled_by(finding: Finding) -> Ints:
    """For each flagged row, the number of the decision that settled the last of it, or else 0."""
    if isinstance(finding, SettledFinding):
        return finding.settled_by
    return np.zeros(finding.result.flagged_rows.size if finding.result else 0, np.intp)


def unsettled_cells(finding: Finding) -> dict[str, Ints]:
    """For each column, the rows in which a check flags it and no decision settles that."""
    if not finding.result:
        return {}
    settled = settled_cells(finding)
    return {
        column: rows[~np.isin(rows, settled[column])] if column in settled else rows
        for column, rows in _suspect_cells(finding.result).items()
    }


def unsettled_in(findings: Iterable[Finding]) -> dict[str, Ints]:
    """The `unsettled_cells` of any of some checks. Columns that have none are left out."""
    cells: dict[str, Ints] = {}
    for finding in findings:
        for column, rows in unsettled_cells(finding).items():
            if rows.size:
                cells[column] = np.union1d(cells[column], rows) if column in cells else rows
    return cells


def without(cells: Mapping[str, Ints], others: Mapping[str, Ints]) -> dict[str, Ints]:
    """The cells that are not among the others. Both have rows by column."""
    left = {column: rows[~np.isin(rows, others.get(column, ()))] for column, rows in cells.items()}
    return {column: rows for column, rows in left.items() if rows.size}


def rows_in(cells: Mapping[str, Ints]) -> Ints:
    """The rows that have any of some cells."""
    return np.unique(np.concatenate([np.zeros(0, np.intp), *cells.values()]))


def size_of(cells: Mapping[str, Ints]) -> int:
    return sum(rows.size for rows in cells.values())


def _suspect_cells(result: Result) -> dict[str, Ints]:
    """For each column, the rows in which a result's flags point at it."""
    rows = result.flagged_rows
    return {column: rows[is_suspect] for column, is_suspect in result.suspects(rows).items()}
