"""Who should have responded, and who is new."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.data import provenance
from dq_hb.data.history import claims_of
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.provenance import Provenance
from dq_hb.data.table import Rows
from dq_hb.engine.edit import ColumnsEdit
from dq_hb.engine.judgement import ON_BOUND, Columns, Judgement, named_sets
from dq_hb.engine.reasons import Reason
from dq_hb.errors import listing
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.levels import believed, latest

# How many of the latest periods tell whether a unit usually reports a figure.
_RECENT = 3
# A unit matters if it has this share of a total or, in a large survey, this many mean units' worth.
_SHARE, _MEAN_UNITS = 0.001, 10
# Most newcomers are right, and most blanks are not.
_NEWCOMER_SUSPICION = 0.2


def material_share(units: int) -> float:
    """The share of a total that is worth a reviewer's time, in a survey of so many units."""
    return min(_SHARE, _MEAN_UNITS / max(units, 1))


class Response(ColumnsEdit):
    """Flag non-respondents, blanks and newcomers that would move a total.

    A blank counts where the unit has mostly reported the figure of late. A newcomer is a unit with
    no earlier value to judge it by. Units that sent no row are flagged only in a survey, which
    adds a row for each of them.

    Attributes:
        columns: The figures whose totals matter.
        share: The share of a total that is worth a flag. The default is 0.1% or, if that is less,
            ten times the mean unit's.
        weight: A column of sampling weights.
        window: How many earlier periods to read.
    """

    kind: ClassVar[str] = "response"
    judges_blanks: ClassVar[bool] = True

    share: float | None = Field(default=None, gt=0, le=1)
    weight: str | None = None
    window: int = Field(default=12, ge=1, le=1000)

    @property
    def number_columns(self) -> tuple[str, ...]:
        return (*self.columns, self.weight) if self.weight else self.columns

    @property
    def earlier_columns(self) -> tuple[str, ...]:
        return self.columns

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(range(1, self.window + 1))

    @property
    def default_name(self) -> str:
        return "response"

    @property
    def reference_name(self) -> str:
        return "its last trusted value"

    def describe(self) -> str:
        return (
            f"No unit that would move the total of {listing(self.columns)} may be absent, "
            "blank or new"
        )

    def judge(self, panel: Panel) -> Judgement:
        history = panel.history(self.lags)
        units = self._in_question(panel, history)
        stakes = [self._stake(panel, history, name, units) for name in self.columns]
        value, expected, score = np.array(stakes).swapaxes(0, 1)
        absent = np.isin(units, panel.absent)
        # Of a unit that is in the frame and has never responded, nobody knows that it is small.
        score[0, absent & np.isnan(expected).all(axis=0) & ~_ever_seen(history, units)] = 2

        reasons = np.full(len(panel), Reason.ACCEPTED if history else Reason.NO_BASELINE, np.uint8)
        reasons[panel.absent] = Reason.ABSENT
        is_blank = np.isnan(value[score.argmax(axis=0), np.arange(units.size)])
        kinds = np.select([absent, is_blank], [Reason.NO_RESPONSE, Reason.BLANK], Reason.NEWCOMER)
        flagged = score.max(axis=0) > 1 + ON_BOUND
        reasons[units[flagged]] = kinds[flagged]

        places = np.full(len(panel), units.size)
        places[units] = np.arange(units.size)
        found = _Stakes(
            self.columns, places, _with_spare(value), _with_spare(expected), _with_spare(score, 0)
        )
        return Judgement(reasons, found.columns, suspects=found.suspects)

    def _in_question(self, panel: Panel, history: Mapping[int, Baseline]) -> Ints:
        """The units that lack a value now, or a trusted one in the nearest period."""
        lacking = provenance.absent(panel.table).copy()
        nearest = next(iter(history.values()), None)
        for name in self.columns:
            blank = np.isnan(panel.table.numbers(name))
            if nearest:
                lacking |= blank
            if nearest and nearest.has_numbers(name):
                lacking |= np.isnan(nearest.values(name))
        return np.flatnonzero(lacking if panel.scope is None else lacking & panel.scope)

    def _stake(
        self, panel: Panel, history: Mapping[int, Baseline], column: str, units: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """Each unit's value and expected value, and its effect as a multiple of what matters."""
        values = panel.table.numbers(column)
        value = values[units]
        baselines = [baseline for baseline in history.values() if baseline.has_numbers(column)]
        if not baselines:
            return value, np.full(units.size, np.nan), np.zeros(units.size)
        claims = claims_of(baselines, column, units)
        last = latest(believed(claims))
        earlier = np.abs(provenance.trusted(baselines[0].table, column))
        earlier = earlier[np.isfinite(earlier)]
        # However long it holds, a level that dwarfs every established unit is not taken on trust.
        dwarfs = np.abs(value) > 2 * earlier.max(initial=0)
        unproven = dwarfs & np.isnan(claims.trusted).all(axis=0)
        is_new = ~np.isnan(value) & (np.isnan(last) | unproven)
        is_missed = np.isnan(value) & _usually_reports(baselines, column, units)
        is_missed &= ~provenance.inapplicable(panel.table, column)[units]
        expected = np.select(
            [is_new, is_missed], [0, np.where(np.isnan(last), latest(claims.values), last)], np.nan
        )
        effect = np.abs(np.where(np.isnan(value), 0, value) - expected)
        total = earlier.sum()
        if self.weight:
            weights = np.nan_to_num(panel.table.numbers(self.weight), nan=1)
            effect *= weights[units]
            total = np.nansum(np.abs(baselines[0].values(column)) * weights)
        share = self.share or material_share(earlier.size)
        return (
            value,
            expected,
            np.fmax(effect / (share * total), 0) if total else np.zeros(units.size),
        )


def _ever_seen(history: Mapping[int, Baseline], units: Ints) -> Mask:
    seen = np.zeros(units.size, bool)
    for baseline in history.values():
        seen |= baseline.take(~provenance.absent(baseline.table), units, False)
    return seen


def _usually_reports(baselines: list[Baseline], column: str, units: Ints) -> Mask:
    """Whether a unit gave the figure in most of its latest responses, or in the very last.

    A blank that a reviewer has confirmed ends the habit.
    """
    responses, reports = np.zeros((2, units.size), int)
    verdict = np.zeros(units.size, bool)
    for baseline in baselines:
        table = baseline.table
        counts = baseline.take(~provenance.absent(table), units, False) & (responses < _RECENT)
        source = baseline.take(provenance.of(table, column), units, Provenance.ABSENT)
        gave = counts & (source != Provenance.ABSENT) & (source != Provenance.IMPUTED)
        excused = counts & ~gave & baseline.take(provenance.confirmed(table, column), units, False)
        verdict |= gave & (responses == 0)
        reports += gave
        responses = np.where(excused, _RECENT, responses + counts)
    usual: Mask = verdict | (2 * reports > responses)
    return usual


def _with_spare(table: Floats, filler: float = np.nan) -> Floats:
    return np.pad(table, ((0, 0), (0, 1)), constant_values=filler)


@dataclass(frozen=True)
class _Stakes:
    """Arrays with a row per figure, and a column per unit in question and a spare one for the rest.

    Attributes:
        places: Each unit's column in those arrays.
    """

    names: tuple[str, ...]
    places: Ints
    value: Floats
    expected: Floats
    score: Floats

    def suspects(self, rows: Rows) -> Mask:
        suspects: Mask = self.score[:, self.places[rows]] > 1 + ON_BOUND
        return suspects

    def columns(self, rows: Rows) -> Columns:
        places = self.places[rows]
        field = self.score.argmax(axis=0)[places]
        value, expected = self.value[field, places], self.expected[field, places]
        return {
            "value": value,
            "reference": np.where(np.isnan(value), expected, np.nan),
            "expected": expected,
            "lower": np.full(places.size, np.nan),
            "upper": np.full(places.size, np.nan),
            "score": self.score[field, places],
            "suspicion": np.where(np.isnan(value), 1, _NEWCOMER_SUSPICION),
            "field": np.array(self.names, object)[field],
            "fields": named_sets(self.suspects(rows), self.names, ", "),
        }
