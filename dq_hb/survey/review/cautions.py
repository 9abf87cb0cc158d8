"""Telling a reviewer at once that a correction looks wrong itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dq_hb.data.table import Table, unit_name
from dq_hb.edits.range import Range
from dq_hb.edits.rules.edit import RulesEdit
from dq_hb.engine.builtin import BuiltIn
from dq_hb.engine.check import Check
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.judgement import ON_BOUND
from dq_hb.engine.reasons import is_accepted
from dq_hb.engine.result import Result
from dq_hb.stats import Floats
from dq_hb.survey.archive.entries import MISSING, Cell, rows_of
from dq_hb.survey.review.rechecking import Revision, columns_read
from dq_hb.survey.review.review import Review
from dq_hb.survey.review.settling import unsettled_cells
from dq_hb.survey.store.entries import Action

# What goes before a caution among other sentences.
CAUTION = "Caution: "
# Where no edit can judge a correction by the unit's past, it is far out if off by this factor.
_FAR_OUT = 10
# How many earlier periods are searched for a unit's last value.
_MOST_LAGS = 3
# The soft edits that are quick to run again. The others answer by their accepted ranges.
_CHEAP_EDITS = (Comparison, Range, RulesEdit, BuiltIn)

# One unit's figures in an edit's result, such as `expected`, `lower` and `upper`.
_Figures = dict[str, Any]


def cautions(review: Review, entries: Sequence[Mapping[str, Any]]) -> list[str]:
    """A sentence for each correction that fails a hard edit, or is itself far out.

    Soft edits judge values as reported, so nothing else would point out a mistyped correction.
    The corrections of one unit are judged together. An edit has no say while another of the unit's
    values that it reads is flagged and undecided, as that one may be corrected next.

    Args:
        review: The period from before the decisions.
        entries: What `decide` returned.

    Returns:
        The sentences, each of which starts with its unit. Sensible corrections have none.
    """
    corrections = _Corrections.of(review, entries)
    if not corrections.entries:
        return []
    return [
        f"{corrections.units[row]}: {sentence}"
        for row, sentence in sorted(corrections.sentences(), key=lambda pair: pair[0])
    ]


@dataclass(frozen=True)
class _Corrections:
    """The corrections among some new entries.

    Attributes:
        revision: The period as all of the entries leave it, withdrawals included.
        entries: The correction of each cell.
    """

    revision: Revision
    entries: dict[Cell, Mapping[str, Any]]

    @classmethod
    def of(cls, review: Review, entries: Sequence[Mapping[str, Any]]) -> "_Corrections":
        if all(entry["action"] != Action.CORRECT for entry in entries):
            return cls(Revision(review, {}), {})
        # One with no basis withdraws a decision that has lapsed, and so is about no cell.
        entries = [entry for entry in entries if entry.get("basis")]
        names = [unit_name(entry["unit"]) for entry in entries]
        rows = rows_of(review.units, review.survey.key, names)
        by_cell = {
            Cell(rows[name][0], entry["column"]): entry
            for name, entry in zip(names, entries, strict=True)
        }
        revision = Revision(review, {cell: entry["new"] for cell, entry in by_cell.items()})
        return cls(revision, {c: e for c, e in by_cell.items() if e["action"] == Action.CORRECT})

    @cached_property
    def units(self) -> dict[int, str]:
        return {cell.row: unit_name(entry["unit"]) for cell, entry in self.entries.items()}

    @cached_property
    def _table(self) -> Table:
        return Table(self.revision.table, self.revision.review.period)

    def sentences(self) -> Iterator[tuple[int, str]]:
        """Each caution with its row. A correction gets one from soft edits only if it has none."""
        cautioned: set[Cell] = set()
        like_its_past: set[Cell] = set()
        affected = self.revision.affected()
        for name in sorted(affected, key=lambda name: not affected[name][0].hard):
            check, before = affected[name]
            for cells, objection in self._verdicts(name, check, before):
                if not objection and check.edit.matches_units:
                    like_its_past.update(cells)
                if objection and (check.hard or cautioned.isdisjoint(cells)):
                    cautioned.update(cells)
                    yield cells[0].row, f"with {self._spell(cells)}, {objection}"
        judged = cautioned | like_its_past
        yield from self._far_out([cell for cell in self.entries if cell not in judged])

    def _verdicts(
        self, name: str, check: Check, before: Result
    ) -> Iterator[tuple[list[Cell], str | None]]:
        """For each unit that a check can judge, the corrections that it reads and any objection."""
        if not check.asks_for_review:
            return
        read = columns_read(check)
        by_row: dict[int, list[Cell]] = {}
        for cell in self.entries:
            if cell.column in read:
                by_row.setdefault(cell.row, []).append(cell)
        if not check.hard:
            doubted = self._doubted_rows(name, check)
            by_row = {row: cells for row, cells in by_row.items() if row not in doubted}
        if not by_row:
            return
        is_cheap = isinstance(check.edit, _CHEAP_EDITS)
        judge = self._by_rechecking if check.hard or is_cheap else self._by_accepted_ranges
        for row, objection in judge(name, check, before, list(by_row)):
            yield by_row[row], objection

    def _by_rechecking(
        self, name: str, check: Check, before: Result, rows: list[int]
    ) -> Iterator[tuple[int, str | None]]:
        recheck = self.revision.recheck(check, before)
        after = recheck.finding.result
        if not after:
            if check.hard:
                error = recheck.finding.error
                yield from ((row, f"the hard edit {name} cannot run: {error}") for row in rows)
            return
        if check.hard and after.failure and not before.failure:  # as one on a column's mean may
            yield from ((row, f"the hard edit {name} fails: {after.failure}") for row in rows)
            return
        accepted = is_accepted(after.judgement.reasons)
        yield from ((row, None) for row in rows if accepted[recheck.places[row]])

        flagged = [row for row in rows if recheck.flags(row)]
        was_flagged = before.is_flagged(np.array(flagged, int))
        old_figures = _figures(before, flagged)
        new_figures = _figures(after, [recheck.places[row] for row in flagged])
        for row, again, old, new in zip(
            flagged, was_flagged, old_figures, new_figures, strict=True
        ):
            # Mending one soft rule leaves the others' flags open, as they were.
            if check.hard or not _broken_rules(new) < _broken_rules(old):
                yield row, _objection(name, check, new, again=again)

    def _by_accepted_ranges(
        self, name: str, check: Check, before: Result, rows: list[int]
    ) -> Iterator[tuple[int, str | None]]:
        """Judge by the range that the edit gave each unit, which saves fitting it again."""
        subjects = check.edit.subjects
        for row, figures in zip(rows, _figures(before, rows), strict=True):
            column = figures.get("field") or subjects[0]
            # The range rests on the unit's other values as they were reported.
            is_outdated = any(
                self._is_changed(Cell(row, other))
                for other in columns_read(check)
                if other != column
            )
            if is_outdated or Cell(row, column) not in self.entries:
                continue
            value = self._number(Cell(row, column))
            lower, upper = figures["lower"], figures["upper"]
            if np.isnan([value, lower, upper]).any():
                continue
            slack = ON_BOUND * abs(value)
            passes = lower - slack <= value <= upper + slack
            again = bool(before.is_flagged(np.array([row]))[0])
            yield row, None if passes else _objection(name, check, figures, again=again)

    def _is_changed(self, cell: Cell) -> bool:
        review = self.revision.review
        if cell in self.revision.new_values:
            return cell in self.entries
        return cell in review.decisions and review.decisions[cell].action == Action.CORRECT

    def _doubted_rows(self, name: str, check: Check) -> set[int]:
        """The rows in which the check reads a value that another check flags, still undecided."""
        read = set(check.edit.number_columns)
        doubted = set()
        for other, finding in self.revision.review.result.findings.items():
            edit = finding.check.edit
            if other == name or not finding.check.asks_for_review or read.isdisjoint(edit.subjects):
                continue
            for column, rows in unsettled_cells(finding).items():
                cells = (Cell(int(row), column) for row in rows[np.isin(rows, list(self.units))])
                if column in read:
                    doubted |= {cell.row for cell in cells if cell not in self.revision.new_values}
        return doubted

    def _far_out(self, cells: list[Cell]) -> Iterator[tuple[int, str]]:
        """Judge corrections by the unit's last value or, if it has none, by the largest other."""
        for column in dict.fromkeys(cell.column for cell in cells):
            if not self._table.is_numeric(column):
                continue
            rows = [cell.row for cell in cells if cell.column == column]
            values = self._table.numbers(column)
            sizes = np.abs(np.delete(values, rows))
            largest = sizes.max(where=np.isfinite(sizes), initial=0)
            for row, last in zip(rows, self._last_values(column, rows), strict=True):
                value = values[row]
                start = f"{self._spell([Cell(row, column)])} is"
                if np.isfinite(last) and last != 0:
                    if how := _how_far(value, last):
                        yield row, f"{start} {how} the unit's last value, {_rounded(last)}"
                elif 0 < _FAR_OUT * largest <= abs(value):
                    times = _rounded(abs(value) / largest, 3)
                    yield row, f"{start} {times} times the largest other, {_rounded(largest)}"

    def _last_values(self, column: str, rows: list[int]) -> Floats:
        review = self.revision.review
        last = np.full(len(rows), np.nan)
        # A result's panel has matched the units already.
        panels = [result.panel for result in review.result.results.values()]
        panel = panels[0] if panels else review.baselines.panel(review.units)
        for lag in panel.lags[:_MOST_LAGS]:
            for baseline in panel.baselines([lag]) if np.isnan(last).any() else []:
                if baseline.has_numbers(column):
                    last = np.where(np.isnan(last), baseline.values(column)[rows], last)
        return last

    def _number(self, cell: Cell) -> float:
        new = self.entries[cell]["new"]
        return np.nan if new is None else float(new)

    def _spell(self, cells: Sequence[Cell]) -> str:
        """Some corrected values, with separators that show up a digit too many."""
        parts = []
        for cell in cells:
            new = self.entries[cell]["new"]
            if new is not None and self._table.is_numeric(cell.column):
                new = f"{float(new):,.15g}"
            parts.append(f"{cell.column} {MISSING if new is None else new}")
        return " and ".join(parts)


def _figures(result: Result, rows: list[int]) -> list[_Figures]:
    if not rows:
        return []
    columns = result.columns(np.array(rows))
    return [{name: values[at] for name, values in columns.items()} for at in range(len(rows))]


def _broken_rules(figures: _Figures) -> set[str]:
    broken = figures.get("broken")
    return set(broken.split("; ")) if broken else set()


def _objection(name: str, check: Check, figures: _Figures, *, again: bool) -> str:
    """What an edit has against a unit, and what it would take."""
    if check.hard:
        verdict = f"the unit {'still ' if again else ''}fails the hard edit {name}"
    else:
        verdict = f"{name} would {'still ' if again else ''}flag the unit"
    if broken := figures.get("broken"):
        return f"{verdict}: it breaks {broken}"
    expected = figures["expected"]
    if isinstance(check.edit, Range) or not np.isfinite(expected):
        return f"{verdict}: {check.describe().removesuffix('.')}"
    column = figures.get("field") or check.edit.subject
    return f"{verdict}: it expects {column} of about {_rounded(expected, 3)}"


def _how_far(value: float, last: float) -> str | None:
    """How a value compares with the last one, if that is far out. Zero is no slip of the hand."""
    ratio = value / last
    if ratio < 0:
        return "of the other sign than"
    if ratio >= _FAR_OUT:
        return f"{_rounded(ratio, 3)} times"
    if 0 < ratio <= 1 / _FAR_OUT:
        return f"{_rounded(1 / ratio, 3)} times smaller than"
    return None


def _rounded(number: float, digits: int = 6) -> str:
    return f"{float(f'{number:.{digits}g}'):,.15g}"
