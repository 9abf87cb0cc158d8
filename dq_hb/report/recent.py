"""What flagged units reported in the periods just before, which puts a flag in its place."""

from itertools import count, takewhile

import numpy as np

from dq_hb.data.history import claims_of
from dq_hb.engine.judgement import Columns
from dq_hb.engine.result import Result
from dq_hb.stats import Floats, Ints
from dq_hb.stats.unit_errors import came_at_once


def recent_reports(result: Result, rows: Ints, columns: Columns) -> Columns:
    """More columns for some rows, if the edit judges one figure by each unit's own past.

    `last_reported` is the value of the period before, and `unreviewed` the number of periods
    running in which it was flagged and never decided. `unit_error` is the result's, but blank
    where the unit came to its value by smaller steps.
    """
    edit, panel = result.edit, result.panel
    if not edit.matches_units or len(edit.subjects) != 1 or edit.judges_blanks:
        return {}
    at_hand = panel.lags or edit.lags[:1]  # a lone table serves the edit's nearest lag
    baselines = panel.baselines(list(takewhile(lambda lag: lag in at_hand, count(1))))
    baselines = list(takewhile(lambda baseline: baseline.has_numbers(edit.subject), baselines))
    if not baselines:
        return {}
    claims = claims_of(baselines, edit.subject, rows)
    unreviewed = np.logical_and.accumulate(claims.undecided).sum(axis=0)
    reports: Floats = np.vstack([columns["value"], claims.values])
    factor = columns["unit_error"]
    return {
        "last_reported": claims.values[0],
        "unreviewed": unreviewed,
        "unit_error": np.where(came_at_once(factor, reports, unreviewed), factor, np.nan),
    }
