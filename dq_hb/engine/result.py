"""The one kind of result that every edit returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dq_hb.data import provenance
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import ALL, Rows
from dq_hb.engine.base_result import BaseResult, Overlap
from dq_hb.engine.blanks import Blanks, blanks
from dq_hb.engine.declaration import Declaration
from dq_hb.engine.judgement import Columns, Judgement, in_blocks
from dq_hb.engine.reasons import CODES, Reason, is_accepted, is_flagged
from dq_hb.engine.result_tables import JudgedRows, ranked_flags, stacked_figures, units_table
from dq_hb.engine.summary import Counts, Summary
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import descending


@dataclass(frozen=True, repr=False)
class Result(BaseResult):
    """One edit's verdict on every unit of one period. Tables are built when first asked for.

    Examples:
        >>> import pandas as pd
        >>> import dq_hb
        >>> table = pd.DataFrame({"id": ["a", "b", "c"], "staff": [12, -3, None]})
        >>> result = dq_hb.Range("staff", min=0).run(table, key="id")
        >>> print(result.summary)
        3 units: 1 accepted, 1 flagged, 1 excluded.
        >>> result.flags[["id", "reason", "value"]]
          id reason  value
        1  b    low   -3.0
    """

    edit: Declaration
    panel: Panel
    judgement: Judgement

    def __repr__(self) -> str:
        return f"<Result of {self.edit!r}: {self.summary}>"

    @cached_property
    def _memo(self) -> dict[object, Any]:
        """What other parts of the engine have worked out from this result, and may need again."""
        return {}

    @cached_property
    def units(self) -> pd.DataFrame:
        """A row for each row of the current table, in its order, with its status and reason."""
        return self.table(ALL)

    @cached_property
    def flags(self) -> pd.DataFrame:
        """The flagged units, highest score first."""
        return ranked_flags(self.panel, [JudgedRows(self.judgement, self.flagged_rows)])

    @cached_property
    def bounds(self) -> pd.DataFrame:
        """What was fitted, a row per stratum. Empty for an edit that fits nothing."""
        with np.errstate(all="ignore"):
            return self.judgement.bounds()

    @cached_property
    def exits(self) -> pd.DataFrame:
        """Units of the nearest baseline that have gone, with their share of its total."""
        if not (self._baseline and self._baseline.table.has(self.edit.subject)):
            return pd.DataFrame(columns=[*self.panel.key, "reference", "share"])
        table, rows = self._baseline.table, self._baseline.exits
        values = provenance.trusted(table, self.edit.subject)
        total = values[np.isfinite(values)].sum() or np.nan
        exits = pd.DataFrame({name: table.series(name, rows) for name in self.panel.key})
        exits = exits.assign(reference=values[rows], share=values[rows] / total)
        return exits.sort_values("reference", ascending=False, ignore_index=True)

    @cached_property
    def summary(self) -> Summary:
        """The counts of each status and reason, and the edit's notes."""
        notes = [self.unchecked or self._key_mismatch, *self.judgement.notes(), self.failure]
        exits = self._baseline.exits.size if self._baseline else 0
        return Summary.of(self.counts, exits, notes)

    @cached_property
    def counts(self) -> Counts:
        """How many units have each verdict."""
        reasons = self.judgement.reasons
        # Most units are accepted, and counting only the others is several times as fast.
        counts = np.bincount(reasons[np.flatnonzero(~is_accepted(reasons))], minlength=CODES)
        counts[Reason.ACCEPTED] = reasons.size - counts.sum()
        counts[Reason.ABSENT] = 0  # those rows are no part of the delivery
        codes = np.flatnonzero(counts).tolist()
        return {self.judgement.verdict(code): int(counts[code]) for code in codes}

    @property
    def failure(self) -> str | None:
        """Why the table as a whole fails, for edits that do not judge single units."""
        return self.judgement.failure

    @property
    def reference_name(self) -> str:
        """What the `reference` column holds, in words."""
        return self.judgement.reference_name or self.edit.reference_name

    @cached_property
    def flagged_rows(self) -> Ints:
        """The positions of the flagged units in the current table, in its order."""
        return np.flatnonzero(self.is_flagged())

    @property
    def ranked_rows(self) -> Ints:
        """The positions of the flagged units in the current table, highest score first."""
        return self.flagged_rows[descending(self.scores(self.flagged_rows)["score"])]

    def is_flagged(self, rows: Rows = ALL) -> Mask:
        """Whether each of some rows is flagged."""
        return is_flagged(self.judgement.reasons[rows])

    def suspects(self, rows: Rows = ALL) -> dict[str, Mask]:
        """For each column that a flag may point at, in which of some rows one does."""
        flagged = self.is_flagged(rows)
        marks = np.tile(flagged, (len(self.edit.subjects), 1))
        if self.judgement.suspects:
            with np.errstate(all="ignore"):
                marks[:, flagged] = self.judgement.suspects(self._positions(rows)[flagged])
        return dict(zip(self.edit.subjects, marks, strict=True))

    def table(self, rows: Rows) -> pd.DataFrame:
        """Some rows of `units`, by position, without building the rest."""
        return units_table(self.panel, self.judgement, rows, self.columns(rows))

    def columns(self, rows: Rows) -> Columns:
        """The numeric columns of some rows, as arrays of their own."""
        return stacked_figures([JudgedRows(self.judgement, self._positions(rows))])

    def scores(self, rows: Rows = ALL) -> Columns:
        """At least the value, the expected value and the score of some rows."""
        positions = self._positions(rows)
        return in_blocks(
            lambda block: self.judgement.score_figures(positions[block]), positions.size
        )

    def with_note(self, note: str) -> "Result":
        """A copy whose summary has one more note, ahead of the edit's."""
        notes = self.judgement.notes
        return replace(self, judgement=replace(self.judgement, notes=lambda: [note, *notes()]))

    def effect_on_total(self, rows: Ints, columns: Columns, weights: Floats | None) -> Floats:
        """The share by which a column's total would move if each row took its expected value.

        The total is taken with the flagged `rows` at their expected values, so that one huge
        error does not make all others look small.
        """
        effect = np.full(rows.shape, np.nan)
        weights = np.ones(len(self.panel)) if weights is None else np.nan_to_num(weights, nan=1)
        for name in set(self.edit.subjects) & set(self.edit.number_columns):
            in_column = columns["field"] == name if "field" in columns else ALL
            places = rows[in_column]
            with np.errstate(all="ignore"):
                values = self.panel.table.numbers(name) * weights
                reported = columns["value"][in_column] * weights[places]
                reported[np.isnan(reported)] = 0
                expected = columns["expected"][in_column] * weights[places]
                values[places] = expected
                share = np.abs(reported - expected) / np.abs(values[np.isfinite(values)]).sum()
            effect[in_column] = np.where(np.isinf(reported), np.inf, share)
        return effect

    def _positions(self, rows: Rows) -> Ints:
        return np.arange(*rows.indices(len(self.panel))) if isinstance(rows, slice) else rows

    @cached_property
    def _baseline(self) -> Baseline | None:
        lags = self.edit.lags if self.edit.matches_units else ()
        return next(iter(self.panel.baselines(lags)), None)

    @property
    def _overlap(self) -> Overlap | None:
        baseline = self._baseline
        return Overlap(baseline.matched, len(baseline.table)) if baseline else None

    @property
    def _has_earlier_period(self) -> bool:
        if self.edit.matches_units:
            return self._baseline is not None
        return bool(self.panel.earlier(self.edit.lags))

    @property
    def _key_mismatch(self) -> str | None:
        return self._baseline.mismatch if self._baseline else None

    def _count_blanks(self) -> list[Blanks]:
        return blanks(self.panel, self.edit.number_columns)
