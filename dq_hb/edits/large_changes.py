"""The automatic changes that a person should see before they are final."""

from typing import ClassVar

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
_FOR_A_BLANK = 10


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
        reported, proposed, scores = np.array(
            [self._change(panel, n) for n in self.columns]
        ).swapaxes(0, 1)
        flagged: Mask = scores > 1 + ON_BOUND
        reasons = np.where(flagged.any(axis=0), Reason.LARGE_CHANGE, 0).astype(np.uint8)

        def suspects(rows: Rows) -> Mask:
            return flagged[:, rows]

        def columns(rows: Rows) -> Columns:
            units = np.arange(len(panel))[rows]
            field, nothing = scores[:, units].argmax(axis=0), np.full(units.size, np.nan)
            return {
                "value": reported[field, units],
                "reference": nothing,
                "expected": proposed[field, units],
                "lower": nothing,
                "upper": nothing,
                "score": scores[field, units],
                "suspicion": np.ones(units.size),
                "field": np.array(self.columns, object)[field],
                "fields": named_sets(suspects(units), self.columns, ", "),
            }

        return Judgement(reasons, columns, suspects=suspects)

    def _change(self, panel: Panel, column: str) -> tuple[Floats, Floats, Floats]:
        """The reported and the imputed values, and each move as a multiple of a material one."""
        table, nothing = panel.table, np.full(len(panel), np.nan)
        imputed = provenance.imputed(table, column)
        if not imputed.any():
            return nothing, nothing, np.zeros(len(panel))
        reported, proposed = provenance.as_reported(table, column), table.numbers(column)
        weights = np.nan_to_num(table.numbers(self.weight), nan=1) if self.weight else 1
        sizes = np.abs(proposed * weights)[np.isfinite(proposed)]
        moves = np.where(np.isnan(reported), proposed / _FOR_A_BLANK, proposed - reported)
        scores = np.abs(moves * weights) / (material_share(sizes.size) * sizes.sum())
        return (
            reported,
            np.where(imputed, proposed, np.nan),
            np.where(imputed, np.nan_to_num(scores), 0),
        )
