"""Guess which figures move together, and which column groups units that do."""

import re
from collections.abc import Sequence

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.stats import Floats
from dq_hb.stats.groups import Groups, median

_MOST_RELATED, _LEAST_PAIRS = 2, 10
# Comparing every figure with every other is only done on so many changes.
_SAMPLE = 5_000
# Strata must take this much off the typical surprise to be worth having.
_LEAST_GAIN = 0.97


def log_changes(panel: Panel, column: str) -> Floats:
    """Each unit's log ratio to the period before, or NaN."""
    [baseline] = panel.baselines([1])
    if not (panel.table.has(column) and baseline.table.has(column)):
        return np.full(len(panel), np.nan)
    changes = np.log(panel.values(column) / baseline.values(column))
    return np.where(np.isfinite(changes), changes, np.nan)


def guess_related(panels: Sequence[Panel], figures: Sequence[str]) -> dict[str, list[str]]:
    """For each figure, the others whose ratio to it is steadiest, its own part of the form first.

    A copy of a figure, its total and what is worked out from it share its errors, and are no check.
    """
    every = max(sum(map(len, panels)) // _SAMPLE, 1)
    changes = {n: np.concatenate([log_changes(p, n) for p in panels])[::every] for n in figures}
    values = {name: panels[-1].values(name)[::every] for name in figures}
    related = {}
    for name in figures:
        steadiness = {}
        for other in _candidates(name, figures):
            gaps = changes[name] - changes[other]
            pairs = np.count_nonzero(~np.isnan(gaps))
            if pairs < max(_LEAST_PAIRS, np.count_nonzero(~np.isnan(changes[name])) / 4):
                continue
            equal = np.mean((values[name] == values[other])[values[name] > 0])
            moving = np.fmax(np.abs(changes[name]), np.abs(changes[other])) > 0.02
            if not (equal > 0.05 or median(np.abs(gaps[moving])) < 0.002):
                steadiness[other] = median(np.abs(gaps - median(gaps)))
        related[name] = sorted(steadiness, key=steadiness.__getitem__)[:_MOST_RELATED]
    return related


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
    changes = [
        (panel, _unseasonal(panel, name, season)) for panel in panels for name in figures[:3]
    ]
    surprises = {}
    for by in [(), *((name,) for name in labels)]:
        gaps = [_held_out_gaps(change, panel.strata(by).groups) for panel, change in changes]
        known = np.concatenate(gaps)
        known = known[~np.isnan(known)]
        surprises[by] = np.minimum(known, 0.5).mean() if known.size else np.inf
    best = min(surprises, key=surprises.__getitem__)
    return list(best) if surprises[best] < _LEAST_GAIN * surprises[()] else []


def _unseasonal(panel: Panel, column: str, season: int | None) -> Floats:
    """The changes without last year's, which a unit's own history foretells."""
    changes = log_changes(panel, column)
    last_year = panel.baselines([season, season + 1] if season else [])
    if len(last_year) == 2 and all(baseline.table.has(column) for baseline in last_year):
        changes -= np.log(last_year[0].values(column) / last_year[1].values(column))
    return np.where(np.isfinite(changes), changes, np.nan)


def _held_out_gaps(changes: Floats, groups: Groups) -> Floats:
    held_out = np.arange(changes.size) % 2 == 1
    known = np.where(held_out, np.nan, changes)
    ranked, overall = groups.rank(known.__getitem__), median(known)
    belief = ranked.counts / (ranked.counts + 5)
    expected = overall + belief * np.nan_to_num(ranked.quantile(0.5) - overall)
    gaps: Floats = np.abs(changes - expected[groups.codes])[held_out]
    return gaps
