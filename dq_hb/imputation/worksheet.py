"""One period while it is being imputed."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dq_hb.data import provenance, yes_no
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import Table, as_text, nearest_float32
from dq_hb.edits.rules.blanks import is_silent
from dq_hb.edits.rules.edit import RulesEdit
from dq_hb.errors import DefinitionError, suggest
from dq_hb.logic.atoms import BLANK, ROUNDING, is_blank
from dq_hb.logic.rule_set import RuleSet
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import split

# By column, a mark for each row.
Cells = Mapping[str, Mask]
NOT_IMPUTED = 0
NO_DONOR = -1
# So heavy that a locked cell is chosen only if nothing else will do. The record is then left alone.
LOCKED_WEIGHT = 1e6
# It takes so many values to show how precisely a column is reported, and which signs it has.
_LEAST_VALUES = 20
# A column with more decimals than this is taken to be unrounded.
_MOST_DECIMALS = 6


@dataclass(eq=False, repr=False, kw_only=True)
class Worksheet:
    """The columns that a chain is imputing, which it hands to each of its imputers in turn.

    A cell that waits for a value is a *hole*. A column's *place* is its index in `columns`, and a
    unit's *row* is its position in the table. The arrays of cells are indexed `[place, row]`.

    An imputer learns from `known`, `current`, `earlier` and `history`, which hide the values that
    should not be learned from, and gives its estimates to `fill`. It never writes to `values`.

    Attributes:
        panel: The period's table, matched with the earlier periods.
        rules: The rules that the records should satisfy, if there are any.
        columns: The names of the columns being imputed. The rules' fields come first.
        levels: By place, the categories of each column that holds text.
        original: The cells as they were given. A category is stored as its index in `levels`.
        values: The cells as they now stand, with NaN for a hole. A blank that the rules allow is
            no hole, and is a negative zero.
        opened: The cells that are or have been holes: missing ones, and those found wrong.
        doubted: The cells that are flagged, or that an earlier run imputed.
        locked: The cells that a reviewer has settled or that do not apply, which never change.
        blamed: The reported values that the rules blame.
        unsolved: The rows that could not be made to meet the rules within their time limit.
        unknown: The rows about which too little is known to give them values.
        flagged: By name, the flagged cells of any column of the table.
        weights: Each row's sampling weight, which is 1 if the chain was given none.
        rng: The source of all randomness, so that the chain's seed fixes the result.
        deadline: When the rules' time limit runs out, by `time.monotonic`.
        methods: For each cell, its method's position in `method_names` from 1, or 0 for none.
        method_names: The methods that have been used so far.
        donors: For each cell, the row that its value came from, or -1.
        step: The kind of the imputer that is at work.
        notes: Sentences to add to the result's summary.
    """

    panel: Panel
    rules: RulesEdit | None
    columns: list[str]
    levels: dict[int, list[str]]
    original: Floats
    values: Floats
    opened: Mask
    doubted: Mask
    locked: Mask
    blamed: Mask
    unsolved: Mask
    unknown: Mask
    flagged: Cells
    weights: Floats
    rng: np.random.Generator
    deadline: float
    methods: NDArray[np.uint16]
    donors: NDArray[np.int32]
    method_names: list[str] = field(default_factory=list)
    step: str = ""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        panel: Panel,
        columns: Sequence[str],
        rules: RulesEdit | None,
        *,
        weight: str | None,
        flagged: Cells,
        locked: Cells,
        seed: int,
    ) -> Self:
        """Read a period's columns, with a hole for each missing or infinite value.

        Args:
            panel: The period's table, matched with the earlier periods.
            columns: The columns to impute, besides the rules' fields.
            rules: The rules that the records should satisfy.
            weight: A column of sampling weights.
            flagged: By column, the cells that are not to be learned from.
            locked: By column, the cells that must not change.
            seed: The seed of `rng`.
        """
        rule_fields = rules.subjects if rules else ()
        columns = list(dict.fromkeys([*rule_fields, *columns]))
        original, levels = _read_columns(panel.table, columns, rules)
        missing = ~np.isfinite(original)
        inapplicable = missing & [provenance.inapplicable(panel.table, name) for name in columns]
        is_locked = _stacked(locked, columns, len(panel)) | inapplicable
        values = np.where(missing, np.nan, original)
        if rules and rules.logic.optional:
            with_blanks = rules.logic.with_blanks(original)
            answered = ~is_silent(panel, rules.logic, with_blanks) | is_locked
            values = np.where(answered & ~np.isinf(original), with_blanks, values + 0)
        return cls(
            panel=panel,
            rules=rules,
            columns=columns,
            levels=levels,
            original=original,
            values=values,
            opened=np.isnan(values),
            doubted=_stacked(flagged, columns, len(panel)) & ~is_locked,
            locked=is_locked,
            blamed=np.zeros_like(missing),
            unsolved=np.zeros(len(panel), bool),
            unknown=np.zeros(len(panel), bool),
            flagged=flagged,
            weights=sampling_weights(panel, weight),
            rng=np.random.default_rng(seed),
            deadline=time.monotonic() + (rules.time_limit if rules else np.inf),
            methods=np.zeros(original.shape, np.uint16),
            donors=np.full(original.shape, NO_DONOR, np.int32),
        )

    def place(self, name: str) -> int:
        """A column's index in `columns`. It is an error if the column is not being imputed."""
        if name not in self.columns:
            raise DefinitionError(f"{name!r} is not being imputed. {suggest(name, self.columns)}")
        return self.columns.index(name)

    @property
    def holes(self) -> Mask:
        """The cells that have no value yet."""
        return np.isnan(self.values)

    @cached_property
    def optional(self) -> list[int]:
        """The places of the columns in which the rules take a blank for an answer."""
        return self.logic.optional if self.rules else []

    def blanks(self, place: int, values: Floats) -> Mask:
        """Which of some values for the column at `place` stand for such a blank."""
        return is_blank(values) if place in self.optional else np.zeros(values.shape, bool)

    def rows_to_fill(self, place: int) -> Ints:
        """The rows that have a hole in the column at `place`."""
        return np.flatnonzero(np.isnan(self.values[place]))

    @property
    def clean(self) -> Mask:
        """The cells that may be learned from, or given to other units."""
        clean: Mask = ~(self.opened | self.doubted)
        return clean

    def current(self, name: str) -> Floats:
        """A column's values to predict with: those that the chain has imputed so far included.

        Holes, flagged values and those that an earlier run imputed are NaN.

        Args:
            name: Any of the table's columns of numbers, whether or not it is being imputed.
        """
        if name in self.columns:
            place = self.place(name)
            values = self.values[place]
            hidden = (self.doubted[place] & ~self.opened[place]) | self.blanks(place, values)
            return np.where(hidden, np.nan, values)
        values = self.panel.table.numbers(name)
        doubted = self.flagged.get(name, False) | provenance.imputed(self.panel.table, name)
        return np.where(np.isinf(values) | doubted, np.nan, values)

    def known(self, name: str) -> Floats:
        """A column's values to learn from, with NaN for each that is missing, flagged or imputed.

        Args:
            name: Any of the table's columns of numbers, whether or not it is being imputed.
        """
        values = self.current(name)
        if name in self.columns:
            values[self.opened[self.place(name)]] = np.nan
        return values

    def earlier(self, name: str, lag: int) -> Floats:
        """Each unit's value in an earlier period, or NaN if it is absent, imputed or undecided.

        Args:
            name: A column of numbers.
            lag: How many periods back. It should be among the imputer's `lags`.
        """
        baselines = self.panel.baselines([lag])
        if not baselines:
            return np.full(len(self.panel), np.nan)
        return _observed(baselines[0], name)

    def history(self, name: str, depth: int) -> Floats:
        """A column's values by `[lag, row]`: as `known` gives at lag 0, and `earlier` after it.

        Args:
            name: A column of numbers.
            depth: The greatest lag.
        """
        series = np.full((depth + 1, len(self.panel)), np.nan)
        series[0] = self.known(name)
        for lag, baseline in self.panel.history(range(1, depth + 1)).items():
            series[lag] = _observed(baseline, name)
        return series

    def strata(self, by: tuple[str, ...]) -> Iterator[Ints]:
        """The rows of each stratum that the columns `by` form. With none, all rows are one."""
        groups = self.panel.strata(by).groups
        return iter(split(groups.codes, groups.count))

    @cached_property
    def logic(self) -> RuleSet:
        """The rules, whose fields are numbered by place. It is an error if there are none."""
        if not self.rules:
            raise DefinitionError("needs rules")
        return self.rules.logic_for(self.panel.table)

    @property
    def is_out_of_time(self) -> bool:
        """Whether the rules' time limit has run out."""
        return time.monotonic() > self.deadline

    @cached_property
    def signs(self) -> list[int]:
        """For each column, 1 or -1 if it has many values and never the other sign, or else 0."""
        return [self._sign(place) for place in range(len(self.columns))]

    def _sign(self, place: int) -> int:
        if place in self.levels:
            return 0
        name = self.columns[place]
        values = self.original[place, self.clean[place]]
        for earlier in self.panel.earlier(self.panel.nearest_lags()).values():
            if earlier.has_numbers(name):
                values = np.append(values, earlier.observed(name))
        if np.count_nonzero(~np.isnan(values)) < _LEAST_VALUES:
            return 0
        if not (values < 0).any():
            return 1
        return 0 if (values > 0).any() else -1

    @cached_property
    def decimals(self) -> list[int | None]:
        """How many decimals each column is reported to, or None where that does not show."""
        return [_decimals(values[np.isfinite(values)]) for values in self.original]

    @cached_property
    def whole(self) -> Mask:
        """Which columns hold only whole numbers."""
        return np.array([decimals == 0 for decimals in self.decimals])

    def rounded_parts(self, places: list[int], parts: Floats, totals: Floats) -> Floats:
        """Round the parts of totals without changing their sums, where all should be whole.

        Args:
            places: The columns that the parts are for.
            parts: A row of the array for each of those columns, with an entry for each total.
            totals: The totals. The parts of one that is no whole number are not rounded.
        """
        is_whole = self.whole[places].all() & (totals == totals.round())
        # Rounding the running sums keeps the total.
        running = parts.cumsum(axis=0)
        return np.diff(np.where(is_whole, running.round(), running), axis=0, prepend=0)

    def open(self, cells: Mask) -> None:
        """Make holes of the cells that are marked, by `[place, row]`, unless they are locked."""
        cells = cells & ~self.locked
        self.opened |= cells
        self.values[cells] = np.nan
        self.methods[cells] = NOT_IMPUTED
        self.donors[cells] = NO_DONOR

    def fill(
        self,
        place: int,
        rows: Ints,
        values: Floats,
        donors: Ints | None = None,
        *,
        exactly: bool = False,
    ) -> None:
        """Offer values for some cells of one column, and record the method of those taken.

        Only holes that are not locked take a value, so it is safe to offer one for every row.
        A value that is NaN, infinite or of a sign that the column never has leaves its hole for
        the next imputer.

        Args:
            place: The column's place.
            rows: An array of row numbers.
            values: An array with a value for each of those rows.
            donors: For each of those rows, the row that its value came from.
            exactly: Do not round the values to as many decimals as the column has.
        """
        taken = np.isnan(self.values[place, rows]) & self._may_take(place, rows, values)
        rows = rows[taken]
        blanks = self.blanks(place, values[taken])
        values = _without_stray_digits(values[taken])
        decimals = None if exactly else self.decimals[place]
        if decimals is not None:
            values = values.round(decimals)
        if self.panel.table.is_float32(self.columns[place]):
            values = nearest_float32(values)
        # Adding zero turns any other -0.0 into 0.0.
        self.values[place, rows] = np.where(blanks, BLANK, values + 0)
        self.methods[place, rows] = self._method_code(self.step)
        self.donors[place, rows] = NO_DONOR if donors is None else donors[taken]

    def replace(self, place: int, rows: Ints, values: Floats, *, exactly: bool = False) -> None:
        """Give new values to some cells of one column, even if they are not holes.

        Locked cells, and those offered a value that `fill` would refuse, stay as they are.

        Args:
            place: The column's place.
            rows: An array of row numbers.
            values: An array with a value for each of those rows.
            exactly: Do not round the values to as many decimals as the column has.
        """
        standing = self.values[place, rows]
        differs = (values != standing) | (
            self.blanks(place, values) != self.blanks(place, standing)
        )
        changed = self._may_take(place, rows, values) & differs
        rows = rows[changed]
        earlier_methods = self.methods[place, rows]
        self.opened[place, rows] = True
        self.values[place, rows] = np.nan
        self.fill(place, rows, values[changed], self.donors[place, rows], exactly=exactly)
        # A value that is only moved still owes most to the method that gave it.
        for method in np.unique(earlier_methods[earlier_methods != NOT_IMPUTED]):
            both = f"{self.method_names[method - 1]}, {self.step}"
            self.methods[place, rows[earlier_methods == method]] = self._method_code(both)

    def _may_take(self, place: int, rows: Ints, values: Floats) -> Mask:
        believable = np.isfinite(values) & (values * self.signs[place] >= 0)
        allowed: Mask = believable & ~self.locked[place, rows]
        return allowed

    def _method_code(self, name: str) -> int:
        if name not in self.method_names:
            self.method_names.append(name)
        return self.method_names.index(name) + 1


def sampling_weights(panel: Panel, column: str | None) -> Floats:
    """Every unit's weight from a column or, without one, 1."""
    if not column:
        return np.ones(len(panel))
    return panel.weights(column, np.ones(len(panel), bool))


def _read_columns(
    table: Table, columns: list[str], rules: RulesEdit | None
) -> tuple[Floats, dict[int, list[str]]]:
    """The cells as numbers and, by place, the categories that those stand for in a text column."""
    named_by_rules = rules.logic.categories if rules else {}
    cells = []
    levels = {}
    for place, name in enumerate(columns):
        if rules and place in rules.logic.yes_no:
            cells.append(yes_no.answers(table, name))
            levels[place] = yes_no.spellings(table, name)
            continue
        if place not in named_by_rules and _holds_numbers(table, name, rules):
            cells.append(table.numbers(name))
            continue
        texts = as_text(table.labels([name]).to_series())
        reported = texts.drop_nulls().unique().sort()
        categories = list(dict.fromkeys([*named_by_rules.get(place, ()), *reported]))
        codes = texts.replace_strict(
            categories, range(len(categories)), default=None, return_dtype=pl.Float64
        )
        levels[place] = categories
        is_optional = rules and place in rules.logic.optional
        cells.append(
            np.where(table.is_blank(name), np.nan, codes) if is_optional else codes.to_numpy()
        )
    return np.array(cells), levels


def _holds_numbers(table: Table, name: str, rules: RulesEdit | None) -> bool:
    """Whether to read a column as numbers, given that no rule names categories for it."""
    if table.is_numeric(name) or (rules and name in rules.number_columns) or table.is_empty(name):
        return True
    if rules and name in rules.subjects:  # they only ask whether it is given
        return False
    # Amounts with a typing error among them must not be taken for categories.
    texts = as_text(table.labels([name]).to_series())
    numbers = texts.cast(pl.Float64, strict=False).count()
    return texts.count() / 2 < numbers < texts.count()


def _stacked(cells: Cells, columns: list[str], units: int) -> Mask:
    return np.array([cells.get(name, np.zeros(units, bool)) for name in columns])


def _observed(baseline: Baseline, name: str) -> Floats:
    if name not in baseline.table.columns:  # the question was not asked yet
        return np.full(baseline.rows.size, np.nan)
    values = baseline.observed(name)
    return np.where(np.isinf(values), np.nan, values)


def _decimals(values: Floats) -> int | None:
    if values.size < _LEAST_VALUES:
        return None
    # The first few values rule out most counts, without a pass over them all.
    first = values[:_LEAST_VALUES]
    for count in range(_MOST_DECIMALS + 1):
        if (first == first.round(count)).all() and (values == values.round(count)).all():
            return count
    return None


def _without_stray_digits(values: Floats) -> Floats:
    """Undo floating-point noise, such as the 841.2099999999991 that a sum makes of 841.21."""
    tidy = values.round(_MOST_DECIMALS)
    return np.where(np.abs(tidy - values) <= ROUNDING / 10 * np.abs(values), tidy, values)
