"""A reference for the units whose baseline has no trusted value."""

from typing import NamedTuple

import numpy as np

from dq_hb.data.history import claims_of
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import NO_ROWS
from dq_hb.engine.reasons import Reason, Reasons, is_accepted, mark
from dq_hb.stats import Floats, Ints
from dq_hb.stats.groups import median
from dq_hb.stats.levels import believed

# How many periods past its baseline an edit may look for a unit's last trusted value.
RESERVE = 12


class Reference(NamedTuple):
    """Each unit's reference, and the rows in which another value stands in for the baseline's."""

    values: Floats
    stand_ins: Ints


def reference_at(panel: Panel, column: str, lag: int, reasons: Reasons) -> Reference:
    """Each unit's trusted value at a lag, which must be at hand. New units get their reason.

    Where there is none, the unit's nearest believed value in another given period stands in, moved
    as the survey's median moved between the two.
    """
    [baseline] = panel.baselines([lag])
    reference = baseline.values(column)
    stand_ins = NO_ROWS
    if reserve_lags(panel, lag):
        lacking = np.flatnonzero(np.isnan(reference) & is_accepted(reasons))
        if lacking.size:
            reference[lacking] = _stand_in_values(panel, column, lag, lacking)
            stand_ins = lacking[~np.isnan(reference[lacking])]
    mark(reasons, baseline.entries[np.isnan(reference[baseline.entries])], Reason.NEW_UNIT)
    return Reference(reference, stand_ins)


def _stand_in_values(panel: Panel, column: str, lag: int, units: Ints) -> Floats:
    preferred = [lag, *reserve_lags(panel, lag)]
    history = panel.history_of(units, preferred)
    by_lag = dict(zip(history, believed(claims_of(history.values(), column)), strict=True))
    values = np.full(units.size, np.nan)
    for other in preferred:
        if other not in by_lag:
            continue
        usable = np.isnan(values) & ~np.isnan(by_lag[other])
        if usable.any():
            movement = 1 if other == lag else _movement(panel, column, lag, other)
            values[usable] = by_lag[other][usable] * movement
    return values


def reserve_lags(panel: Panel, lag: int) -> list[int]:
    """The other given periods in the order in which they stand in: by season, then the latest."""
    others = [other for other in panel.lags if other != lag and other <= lag + RESERVE]
    return sorted(others, key=lambda other: (min(other % lag, -other % lag), other))


def movement_name(column: str, lag: int, other: int) -> str:
    """What `Panel.overall` calls the median of `movement_ratios`."""
    return f"movement of {column} from lag {other} to lag {lag}"


def movement_ratios(baseline: Baseline, other: Baseline, column: str) -> Floats:
    """Each unit's ratio between two earlier periods, or NaN unless both values are positive."""
    if not other.table.has(column):
        return np.full(baseline.rows.size, np.nan)
    end, start = baseline.values(column), other.values(column)
    return np.where((end > 0) & (start > 0) & np.isfinite(end + start), end / start, np.nan)


def _movement(panel: Panel, column: str, lag: int, other: int) -> float:
    def compute() -> float:
        history = panel.history([lag, other])
        return median(movement_ratios(history[lag], history[other], column))

    return float(np.nan_to_num(panel.overall(movement_name(column, lag, other), compute), nan=1))
