"""Adaptive HB applied to one period."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dq_hb.data.history import claims_of
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.engine.judgement import ON_BOUND, Columns, Judgement
from dq_hb.engine.reasons import Reason, mark, screen
from dq_hb.stats import Floats, Mask, hb, suspicion
from dq_hb.stats.blocks import by_blocks
from dq_hb.stats.groups import median
from dq_hb.stats.levels import believed, latest
from dq_hb.stats.rivals import Rivals

if TYPE_CHECKING:
    from dq_hb.edits.adaptive_hb.edit import AdaptiveHB


class AdaptiveRun:
    """Builds each unit's expected value, and judges the reported one by it.

    A unit whose values are negative is judged in a mirror: `signs` turn its figures back.
    """

    def __init__(self, edit: "AdaptiveHB", panel: Panel, history: Mapping[int, Baseline]) -> None:
        self.edit, self.history = edit, history
        earlier, current = self._believed(panel), {}
        for name in edit.earlier_columns:
            current[name] = panel.values(name)
            signs = _signs(current[name], earlier[name])
            if name == edit.column:
                self.signs = signs
            if (signs < 0).any():
                current[name], earlier[name] = current[name] * signs, earlier[name] * signs
        self.value = current[edit.column]
        own, *related = (self._series(panel, current[name], earlier[name]) for name in current)
        self.rivals = Rivals.of(own, related, panel.strata(edit.by).groups, edit.season)
        self.copied = suspicion.of_repeat(own[[0, *history]])
        self.reasons = screen(self.value)
        self.expected = np.exp(self.rivals.of_best(self.rivals.expected))
        self._judge_zeros(earlier[edit.column], np.isnan(np.fmax.reduce(own[1:])))

        weight = panel.weights(edit.weight, self.reasons < Reason.MISSING) if edit.weight else 1
        importance = np.broadcast_to(weight, self.value.shape) ** edit.u
        gap = np.maximum(self.rivals.of_best(self.rivals.volatility), hb.TIE_FLOOR)
        usual = (gap * self.expected**edit.u * importance)[self.reasons == 0]
        self.units = usual.size
        if self.units < edit.min_units:
            mark(self.reasons, ALL, Reason.TOO_FEW_UNITS)
        self.usual_effect = float(np.quantile(usual, 0.75)) if usual.size else np.nan
        self.bound = edit.c * self.usual_effect / importance
        by_blocks(self._judge, self.value.size, width=len(self.rivals.trust))
        low, high = (self.reasons == side.value for side in (Reason.LOW, Reason.HIGH))
        self.reasons[low & (self.signs < 0)] = Reason.HIGH
        self.reasons[high & (self.signs < 0)] = Reason.LOW

    def _believed(self, panel: Panel) -> dict[str, Floats]:
        """By column, the earlier values to go by: a row for each period that is at hand."""
        baselines, columns = self.history.values(), self.edit.earlier_columns
        claims = {name: claims_of(baselines, name) for name in columns}
        places = {lag: place for place, lag in enumerate(self.history)}
        season = self.edit.season or 0
        years = [
            (places[lag], places[lag + season])
            for lag in places
            if season and lag + season in places
        ]
        found = {}
        for name in columns:
            others = [other for other in columns if other != name]
            guess = None
            if others:
                partner = panel.values(others[0])
                guess = partner * median(panel.values(name) / partner)
            found[name] = believed(
                claims[name], [claims[other] for other in others], guess=guess, years=years
            )
        return found

    def _series(self, panel: Panel, current: Floats, earlier: Floats) -> Floats:
        series = np.full((max(self.history) + 1, len(panel)), np.nan)
        series[0] = current
        series[list(self.history)] = earlier
        np.log(series, out=series)
        series[np.isinf(series)] = np.nan
        if panel.scope is not None:
            series[:, ~panel.scope] = np.nan
        return series

    def _judge_zeros(self, earlier: Floats, never_positive: Mask) -> None:
        """Settle the units that lack a positive value, now or in every earlier period."""
        reasons, value = self.reasons, self.value
        new, last = np.ones(value.size, bool), latest(earlier)
        for baseline in self.history.values():
            new &= baseline.rows < 0
        # A unit with no history can still be judged by a related column.
        unjudged = ~np.isfinite(last) & ~((value > 0) & (self.expected > 0))
        mark(reasons, unjudged & new, Reason.NEW_UNIT)
        mark(reasons, unjudged, Reason.MISSING)
        mark(reasons, (value == 0) & (last == 0), Reason.BOTH_ZERO)
        mark(reasons, value < 0, Reason.LOW)
        mark(reasons, value == 0, Reason.FELL_TO_ZERO)
        mark(reasons, never_positive & (last == 0), Reason.ROSE_FROM_ZERO)
        self.expected[never_positive & (last == 0)] = 0

    def _judge(self, rows: slice) -> None:
        scores, reasons = self._scores(rows), self.reasons[rows]
        flagged = (reasons == 0) & (scores["score"] > 1 + ON_BOUND)
        side = np.where(scores["value"] < scores["expected"], Reason.LOW, Reason.HIGH)
        reasons[flagged] = np.where(scores["copied"], Reason.REPEATED, side)[flagged]
        reasons[(reasons < Reason.INFINITE.value) & (scores["score"] <= 1)] = Reason.ACCEPTED

    def scores(self, rows: Rows) -> Columns:
        scores, signs = self._scores(rows), self.signs[rows]
        return scores | {name: scores[name] * signs for name in ("value", "expected")}

    def _scores(self, rows: Rows) -> Columns:
        value, expected, u = self.value[rows], self.expected[rows], self.edit.u
        chance, effect = self.rivals.take(rows).judge(np.log(value), u)
        effect = np.where(self._is_tolerated(value, expected), 0, effect)
        importance = np.maximum(np.abs(value), expected) ** u
        as_copy = self.copied[rows] * np.abs(hb.symmetric_ratio(value, expected)) * importance
        as_copy = np.fmax(as_copy, 0)
        score = np.fmax(effect, as_copy) / self.bound[rows]
        no_ratio = (value <= 0) | (expected == 0)
        as_tenfold = hb.ZERO_SYMMETRIC_RATIO * importance / self.bound[rows]
        if self.edit.zeros == "flag":
            as_tenfold = np.fmax(as_tenfold, 1 + ON_BOUND)
        return {
            "value": value,
            "expected": expected,
            "score": np.where(no_ratio, as_tenfold, score),
            "suspicion": np.where(no_ratio, 1.0, np.maximum(chance, self.copied[rows])),
            "copied": as_copy > effect,
        }

    def _is_tolerated(self, value: Floats, expected: Floats) -> Mask:
        tolerated: Mask = np.abs(value - expected) <= self.edit.tolerance * expected
        return tolerated

    def columns(self, rows: Rows) -> Columns:
        scores, rivals, reasons = self._scores(rows), self.rivals.take(rows), self.reasons[rows]
        value, expected = scores["value"], scores["expected"]
        judged = np.flatnonzero((reasons < Reason.MISSING.value) & (expected > 0))
        # A value may pass by another rival than the best, and then its range is around itself.
        by_rival = (reasons == 0) & (value > 0) & ~self._is_tolerated(value, expected)
        start = np.log(np.where(by_rival, value, expected))[judged]
        limits = np.zeros((2, value.size))
        limits[:, judged] = np.exp(
            rivals.take(judged).accepted(start, self.edit.u, self.bound[rows][judged])
        )
        tolerated = expected * (1 + np.array([[-1], [1]]) * self.edit.tolerance)
        around = judged[~by_rival[judged]]
        limits[0, around] = np.minimum(limits[0], tolerated[0])[around]
        limits[1, around] = np.maximum(limits[1], tolerated[1])[around]
        # A repeat is flagged where its neighbours would pass, so the range stops short of it.
        low, high = (
            (reasons == Reason.REPEATED.value) & side
            for side in (value < expected, value > expected)
        )
        limits[0, low] = np.maximum(limits[0], np.nextafter(value, np.inf))[low]
        limits[1, high] = np.minimum(limits[1], np.nextafter(value, 0))[high]
        bases = np.array([None, *self.edit.related], object)
        lower = np.where(reasons == 0, np.minimum(limits[0], value), limits[0])
        upper = np.where(reasons == 0, np.maximum(limits[1], value), limits[1])
        signs = self.signs[rows]
        return {
            "value": value * signs,
            "reference": expected * signs,
            "expected": expected * signs,
            "lower": np.where(signs < 0, -upper, lower),
            "upper": np.where(signs < 0, -lower, upper),
            "score": scores["score"],
            "basis": bases[rivals.best],
            "movement": np.exp(rivals.of_best(rivals.movement)),
            "volatility": np.expm1(rivals.of_best(rivals.volatility)),
            "suspicion": scores["suspicion"],
        }

    def bounds(self) -> pd.DataFrame:
        usual = self.usual_effect
        row = {"units": self.units, "usual_effect": usual, "upper_effect": self.edit.c * usual}
        return pd.DataFrame([row])

    @property
    def judgement(self) -> Judgement:
        have, want = len(self.history), len(self.edit.lags)
        notes = [f"Only {have} of {want} earlier periods were at hand."] * (have < want)
        return Judgement(self.reasons, self.columns, self.bounds, lambda: notes, scores=self.scores)


def _signs(current: Floats, earlier: Floats) -> Floats:
    """-1 for the units whose figure is negative by habit, and 1 for the rest."""
    last, never_positive = latest(earlier), ~(earlier > 0).any(axis=0)
    by_habit = (last < 0) & (never_positive | (current <= 0))
    return np.where(by_habit | ((current < 0) & never_positive & ~np.isnan(last)), -1.0, 1.0)
