"""Earlier periods that nobody has reviewed, as in a pipeline that keeps no finals.

An error that stands in such a period would get its unit flagged for returning to normal. So the
baseline is judged again, and such a value is marked as undecided, as it would be in a survey.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.data.table import Frame, Key, Table
from dq_hb.engine.check import Check
from dq_hb.engine.suite import Suite
from dq_hb.stats import Mask

# A baseline is judged against this many periods before it. One alone might be the wrong one.
_WITNESSES = 2


def lags_to_load(suite: Suite) -> list[int]:
    """The suite's lags, and those that `mark_earlier_flags` needs in order to judge baselines."""
    steps = range(2, 2 + _WITNESSES)
    behind = {step * check.edit.lags[0] for check in _comparisons(suite) for step in steps}
    return sorted({*suite.lags, *behind})


def mark_earlier_flags(
    suite: Suite, earlier: Mapping[int, Frame], key: Key, *, current: Frame
) -> dict[int, Frame]:
    """The earlier periods by lag, with marks on baseline values that were a passing error.

    Such a value is flagged against the periods before it, and the `current` one is flagged against
    it. The unit is then judged by its last trusted value.
    """
    marked = dict(earlier)
    now = Panel(current, earlier, key)
    for check in _comparisons(suite):
        lag = check.edit.lags[0]
        if (
            lag in earlier
            and 2 * lag in earlier
            and (cells := _passing_errors(check, now, earlier))
        ):
            marked[lag] = _with_undecided(
                Table(provenance.respondents(marked[lag]), "the prior table"), cells
            )
    return marked


def _comparisons(suite: Suite) -> list[Check]:
    return [
        check
        for check in suite.checks.values()
        if check.edit.matches_units and not check.edit.judges_blanks
    ]


def _passing_errors(check: Check, now: Panel, earlier: Mapping[int, Frame]) -> dict[str, Mask]:
    """By column, the rows of the check's baseline whose values are out of line on both sides."""
    lag = check.edit.lags[0]
    flagged_now = _flagged_cells(check, now)
    if not flagged_now:
        return {}
    [baseline] = now.baselines([lag])
    cells = {}
    for column, is_flagged in flagged_now.items():
        cells[column] = np.isin(np.arange(len(baseline.table)), baseline.rows[is_flagged])
    before = {other - lag: table for other, table in earlier.items() if other > lag}
    for step in range(1, 1 + _WITNESSES):
        if cells and step * lag in before:
            panel = Panel(baseline.table.frame, before | {lag: before[step * lag]}, now.key)
            flagged_then = _flagged_cells(check, panel)
            cells = {name: cells[name] & flagged_then[name] for name in cells.keys() & flagged_then}
    return cells


def _flagged_cells(check: Check, panel: Panel) -> dict[str, Mask]:
    result = check.attempt(panel).result
    suspects = result.suspects() if result else {}
    return {column: is_flagged for column, is_flagged in suspects.items() if is_flagged.any()}


def _with_undecided(table: Table, cells: Mapping[str, Mask]) -> Frame:
    marks = pl.DataFrame({"row": np.arange(len(table))})
    for column, is_flagged in cells.items():
        if is_flagged.any():
            rows = np.flatnonzero(is_flagged | provenance.undecided(table, column))
            marks = provenance.mark_undecided(marks, column, rows)
    columns = marks.drop("row").get_columns()
    if isinstance(table.frame, pl.DataFrame):
        return table.frame.with_columns(columns)
    return table.frame.assign(**{column.name: column.to_numpy() for column in columns})
