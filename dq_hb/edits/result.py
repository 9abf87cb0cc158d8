"""The one kind of result that every edit returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dq_hb.edits.judgement import Columns, Judgement, Reason
from dq_hb.edits.matching import likely_mismatch
from dq_hb.edits.panel import Baseline, Panel
from dq_hb.edits.table import ALL, Rows
from dq_hb.errors import DataError, counted
from dq_hb.stats import Floats, Ints
from dq_hb.stats.unit_errors import probable_factor

if TYPE_CHECKING:
    from dq_hb.edits.edit import Edit

_STATUSES = pd.array([reason.status for reason in Reason], dtype="str")
_REASONS = pd.array([reason.name.lower() if reason else None for reason in Reason], dtype="str")


@dataclass(frozen=True)
class Summary:
    """How many units had each status and reason, and what the edit has to say about the data."""

    units: int
    accepted: int
    flagged: int
    excluded: int
    reasons: dict[str, int]
    exits: int
    notes: tuple[str, ...]

    @property
    def flag_rate(self) -> float:
        """The share of judged units that were flagged."""
        return self.flagged / max(self.accepted + self.flagged, 1)

    def __str__(self) -> str:
        counts = f"{self.accepted:,} accepted, {self.flagged:,} flagged, {self.excluded:,} excluded"
        return " ".join([f"{counted(self.units, 'unit')}: {counts}.", *self.notes])


@dataclass(frozen=True, repr=False)
class Result:
    """One edit's verdict on every unit of one period. Tables are built when first asked for."""

    edit: "Edit"
    panel: Panel
    judgement: Judgement

    def __repr__(self) -> str:
        return f"<Result of {self.edit!r}: {self.summary}>"

    @cached_property
    def flagged_rows(self) -> Ints:
        """The positions of the flagged units in the current table, in its order."""
        reasons = self.judgement.reasons
        return np.flatnonzero((reasons > 0) & (reasons < Reason.MISSING.value))

    @property
    def ranked_rows(self) -> Ints:
        """The same positions, highest score first."""
        return self.flagged_rows[np.argsort(-self.columns(self.flagged_rows)["score"])]

    @cached_property
    def units(self) -> pd.DataFrame:
        """A row for each row of the current table, in its order."""
        return self.table(ALL)

    @cached_property
    def flags(self) -> pd.DataFrame:
        """The flagged units, highest score first."""
        rows = self.flagged_rows
        columns = self.columns(rows)
        order = np.argsort(-columns["score"])
        return self._frame(rows[order], {name: column[order] for name, column in columns.items()})

    @cached_property
    def bounds(self) -> pd.DataFrame:
        """What was fitted, a row per stratum. Empty for an edit that fits nothing."""
        with np.errstate(all="ignore"):
            return self.judgement.bounds()

    @cached_property
    def exits(self) -> pd.DataFrame:
        """Units of the nearest baseline that have gone, with their share of its total."""
        if not self._baseline:
            return pd.DataFrame(columns=[*self.panel.key, "reference", "share"])
        table, rows = self._baseline.table, self._baseline.exits
        values = table.numbers(self.edit.subject)
        total = values[np.isfinite(values)].sum() or np.nan
        exits = pd.DataFrame({name: table.series(name, rows) for name in self.panel.key})
        exits = exits.assign(reference=values[rows], share=values[rows] / total)
        return exits.sort_values("reference", ascending=False, ignore_index=True)

    @cached_property
    def summary(self) -> Summary:
        notes = [self.unchecked or self._mismatch, *self.judgement.notes(), self.judgement.failure]
        return Summary(
            units=len(self.panel),
            accepted=self.count("accepted"),
            flagged=self.count("flagged"),
            excluded=self.count("excluded"),
            reasons={reason.name.lower(): n for reason, n in self._counts.items() if reason},
            exits=self._baseline.exits.size if self._baseline else 0,
            notes=tuple(filter(None, notes)),
        )

    @cached_property
    def unchecked(self) -> str | None:
        """Why a lack of flags would not be a pass, or None if the edit could do its work."""
        if self.edit.lags and not self._baseline:
            return "No baseline: there is no earlier period to compare with."
        if self._baseline and self._baseline.few_match:
            matched = len(self.panel) - self._baseline.entries.size
            cause = self._mismatch or "Is it the right table, and were the units renumbered?"
            return f"Only {matched:,} of {len(self.panel):,} keys match the baseline. {cause}"
        if Reason.TOO_FEW_UNITS in self._counts:
            return "Too few usable units to fit bounds: see min_units."
        compared = len(self.panel) - self.count("excluded") + self._counts.get(Reason.BOTH_ZERO, 0)
        if not (compared or self.judgement.failure):
            why = ", ".join(f"{n:,} {reason.name.lower()}" for reason, n in self._counts.items())
            return f"No unit could be judged ({why or 'the table is empty'})."
        return None

    def count(self, status: str) -> int:
        """How many units were accepted, flagged or excluded."""
        return sum(n for reason, n in self._counts.items() if reason.status == status)

    def columns(self, rows: Rows) -> Columns:
        """The numeric columns of some rows, as arrays."""
        reasons = self.judgement.reasons[rows]
        with np.errstate(all="ignore"):
            columns = self.judgement.columns(rows)
            factor = probable_factor(columns["value"], columns["expected"])
        if (excluded := reasons >= Reason.MISSING.value).any():
            for name in ("expected", "lower", "upper", "score"):
                columns[name] = np.where(excluded, np.nan, columns[name])
        columns["score"] = np.where(reasons == Reason.INFINITE.value, np.inf, columns["score"])
        factor[excluded | (reasons == 0) | np.isnan(columns["reference"])] = np.nan
        return columns | {"unit_error": factor}

    def effect_on_total(self, rows: Ints, expected: Floats, weights: Floats | None) -> Floats:
        """The share by which the column's total would move if each row took its expected value.

        The total is taken with the flagged `rows` at their expected values, so that one huge
        error does not make all others look small.
        """
        if not self.edit.number_columns:
            return np.full(rows.shape, np.nan)
        weights = np.ones(len(self.panel)) if weights is None else np.nan_to_num(weights, nan=1)
        values = self.panel.table.numbers(self.edit.subject) * weights
        reported, expected = values[rows], expected * weights[rows]
        values[rows] = expected
        with np.errstate(all="ignore"):
            effect = np.abs(reported - expected) / np.abs(values[np.isfinite(values)]).sum()
        return np.where(np.isinf(reported), np.inf, effect)

    def table(self, rows: Rows) -> pd.DataFrame:
        """Some rows of `units`, by position, without building the rest."""
        return self._frame(rows, self.columns(rows))

    def _frame(self, rows: Rows, columns: Columns) -> pd.DataFrame:
        table, key, reasons = self.panel.table, self.panel.key, self.judgement.reasons[rows]
        data: dict[str, Any] = {"status": _STATUSES.take(reasons), "reason": _REASONS.take(reasons)}
        data |= columns
        if clash := set(key) & {*data, "edit"}:
            raise DataError(
                f"key column {clash.pop()!r} has the name of a result column: rename it"
            )
        keys = {name: table.series(name, rows).array for name in key}
        # Whole columns may be read-only views of the user's table.
        return pd.DataFrame(keys | data, index=table.index(rows, key), copy=rows is ALL)

    @cached_property
    def _counts(self) -> dict[Reason, int]:
        reasons = self.judgement.reasons
        counts = np.bincount(reasons[reasons > 0], minlength=1)
        counts[0] = reasons.size - counts.sum()
        return {Reason(code): int(n) for code, n in enumerate(counts) if n}

    @cached_property
    def _baseline(self) -> Baseline | None:
        return next(iter(self.panel.baselines(self.edit.lags)), None)

    @cached_property
    def _mismatch(self) -> str | None:
        baseline = self._baseline
        if not (baseline and baseline.entries.size and baseline.exits.size):
            return None
        cause = likely_mismatch(self.panel.keys[baseline.entries], baseline.keys[baseline.exits])
        return cause and f"{cause}."
