"""Rules applied to one period."""

import time
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.edits.rules.blame import Blame
from dq_hb.engine.judgement import ON_BOUND, Columns, Judgement, named_sets
from dq_hb.engine.reasons import Reason
from dq_hb.errors import counted, listing
from dq_hb.logic.atoms import members
from dq_hb.logic.choice import localise
from dq_hb.stats import Floats, Ints, Mask

if TYPE_CHECKING:
    from dq_hb.edits.rules.edit import RulesEdit


class RulesRun:
    """A record is flagged if a value that it has must change, and excluded if it only has gaps."""

    def __init__(self, edit: "RulesEdit", panel: Panel) -> None:
        self.edit, self.logic, self.records = edit, edit.logic, edit.records(panel.table)
        if panel.scope is not None:
            self.records[:, ~panel.scope] = np.nan
        deadline, blame = time.monotonic() + edit.time_limit, Blame(self.logic, panel, self.records)
        self.change, self.unsolved = localise(
            self.logic, self.records, edit.field_weights, deadline, blame
        )
        self.wrong = self.change & ~np.isnan(self.records)
        verdicts = [
            np.isinf(self.records).any(axis=0),
            self.wrong.any(axis=0),
            self.change.any(axis=0),
        ]
        reasons = [Reason.INFINITE, Reason.BROKEN_RULE, Reason.MISSING]
        self.reasons = np.select(verdicts, reasons).astype(np.uint8)

    @property
    def judgement(self) -> Judgement:
        return Judgement(self.reasons, self.columns, notes=self.notes, suspects=self.suspects)

    def suspects(self, rows: Rows) -> Mask:
        return self.wrong[:, rows]

    @cached_property
    def _sizes(self) -> Floats:
        """Each field's mean absolute value."""
        known = np.isfinite(self.records)
        # Dividing first keeps the sum of the largest floats finite.
        shares = np.abs(self.records) / known.sum(axis=1, keepdims=True)
        sizes: Floats = shares.sum(axis=1, where=known)
        return np.where(sizes > 0, sizes, 1)

    def columns(self, rows: Rows) -> Columns:
        records, wrong, names = self.records[:, rows], self.wrong[:, rows], self.edit.subjects
        flagged, units = wrong.any(axis=0), np.arange(wrong.shape[1])
        field = wrong.argmax(axis=0)
        numeric = flagged & ~np.isin(field, list(self.logic.categories))
        value = np.where(numeric, records[field, units], np.nan)
        lower, upper = self._limits(
            records, self.change[:, rows], field, np.flatnonzero(numeric & ~self.unsolved[rows])
        )
        expected = np.clip(value, lower, upper)
        sizes = self._sizes[field]
        beyond = np.nan_to_num(np.abs(value / sizes - expected / sizes), nan=1)
        return {
            "value": value,
            "reference": np.full(value.shape, np.nan),
            "expected": expected,
            "lower": lower,
            "upper": upper,
            "score": flagged * (1 + np.maximum(beyond, 2 * ON_BOUND)),
            "field": np.where(flagged, np.array(names, object)[field], None),
            "fields": named_sets(wrong, names, ", "),
            "broken": named_sets(self.logic.broken(records), [*self.logic.rules], "; "),
        }

    def _limits(self, records: Floats, change: Mask, field: Ints, units: Ints) -> Floats:
        """The values that one field could take, where only linear rules have a say."""
        limits = np.full((2, field.size), np.nan)
        for free, alike in self.logic.by_gaps(change[:, units]):
            for own in members(0 if free & self.logic.conditional else free):
                if (rows := units[alike][field[units[alike]] == own]).size:
                    found = self.logic.interval(records[:, rows], own, free)
                    limits[:, rows] = np.nan if found is None else found
        return limits

    def unsolved_note(self) -> list[str]:
        rows = np.flatnonzero(self.unsolved)
        note = (
            f"{counted(rows.size, 'record')} could not be solved within time_limit, and so every "
            f"field linked to a broken rule is marked: row {listing(rows.tolist())} (from 0)."
        )
        return [note] if rows.size else []

    def notes(self) -> list[str]:
        redundant = [
            f"The rule {name!r} is redundant: it "
            + (
                f"follows from {listing([*map(repr, others)], most=8)}."
                if others
                else "always holds."
            )
            for name, others in self.logic.redundant.items()
        ]
        return self.unsolved_note() + redundant
