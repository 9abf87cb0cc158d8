"""Which of a check's flags reviewers' decisions have settled, and which are left."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self, cast

import numpy as np
import polars as pl

from dq_hb.engine.check import Finding
from dq_hb.engine.reasons import is_accepted
from dq_hb.engine.result import Result
from dq_hb.stats import Ints
from dq_hb.survey.archive.entries import Action, Cell, Entry

# By column and row, a decision.
Decided = Mapping[str, Mapping[int, Entry]]


@dataclass(frozen=True)
class Standing:
    """The decisions that stand, arranged once so that each check need look only at its own flags.

    Attributes:
        on_values: Every one of them.
        corrections: By row, each corrected column with its decision.
        closures: By row, the decision that the unit has closed.
    """

    on_values: dict[str, dict[int, Entry]] = field(default_factory=dict)
    corrections: dict[int, list[tuple[str, Entry]]] = field(default_factory=dict)
    closures: dict[int, Entry] = field(default_factory=dict)

    @classmethod
    def of(cls, decisions: Mapping[Cell, Entry]) -> Self:
        standing = cls()
        for (row, column), entry in decisions.items():
            standing.on_values.setdefault(column, {})[row] = entry
            action = entry.action
            if action == Action.CORRECT:
                standing.corrections.setdefault(row, []).append((column, entry))
            elif action == Action.CLOSED:
                standing.closures[row] = entry
        return standing


@dataclass(frozen=True)
class SettledFinding(Finding):
    """A finding, with the decision that settles each of some of its flagged values.

    Attributes:
        settled_rows: By row, the latest decision on each flag whose suspects are all settled.
        rerun: What the edit makes of the corrected values, if that had to be found out.
    """

    settlements: Decided = field(default_factory=dict, repr=False)
    settled_rows: Mapping[int, Entry] = field(default_factory=dict, repr=False)
    rerun: Result | None = field(default=None, repr=False)


def settle(finding: Finding, standing: Standing, corrected: pl.DataFrame) -> Finding:
    """A finding as it is once the decisions are taken into account.

    A flagged value is settled by a decision on it, by a correction of another of the unit's values
    with which the edit accepts the unit, or by the unit's having closed. No decision settles a flag
    of a hard edit. The finding may have been settled before, by earlier decisions.
    """
    result = finding.result
    if not result or not standing.on_values or finding.check.hard:
        return Finding(finding.check, result, finding.error, accepted=finding.accepted)
    settlements: dict[str, dict[int, Entry]] = {}
    undecided = []
    for column, rows in _suspect_cells(result).items():
        decided = standing.on_values.get(column, {})
        flagged = rows.tolist()
        settlements[column] = {row: decided[row] for row in flagged if row in decided}
        undecided += [(row, column) for row in flagged if row not in decided]

    read = set(finding.check.edit.value_columns)
    corrections = {
        row: entry
        for row, _ in undecided
        for column, entry in standing.corrections.get(row, ())
        if column in read
    }
    rerun = _rerun(finding, result, corrected) if corrections else None
    whole_units = dict(standing.closures)
    if rerun:
        accepted = is_accepted(rerun.judgement.reasons)
        whole_units |= {row: entry for row, entry in corrections.items() if accepted[row]}
    still_open = set()
    for row, column in undecided:
        if row in whole_units:
            settlements[column][row] = whole_units[row]
        else:
            still_open.add(row)

    settled = _latest_by_row(settlements, still_open)
    return SettledFinding(
        finding.check,
        result,
        decided=len(settled),
        accepted=finding.accepted,
        settlements=settlements,
        settled_rows=settled,
        rerun=rerun,
    )


def _latest_by_row(settlements: Decided, still_open: set[int]) -> dict[int, Entry]:
    latest: dict[int, Entry] = {}
    for by_row in settlements.values():
        for row, entry in by_row.items():
            if row not in latest or entry.id > latest[row].id:
                latest[row] = entry
    return {row: latest[row] for row in sorted(latest) if row not in still_open}


def _rerun(finding: Finding, result: Result, corrected: pl.DataFrame) -> Result | None:
    """The check's result on the corrected values. One from before serves if those are the same."""
    before = finding.rerun if isinstance(finding, SettledFinding) else None
    if before and corrected.equals(cast(pl.DataFrame, before.panel.table.frame)):
        return before
    return finding.check.attempt(result.panel.revised(corrected)).result


def settled_cells(finding: Finding) -> Decided:
    """The decision that settles each flagged value, for those that have one."""
    return finding.settlements if isinstance(finding, SettledFinding) else {}


def settled_rows(finding: Finding) -> Mapping[int, Entry]:
    """By row, the latest decision on each flag whose suspect values are all settled."""
    return finding.settled_rows if isinstance(finding, SettledFinding) else {}


def unsettled_cells(finding: Finding) -> dict[str, Ints]:
    """For each column, the rows in which a check flags it and no decision settles that."""
    if not finding.result:
        return {}
    settled = settled_cells(finding)
    return {
        column: rows[~np.isin(rows, list(settled[column]))] if settled.get(column) else rows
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
