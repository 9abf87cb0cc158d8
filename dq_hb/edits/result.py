"""The one kind of result that every edit returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dq_hb.edits import provenance
from dq_hb.edits.blanks import blanks, mostly_blank
from dq_hb.edits.judgement import Columns, Judgement, Reason
from dq_hb.edits.panel import Baseline, Panel
from dq_hb.edits.result_tables import frame, ranked_flags, stacked
from dq_hb.edits.summary import (
    NO_BASELINE,
    WHY_FEW_MATCH,
    Summary,
    Tally,
    few_match,
    nothing_judged,
)
from dq_hb.edits.table import ALL, Rows
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import by_blocks, descending
from dq_hb.stats.unit_errors import probable_factor

if TYPE_CHECKING:
    from dq_hb.edits.edit import Edit


@dataclass(frozen=True, repr=False)
class Result(Tally):
    """One edit's verdict on every unit of one period. Tables are built when first asked for."""

    edit: "Edit"
    panel: Panel
    judgement: Judgement

    def __repr__(self) -> str:
        return f"<Result of {self.edit!r}: {self.summary}>"

    @cached_property
    def flagged_rows(self) -> Ints:
        """The positions of the flagged units in the current table, in its order."""
        return np.flatnonzero(self.is_flagged())

    def with_note(self, note: str) -> "Result":
        notes = self.judgement.notes
        return replace(self, judgement=replace(self.judgement, notes=lambda: [note, *notes()]))

    def is_flagged(self, rows: Rows = ALL) -> Mask:
        reasons = self.judgement.reasons[rows]
        return (reasons > 0) & (reasons < Reason.MISSING.value)

    def suspects(self, rows: Rows = ALL) -> dict[str, Mask]:
        """For each of the edit's subjects, in which of some rows it is flagged."""
        flagged = self.is_flagged(rows)
        marks = np.tile(flagged, (len(self.edit.subjects), 1))
        if self.judgement.suspects:
            with np.errstate(all="ignore"):
                marks[:, flagged] = self.judgement.suspects(
                    np.arange(len(self.panel))[rows][flagged]
                )
        return dict(zip(self.edit.subjects, marks, strict=True))

    @property
    def ranked_rows(self) -> Ints:
        """The same positions, highest score first."""
        return self.flagged_rows[descending(self.scores(self.flagged_rows)["score"])]

    @cached_property
    def units(self) -> pd.DataFrame:
        """A row for each row of the current table, in its order."""
        return self.table(ALL)

    @cached_property
    def flags(self) -> pd.DataFrame:
        """The flagged units, highest score first."""
        return ranked_flags([self])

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
        baseline = self._baseline
        notes = [
            self.unchecked or (baseline.mismatch if baseline else None),
            *self.judgement.notes(),
        ]
        return Summary.of(
            self.counts, baseline.exits.size if baseline else 0, [*notes, self.failure]
        )

    @property
    def failure(self) -> str | None:
        return self.judgement.failure

    @cached_property
    def unchecked(self) -> str | None:
        baseline, reasons = self._baseline, self.judgement.reasons
        lags = self.edit.lags
        if self.edit.keeps_hosts_verdict:
            return None
        if lags and not (baseline if self.edit.matches_units else self.panel.earlier(lags)):
            return NO_BASELINE
        if baseline:
            respondents = reasons.size - self.panel.absent.size
            if why := few_match(baseline.matched, respondents, len(baseline.table)):
                return f"{why} {baseline.mismatch or WHY_FEW_MATCH}"
        if self.blank:
            return self.blank
        # An accepted unit settles the matter, without the cost of counting them all.
        usual = not reasons.all() and not (reasons == Reason.TOO_FEW_UNITS.value).any()
        return None if usual or self.failure else nothing_judged(self.counts)

    @cached_property
    def blank(self) -> str | None:
        reasons = self.judgement.reasons
        missing = np.count_nonzero(reasons == Reason.MISSING.value)
        if not missing or self.edit.judges_blanks or self.edit.keeps_hosts_verdict:
            return None
        if missing <= np.count_nonzero(reasons < Reason.OUT_OF_SCOPE.value) / 2:
            return None
        return mostly_blank(blanks(self.panel, self.edit.number_columns))

    def columns(self, rows: Rows) -> Columns:
        """The numeric columns of some rows, as arrays of their own."""
        positions = np.arange(len(self.panel))[rows] if isinstance(rows, slice) else rows
        return stacked([(self, positions)])

    def block(self, rows: Ints) -> Columns:
        """`columns` for rows that are few enough to need no threads."""
        reasons, columns = self.judgement.reasons[rows], self._judged(self.judgement.columns, rows)
        with np.errstate(all="ignore"):
            factor = probable_factor(columns["value"], columns["expected"])
        factor[(reasons == 0) | np.isnan(columns["reference"])] = np.nan
        return columns | {"unit_error": factor}

    def scores(self, rows: Rows = ALL) -> Columns:
        """At least the value, the expected value and the score of some rows."""
        positions = np.arange(len(self.panel))[rows] if isinstance(rows, slice) else rows
        make = self.judgement.scores or self.judgement.columns
        parts = by_blocks(lambda block: self._judged(make, positions[block]), positions.size)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _judged(self, make: Callable[[Rows], Columns], rows: Ints) -> Columns:
        reasons = self.judgement.reasons[rows]
        with np.errstate(all="ignore"):
            columns = make(rows)
        if (excluded := reasons >= Reason.MISSING.value).any():
            for name in columns.keys() & {"expected", "lower", "upper", "score", "suspicion"}:
                columns[name] = np.where(excluded, np.nan, columns[name])
        columns["score"] = np.where(reasons == Reason.INFINITE.value, np.inf, columns["score"])
        return columns

    @property
    def reference_name(self) -> str:
        return self.judgement.reference_name or self.edit.reference_name

    def effect_on_total(self, rows: Ints, columns: Columns, weights: Floats | None) -> Floats:
        """The share by which a column's total would move if each row took its expected value.

        The total is taken with the flagged `rows` at their expected values, so that one huge
        error does not make all others look small.
        """
        effect = np.full(rows.shape, np.nan)
        weights = np.ones(len(self.panel)) if weights is None else np.nan_to_num(weights, nan=1)
        for name in set(self.edit.subjects) & set(self.edit.number_columns):
            own = columns["field"] == name if "field" in columns else ALL
            values, places = self.panel.table.numbers(name) * weights, rows[own]
            reported = columns["value"][own] * weights[places]
            reported[np.isnan(reported)] = 0
            expected = columns["expected"][own] * weights[places]
            values[places] = expected
            with np.errstate(all="ignore"):
                share = np.abs(reported - expected) / np.abs(values[np.isfinite(values)]).sum()
            effect[own] = np.where(np.isinf(reported), np.inf, share)
        return effect

    def table(self, rows: Rows) -> pd.DataFrame:
        """Some rows of `units`, by position, without building the rest."""
        columns = self.columns(rows)
        makers = {name: partial(columns.get, name) for name in columns}
        return frame(self.panel, rows, self.judgement.reasons[rows], makers)

    @cached_property
    def counts(self) -> dict[Reason, int]:
        reasons = self.judgement.reasons
        counts = np.bincount(reasons[np.flatnonzero(reasons > 0)], minlength=1)
        counts[0] = reasons.size - counts.sum()
        counts = counts[: Reason.ABSENT]  # those rows are no part of the delivery
        return {Reason(code): int(n) for code, n in enumerate(counts) if n}

    @cached_property
    def _baseline(self) -> Baseline | None:
        lags = self.edit.lags if self.edit.matches_units else ()
        return next(iter(self.panel.baselines(lags)), None)
