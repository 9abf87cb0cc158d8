"""How many units a suite asks reviewers to call back, at each width of the edit being tuned."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Finding, Outcome
from dq_hb.errors import DataError, counted
from dq_hb.evaluation.trials import Trial
from dq_hb.evaluation.tuning import best_shape
from dq_hb.evaluation.workload import stretch_for, stretches
from dq_hb.explorer.tuning.analysis import Analysis
from dq_hb.explorer.tuning.draft import Draft, Settings
from dq_hb.stats import Floats, Ints

# The curve covers at least the values of c that a real survey could need.
_LEAST_C = 1
_GREATEST_C = 200
_POINTS_ON_CURVE = 150
_FLOAT_DIGITS = 15
_NO_ROWS = np.zeros(0, np.intp)


class Curve(NamedTuple):
    """At some values of c, the edit's flags and the suite's callbacks, and the present c."""

    widths: Floats
    flags: Ints
    callbacks: Ints
    c: float


@dataclass(frozen=True, eq=False)
class Workload:
    """The callbacks of a draft, of which `analysis` is the check on show.

    A unit counts once however many checks flag it, and whether or not it is decided yet.
    """

    analysis: Analysis
    draft: Draft

    @cached_property
    def others(self) -> Ints:
        """The rows that the other checks ask for. Units that sent nothing may be among them."""
        dataset = self.analysis.dataset
        findings = dict(dataset.findings)
        findings.pop(self.draft.name, None)
        for name, check in self.draft.tuned.items():
            if name != self.draft.name:
                findings[name] = check.attempt(dataset.panel)
        return np.unique(np.concatenate([_NO_ROWS, *map(_rows_asked_for, findings.values())]))

    @property
    def callbacks(self) -> int:
        """How many units the whole suite asks for."""
        rows = _rows_asked_for(Finding(self.analysis.check, self.analysis.result))
        return np.union1d(self.others, rows).size

    def curve(self) -> Curve:
        """The edit's flags among the units that are shown, and the callbacks among all units."""
        c = float(np.ravel(self.analysis.edit.c)[0])
        grid = np.geomspace(min(_LEAST_C, c), max(_GREATEST_C, c), _POINTS_ON_CURVE)
        widths = np.union1d(grid, [c])

        def flags(needed: Floats) -> Ints:
            return needed.size - np.sort(needed).searchsorted(widths / c, side="right")

        needed = self._stretches(self.analysis.edit)
        callbacks = self.others.size + flags(self._beyond_others(needed))
        return Curve(widths, flags(needed[self.analysis.rows]), callbacks, c)

    def settings_for(self, budget: int, *, reshape: bool) -> Settings:
        """The c that spends a budget and, if `reshape`, the best u and quantiles for that."""
        analysis = self.analysis
        if not analysis.check.asks_for_review:
            raise DataError("This edit only informs, so it asks for no callbacks.")
        edit = analysis.edit
        left = budget - self.others.size
        self._require_room(budget, edit)
        if reshape:
            dataset = analysis.dataset
            trial = Trial(dataset.table, None, dataset.earlier, dataset.key, dataset.title)
            shared = np.intersect1d(self.others, analysis.result.flagged_rows).size
            best = best_shape(edit, trial, max(left + shared, 1))
            edit = edit.replace(u=best.u, quantiles=best.quantiles)
        needed = self._beyond_others(self._stretches(edit))
        widths = _rounded_widths(np.ravel(edit.c), stretch_for([needed], left), needed)
        c = widths if len(widths) > 1 else widths[0]
        return {"c": c, "u": edit.u, "quantiles": edit.quantiles}

    def _require_room(self, budget: int, edit: HB) -> None:
        always = int(np.isinf(self._beyond_others(self._stretches(edit))).sum())
        if self.others.size + always > budget:
            raise DataError(
                f"{counted(self.others.size + always, 'unit')} would be flagged whatever c is, "
                f"which is over the budget of {budget:,}: {self.others.size:,} by other checks, "
                f"and {always:,} more by this edit, as for a move to or from zero."
            )

    def _stretches(self, edit: HB) -> Floats:
        """For each unit, the factor on c at which it would just pass."""
        analysis = self.analysis
        result = analysis.result if edit is analysis.edit else analysis.run(edit)
        needed = stretches(result)
        with_own_c = [name for name, settings in edit.per_stratum.items() if settings.c]
        if not with_own_c:
            return needed
        strata = analysis.dataset.panel.strata(edit.by)
        is_fixed = np.isin(strata.names, with_own_c)[strata.groups.codes]
        return np.where(is_fixed, np.where(result.is_flagged(), np.inf, 0), needed)

    def _beyond_others(self, needed: Floats) -> Floats:
        """The stretches, with none for the units that cost no further callback."""
        is_further = ~np.isin(np.arange(needed.size), self.others)
        return np.where(is_further & self.analysis.check.asks_for_review, needed, 0)


def _rows_asked_for(finding: Finding) -> Ints:
    check, result = finding.check, finding.result
    if result and check.asks_for_review and check.outcome(result) is Outcome.FAILED:
        return result.flagged_rows
    return _NO_ROWS


def _rounded_widths(widths: Floats, factor: float, needed: Floats) -> list[float]:
    """The widths times a factor, to the fewest digits that still flag the same units."""
    flags = (needed > factor).sum()
    for digits in range(2, _FLOAT_DIGITS + 1):
        rounded = [float(f"{width * factor:.{digits}g}") for width in widths]
        if all((needed > rounded_factor).sum() == flags for rounded_factor in rounded / widths):
            break
    return rounded
