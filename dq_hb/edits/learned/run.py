"""A model trained on earlier periods, and applied to one."""

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dq_hb.data import provenance
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.edits.detectors.scale import Scale
from dq_hb.edits.learned import estimators
from dq_hb.engine.judgement import Columns, Judgement
from dq_hb.engine.reasons import Reason, mark, screen
from dq_hb.errors import counted
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.forecast import MOST_MOVEMENT
from dq_hb.stats.groups import median
from dq_hb.stats.mistakes import MISTAKES
from dq_hb.stats.multivariate.gaussian import Sample, SingularError
from dq_hb.stats.multivariate.trc import broad_model
from dq_hb.stats.suspicion import ERROR_RATE

if TYPE_CHECKING:
    from dq_hb.edits.learned.edit import Learned

_LEAST_UNITS, _MOST_CLASSES = 50, 30


class _Period(NamedTuple):
    """A row per unit. `values` has the column and its terms, and `classes` marks the stratum."""

    values: Floats
    classes: Floats
    w: Floats
    reported: Floats

    def take(self, rows: Ints | Mask) -> "_Period":
        return _Period(*(own[rows] for own in self))


class LearnedRun:
    """The estimator learns only what a robust linear model leaves, which is far easier."""

    def __init__(self, edit: "Learned", panel: Panel) -> None:
        self.edit, self.rng, self.notes = edit, np.random.default_rng(edit.seed), list[str]()
        strata = panel.strata(edit.by)
        sizes = Counter(dict(zip(strata.names, np.bincount(strata.groups.codes), strict=False)))
        self.classes = sorted(sizes, key=lambda name: (-sizes[name], name))[:_MOST_CLASSES]
        now = self._period(panel, past=False)
        self.value, self.scale = now.values[:, 0], Scale.of(now.values, "log")
        self.reasons, x = screen(self.value), self.scale.forward(now.values)
        self.expected, self.lower, self.upper, self.score = np.full((4, len(panel)), np.nan)
        earlier = [self._period(own) for own in panel.panels_before(edit.window, edit.lag)]
        earlier = [own.take(self._usable(own)) for own in earlier]
        if not panel.earlier(edit.lags):
            mark(self.reasons, ALL, Reason.NO_BASELINE)
        mark(self.reasons, np.isnan(x[:, 0]), Reason.ZERO)
        mark(self.reasons, np.isnan(np.fmax.reduce(x[:, 1:], axis=1)), Reason.MISSING)
        if sum(len(own.w) for own in earlier) < max(_LEAST_UNITS, 10 * x.shape[1]):
            mark(self.reasons, ALL, Reason.TOO_FEW_UNITS)
        elif (rows := np.flatnonzero(self.reasons == 0)).size:
            try:
                self._judge(now.take(rows), rows, earlier)
            except SingularError:
                mark(self.reasons, ALL, Reason.SINGULAR)

    def _period(self, panel: Panel, *, past: bool = True) -> _Period:
        edit, history, nothing = (
            self.edit,
            panel.history(self.edit.lag),
            np.full(len(panel), np.nan),
        )
        read = partial(provenance.observed, panel.table) if past else panel.values
        lagged = Baseline.observed if past else Baseline.values
        terms = [read(name) for name in (edit.column, *edit.on)]
        terms += [
            lagged(history[lag], edit.column) if lag in history else nothing
            for lag in sorted(set(edit.lag))
        ]
        strata = panel.strata(edit.by)
        classes = (np.array(strata.names, object)[:, None] == np.array(self.classes, object))[
            strata.groups.codes
        ]
        w = panel.table.numbers(edit.weight) if edit.weight else np.ones(len(panel))
        reported = provenance.reported_name(edit.column)
        return _Period(
            np.array(terms).T,
            1.0 * classes,
            w,
            panel.values(reported) if panel.table.has(reported) else terms[0],
        )

    def _usable(self, period: _Period) -> Ints:
        """The rows to learn from, in an order that does not depend on the file's."""
        known = ~np.isnan(self.scale.forward(period.values))
        rows = np.flatnonzero(
            known[:, 0] & known[:, 1:].any(axis=1) & (period.w > 0) & np.isfinite(period.w)
        )
        return rows[np.lexsort(period.values[rows].T)]

    def _inputs(self, period: _Period) -> tuple[Floats, Floats, Floats]:
        """What the estimator sees of the terms, and the linear model's forecast and its error."""
        x = self.scale.forward(period.values)[:, self.used]
        x[:, 0] = np.nan
        sample, model = Sample(x), self.model
        filled = model.filled(sample)
        error = np.sqrt(model.uncertainty(sample.patterns)[sample.codes, 0, 0])
        terms = np.clip((filled - model.centre) / np.sqrt(np.diag(model.scatter)), -4, 4)[:, 1:]
        return np.c_[terms, ~sample.observed[:, 1:], period.classes], filled[:, 0], error

    def _residuals(self, period: _Period) -> tuple[Floats, Floats, Floats, Floats]:
        """The inputs, the standardised residuals, and their centre and unit on the log scale."""
        inputs, expected, error = self._inputs(period)
        actual = self.scale.forward(period.values)[:, 0]
        movement = median(actual - expected) if actual.size >= 10 else 0
        expected += movement * (abs(movement) < MOST_MOVEMENT)
        return inputs, (actual - expected) / error, expected, error

    def _judge(self, now: _Period, rows: Ints, earlier: list[_Period]) -> None:
        edit, earlier = self.edit, [own for own in earlier if own.w.size]
        most = estimators.most_rows(edit.model) // len(earlier) // (1 + (edit.target == "error"))
        # Real errors are too few to be left to a sample.
        samples = [
            np.argsort(self.rng.random(own.w.size) - (own.reported != own.values[:, 0]))[:most]
            for own in earlier
        ]
        earlier = [own.take(sample) for own, sample in zip(earlier, samples, strict=True)]
        x, w = (
            self.scale.forward(np.vstack([own.values for own in earlier])),
            np.concatenate([own.w for own in earlier]),
        )
        self.used = np.flatnonzero((~np.isnan(x)).sum(axis=0) >= 10)
        self.model = broad_model(x[:, self.used], w)
        inputs, residuals, expected, error = self._residuals(now)
        if edit.target == "value":
            predicted, room = self._predict(earlier, w, inputs)
            self.score[rows] = np.abs(residuals - predicted) / room
            expected, spread = expected + predicted * error, room * error
        else:
            self.score[rows], spread = self._odds(earlier, now), np.full(rows.size, np.nan)
        figures = np.array([expected, expected - spread, expected + spread])
        self.expected[rows], self.lower[rows], self.upper[rows] = Scale(
            "log", self.scale.size[:1]
        ).back(figures)
        flagged = rows[self.score[rows] > 1]
        self.reasons[flagged] = np.where(
            self.value[flagged] < self.expected[flagged], Reason.LOW, Reason.HIGH
        )

    def _predict(self, earlier: list[_Period], w: Floats, inputs: Floats) -> tuple[Floats, float]:
        """The residuals that are to be expected, and how far from them held-out ones are."""
        edit = self.edit
        taught, residuals = (
            np.concatenate(own)
            for own in list(zip(*map(self._residuals, earlier), strict=True))[:2]
        )
        held = np.arange(w.size) % 3 == 0
        target = np.clip(residuals[~held], -5, 5)  # finals keep real outliers
        model = estimators.fitted(
            edit.model, edit.parameters, edit.seed, taught[~held], target, w[~held]
        )
        misses = np.abs(residuals[held] - model.predict(taught[held]))
        return model.predict(inputs), float(np.quantile(misses, 1 - edit.alpha))

    def _evidence(self, period: _Period) -> Floats:
        """The inputs, with how far the value is from the linear model and from each term alone."""
        inputs, residuals, _, _ = self._residuals(period)
        x = self.scale.forward(period.values)[:, self.used]
        ratios = x[:, :1] - x[:, 1:]
        ratios -= np.array([median(own) for own in ratios.T])
        scatter = self.model.scatter
        spreads = np.sqrt(scatter[0, 0] + np.diag(scatter)[1:] - 2 * scatter[0, 1:])
        gaps = np.arcsinh(np.nan_to_num(np.c_[residuals, ratios / spreads]))
        return np.column_stack([inputs, gaps, np.abs(gaps), np.abs(gaps).min(axis=1)])

    def _spoilt(self, values: Floats, prior: Floats) -> Floats:
        """Each value with one of the mistakes that would change it, or as it is."""
        wrong = np.array([make(values, prior, self.rng) for make in MISTAKES.values()])
        possible = np.isfinite(wrong) & (wrong != values) & (wrong != 0)
        chosen = np.argmax(possible * self.rng.random(wrong.shape), axis=0)
        return np.where(possible.any(axis=0), wrong[chosen, np.arange(values.size)], values)

    def _odds(self, earlier: list[_Period], now: _Period) -> Floats:
        """The odds of an error, from each unit as it was final and as it was, or may be, wrong."""
        edit, evidence, real = self.edit, [], 0
        for period in earlier:
            values, true = period.values.copy(), period.values[:, 0]
            # Other columns are wrong at times too, and that must not be laid at this one.
            for term in range(1, 1 + len(edit.on)):
                hit = self.rng.random(true.size) < ERROR_RATE
                values[hit, term] = self._spoilt(values[hit, term], np.full(hit.sum(), np.nan))
            corrected = (
                np.isfinite(period.reported) & (period.reported != true) & (period.reported != 0)
            )
            prior = values[:, 1 + len(edit.on)] if edit.lag else np.full(true.size, np.nan)
            wrong = np.where(corrected, period.reported, self._spoilt(true, prior))
            both = _Period(
                np.vstack([values, np.c_[wrong, values[:, 1:]]]),
                *(np.concatenate([own, own]) for own in period[1:]),
            )
            # A real error counts as much as if real ones alone made up the assumed rate.
            boost = np.where(corrected, min(1 / ERROR_RATE, true.size / max(corrected.sum(), 1)), 1)
            evidence.append(
                (
                    self._evidence(both),
                    np.arange(2 * true.size) >= true.size,
                    both.w * np.r_[np.ones(true.size), boost],
                )
            )
            real += int(corrected.sum())
        self.notes.append(f"Learned from {counted(real, 'real error')}, and from planted ones.")
        x, labels, w = (np.concatenate(own) for own in zip(*evidence, strict=True))
        model = estimators.fitted(edit.model, edit.parameters, edit.seed, x, labels, w)
        chance = np.clip(model.predict_proba(self._evidence(now))[:, 1], 0, 1 - 1e-9)
        odds: Floats = chance / (1 - chance) * ERROR_RATE / (1 - ERROR_RATE)
        return odds

    def columns(self, rows: Rows) -> Columns:
        columns = {
            "value": self.value[rows],
            "reference": self.expected[rows],
            "expected": self.expected[rows],
            "lower": self.lower[rows],
            "upper": self.upper[rows],
            "score": self.score[rows],
        }
        odds = columns["score"]
        return columns | ({"suspicion": odds / (1 + odds)} if self.edit.target == "error" else {})

    @property
    def judgement(self) -> Judgement:
        return Judgement(self.reasons, self.columns, notes=lambda: self.notes)
