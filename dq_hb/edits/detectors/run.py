"""A detector applied to one period, a stratum at a time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dq_hb.data.panel import Panel
from dq_hb.data.strata import Strata
from dq_hb.data.table import ALL, Rows
from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.scale import Scale
from dq_hb.engine.judgement import Columns, Judgement, named_sets
from dq_hb.engine.reasons import Reason, mark
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import split
from dq_hb.stats.multivariate.gaussian import SingularError

if TYPE_CHECKING:
    from dq_hb.edits.detectors.detector import Detector

# A column with fewer values than this in a stratum takes no part there.
_LEAST_VALUES = 10


@dataclass(frozen=True)
class Stratum:
    """Some units, each with at least one value, on the detector's scale.

    Attributes:
        rows: Their places in the panel.
        columns: Which of the edit's columns `x` has.
        training: The same columns of the stratum's units in earlier periods, and their weights.
        empty: The weights of its other units, which have no value.
    """

    panel: Panel
    rows: Ints
    columns: Ints
    x: Floats
    w: Floats
    training: tuple[Floats, Floats]
    empty: Floats


def is_small(x: Floats) -> bool:
    return len(x) < max(_LEAST_VALUES, 3 * x.shape[1] + 2) or not x.shape[1]


class DetectorRun:
    def __init__(self, edit: "Detector", panel: Panel) -> None:
        self.edit, self.panel, self.strata = edit, panel, panel.strata(edit.by)
        self.values = np.array([panel.values(name) for name in edit.columns]).T
        self.scale = Scale.of(self.values, edit.transform)
        self.x, self.reasons = self.scale.forward(self.values), np.zeros(len(panel), np.uint8)
        mark(self.reasons, np.isinf(self.values).sum(axis=1) > 0, Reason.INFINITE)
        mark(self.reasons, np.isnan(np.fmax.reduce(self.values, axis=1)), Reason.MISSING)
        mark(self.reasons, np.isnan(np.fmax.reduce(self.x, axis=1)), Reason.ZERO)
        if edit.lags and not panel.earlier(edit.lags):
            mark(self.reasons, ALL, Reason.NO_BASELINE)
        self.w = (
            panel.weights(edit.weight, self.reasons == 0) if edit.weight else np.ones(len(panel))
        )
        self.score = np.full(len(panel), np.nan)
        self.found: dict[int, tuple[Stratum, Detection]] = {}
        self.own: Columns = {}
        self.skipped = np.zeros(self.strata.groups.count, np.uint8)
        training = self._training()
        for code, rows in enumerate(split(self.strata.groups.codes, self.strata.groups.count)):
            empty = np.nan_to_num(self.w[rows[np.isnan(self.x[rows]).all(axis=1)]])
            if (rows := rows[self.reasons[rows] == 0]).size:
                self._judge(
                    code,
                    rows,
                    empty,
                    training.get(self.strata.names[code], []) if edit.lags else [],
                )

    def _training(self) -> dict[str, list[Floats]]:
        """Each stratum's units in each earlier period, with their weights last."""
        edit, parts = self.edit, dict[str, list[Floats]]()
        for table in self.panel.earlier(edit.lags).values():
            x = self.scale.forward(np.array([table.observed(name) for name in edit.columns]).T)
            w = table.numbers(edit.weight) if edit.weight else np.ones(len(table))
            strata, weighted = Strata.of(table, edit.by), np.c_[x, w]
            for name, rows in zip(
                strata.names, split(strata.groups.codes, strata.groups.count), strict=True
            ):
                parts.setdefault(name, []).append(
                    weighted[rows[np.isfinite(w[rows]) & (w[rows] > 0)]]
                )
        return parts

    def _judge(self, code: int, rows: Ints, empty: Floats, earlier: list[Floats]) -> None:
        training = np.vstack([np.empty((0, self.x.shape[1] + 1)), *earlier])
        # In a fixed order, so that sampling from them does not depend on the files' order.
        training = training[np.lexsort(training.T)]
        fitted = training[:, :-1] if self.edit.lags else self.x[rows]
        enough = (~np.isnan(fitted)).sum(axis=0) >= _LEAST_VALUES
        varies = np.fmax.reduce(fitted, initial=-np.inf) > np.fmin.reduce(fitted, initial=np.inf)
        columns = np.flatnonzero(enough & varies)
        x, taught = self.x[rows][:, columns], training[:, columns]
        has, had = (~np.isnan(own).all(axis=1) for own in (x, taught))
        stratum = Stratum(
            self.panel,
            rows[has],
            columns,
            x[has],
            self.w[rows[has]],
            (taught[had], training[had, -1]),
            empty,
        )
        try:
            if enough.any() and not columns.size:
                raise SingularError
            if is_small(stratum.training[0] if self.edit.lags else stratum.x):
                self.reasons[rows] = self.skipped[code] = Reason.SMALL_STRATUM
                return
            self.reasons[rows[~has]] = Reason.MISSING
            found = self.edit.detect(stratum) if has.any() else None
        except SingularError:
            self.reasons[rows] = self.skipped[code] = Reason.SINGULAR
            return
        if found:
            self.found[code] = stratum, found
            self.score[stratum.rows] = found.statistic / found.cutoff
            self.reasons[stratum.rows[found.statistic > found.cutoff]] = Reason.OUTLIER
            for name, values in found.own.items():
                self.own.setdefault(name, np.full(len(self.panel), np.nan))[stratum.rows] = values

    @property
    def judgement(self) -> Judgement:
        return Judgement(
            self.reasons, self.columns, self.bounds, self.notes, suspects=self.suspects
        )

    def suspects(self, rows: Rows) -> Mask:
        suspects = self._explain(rows)[0] & (self.reasons[rows] == Reason.OUTLIER)[:, None]
        return np.transpose(suspects | np.isinf(self.values[rows]))

    def _explain(self, rows: Rows) -> tuple[Mask, Ints, Floats]:
        """The suspect fields, the first of them, and its expected value and limits, as scaled."""
        rows = np.arange(len(self.panel))[rows] if isinstance(rows, slice) else rows
        suspects, figures = (
            np.zeros((rows.size, self.x.shape[1]), bool),
            np.full((3, rows.size), np.nan),
        )
        first, codes = np.isinf(self.values[rows]).argmax(axis=1), self.strata.groups.codes[rows]
        judged = np.flatnonzero(~np.isnan(self.score[rows]))
        for code, own in enumerate(split(codes[judged], self.skipped.size)):
            if (own := judged[own]).size:
                stratum, found = self.found[code]
                places = stratum.rows.searchsorted(rows[own])
                blamed, worst, figures[:, own] = found.explain(stratum.x, places, self.edit.alpha)
                suspects[np.ix_(own, stratum.columns)], first[own] = blamed, stratum.columns[worst]
        return suspects, first, figures

    def columns(self, rows: Rows) -> Columns:
        suspects, first, figures = self._explain(rows)
        names, reasons = self.edit.columns, self.reasons[rows]
        expected, lower, upper = Scale(self.scale.transform, self.scale.size[first]).back(figures)
        suspects = (suspects & (reasons == Reason.OUTLIER)[:, None]) | np.isinf(self.values[rows])
        return {
            "value": self.values[rows][np.arange(first.size), first],
            "reference": expected,
            "expected": expected,
            "lower": lower,
            "upper": upper,
            "score": self.score[rows],
            "field": np.array([*names, None])[np.where(reasons < Reason.MISSING, first, -1)],
            "fields": named_sets(suspects.T, names, ", "),
        } | {name: self.own.get(name, self.score * np.nan)[rows] for name in self.edit.statistics}

    def bounds(self) -> pd.DataFrame:
        units, cutoff = np.zeros(self.skipped.size, int), np.full(self.skipped.size, np.nan)
        for code, (stratum, found) in self.found.items():
            units[code], cutoff[code] = stratum.rows.size, found.cutoff
        return self.strata.table(units=units, cutoff=cutoff)

    def notes(self) -> list[str]:
        partial = np.zeros(self.skipped.size, bool)
        partial[
            [code for code, (own, _) in self.found.items() if own.columns.size < self.x.shape[1]]
        ] = True
        events = {
            "Too few units for so many columns, so not judged": self.skipped
            == Reason.SMALL_STRATUM,
            "A column is fixed by the others, so not judged": self.skipped == Reason.SINGULAR,
            "Judged without a column that is constant or nearly empty": partial,
        }
        return [
            f"{event}: {self.strata.naming(own)}." for event, own in events.items() if own.any()
        ]
