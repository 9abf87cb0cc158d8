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

_EXPONENTS = (0.5, 0.25, 0.75, 1)
_QUANTILES = ((0.25, 0.75), (0.1, 0.9))
_MOST_RELATED = 2
# A column with this nearly the same ratio in many units is worked out from the other.
_COPY = 0.002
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
    weight = next(filter(None, (getattr(edit, "weight", None) for edit in present)), weight)
    kind: type[HB] = MeanHB if any(edit.mean_weight for edit in present) else HB
    related = _closest(column, [name for name in others if name != weight], panel)
    lags = panel.history(sorted({1, season or 1}))
    references: list[dict[str, Any]] = [{"lag": lag} for lag in lags]
    references += [{"against": name} for name in related]
    edits: list[Candidate] = [
        shape
        for reference, by in product(references, strata)
        for shape in shapes(kind(column, **reference, by=by, weight=weight, zeros="large"))
    ]
    rich = AdaptiveHB(
        column, related=related, by=strata[-1], season=season, c=1, weight=weight, zeros="large"
    )
    if adaptive and kind is HB and len(panel.history(rich.lags)) > 1:
        edits += [rich, rich.replace(u=0.5), rich.replace(u=1)]
    return edits


def shapes(edit: HB) -> list[HB]:
    """The edit with each u and pair of quantiles, at c = 1."""
    pairs = product(_EXPONENTS, _QUANTILES)
    return [edit.replace(u=u, quantiles=own, c=1, c_error=None, per_stratum={}) for u, own in pairs]


def _closest(column: str, others: Sequence[str], panel: Panel) -> list[str]:
    """The columns whose ratio to this one varies least between units, but for near copies."""
    spreads = {}
    for name in set(others) - {column}:
        with np.errstate(all="ignore"):
            logs = np.log(panel.values(column) / panel.values(name))
        logs = logs[np.isfinite(logs)]
        if logs.size > len(panel) / 4 and np.mean(np.abs(logs - median(logs)) < _COPY) < 0.25:
            spreads[name] = median(np.abs(logs - median(logs))), name
    return sorted(spreads, key=spreads.__getitem__)[:_MOST_RELATED]
