"""Guess which figures move together, and which column groups units that do."""

import re
from collections.abc import Sequence

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.stats import Floats
from dq_hb.stats.groups import Groups, median

_MOST_RELATED = 2
# Two figures are compared only if so many units have a change in both.
_LEAST_PAIRS = 10
# Comparing every figure with every other is only done on so many changes.
_SAMPLE_SIZE = 5_000
# A figure is a copy or a total of another if this share of their values are equal.
_EQUAL_SHARE = 0.05
# It is worked out from the other if their log changes are this close where either really moves.
_LOCKSTEP_GAP = 0.002
_REAL_CHANGE = 0.02

# Strata are tried on so many figures.
_FIGURES_TRIED = 3
# They are worth having if they bring the mean surprise below this share of what it was.
_LEAST_GAIN = 0.97
# A larger gap in logs is probably an error, and counts as no more than this.
_LARGEST_SURPRISE = 0.5
# A stratum of so many units is believed as much as the survey as a whole.
_HALF_BELIEF_UNITS = 5


def _log_changes(panel: Panel, column: str) -> Floats:
    """Each unit's log ratio to the period before, or NaN."""
    [baseline] = panel.baselines([1])
    if not (panel.table.has(column) and baseline.table.has(column)):
        return np.full(len(panel), np.nan)
    changes = np.log(panel.values(column) / baseline.values(column))
    return np.where(np.isfinite(changes), changes, np.nan)


def guess_related(panels: Sequence[Panel], figures: Sequence[str]) -> dict[str, list[str]]:
    """For each figure, the others under its heading whose ratio to it is steadiest.

    A copy of a figure, its total and what is worked out from it share its errors, and are no check.
    """
    stride = max(sum(map(len, panels)) // _SAMPLE_SIZE, 1)
    changes = {
        name: np.concatenate([_log_changes(panel, name) for panel in panels])[::stride]
        for name in figures
    }
    values = {name: panels[-1].values(name)[::stride] for name in figures}
    related = {}
    for name in figures:
        least_pairs = max(_LEAST_PAIRS, np.count_nonzero(~np.isnan(changes[name])) / 4)
        scatters = {}
        for other in _candidates(name, figures):
            gaps = changes[name] - changes[other]
            if np.count_nonzero(~np.isnan(gaps)) < least_pairs:
                continue
            if _is_copy(values[name], values[other]) or _in_lockstep(changes[name], changes[other]):
                continue
            scatters[other] = median(np.abs(gaps - median(gaps)))
        related[name] = sorted(scatters, key=lambda other: scatters[other])[:_MOST_RELATED]
    return related


def _is_copy(values: Floats, other_values: Floats) -> bool:
    is_equal = values == other_values
    return bool(np.mean(is_equal[values > 0]) > _EQUAL_SHARE)


def _in_lockstep(changes: Floats, other_changes: Floats) -> bool:
    either_moves = np.fmax(np.abs(changes), np.abs(other_changes)) > _REAL_CHANGE
    return median(np.abs(changes - other_changes)[either_moves]) < _LOCKSTEP_GAP


def _candidates(name: str, figures: Sequence[str]) -> list[str]:
    """The figures under the same heading, such as Residential, or failing that all of them."""
    others = [other for other in figures if other != name]
    return [other for other in others if _heading(other) == _heading(name)] or others


def _heading(name: str) -> str:
    return re.split(r"[\W_]+", name.strip().lower())[0]


def guess_strata(
    panels: Sequence[Panel], figures: Sequence[str], labels: Sequence[str], season: int | None
) -> list[str]:
    """The column, if any, by which the changes of half of the units best foretell the others'."""
    trials = [
        (panel, _unseasonal_changes(panel, name, season))
        for panel in panels
        for name in figures[:_FIGURES_TRIED]
    ]
    unstratified = _mean_surprise(trials, by=())
    surprises = {name: _mean_surprise(trials, by=(name,)) for name in labels}
    useful = [name for name in labels if surprises[name] < _LEAST_GAIN * unstratified]
    return [min(useful, key=lambda name: surprises[name])] if useful else []


def _unseasonal_changes(panel: Panel, column: str, season: int | None) -> Floats:
    """The log changes less last year's, which a unit's history foretells without any strata."""
    changes = _log_changes(panel, column)
    last_year = panel.baselines([season, season + 1] if season else [])
    if len(last_year) == 2 and all(baseline.table.has(column) for baseline in last_year):
        later, earlier = last_year
        changes -= np.log(later.values(column) / earlier.values(column))
    return np.where(np.isfinite(changes), changes, np.nan)


def _mean_surprise(trials: Sequence[tuple[Panel, Floats]], by: tuple[str, ...]) -> float:
    gaps = np.concatenate(
        [_held_out_gaps(changes, panel.strata(by).groups) for panel, changes in trials]
    )
    gaps = gaps[~np.isnan(gaps)]
    return float(np.minimum(gaps, _LARGEST_SURPRISE).mean()) if gaps.size else np.inf


def _held_out_gaps(changes: Floats, strata: Groups) -> Floats:
    """How far every second unit's change is from what the rest of its stratum foretells."""
    held_out = np.arange(changes.size) % 2 == 1
    known = np.where(held_out, np.nan, changes)
    ranked = strata.rank(lambda rows: known[rows])
    overall = median(known)
    belief = ranked.counts / (ranked.counts + _HALF_BELIEF_UNITS)
    expected = overall + belief * np.nan_to_num(ranked.quantile(0.5) - overall)
    gaps: Floats = np.abs(changes - expected[strata.codes])[held_out]
    return gaps
