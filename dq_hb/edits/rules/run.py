"""Rules applied to one period."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.data.table import Rows
from dq_hb.edits.rules.blame import Blame
from dq_hb.engine.judgement import ON_BOUND, Columns, Judgement, named_sets
from dq_hb.engine.reasons import Reason
from dq_hb.errors import counted, listing
from dq_hb.logic.atoms import is_blank, members
from dq_hb.logic.choice import localise
from dq_hb.logic.rule_set import RuleSet
from dq_hb.stats import Floats, Ints, Mask


@dataclass(frozen=True)
class RulesRun:
    """Some records with their errors located. Tables have a row per field, a column per record.

    Attributes:
        to_change: The cells that must change for every rule to hold, missing ones included.
        wrong: Those of them that are no gaps.
        unsolved: The records that time ran out for.
        inexact: The records that have every field of a rule with a product marked.
    """

    rules: RuleSet
    records: Floats
    to_change: Mask
    wrong: Mask
    unsolved: Mask
    inexact: Mask

    @classmethod
    def of(
        cls, rules: RuleSet, panel: Panel, records: Floats, weights: Floats, time_limit: float
    ) -> Self:
        """Locate the errors in a panel's records."""
        deadline = time.monotonic() + time_limit
        blame = Blame(rules, panel, records)
        to_change, unsolved, inexact = localise(rules, records, weights, deadline, blame)
        wrong = to_change & ~np.isnan(records)
        return cls(rules, records, to_change, wrong, unsolved, inexact)

    @property
    def judgement(self) -> Judgement:
        reasons = np.zeros(self.records.shape[1], np.uint8)
        # Each reason overrides those before it.
        reasons[self.to_change.any(axis=0)] = Reason.MISSING
        reasons[self.wrong.any(axis=0)] = Reason.BROKEN_RULE
        reasons[np.isinf(self.records).any(axis=0)] = Reason.INFINITE
        return Judgement(reasons, self.columns, notes=self.notes, suspects=self.suspects)

    def suspects(self, rows: Rows) -> Mask:
        return self.wrong[:, rows]

    @cached_property
    def _mean_sizes(self) -> Floats:
        """Each field's mean absolute value, or 1 if it has none."""
        known = np.isfinite(self.records)
        # Dividing first keeps the sum of the largest floats finite.
        shares = np.abs(self.records) / known.sum(axis=1, keepdims=True)
        sizes: Floats = shares.sum(axis=1, where=known)
        return np.where(sizes > 0, sizes, 1)

    def columns(self, rows: Rows) -> Columns:
        """The figures of each record's first wrong field."""
        records = self.records[:, rows]
        wrong = self.wrong[:, rows]
        flagged = wrong.any(axis=0)
        first_wrong = wrong.argmax(axis=0)
        is_number = flagged & ~np.isin(first_wrong, [*self.rules.categories, *self.rules.untyped])
        first_values = records[first_wrong, np.arange(first_wrong.size)]
        blank = flagged & np.isin(first_wrong, self.rules.optional) & is_blank(first_values)
        value = np.where(is_number, first_values, np.nan)

        solved = np.flatnonzero(is_number & ~self.unsolved[rows])
        lower, upper = self._limits(records, self.to_change[:, rows], first_wrong, solved)
        expected = np.clip(value, lower, upper)
        sizes = self._mean_sizes[first_wrong]
        relative_error = np.nan_to_num(np.abs(value / sizes - expected / sizes), nan=1)
        names = np.array(self.rules.fields, object)[first_wrong]
        columns = {
            "value": np.where(blank, np.nan, value),
            "reference": np.full(value.shape, np.nan),
            "expected": expected,
            "lower": lower,
            "upper": upper,
            "score": np.where(flagged, 1 + np.maximum(relative_error, 2 * ON_BOUND), 0),
            "field": np.where(flagged, names, None),
            "fields": named_sets(wrong, self.rules.fields, ", "),
            "broken": named_sets(self.rules.broken(records), list(self.rules.rules), "; "),
        }
        if self.rules.optional:
            columns["blank"] = blank
        if self.rules.products:
            columns["minimal"] = ~(self.inexact | self.unsolved)[rows]
        return columns

    def _limits(self, records: Floats, to_change: Mask, first_wrong: Ints, units: Ints) -> Floats:
        """The range open to some units' first wrong field, where only linear rules have a say."""
        limits = np.full((2, first_wrong.size), np.nan)
        for free, places in self.rules.by_gaps(to_change[:, units]):
            if free & self.rules.conditional_fields:
                continue
            alike = units[places]
            for field in members(free):
                rows = alike[first_wrong[alike] == field]
                if rows.size:
                    interval = self.rules.interval(records[:, rows], field, free)
                    limits[:, rows] = np.nan if interval is None else interval
        return limits

    def notes(self) -> list[str]:
        """Sentences on the records whose marked fields may be more than need to change."""
        causes = {
            "could not be solved within time_limit, and so every field linked to a broken rule is "
            "marked": self.unsolved,
            "involved a rule that multiplies columns, and so all of its fields are marked, a set "
            "that may not be minimal": self.inexact,
        }
        notes = []
        for cause, marks in causes.items():
            if rows := np.flatnonzero(marks).tolist():
                notes.append(
                    f"{counted(len(rows), 'record')} {cause}: row {listing(rows)} (from 0)."
                )
        return notes
