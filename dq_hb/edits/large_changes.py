"""The automatic changes that a person should see before they are final."""

from typing import ClassVar, NamedTuple

import numpy as np

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.edits.response import material_share
from dq_hb.engine.edit import ColumnsEdit
from dq_hb.engine.judgement import ON_BOUND, Columns, Judgement, named_sets
from dq_hb.engine.reasons import Reason
from dq_hb.stats import Floats, Mask

# Filling a blank overrules nobody, so it may move a total this many times as far.
_BLANK_ALLOWANCE = 10


class _Changes(NamedTuple):
    """What imputation did to one figure. A score is a move as a multiple of a material one."""

    reported: Floats
    proposed: Floats
    scores: Floats


class LargeChanges(ColumnsEdit):
    """Flag the imputed values that move a total materially from what was reported.

    A flag's `value` is what was reported, and its `expected` is what imputation proposes.

    Attributes:
        columns: The figures whose totals matter.
        weight: A column of sampling weights.
    """

    kind: ClassVar[str] = "large_changes"
    judges_blanks: ClassVar[bool] = True

    weight: str | None = None

    @property
    def number_columns(self) -> tuple[str, ...]:
        return self.columns

    @property
    def default_name(self) -> str:
        return "imputation"

    def describe(self) -> str:
        return "No imputed value may move a total materially without a reviewer's word"

    def judge(self, panel: Panel) -> Judgement:
        changes = [self._changes(panel, name) for name in self.columns]
        reported = np.array([figure.reported for figure in changes], float)
        proposed = np.array([figure.proposed for figure in changes], float)
        scores = np.array([figure.scores for figure in changes], float)
        flagged: Mask = scores > 1 + ON_BOUND
        reasons = np.full(len(panel), Reason.ACCEPTED, np.uint8)
        reasons[flagged.any(axis=0)] = Reason.LARGE_CHANGE

        def suspects(rows: Rows) -> Mask:
            return flagged[:, rows]

        def columns(rows: Rows) -> Columns:
            units = np.arange(len(panel))[rows]
            worst_figure = scores[:, units].argmax(axis=0)
            blank = np.full(units.size, np.nan)
            return {
                "value": reported[worst_figure, units],
                "reference": blank,
                "expected": proposed[worst_figure, units],
                "lower": blank,
                "upper": blank,
                "score": scores[worst_figure, units],
                "suspicion": np.ones(units.size),
                "field": np.array(self.columns, object)[worst_figure],
                "fields": named_sets(suspects(units), self.columns, ", "),
            }

        return Judgement(reasons, columns, suspects=suspects)

    def _changes(self, panel: Panel, column: str) -> _Changes:
        table = panel.table
        imputed = provenance.imputed(table, column)
        if not imputed.any():
            blank = np.full(len(panel), np.nan)
            return _Changes(reported=blank, proposed=blank, scores=np.zeros(len(panel)))
        reported = provenance.as_reported(table, column)
        proposed = table.numbers(column)
        weights = np.nan_to_num(table.numbers(self.weight), nan=1) if self.weight else 1
        sizes = np.abs(proposed * weights)[np.isfinite(proposed)]
        moves = np.where(np.isnan(reported), proposed / _BLANK_ALLOWANCE, proposed - reported)
        scores = np.abs(moves * weights) / (material_share(sizes.size) * sizes.sum())
        return _Changes(
            reported,
            proposed=np.where(imputed, proposed, np.nan),
            scores=np.where(imputed, np.nan_to_num(scores), 0),
        )
