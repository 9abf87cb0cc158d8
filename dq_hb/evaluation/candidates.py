"""The edits that tuning chooses between."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.edits.adaptive_hb.edit import AdaptiveHB
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.mean_hb import MeanHB
from dq_hb.engine.edit import Edit
from dq_hb.stats.groups import median

# Where candidates do equally well the first is chosen, so the textbook's values lead.
_EXPONENTS = (0.5, 0.25, 0.75, 1)
_QUANTILES = ((0.25, 0.75), (0.1, 0.9))
_MOST_RELATED = 2
# A related column must give a ratio for more than this share of the units.
_LEAST_COVERAGE = 0.25
# A column is worked out from another if this share of units have nearly the same ratio to it.
_COPY_SHARE = 0.25
_COPY_TOLERANCE = 0.002

Candidate = HB | AdaptiveHB


def candidates(
    column: str,
    present: Sequence[Edit],
    others: Sequence[str],
    panel: Panel,
    *,
    season: int | None,
    weight: str | None,
    adaptive: bool,
) -> list[Candidate]:
    """Each reference that the panel has, with each u and pair of quantiles, all at c = 1.

    `present` are the column's edits in the suite, whose strata and weights are kept.
    """
    strata = list(dict.fromkeys([(), *(edit.label_columns for edit in present)]))
    weight = _weight_column(present) or weight
    is_of_mean = any(edit.mean_weight for edit in present)
    edit_class: type[HB] = MeanHB if is_of_mean else HB
    related = _steadiest_ratios(column, [name for name in others if name != weight], panel)
    lags = panel.history([1, season] if season and season > 1 else [1])
    references: list[dict[str, Any]] = [{"lag": lag} for lag in lags]
    references += [{"against": name} for name in related]
    edits: list[Candidate] = []
    for reference, by in product(references, strata):
        edits += shapes(edit_class(column, **reference, by=by, weight=weight, zeros="large"))
    adaptive_hb = AdaptiveHB(
        column, related=related, by=strata[-1], season=season, c=1, weight=weight, zeros="large"
    )
    if adaptive and not is_of_mean and len(panel.history(adaptive_hb.lags)) > 1:
        edits += [adaptive_hb, adaptive_hb.replace(u=0.5), adaptive_hb.replace(u=1)]
    return edits


def shapes(edit: HB) -> list[HB]:
    """The edit with each u and pair of quantiles, at c = 1."""
    return [
        edit.replace(u=u, quantiles=quantiles, c=1, c_error=None, per_stratum={})
        for u, quantiles in product(_EXPONENTS, _QUANTILES)
    ]


def _weight_column(edits: Sequence[Edit]) -> str | None:
    """The first column of weights that any of the edits has."""
    for edit in edits:
        weight: str | None = getattr(edit, "weight", None)
        if weight:
            return weight
    return None


def _steadiest_ratios(column: str, others: Sequence[str], panel: Panel) -> list[str]:
    """The columns whose ratio to this one varies least between units, but for near copies."""
    spreads = {}
    for name in sorted(set(others) - {column}):
        with np.errstate(all="ignore"):
            log_ratios = np.log(panel.values(column) / panel.values(name))
        log_ratios = log_ratios[np.isfinite(log_ratios)]
        if log_ratios.size <= _LEAST_COVERAGE * len(panel):
            continue
        deviations = np.abs(log_ratios - median(log_ratios))
        if np.mean(deviations < _COPY_TOLERANCE) < _COPY_SHARE:
            spreads[name] = median(deviations)
    return sorted(spreads, key=lambda name: spreads[name])[:_MOST_RELATED]
