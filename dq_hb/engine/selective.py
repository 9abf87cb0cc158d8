"""Selective editing: one priority for each unit, from what all of the edits make of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dq_hb.engine.check import Check, Finding
from dq_hb.engine.edit import Edit
from dq_hb.engine.judgement import Columns
from dq_hb.engine.result import Result
from dq_hb.engine.suite import SuiteResult
from dq_hb.errors import DataError, DefinitionError
from dq_hb.stats import Floats, Ints, Mask, suspicion
from dq_hb.stats.blocks import descending, in_threads
from dq_hb.stats.groups import Groups, median

Domains = Sequence[str | Sequence[str]]
_SAMPLE = 20_000  # enough units to tell an edit's usual gap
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


class _Opinion(NamedTuple):
    """One check's expected error in some units, its flags' expected values, and their fields."""

    check: Check
    error: Floats
    expected: Floats
    field: NDArray[Any] | None

    @classmethod
    def of(cls, check: Check, result: Result, rows: Ints) -> "_Opinion":
        scores = result.scores(rows)
        expected = np.where(scores["score"] > 1, scores["expected"], np.nan)
        return cls(check, _expected_error(check, result, scores), expected, scores.get("field"))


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
        decided: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        found = [(own.check, own.result) for own in findings if own.result]
        self._found = [(check, result) for check, result in found if check.asks_for_review]
        if not self._found:
            raise DataError("no edit that asks for review could run, so no unit can be ranked")
        # In a review, only the soft edits have the values as they were reported.
        self.panel = min(self._found, key=lambda own: own[0].hard)[1].panel
        self.rows = np.arange(len(self.panel)) if rows is None else rows
        self._weight, self._decided = weight, decided or {}
        breakdowns = [domains] if isinstance(domains, str) else domains
        self._domains = [(), *((by,) if isinstance(by, str) else tuple(by) for by in breakdowns)]

    def _open(self, check: Check, column: str) -> Mask:
        """Which of the rows the check still has a say on. No decision settles a hard edit."""
        return ~np.isin(self.rows, () if check.hard else self._decided.get(column, ()))

    def _flagged(self, *, hard: bool) -> Mask:
        flagged = np.zeros(self.rows.size, bool)
        for check, result in self._found:
            if check.hard or not hard:
                flagged |= result.is_flagged(self.rows) & np.any(
                    [self._open(check, own) for own in check.edit.subjects], axis=0
                )
        return flagged

    @cached_property
    def _totals(self) -> list[_Total]:
        by_column: dict[str, list[_Opinion]] = {}
        with np.errstate(all="ignore"):
            opinions = in_threads(
                lambda own: _Opinion.of(*own, self.rows), self._found, self.rows.size
            )
            for opinion in opinions:
                edit = opinion.check.edit
                for column in filter(edit.number_columns.__contains__, edit.subjects):
                    by_column.setdefault(column, []).append(opinion)
            totals = in_threads(lambda own: self._of(*own), [*by_column.items()], self.rows.size)
        return [total for own in totals for total in own]

    def _of(self, column: str, opinions: list[_Opinion]) -> list[_Total]:
        table, rows = self.panel.table, self.rows
        weights = np.ones(len(table))
        for name in filter(None, {self._weight, *(own.check.edit.mean_weight for own in opinions)}):
            weights *= np.abs(np.nan_to_num(table.numbers(name), nan=1))
        values, errors = table.numbers(column).copy(), []
        for check, error, expected, field in opinions:
            own = True if field is None else field == column
            errors.append(np.where(own & self._open(check, column), error, 0))
            # So that one huge error does not make all others look small.
            flagged = own & np.isfinite(expected)
            values[rows[flagged]] = expected[flagged]
        # An edit that sees no gap, as a range does not in a value that it accepts, has no say.
        amount = np.sum(errors, axis=0) / np.count_nonzero(errors, axis=0) * weights[rows]
        sizes, totals = np.abs(np.nan_to_num(values, posinf=0, neginf=0)) * weights, []
        for by in self._domains:
            groups = self.panel.strata(by).groups
            codes = groups.codes[rows]
            own, total = Groups(codes, groups.count), groups.sum(sizes)
            # A total that should be zero is all error.
            total = np.where(total > 0, total, own.sum(np.nan_to_num(amount, posinf=0)))
            totals.append(_Total(column, own, np.where(amount > 0, amount / total[codes], 0)))
        return totals

    @cached_property
    def priority(self) -> Floats:
        """The expected error, as a share of each total that the unit counts in, added up."""
        return sum((total.share for total in self._totals), np.zeros(self.rows.size))

    @cached_property
    def order(self) -> Ints:
        """Places in `rows`: failures of hard edits, and then the rest, each by priority."""
        order = descending(self.priority)
        return order[np.argsort(~self._flagged(hard=True)[order], kind="stable")]

    def _error_left(self) -> Floats:
        """The largest expected error in any total before each review, and after the last."""
        worst = np.zeros(self.rows.size + 1)
        for total in self._totals:
            backwards = self.order[::-1]
            shares = pd.Series(np.minimum(total.share[backwards], 1e300))
            left = shares.groupby(total.groups.codes[backwards]).cumsum().to_numpy()
            np.maximum(worst[1:], np.maximum.accumulate(left), out=worst[1:])
        return worst[::-1]

    def table(self, budget: int | None = None, error: float | None = None) -> pd.DataFrame:
        if not (budget is None or budget >= 0) or not (error is None or error >= 0):
            raise DefinitionError("the budget and the error cannot be negative")
        left, flagged, hard = (
            self._error_left(),
            self._flagged(hard=False),
            self._flagged(hard=True),
        )
        wanted = (self.priority > 0) | flagged
        wanted[self.order] &= (left[:-1] > error) if error is not None else True
        places = np.flatnonzero((wanted | hard)[self.order])
        places = places[: None if budget is None else max(budget, hard.sum())]
        chosen = self.order[places]
        rows, table = self.rows[chosen], self.panel.table
        shares = [np.zeros(chosen.size), *(total.share[chosen] for total in self._totals)]
        names = np.array([None, *(total.column for total in self._totals)], object)
        columns = {
            "priority": self.priority[chosen],
            "column": pd.array(names[np.argmax(shares, axis=0)], dtype="str"),
            "flagged": flagged[chosen],
            "error_left": left[places + 1],
        }
        if clash := columns.keys() & set(self.panel.key):
            raise DataError(
                f"key column {clash.pop()!r} has the name of a result column: rename it"
            )
        keys = {name: table.series(name, rows).array for name in self.panel.key}
        return pd.DataFrame(keys | columns, index=table.index(rows, self.panel.key))


def _expected_error(check: Check, result: Result, scores: Columns) -> Floats:
    """Suspicion times the distance from the expected value, or 0 for an unjudged unit."""
    if (chance := scores.get("suspicion")) is None:
        sample = result.scores(slice(None, None, len(result.panel) // _SAMPLE + 1))
        usual = np.fmax(median(_gaps(sample)) / suspicion.MEDIAN_GAP, _LEAST_SPREAD)
        chance = suspicion.suspicion(_gaps(scores), usual)
    # An error can also hide in an ordinary change, so no value is above suspicion.
    chance = np.where(
        (check.hard or check.edit.flags_are_certain) & (scores["score"] > 1),
        1,
        np.fmax(chance, suspicion.ERROR_RATE),
    )
    counted = np.where(np.isnan(scores["value"]), 0, scores["value"])  # as a total counts a blank
    error: Floats = np.fmax(chance * np.abs(counted - scores["expected"]), 0)
    return np.where(np.isinf(scores["score"]), np.inf, error)


def _gaps(scores: Columns) -> Floats:
    """A change of sign, or a move to or from zero, counts as a tenfold one."""
    ratio = scores["value"] / scores["expected"]
    gaps: Floats = np.where((ratio <= 0) | np.isinf(ratio), np.log(10), np.abs(np.log(ratio)))
    return gaps
