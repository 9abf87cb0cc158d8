"""A reference for the units whose baseline has no trusted value."""

from typing import NamedTuple

import numpy as np

from dq_hb.data.history import claims_of
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import NO_ROWS
from dq_hb.engine.reasons import Reason, Reasons, mark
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
    reference, stand_ins = baseline.values(column), NO_ROWS
    if (lags := reserve_lags(panel, lag)) and (holes := np.isnan(reference) & (reasons == 0)).any():
        units, history = np.flatnonzero(holes), panel.history([lag, *lags])
        values = believed(claims_of(history.values(), column, units))
        by_lag, found = dict(zip(history, values, strict=True)), np.full(units.size, np.nan)
        for other in [lag, *filter(history.__contains__, lags)]:
            if (usable := np.isnan(found) & ~np.isnan(by_lag[other])).any():
                factor = 1 if other == lag else _movement(panel, column, lag, other)
                found[usable] = by_lag[other][usable] * factor
        reference[units], stand_ins = found, units[~np.isnan(found)]
    mark(reasons, baseline.entries[np.isnan(reference[baseline.entries])], Reason.NEW_UNIT)
    return Reference(reference, stand_ins)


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
    ours, theirs = baseline.values(column), other.values(column)
    return np.where((ours > 0) & (theirs > 0) & np.isfinite(ours + theirs), ours / theirs, np.nan)


def _movement(panel: Panel, column: str, lag: int, other: int) -> float:
    def compute() -> float:
        history = panel.history([lag, other])
        return median(movement_ratios(history[lag], history[other], column))

    return float(np.nan_to_num(panel.overall(movement_name(column, lag, other), compute), nan=1))
