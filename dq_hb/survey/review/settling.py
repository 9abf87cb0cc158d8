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
from dq_hb.survey.archive.entries import Action, Cell, Entry


@dataclass(frozen=True)
class SettledFinding(Finding):
    """A finding, with the decision that settles each of some of its flagged values.

    Attributes:
        rerun: What the edit makes of the corrected values, if that had to be found out.
    """

    settlements: Mapping[Cell, Entry] = field(default_factory=dict, repr=False)
    rerun: Result | None = field(default=None, repr=False)


def settle(finding: Finding, decisions: Mapping[Cell, Entry], corrected: pl.DataFrame) -> Finding:
    """A finding as it is once the decisions are taken into account.

    A flagged value is settled by a decision on it, by a correction of another of the unit's values
    with which the edit accepts the unit, or by the unit's having closed. No decision settles a flag
    of a hard edit. The finding may have been settled before, by earlier decisions.
    """
    result = finding.result
    if not result or not decisions or finding.check.hard:
        return Finding(finding.check, result, finding.error, accepted=finding.accepted)
    flagged = _suspect_cells(result, np.unique([cell.row for cell in decisions]))
    settled = {cell: decisions[cell] for cell in flagged if cell in decisions}

    corrections = {
        cell.row: entry
        for cell, entry in decisions.items()
        if entry.action == Action.CORRECT and cell.column in finding.check.edit.value_columns
    }
    perhaps_mended = [cell for cell in flagged if cell not in settled and cell.row in corrections]
    rerun = _rerun(finding, result, corrected) if perhaps_mended else None
    if rerun:
        accepted = is_accepted(rerun.judgement.reasons)
        settled |= {cell: corrections[cell.row] for cell in perhaps_mended if accepted[cell.row]}

    closures = {
        cell.row: entry for cell, entry in decisions.items() if entry.action == Action.CLOSED
    }
    settlements = {cell: closures[cell.row] for cell in flagged if cell.row in closures} | settled
    return SettledFinding(
        finding.check,
        result,
        decided=len(_settled_rows(result, settlements)),
        accepted=finding.accepted,
        settlements=settlements,
        rerun=rerun,
    )


def _rerun(finding: Finding, result: Result, corrected: pl.DataFrame) -> Result | None:
    """The check's result on the corrected values. One from before serves if those are the same."""
    before = finding.rerun if isinstance(finding, SettledFinding) else None
    if before and corrected.equals(cast(pl.DataFrame, before.panel.table.frame)):
        return before
    return finding.check.attempt(result.panel.revised(corrected)).result


def settled_cells(finding: Finding) -> Mapping[Cell, Entry]:
    """The decision that settles each flagged value, for those that have one."""
    return finding.settlements if isinstance(finding, SettledFinding) else {}


def settled_rows(finding: Finding) -> dict[int, Entry]:
    """By row, the latest decision on each flag whose suspect values are all settled."""
    return _settled_rows(finding.result, settled_cells(finding)) if finding.result else {}


def _settled_rows(result: Result, settlements: Mapping[Cell, Entry]) -> dict[int, Entry]:
    if not settlements:
        return {}
    suspects = _suspect_cells(result, np.unique([cell.row for cell in settlements]))
    still_open = {cell.row for cell in suspects if cell not in settlements}
    in_order = sorted(settlements, key=lambda cell: (cell.row, settlements[cell].id))
    return {cell.row: settlements[cell] for cell in in_order if cell.row not in still_open}


def unsettled_cells(finding: Finding) -> dict[str, Ints]:
    """For each column, the rows in which a check flags it and no decision settles that."""
    if not finding.result:
        return {}
    rows = finding.result.flagged_rows
    unsettled = {}
    for column, is_suspect in finding.result.suspects(rows).items():
        settled = [cell.row for cell in settled_cells(finding) if cell.column == column]
        unsettled[column] = rows[is_suspect & ~np.isin(rows, settled)]
    return unsettled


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


def _suspect_cells(result: Result, rows: Ints) -> list[Cell]:
    """The values that a result's flags point at, within some rows."""
    return [
        Cell(int(row), column)
        for column, is_suspect in result.suspects(rows).items()
        for row in rows[is_suspect]
    ]
