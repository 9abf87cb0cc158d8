"""Set the widths of a starter suite's edits, by trying them on the user's periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.edits.adaptive_hb.edit import AdaptiveHB
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.response import Response
from dq_hb.engine.check import Check, suspect_cells
from dq_hb.engine.edit import Edit
from dq_hb.engine.reasons import is_accepted
from dq_hb.engine.suite import Suite
from dq_hb.evaluation.candidates import Candidate
from dq_hb.evaluation.workload import stretches
from dq_hb.stats import Floats
from dq_hb.survey.drafting.guess import Guess

# However clean the data, no edit is narrower than this.
_NARROWEST: dict[type[Edit], float] = {AdaptiveHB: 4, HB: 10}
# However wild the data, an edit must flag an error of this factor in this share of its largest
# units. Those are at most so many, and one unit in so many, so that they do not bend the fit.
_LARGE_ERROR = 1.5
_SHARE_TO_FLAG = 0.9
_MOST_LARGEST_UNITS = 20
_ONE_LARGEST_IN = 20
# Widths are set on up to so many of the latest periods, and about so many values.
_MOST_PERIODS = 12
_MOST_VALUES = 1_000_000
# The share of those periods that must keep to the budget.
_SHARE_WITHIN_BUDGET = 0.75
# Edits are put on a par by making this quantile of their stretches equal.
_TAIL_QUANTILE = 0.98
# The factors on all widths that are tried, from the narrowest up.
_SCALES = np.geomspace(0.01, 1000, 250)


@dataclass(frozen=True)
class PastPeriods:
    """The user's periods, on which edits are tried as an unattended survey would run them."""

    guess: Guess

    @cached_property
    def with_baseline(self) -> list[str]:
        """The periods whose previous period is there too."""
        tables = self.guess.tables
        return [period for period in tables if self.guess.calendar.shift(period, -1) in tables]

    @cached_property
    def trials(self) -> list[str]:
        """The periods on which widths are set."""
        tables = self.guess.tables
        # A period with only one before it says nothing of the widths that history allows.
        first_two = list(tables)[:2]
        with_history = [period for period in self.with_baseline if period not in first_two]
        usable = with_history or self.with_baseline
        values_per_period = max(map(len, tables.values())) * len(self.guess.figures)
        count = int(np.clip(_MOST_VALUES // values_per_period, 1, _MOST_PERIODS))
        return usable[-count:]

    def panel(self, period: str, lags: Sequence[int], finals: Mapping[str, pl.DataFrame]) -> Panel:
        """A period's responses, matched with those of the `finals` that are at the lags."""
        earlier = {lag: self.guess.calendar.shift(period, -lag) for lag in lags}
        prior = {lag: finals[name] for lag, name in earlier.items() if name in finals}
        return Panel(self.guess.tables[period], prior, self.guess.key, name=period)

    def workloads(self, edits: Sequence[Candidate], fixed: Sequence[Edit]) -> list[int]:
        """How many units the edits flag in each trial period."""
        replayed = self._replay(edits, fixed, self.trials)
        return [int(np.count_nonzero(period.max(axis=0) > 1)) for period in replayed]

    def rescaled(
        self, edits: list[Candidate], fixed: Sequence[Edit], periods: Sequence[str], budget: float
    ) -> list[Candidate]:
        """The edits at widths that flag like shares of their units, and together the budget.

        The flags of the `fixed` edits count against the budget too.
        """
        replayed = self._replay(edits, fixed, periods)
        tails = np.array([_tail(edit_stretches) for edit_stretches in np.hstack(replayed)[:-1]])
        present = np.array([np.max(edit.c) for edit in edits])
        narrowest = _NARROWEST[type(edits[0])]
        widest = np.fmax([self._widest(edit, periods[-1]) for edit in edits], narrowest)
        for scale in _SCALES:
            widths = np.clip(present * tails * scale, narrowest, widest)
            factors = np.append(widths / present, 1)[:, None]
            workloads = [np.count_nonzero((period > factors).any(axis=0)) for period in replayed]
            if np.quantile(workloads, _SHARE_WITHIN_BUDGET) <= budget:
                break
        return [edit.replace(c=float(f"{c:.2g}")) for edit, c in zip(edits, widths, strict=True)]

    def _replay(
        self, edits: Sequence[Candidate], fixed: Sequence[Edit], periods: Sequence[str]
    ) -> list[Floats]:
        """For each period, the stretches by `[edit, unit]`, with a last row for all fixed edits."""
        suite = Suite(Check(edit) for edit in [*edits, *fixed, Response(self.guess.figures)])
        finals = dict(self.guess.tables)
        replayed = []
        for period in periods:
            checked = suite.apply(self.panel(period, suite.reserve_lags, finals))
            by_edit = [stretches(result) for result in checked.results.values()]
            always_flagged = np.max(by_edit[len(edits) :], axis=0) > 1
            replayed.append(np.array([*by_edit[: len(edits)], np.where(always_flagged, np.inf, 0)]))
            # Nobody reviews the flags, so later periods do not trust those values.
            for column, flagged in suspect_cells(checked.findings.values()).items():
                rows = np.flatnonzero(flagged)
                finals[period] = provenance.mark_undecided(finals[period], column, rows)
        return replayed

    def _widest(self, edit: Candidate, period: str) -> float:
        """The greatest c at which the edit would still find a large error in that period."""
        panel = self.panel(period, edit.lags, self.guess.tables)
        values = panel.values(edit.column)
        accepted = np.flatnonzero(is_accepted(edit.apply(panel).judgement.reasons) & (values > 0))
        count = int(np.clip(accepted.size // _ONE_LARGEST_IN, 1, _MOST_LARGEST_UNITS))
        largest = accepted[np.argsort(-values[accepted])[:count]]
        if not largest.size:
            return float(np.max(edit.c))
        wrong = values.copy()
        wrong[largest] *= _LARGE_ERROR
        column = pl.Series(edit.column, wrong, nan_to_null=True)
        spoilt = panel.revised(self.guess.tables[period].with_columns(column))
        scores = edit.apply(spoilt).scores()["score"][largest]
        return float(np.max(edit.c) * np.quantile(scores, 1 - _SHARE_TO_FLAG, method="lower"))


def _tail(edit_stretches: Floats) -> float:
    """How far out an edit's more unusual units are."""
    judged = edit_stretches[(edit_stretches > 0) & np.isfinite(edit_stretches)]
    return float(np.quantile(judged, _TAIL_QUANTILE)) if judged.size else 1
