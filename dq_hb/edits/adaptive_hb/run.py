"""Adaptive HB applied to one period: from expected values to verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.edits.adaptive_hb.expected import ExpectedValues
from dq_hb.edits.adaptive_hb.settings import AdaptiveSettings
from dq_hb.engine.judgement import ON_BOUND, Columns, Judgement
from dq_hb.engine.reasons import (
    Reason,
    Reasons,
    has_reason,
    is_accepted,
    is_excluded,
    is_flagged,
    mark,
)
from dq_hb.stats import Floats, Mask, hb
from dq_hb.stats.blocks import by_blocks
from dq_hb.stats.rivals import RivalForecasts
from dq_hb.stats.whole import going_by, overall

# The name under which `Panel.overall` has the answers to the questions of a part of the survey.
ANSWERS = "answers"
# The survey's usual effect is this quantile of the effects of each unit's usual gap.
_USUAL_QUANTILE = 0.75


def judge_by_history(
    edit: AdaptiveSettings, panel: Panel, history: Mapping[int, Baseline]
) -> Judgement:
    """Build each unit's expected value, and judge the reported one by it."""
    with going_by(panel.overall(ANSWERS, lambda: None)):
        units = ExpectedValues.of(edit, panel, history)
        scorer = _Scorer.fit(edit, panel, units)
    if scorer.fitted_units < edit.min_units:
        mark(units.reasons, ALL, Reason.TOO_FEW_UNITS)
    by_blocks(scorer.judge_block, units.value.size, width=len(units.rivals.trust))
    _swap_low_and_high(units.reasons, units.signs < 0)

    notes = []
    if len(history) < len(edit.lags):
        notes.append(f"Only {len(history)} of {len(edit.lags)} earlier periods were at hand.")
    return Judgement(
        units.reasons, scorer.columns, scorer.bounds, notes=lambda: notes, scores=scorer.scores
    )


def _swap_low_and_high(reasons: Reasons, mirrored: Mask) -> None:
    low = mirrored & has_reason(reasons, Reason.LOW)
    high = mirrored & has_reason(reasons, Reason.HIGH)
    reasons[low] = Reason.HIGH
    reasons[high] = Reason.LOW


class _Scores(NamedTuple):
    """The scores of some rows, with their values as they are judged: mirrored, if need be."""

    value: Floats
    expected: Floats
    score: Floats
    suspicion: Floats
    looks_repeated: Mask


@dataclass(frozen=True)
class _Scorer:
    """Scores units by the effects that their errors are likely to have.

    Attributes:
        fitted_units: How many units the usual effect comes from.
        usual_effect: The effect of an ordinary gap, in a fairly large unit.
        bound: The largest effect that each unit may have, before its weight is applied.
    """

    edit: AdaptiveSettings
    units: ExpectedValues
    fitted_units: int
    usual_effect: float
    bound: Floats

    @classmethod
    def fit(cls, edit: AdaptiveSettings, panel: Panel, units: ExpectedValues) -> Self:
        weight = panel.weights(edit.weight, ~is_excluded(units.reasons)) if edit.weight else 1
        weight_factor = np.broadcast_to(weight, units.value.shape) ** edit.u
        usual_gap = np.maximum(units.rivals.of_best(units.rivals.volatility), hb.TIE_FLOOR)
        effects = (usual_gap * units.expected**edit.u * weight_factor)[is_accepted(units.reasons)]
        fitted_units, usual_effect = overall(_usual_effect, effects)
        return cls(
            edit,
            units,
            fitted_units=fitted_units,
            usual_effect=usual_effect,
            bound=edit.c * usual_effect / weight_factor,
        )

    def judge_block(self, rows: slice) -> None:
        """Flag the rows that score above 1, and take back the flags of small jumps."""
        scores = self._score(rows)
        reasons = self.units.reasons[rows]  # a view, so the verdicts are written through it
        flagged = is_accepted(reasons) & (scores.score > 1 + ON_BOUND)
        side = np.where(scores.value < scores.expected, Reason.LOW, Reason.HIGH)
        reasons[flagged] = np.where(scores.looks_repeated, Reason.REPEATED, side)[flagged]
        is_small = is_flagged(reasons) & ~has_reason(reasons, Reason.INFINITE) & (scores.score <= 1)
        reasons[is_small] = Reason.ACCEPTED

    def scores(self, rows: Rows) -> Columns:
        """The few columns that ranking needs, which come far cheaper than the limits."""
        scores = self._score(rows)
        signs = self.units.signs[rows]
        return {
            "value": scores.value * signs,
            "expected": scores.expected * signs,
            "score": scores.score,
            "suspicion": scores.suspicion,
        }

    def columns(self, rows: Rows) -> Columns:
        scores = self._score(rows)
        rivals = self.units.rivals.take(rows)
        lower, upper = self._limits(rows, rivals)
        signs = self.units.signs[rows]
        # The related column behind each forecast. The first is from the unit's own history.
        bases = np.array([None, *self.edit.related], object)
        return {
            "value": scores.value * signs,
            "reference": scores.expected * signs,
            "expected": scores.expected * signs,
            "lower": np.where(signs < 0, -upper, lower),
            "upper": np.where(signs < 0, -lower, upper),
            "score": scores.score,
            "basis": bases[rivals.best],
            "movement": np.exp(rivals.of_best(rivals.movement)),
            "volatility": np.expm1(rivals.of_best(rivals.volatility)),
            "suspicion": scores.suspicion,
        }

    def bounds(self) -> pd.DataFrame:
        row = {
            "units": self.fitted_units,
            "usual_effect": self.usual_effect,
            "upper_effect": self.edit.c * self.usual_effect,
        }
        return pd.DataFrame([row])

    def _score(self, rows: Rows) -> _Scores:
        value = self.units.value[rows]
        expected = self.units.expected[rows]
        bound = self.bound[rows]
        importance = np.maximum(np.abs(value), expected) ** self.edit.u

        gap_suspicion, gap_effect = self.units.rivals.take(rows).assess(np.log(value), self.edit.u)
        gap_effect = np.where(self._is_tolerated(value, expected), 0, gap_effect)
        repeat_suspicion = self.units.repeat_suspicion[rows]
        repeat_effect = repeat_suspicion * np.abs(hb.symmetric_ratio(value, expected)) * importance
        repeat_effect = np.fmax(repeat_effect, 0)  # in place of NaN

        # A move to or from zero, or a change of sign, is scored as a tenfold change.
        is_jump = (value <= 0) | (expected == 0)
        jump_score = hb.ZERO_SYMMETRIC_RATIO * importance / bound
        if self.edit.zeros == "flag":
            jump_score = np.fmax(jump_score, 1 + ON_BOUND)
        return _Scores(
            value=value,
            expected=expected,
            score=np.where(is_jump, jump_score, np.fmax(gap_effect, repeat_effect) / bound),
            suspicion=np.where(is_jump, 1.0, np.maximum(gap_suspicion, repeat_suspicion)),
            looks_repeated=repeat_effect > gap_effect,
        )

    def _is_tolerated(self, value: Floats, expected: Floats) -> Mask:
        tolerated: Mask = np.abs(value - expected) <= self.edit.tolerance * expected
        return tolerated

    def _limits(self, rows: Rows, rivals: RivalForecasts) -> tuple[Floats, Floats]:
        """The least and the greatest value that would pass, before any mirroring is undone."""
        value = self.units.value[rows]
        expected = self.units.expected[rows]
        reasons = self.units.reasons[rows]
        accepted = is_accepted(reasons)
        has_range = ~is_excluded(reasons) & (expected > 0)
        # A value may pass by another forecast than the best, and then its range is around itself.
        around_value = accepted & (value > 0) & ~self._is_tolerated(value, expected)
        start = np.log(np.where(around_value, value, expected))

        searched = np.flatnonzero(has_range)
        limits = np.zeros((2, value.size))
        log_limits = rivals.take(searched).accepted_range(
            start[searched], self.edit.u, self.bound[rows][searched]
        )
        limits[:, searched] = np.exp(log_limits)
        lower, upper = limits

        around_expected = has_range & ~around_value
        _lower_to(lower, expected * (1 - self.edit.tolerance), around_expected)
        _raise_to(upper, expected * (1 + self.edit.tolerance), around_expected)
        # A repeat is flagged where its neighbours would pass, so the range stops short of it.
        repeated = has_reason(reasons, Reason.REPEATED)
        _raise_to(lower, np.nextafter(value, np.inf), repeated & (value < expected))
        _lower_to(upper, np.nextafter(value, 0), repeated & (value > expected))
        # The range of an accepted value always holds it.
        _lower_to(lower, value, accepted)
        _raise_to(upper, value, accepted)
        return lower, upper


def _usual_effect(effects: Floats) -> tuple[int, float]:
    """How many effects there are, and the usual one."""
    return effects.size, float(np.quantile(effects, _USUAL_QUANTILE)) if effects.size else np.nan


def _lower_to(limits: Floats, ceiling: Floats, rows: Mask) -> None:
    np.minimum(limits, ceiling, out=limits, where=rows)


def _raise_to(limits: Floats, floor: Floats, rows: Mask) -> None:
    np.maximum(limits, floor, out=limits, where=rows)
