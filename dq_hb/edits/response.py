"""Who should have responded, and who is new."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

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

# How many of a unit's latest responses tell whether it usually reports a figure.
_RECENT_RESPONSES = 3
# A unit matters if it has this share of a total or, in a large survey, this many mean units' worth.
_MATERIAL_SHARE = 0.001
_MATERIAL_MEAN_UNITS = 10
# Most newcomers are right, and most blanks are not.
_NEWCOMER_SUSPICION = 0.2
# A value that is so many times the largest established unit's is not believed for having lasted.
_DWARFING_FACTOR = 2
# The score of an absent unit that has never responded. It is flagged, as it may be large.
_UNKNOWN_SIZE_SCORE = 2


def material_share(units: int) -> float:
    """The share of a total that is worth a reviewer's time, in a survey of so many units."""
    return min(_MATERIAL_SHARE, _MATERIAL_MEAN_UNITS / max(units, 1))


class _Stake(NamedTuple):
    """One figure, for the units in question.

    Attributes:
        value: What each unit reported.
        expected: Its last value if it is missed, 0 if it is new, and otherwise NaN.
        score: Its effect on the total, as a multiple of a material one.
    """

    value: Floats
    expected: Floats
    score: Floats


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

    Examples:
        >>> import pandas as pd
        >>> from dq_hb import Response
        >>> prior = pd.DataFrame({"id": ["a", "b", "c"], "revenue": [500, 300, 200]})
        >>> current = pd.DataFrame({"id": ["a", "b", "c", "d"], "revenue": [510, None, 190, 80]})
        >>> flags = Response("revenue").run(current, prior, key="id").flags
        >>> list(zip(flags["id"], flags["reason"]))
        [('b', 'blank'), ('d', 'newcomer')]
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
        units = self._units_in_question(panel, history)
        stakes = [self._stake(panel, history, name, units) for name in self.columns]
        value = np.array([stake.value for stake in stakes], float)
        expected = np.array([stake.expected for stake in stakes], float)
        score = np.array([stake.score for stake in stakes], float)
        is_absent = np.isin(units, panel.absent)
        of_unknown_size = np.isnan(expected).all(axis=0) & ~_ever_responded(history, units)
        score[0, is_absent & of_unknown_size] = _UNKNOWN_SIZE_SCORE

        reasons = np.full(len(panel), Reason.ACCEPTED if history else Reason.NO_BASELINE, np.uint8)
        reasons[panel.absent] = Reason.ABSENT
        worst_figure = score.argmax(axis=0)
        is_blank = np.isnan(value[worst_figure, np.arange(units.size)])
        why = np.select([is_absent, is_blank], [Reason.NO_RESPONSE, Reason.BLANK], Reason.NEWCOMER)
        flagged = score.max(axis=0) > 1 + ON_BOUND
        reasons[units[flagged]] = why[flagged]

        positions = np.full(len(panel), units.size)
        positions[units] = np.arange(units.size)
        findings = _Findings(
            self.columns,
            positions,
            value=_with_spare_column(value, np.nan),
            expected=_with_spare_column(expected, np.nan),
            score=_with_spare_column(score, 0),
        )
        return Judgement(reasons, findings.columns, suspects=findings.suspects)

    def _units_in_question(self, panel: Panel, history: Mapping[int, Baseline]) -> Ints:
        """The units that lack a value now, or a trusted one in the nearest period."""
        lacking = provenance.absent(panel.table).copy()
        nearest = next(iter(history.values()), None)
        for name in self.columns:
            values = panel.table.numbers(name)  # a column that is absent or holds text is an error
            if nearest is None:
                continue
            lacking |= np.isnan(values)
            if nearest.has_numbers(name):
                lacking |= np.isnan(nearest.values(name))
        if panel.scope is not None:
            lacking &= panel.scope
        return np.flatnonzero(lacking)

    def _stake(
        self, panel: Panel, history: Mapping[int, Baseline], column: str, units: Ints
    ) -> _Stake:
        value = panel.table.numbers(column)[units]
        baselines = [baseline for baseline in history.values() if baseline.has_numbers(column)]
        if not baselines or not units.size:
            return _Stake(value, np.full(units.size, np.nan), np.zeros(units.size))
        established = np.abs(provenance.trusted(baselines[0].table, column))
        established = established[np.isfinite(established)]

        claims = claims_of(baselines, column, units)
        last_believed = latest(believed(claims))
        dwarfs_all = np.abs(value) > _DWARFING_FACTOR * established.max(initial=0)
        never_trusted = np.isnan(claims.trusted).all(axis=0)
        is_new = ~np.isnan(value) & (np.isnan(last_believed) | (dwarfs_all & never_trusted))
        is_missed = np.isnan(value) & _usually_reports(baselines, column, units)
        is_missed &= ~provenance.inapplicable(panel.table, column)[units]
        last_known = np.where(np.isnan(last_believed), latest(claims.values), last_believed)
        expected = np.select([is_new, is_missed], [0, last_known], np.nan)

        effect = np.abs(np.where(np.isnan(value), 0, value) - expected)
        total = established.sum()
        if self.weight:
            weights = np.nan_to_num(panel.table.numbers(self.weight), nan=1)
            effect *= weights[units]
            total = np.nansum(np.abs(baselines[0].values(column)) * weights)
        if total == 0:
            return _Stake(value, expected, np.zeros(units.size))
        share = self.share or material_share(established.size)
        return _Stake(value, expected, np.fmax(effect / (share * total), 0))


def _ever_responded(history: Mapping[int, Baseline], units: Ints) -> Mask:
    responded = np.zeros(units.size, bool)
    for baseline in history.values():
        responded |= _responded(baseline, units)
    return responded


def _responded(baseline: Baseline, units: Ints) -> Mask:
    return baseline.take(~provenance.absent(baseline.table), units, False)


def _usually_reports(baselines: list[Baseline], column: str, units: Ints) -> Mask:
    """Whether a unit gave the figure in most of its latest responses, or in the very last.

    A blank that a reviewer has confirmed ends the habit: nothing before it is counted.
    """
    responses = np.zeros(units.size, int)
    reports = np.zeros(units.size, int)
    reported_last_time = np.zeros(units.size, bool)
    for baseline in baselines:
        if (responses >= _RECENT_RESPONSES).all():
            break
        is_recent = _responded(baseline, units) & (responses < _RECENT_RESPONSES)
        origin = baseline.take(provenance.of(baseline.table, column), units, Provenance.ABSENT)
        reported = is_recent & (origin != Provenance.ABSENT) & (origin != Provenance.IMPUTED)
        confirmed = baseline.take(provenance.confirmed(baseline.table, column), units, False)
        reported_last_time |= reported & (responses == 0)
        reports[reported] += 1
        responses[is_recent] += 1
        responses[is_recent & ~reported & confirmed] = _RECENT_RESPONSES
    usually: Mask = reported_last_time | (reports > responses / 2)
    return usually


def _with_spare_column(array: Floats, filler: float) -> Floats:
    return np.pad(array, ((0, 0), (0, 1)), constant_values=filler)


@dataclass(frozen=True)
class _Findings:
    """The stakes of all figures, in arrays with a row per figure.

    The arrays have a column for each unit in question, and a spare one that all other units share.
    `positions` has each unit's column.
    """

    figures: tuple[str, ...]
    positions: Ints
    value: Floats
    expected: Floats
    score: Floats

    def suspects(self, rows: Rows) -> Mask:
        suspects: Mask = self.score[:, self.positions[rows]] > 1 + ON_BOUND
        return suspects

    def columns(self, rows: Rows) -> Columns:
        positions = self.positions[rows]
        worst_figure = self.score.argmax(axis=0)[positions]
        value = self.value[worst_figure, positions]
        expected = self.expected[worst_figure, positions]
        return {
            "value": value,
            "reference": np.where(np.isnan(value), expected, np.nan),
            "expected": expected,
            "lower": np.full(positions.size, np.nan),
            "upper": np.full(positions.size, np.nan),
            "score": self.score[worst_figure, positions],
            "suspicion": np.where(np.isnan(value), 1, _NEWCOMER_SUSPICION),
            "field": np.array(self.figures, object)[worst_figure],
            "fields": named_sets(self.suspects(rows), self.figures, ", "),
        }
