"""Selective editing: one priority for each unit, from what all of the edits make of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from threading import Lock
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from dq_hb.data.pandas_versions import text_array
from dq_hb.data.table import key_columns
from dq_hb.engine.check import Check, Finding
from dq_hb.engine.edit import Edit
from dq_hb.engine.judgement import Columns, in_blocks
from dq_hb.engine.result import Result
from dq_hb.engine.result_tables import require_free_names
from dq_hb.engine.suite import SuiteResult
from dq_hb.errors import DataError, DefinitionError
from dq_hb.stats import Floats, Ints, Mask, suspicion
from dq_hb.stats.blocks import descending, in_threads
from dq_hb.stats.groups import Groups, median

Domains = Sequence[str | Sequence[str]]
_SAMPLE = 20_000  # enough units to tell an edit's usual gap
# So that an edit whose gaps are nearly all zero does not find every other one suspicious.
_LEAST_SPREAD = 0.002


def select(
    result: Result | SuiteResult,
    *,
    budget: int | None = None,
    error: float | None = None,
    weight: str | None = None,
    domains: Domains = (),
) -> pd.DataFrame:
    """The units in the order in which to review them, flagged or not.

    Args:
        result: What an edit or a suite found.
        budget: Stop after so many units. Those that fail a hard edit are always included.
        error: Stop when no total is expected to have more than this share of error left.
        weight: A column of sampling weights.
        domains: The breakdowns for which totals are published besides the overall one, such as
            `["state", ["state", "sector"]]`.

    Returns:
        A row per unit: its key, its `priority`, the `column` that adds most to that, whether it is
        `flagged`, and the `error_left` in any total once it has been reviewed.

    Examples:
        >>> import pandas as pd
        >>> import dq_hb
        >>> prior = pd.DataFrame({"id": ["small", "large", "fine"], "sales": [2, 900, 100]})
        >>> current = prior.assign(sales=[60, 2700, 100])
        >>> result = dq_hb.Ratio("sales", max=2).run(current, prior, key="id")
        >>> select(result, budget=2).id.tolist()
        ['large', 'small']
    """
    if isinstance(result, Result):
        finding = Finding(Check(cast(Edit, result.edit)), result)
        return Selection([finding], weight, domains).table(budget, error)
    return Selection(result.findings.values(), weight, domains).table(budget, error)


@dataclass(frozen=True)
class _Total:
    """A column's totals in some groups, and each unit's expected error as a share of its own."""

    column: str
    groups: Groups
    share: Floats


class ExpectedErrors(NamedTuple):
    """One column's weighted amounts.

    Attributes:
        errors: The error that is expected in each of a selection's rows.
        sizes: What every unit adds to the size of a total, with flags at their expected values.
    """

    errors: Floats
    sizes: Floats


class _Opinion(NamedTuple):
    """What one check makes of the units.

    Attributes:
        check: The check.
        error: The error that it expects in each unit.
        flags: The rows of the flags that have an expected value.
        expected: Those values.
        fields: The column that it has in mind in each unit, if that differs between them.
    """

    check: Check
    error: Floats
    flags: Ints
    expected: Floats
    fields: "pd.Categorical[Any] | None"

    @classmethod
    def of(cls, check: Check, result: Result) -> "_Opinion":
        """The opinion of every unit. It is kept, as a review ranks again after each decision."""
        name = (cls, check.hard)
        with result._memo.setdefault((Lock, *name), Lock()):  # a report asks from two threads
            if name not in result._memo:
                result._memo[name] = cls._formed(check, result)
        opinion: _Opinion = result._memo[name]
        return opinion

    @classmethod
    def _formed(cls, check: Check, result: Result) -> "_Opinion":
        def form(rows: slice) -> Columns:
            scores = result.judgement.score_figures(np.arange(rows.start, rows.stop))
            flags = np.flatnonzero((scores["score"] > 1) & np.isfinite(scores["expected"]))
            return {
                "error": _expected_error(check, result, scores),
                "flags": flags + rows.start,
                "expected": scores["expected"][flags],
            } | ({"field": scores["field"]} if "field" in scores else {})

        whole = in_blocks(form, len(result.panel))
        fields = pd.Categorical(whole["field"]) if "field" in whole else None
        return cls(check, whole["error"], whole["flags"], whole["expected"], fields)

    def is_about(self, column: str) -> Mask:
        if self.fields is None:
            return np.ones(self.error.size, bool)
        return np.asarray(self.fields == column)


class Selection:
    """The priorities of all units, or of those in `rows`, which must include every flagged one.

    `decided` has, by column, the rows whose value a reviewer has settled.
    """

    def __init__(
        self,
        findings: Iterable[Finding],
        weight: str | None = None,
        domains: Domains = (),
        *,
        rows: Ints | None = None,
        decided: Mapping[str, Sequence[int] | Ints] | None = None,
    ) -> None:
        self._results = [
            (finding.check, finding.result)
            for finding in findings
            if finding.result and finding.check.asks_for_review
        ]
        if not self._results:
            raise DataError("no edit that asks for review could run, so no unit can be ranked")
        # In a review, only the soft edits have the values as they were reported.
        soft = [result for check, result in self._results if not check.hard]
        self.panel = soft[0].panel if soft else self._results[0][1].panel
        self.rows = np.arange(len(self.panel)) if rows is None else rows
        self._weight = weight
        self._decided = decided or {}
        breakdowns = [domains] if isinstance(domains, str) else domains
        self._domains = [(), *map(key_columns, breakdowns)]

    def _is_open(self, check: Check, column: str) -> Mask:
        """Which of the rows the check still has a say on. No decision settles a hard edit."""
        if check.hard or column not in self._decided:
            return np.ones(self.rows.size, bool)
        return ~np.isin(self.rows, self._decided[column])

    def _flagged(self, *, hard_only: bool) -> Mask:
        flagged = np.zeros(self.rows.size, bool)
        for check, result in self._results:
            if check.hard or not hard_only:
                is_open = [self._is_open(check, column) for column in check.edit.subjects]
                flagged |= result.is_flagged(self.rows) & np.any(is_open, axis=0)
        return flagged

    @cached_property
    def _opinions(self) -> dict[str, list[_Opinion]]:
        by_column: dict[str, list[_Opinion]] = {}
        with np.errstate(all="ignore"):
            for opinion in in_threads(
                lambda pair: _Opinion.of(*pair), self._results, len(self.panel)
            ):
                edit = opinion.check.edit
                for column in edit.subjects:
                    if column in edit.number_columns:
                        by_column.setdefault(column, []).append(opinion)
        return by_column

    def expected_errors(self, column: str) -> ExpectedErrors | None:
        """The errors that are expected in a column, or None if no edit has judged it."""
        opinions = self._opinions.get(column)
        if not opinions:
            return None
        values = self.panel.table.numbers(column).copy()
        mean_error, voices = np.zeros((2, self.rows.size))
        for opinion in opinions:
            in_column = opinion.is_about(column)
            error = opinion.error[self.rows]
            error[~(in_column[self.rows] & self._is_open(opinion.check, column))] = 0
            mean_error += error
            # An edit that sees no gap, as a range does not in a value that it accepts, has no say.
            voices += error != 0
            # Flags count at their expected values, or one huge error would dwarf all others.
            chosen = in_column[opinion.flags]
            values[opinion.flags[chosen]] = opinion.expected[chosen]
        weights = self._weights(opinions)
        with np.errstate(all="ignore"):
            mean_error /= voices
            mean_error *= weights[self.rows]
            sizes = np.where(np.isfinite(values), np.abs(values), 0) * weights
        return ExpectedErrors(np.fmax(mean_error, 0), sizes)

    @cached_property
    def _totals(self) -> list[_Total]:
        with np.errstate(all="ignore"):
            totals = in_threads(self._totals_of, [*self._opinions], self.rows.size)
        return list(chain.from_iterable(totals))

    def _totals_of(self, column: str) -> list[_Total]:
        expected = self.expected_errors(column)
        assert expected
        return [self._total_by(by, column, expected) for by in self._domains]

    def _weights(self, opinions: list[_Opinion]) -> Floats:
        weights = np.ones(len(self.panel))
        for name in {self._weight, *(opinion.check.edit.mean_weight for opinion in opinions)}:
            if name:
                weights *= np.abs(np.nan_to_num(self.panel.table.numbers(name), nan=1))
        return weights

    def _total_by(self, by: tuple[str, ...], column: str, expected: ExpectedErrors) -> _Total:
        errors, sizes = expected
        every_unit = self.panel.strata(by).groups
        groups = Groups(every_unit.codes[self.rows], every_unit.count)
        totals = every_unit.sum(sizes)
        # A total that should be zero is all error.
        totals = np.where(totals > 0, totals, groups.sum(np.nan_to_num(errors, posinf=0)))
        return _Total(column, groups, np.where(errors > 0, errors / totals[groups.codes], 0))

    @cached_property
    def priority(self) -> Floats:
        """The expected error, as a share of each total that the unit counts in, added up."""
        return sum((total.share for total in self._totals), np.zeros(self.rows.size))

    @cached_property
    def order(self) -> Ints:
        """Places in `rows`: failures of hard edits, and then the rest, each by priority."""
        order = descending(self.priority)
        return order[np.argsort(~self._flagged(hard_only=True)[order], kind="stable")]

    def _error_left(self) -> Floats:
        """The largest expected error in any total before each review, and after the last."""
        worst = np.zeros(self.rows.size + 1)
        for total in self._totals:
            backwards = self.order[::-1]
            # An infinite share would make the running sums NaN.
            shares = pd.Series(np.minimum(total.share[backwards], 1e300))
            left = shares.groupby(total.groups.codes[backwards]).cumsum().to_numpy()
            np.maximum(worst[1:], np.maximum.accumulate(left), out=worst[1:])
        return worst[::-1]

    def table(self, budget: int | None = None, error: float | None = None) -> pd.DataFrame:
        """The units to review in order, until the budget is spent or little error is left."""
        if not all(limit is None or limit >= 0 for limit in (budget, error)):
            raise DefinitionError("the budget and the error cannot be negative")
        left = self._error_left()
        flagged = self._flagged(hard_only=False)
        hard = self._flagged(hard_only=True)
        wanted = (self.priority > 0) | flagged
        if error is not None:
            wanted[self.order] &= left[:-1] > error
        places = np.flatnonzero((wanted | hard)[self.order])
        if budget is not None:
            places = places[: max(budget, hard.sum())]
        chosen = self.order[places]
        rows = self.rows[chosen]
        table = self.panel.table
        shares = [np.zeros(chosen.size), *(total.share[chosen] for total in self._totals)]
        names = np.array([None, *(total.column for total in self._totals)], object)
        columns = {
            "priority": self.priority[chosen],
            "column": text_array(names[np.argmax(shares, axis=0)]),
            "flagged": flagged[chosen],
            "error_left": left[places + 1],
        }
        require_free_names(self.panel.key, list(columns))
        keys = {name: table.cells(name, rows) for name in self.panel.key}
        return pd.DataFrame(keys | columns, index=table.index(rows, self.panel.key))


def _expected_error(check: Check, result: Result, scores: Columns) -> Floats:
    """Suspicion times the distance from the expected value, or 0 for an unjudged unit."""
    chance = scores.get("suspicion")
    if chance is None:
        chance = suspicion.suspicion(_gaps(scores), _usual_gap(result))
    # An error can also hide in an ordinary change, so no value is above suspicion.
    chance = np.fmax(chance, suspicion.ERROR_RATE)
    if check.hard or check.edit.flags_are_certain:
        chance = np.where(scores["score"] > 1, 1, chance)
    counted = np.where(np.isnan(scores["value"]), 0, scores["value"])  # as a total counts a blank
    error: Floats = np.fmax(chance * np.abs(counted - scores["expected"]), 0)
    return np.where(np.isinf(scores["score"]), np.inf, error)


def _usual_gap(result: Result) -> float:
    """How far an edit's values usually are from what it expects, whichever rows are ranked."""
    if _usual_gap not in result._memo:
        sample = result.scores(slice(None, None, len(result.panel) // _SAMPLE + 1))
        usual = np.fmax(median(_gaps(sample)) / suspicion.MEDIAN_GAP, _LEAST_SPREAD)
        result._memo[_usual_gap] = usual
    return float(result._memo[_usual_gap])


def _gaps(scores: Columns) -> Floats:
    """A change of sign, or a move to or from zero, counts as a tenfold one."""
    ratio = scores["value"] / scores["expected"]
    gaps: Floats = np.where((ratio <= 0) | np.isinf(ratio), np.log(10), np.abs(np.log(ratio)))
    return gaps
