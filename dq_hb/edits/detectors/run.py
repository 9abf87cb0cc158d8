"""A detector applied to one period, a stratum at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from dq_hb.data.panel import Panel
from dq_hb.data.strata import Strata
from dq_hb.data.table import ALL, Rows
from dq_hb.edits.detectors.detection import Detection, Explanation
from dq_hb.edits.detectors.scale import Scale
from dq_hb.edits.detectors.settings import DetectorSettings
from dq_hb.edits.detectors.stratum import Stratum, Training, training_by_stratum
from dq_hb.engine.judgement import Columns, Judgement, named_sets
from dq_hb.engine.reasons import Reason, Reasons, has_reason, is_accepted, is_excluded, mark
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import split
from dq_hb.stats.multivariate.gaussian import SingularError, has_values

# A column with fewer values than this in a stratum takes no part there.
_LEAST_VALUES = 10

Detect = Callable[[Stratum], Detection]


@dataclass(frozen=True)
class DetectorRun:
    """One period's values, and the verdicts that `judge_strata` fills in.

    Attributes:
        values: As reported, with a row per unit and a column for each of the edit's.
        scaled: The values on the detector's scale.
        skipped: For each stratum, the reason why it was not judged, if it was not.
        detections: For each stratum that was judged, by its code, its units and what was found.
        statistics: The columns that the method adds to the result.
    """

    settings: DetectorSettings
    panel: Panel
    strata: Strata
    scale: Scale
    values: Floats
    scaled: Floats
    weights: Floats
    reasons: Reasons
    score: Floats
    skipped: Reasons
    detections: dict[int, tuple[Stratum, Detection]] = field(default_factory=dict)
    statistics: Columns = field(default_factory=dict)

    @classmethod
    def prepare(cls, settings: DetectorSettings, panel: Panel) -> Self:
        """Read the columns, and set aside the units that no detector could judge."""
        strata = panel.strata(settings.by)
        values = np.array([panel.values(name) for name in settings.columns]).T
        scale = Scale.of(values, settings.transform)
        scaled = scale.forward(values)

        reasons = np.zeros(len(panel), np.uint8)
        mark(reasons, np.isinf(values).any(axis=1), Reason.INFINITE)
        mark(reasons, ~has_values(values), Reason.MISSING)
        mark(reasons, ~has_values(scaled), Reason.ZERO)
        if settings.lags and not panel.earlier(settings.lags):
            mark(reasons, ALL, Reason.NO_BASELINE)

        if settings.weight:
            weights = panel.weights(settings.weight, is_accepted(reasons))
        else:
            weights = np.ones(len(panel))
        return cls(
            settings=settings,
            panel=panel,
            strata=strata,
            scale=scale,
            values=values,
            scaled=scaled,
            weights=weights,
            reasons=reasons,
            score=np.full(len(panel), np.nan),
            skipped=np.zeros(strata.groups.count, np.uint8),
        )

    def judge_strata(self, detect: Detect) -> None:
        """Give a verdict to every unit that has none yet."""
        earlier = training_by_stratum(self.settings, self.panel, self.scale)
        groups = self.strata.groups
        for code, stratum_rows in enumerate(split(groups.codes, groups.count)):
            rows = stratum_rows[is_accepted(self.reasons[stratum_rows])]
            if not rows.size:
                continue
            blank_rows = stratum_rows[~has_values(self.scaled[stratum_rows])]
            periods = earlier.get(self.strata.names[code], []) if earlier else []
            training = Training.pooled(periods, len(self.settings.columns))
            try:
                stratum = self._stratum(rows, blank_rows, training)
                if _is_small(stratum.training.values if self.settings.lags else stratum.values):
                    self._skip(code, rows, Reason.SMALL_STRATUM)
                    continue
                # A unit stays missing if its only values are in columns that take no part.
                self.reasons[rows] = Reason.MISSING
                if stratum.rows.size:
                    self._record(code, stratum, detect(stratum))
            except SingularError:
                self._skip(code, rows, Reason.SINGULAR)

    def _stratum(self, rows: Ints, blank_rows: Ints, training: Training) -> Stratum:
        columns = _usable_columns(training.values if self.settings.lags else self.scaled[rows])
        values = self.scaled[rows][:, columns]
        present = has_values(values)
        return Stratum(
            panel=self.panel,
            rows=rows[present],
            columns=columns,
            values=values[present],
            weights=self.weights[rows[present]],
            training=training.on_columns(columns),
            blank_weights=np.nan_to_num(self.weights[blank_rows]),
        )

    def _skip(self, code: int, rows: Ints, reason: Reason) -> None:
        self.reasons[rows] = reason
        self.skipped[code] = reason

    def _record(self, code: int, stratum: Stratum, detection: Detection) -> None:
        self.detections[code] = stratum, detection
        self.score[stratum.rows] = detection.statistic / detection.cutoff
        self.reasons[stratum.rows] = Reason.ACCEPTED
        self.reasons[stratum.rows[detection.statistic > detection.cutoff]] = Reason.OUTLIER
        for name, values in detection.result_columns.items():
            if name not in self.statistics:
                self.statistics[name] = np.full(len(self.panel), np.nan)
            self.statistics[name][stratum.rows] = values

    @property
    def judgement(self) -> Judgement:
        return Judgement(
            self.reasons, self.columns, self.bounds, self.notes, suspects=self.suspects
        )

    def suspects(self, rows: Rows) -> Mask:
        return self._explain(rows).suspects.T

    def _explain(self, rows: Rows) -> Explanation:
        """Put the strata's explanations together. An infinite value is always a suspect."""
        rows = np.arange(len(self.panel))[rows] if isinstance(rows, slice) else rows
        infinite = np.isinf(self.values[rows])
        suspects = np.zeros(infinite.shape, bool)
        main_suspect = infinite.argmax(axis=1)
        figures = np.full((3, rows.size), np.nan)

        judged = np.flatnonzero(~np.isnan(self.score[rows]))
        groups = self.strata.groups
        for code, in_stratum in enumerate(split(groups.codes[rows[judged]], groups.count)):
            if not in_stratum.size:
                continue
            units = judged[in_stratum]
            stratum, detection = self.detections[code]
            places = stratum.rows.searchsorted(rows[units])
            explanation = detection.explain(stratum.values, places, self.settings.alpha)
            suspects[np.ix_(units, stratum.columns)] = explanation.suspects
            main_suspect[units] = stratum.columns[explanation.main_suspect]
            figures[:, units] = explanation.figures
        suspects &= has_reason(self.reasons[rows], Reason.OUTLIER)[:, None]
        return Explanation(suspects | infinite, main_suspect, figures)

    def columns(self, rows: Rows) -> Columns:
        suspects, main_suspect, figures = self._explain(rows)
        expected, lower, upper = self.scale.of_columns(main_suspect).back(figures)
        names = self.settings.columns
        # The last of these stands for a unit that was not judged.
        field_names = np.array([*names, None])
        columns = {
            "value": self.values[rows][np.arange(main_suspect.size), main_suspect],
            "reference": expected,
            "expected": expected,
            "lower": lower,
            "upper": upper,
            "score": self.score[rows],
            "field": field_names[np.where(is_excluded(self.reasons[rows]), -1, main_suspect)],
            "fields": named_sets(suspects.T, names, ", "),
        }
        for name in self.settings.statistics:
            if name in self.statistics:
                columns[name] = self.statistics[name][rows]
            else:
                columns[name] = np.full(main_suspect.size, np.nan)
        return columns

    def bounds(self) -> pd.DataFrame:
        units = np.zeros(self.strata.groups.count, int)
        cutoff = np.full(self.strata.groups.count, np.nan)
        for code, (stratum, detection) in self.detections.items():
            units[code] = stratum.rows.size
            cutoff[code] = detection.cutoff
        return self.strata.table(units=units, cutoff=cutoff)

    def notes(self) -> list[str]:
        small = has_reason(self.skipped, Reason.SMALL_STRATUM)
        singular = has_reason(self.skipped, Reason.SINGULAR)
        lacks_column = np.zeros(self.strata.groups.count, bool)
        for code, (stratum, _) in self.detections.items():
            lacks_column[code] = stratum.columns.size < len(self.settings.columns)
        events = {
            "Too few units for so many columns, so not judged": small,
            "A column is fixed by the others, so not judged": singular,
            "Judged without a column that is constant or nearly empty": lacks_column,
        }
        return [
            f"{event}: {self.strata.naming(affected)}."
            for event, affected in events.items()
            if affected.any()
        ]


def _usable_columns(values: Floats) -> Ints:
    """The columns that have enough values, and vary. It is singular if all such are constant."""
    has_enough = (~np.isnan(values)).sum(axis=0) >= _LEAST_VALUES
    varies = np.fmax.reduce(values, initial=-np.inf) > np.fmin.reduce(values, initial=np.inf)
    columns = np.flatnonzero(has_enough & varies)
    if has_enough.any() and not columns.size:
        raise SingularError
    return columns


def _is_small(values: Floats) -> bool:
    units, columns = values.shape
    # BACON's correction for small samples divides by units - 3 * columns - 1.
    return not columns or units < max(_LEAST_VALUES, 3 * columns + 2)
