"""One period while it is being imputed."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import as_text
from dq_hb.edits.rules.edit import RulesEdit
from dq_hb.errors import DefinitionError, suggest
from dq_hb.logic.atoms import ROUNDING
from dq_hb.logic.rule_set import RuleSet
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import split

Cells = Mapping[str, Mask]
# A reviewer's value is changed only if nothing else will do, and then it is not changed after all.
LOCKED_WEIGHT = 1e6
# So many values show how precisely a column is reported, and which signs it has.
_LEAST_VALUES, _MOST_DECIMALS = 20, 6


def weights_of(panel: Panel, column: str | None) -> Floats:
    return panel.weights(column, np.ones(len(panel), bool)) if column else np.ones(len(panel))


def _decimals(values: Floats) -> int | None:
    for count in range(_MOST_DECIMALS + 1 if values.size >= _LEAST_VALUES else 0):
        if all((own == own.round(count)).all() for own in (values[:_LEAST_VALUES], values)):
            return count
    return None


def _observed(baseline: Baseline, name: str) -> Floats:
    """A question that was not asked yet has no history."""
    if name not in baseline.table.columns:
        return np.full(baseline.rows.size, np.nan)
    return np.where(np.isinf(values := baseline.observed(name)), np.nan, values)


class Worksheet:
    """The columns to impute, as arrays with a row per column. The rules' fields come first.

    Attributes:
        values: As they stand, with NaN for a hole. A category is its place in `levels`.
        original: The same before anything was done.
        opened: The cells that may be changed: missing ones, and those that were found wrong.
        doubted: Flagged cells. Like imputed ones, they are never learned from.
        locked: The cells that a reviewer has settled or that do not apply, which never change.
        blamed: The reported values that the rules blame.
        unsolved: The records that could not be made to meet the rules within their time limit.
        unknown: The units about which too little is known to give them values.
        methods: For each cell, its imputer's place in `names`, from 1.
        step: The name of the imputer that is at work.
        donors: The row that each cell's value came from, or -1.
    """

    def __init__(
        self,
        panel: Panel,
        columns: Sequence[str],
        rules: RulesEdit | None,
        *,
        weight: str | None,
        flagged: Cells,
        locked: Cells,
        seed: int,
    ) -> None:
        self.panel, self.rules, self._flagged = panel, rules, flagged
        self.columns = list(dict.fromkeys([*(rules.subjects if rules else ()), *columns]))
        self.levels: dict[int, list[str]] = {}
        self.original = np.array([self._read(place) for place in range(len(self.columns))])
        self.opened = ~np.isfinite(self.original)
        self.values = np.where(self.opened, np.nan, self.original)
        self.doubted, self.locked = self._marks(flagged), self._marks(locked)
        self.locked |= self.opened & [provenance.inapplicable(panel.table, n) for n in self.columns]
        self.doubted &= ~self.locked
        self.blamed = np.zeros_like(self.opened)
        self.unsolved, self.unknown = np.zeros((2, len(panel)), bool)
        self.deadline = time.monotonic() + (rules.time_limit if rules else np.inf)
        self.names: list[str] = []
        self.step = ""
        self.methods, self.donors = (
            np.zeros(self.values.shape, np.uint16),
            np.full(self.values.shape, -1, np.int32),
        )
        self.weights = weights_of(panel, weight)
        self.rng, self.notes = np.random.default_rng(seed), list[str]()

    def _read(self, place: int) -> Floats:
        name, table, rules = self.columns[place], self.panel.table, self.rules
        named = rules.logic.categories.get(place) if rules else None
        if named is None and (
            table.is_numeric(name) or (rules and name in rules.subjects) or table.is_empty(name)
        ):
            return table.numbers(name)
        texts = as_text(table.labels([name]).to_series())
        # Amounts with a typing error among them must not be taken for categories.
        numbers = texts.cast(pl.Float64, strict=False).count()
        if named is None and texts.count() / 2 < numbers < texts.count():
            return table.numbers(name)
        self.levels[place] = levels = list(
            dict.fromkeys([*(named or ()), *texts.drop_nulls().unique().sort()])
        )
        return texts.replace_strict(
            levels, range(len(levels)), default=None, return_dtype=pl.Float64
        ).to_numpy()

    def _marks(self, cells: Cells) -> Mask:
        return np.array([cells.get(name, np.zeros(len(self.panel), bool)) for name in self.columns])

    @property
    def logic(self) -> RuleSet:
        if not self.rules:
            raise DefinitionError("needs rules")
        return self.rules.logic

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    @cached_property
    def signs(self) -> list[int]:
        """For each column, 1 or -1 if it has many values and never the other sign, or else 0."""
        return [
            0 if place in self.levels else self._sign(place) for place in range(len(self.columns))
        ]

    def _sign(self, place: int) -> int:
        name, values = self.columns[place], self.original[place, self.clean[place]]
        for earlier in self.panel.earlier(self.panel.nearest_lags()).values():
            if earlier.has_numbers(name):
                values = np.append(values, earlier.observed(name))
        negative, positive = np.count_nonzero(values < 0), np.count_nonzero(values > 0)
        if np.count_nonzero(~np.isnan(values)) < _LEAST_VALUES or (negative and positive):
            return 0
        return -1 if negative else 1

    @property
    def holes(self) -> Mask:
        return np.isnan(self.values)

    @property
    def clean(self) -> Mask:
        """The cells that may be learned from, or given to others."""
        clean: Mask = ~(self.opened | self.doubted)
        return clean

    @cached_property
    def decimals(self) -> list[int | None]:
        """How many decimals each column is reported to, where that shows. Estimates get as many."""
        return [_decimals(own[np.isfinite(own)]) for own in self.original]

    @cached_property
    def whole(self) -> Mask:
        """Which columns hold counts."""
        return np.array([own == 0 for own in self.decimals])

    def rounded(self, places: list[int], parts: Floats, totals: Floats) -> Floats:
        """Parts of some totals, a row each, as whole numbers if the columns and the total are."""
        running, whole = parts.cumsum(axis=0), self.whole[places].all() & (totals == totals.round())
        # Rounding the running sums keeps the total.
        return np.diff(np.where(whole, running.round(), running), axis=0, prepend=0)

    def place(self, name: str) -> int:
        if name not in self.columns:
            raise DefinitionError(f"{name!r} is not being imputed. {suggest(name, self.columns)}")
        return self.columns.index(name)

    def current(self, name: str) -> Floats:
        """Any column of numbers as it stands, without its flagged values."""
        if name in self.columns:
            place = self.place(name)
            return np.where(self.doubted[place] & ~self.opened[place], np.nan, self.values[place])
        values = self.panel.table.numbers(name)
        doubted = self._flagged.get(name, False) | provenance.imputed(self.panel.table, name)
        return np.where(np.isinf(values) | doubted, np.nan, values)

    def known(self, name: str) -> Floats:
        """The same, without its imputed values either."""
        return np.where(
            self.opened[self.place(name)] if name in self.columns else False,
            np.nan,
            self.current(name),
        )

    def history(self, name: str, depth: int) -> Floats:
        """A row for each lag from 0: the known values, and earlier ones that were not imputed."""
        series = np.full((depth + 1, len(self.panel)), np.nan)
        series[0] = self.known(name)
        for lag, baseline in self.panel.history(range(1, depth + 1)).items():
            series[lag] = _observed(baseline, name)
        return series

    def earlier(self, name: str, lag: int) -> Floats:
        """One of those rows."""
        for baseline in self.panel.baselines([lag]):
            return _observed(baseline, name)
        return np.full(len(self.panel), np.nan)

    def strata(self, by: tuple[str, ...]) -> Iterator[Ints]:
        """The rows of each stratum."""
        groups = self.panel.strata(by).groups
        return iter(split(groups.codes, groups.count))

    def open(self, cells: Mask) -> None:
        """Make holes of some cells, but never of a reviewer's."""
        cells = cells & ~self.locked
        self.opened |= cells
        self.values[cells], self.methods[cells], self.donors[cells] = np.nan, 0, -1

    def fill(
        self,
        place: int,
        rows: Ints,
        values: Floats,
        donors: Ints | None = None,
        *,
        exactly: bool = False,
    ) -> None:
        """Fill those of the rows' cells that are holes, and for which there is a likely value."""
        own = np.isnan(self.values[place, rows]) & self._may_take(place, rows, values)
        rows, values = rows[own], values[own]
        # 841.2099999999991 is what a subtraction makes of 841.21.
        tidy = values.round(_MOST_DECIMALS)
        values = np.where(np.abs(tidy - values) <= ROUNDING / 10 * np.abs(values), tidy, values)
        decimals = None if exactly else self.decimals[place]
        self.values[place, rows] = (values if decimals is None else values.round(decimals)) + 0
        self.methods[place, rows] = self._code(self.step)
        self.donors[place, rows] = -1 if donors is None else donors[own]

    def replace(self, place: int, rows: Ints, values: Floats, *, exactly: bool = False) -> None:
        """Give cells new values, whatever they hold. A reviewer's are left as they are."""
        own = self._may_take(place, rows, values) & (values != self.values[place, rows])
        rows, values = rows[own], values[own]
        before, donors = self.methods[place, rows], self.donors[place, rows]
        self.opened[place, rows], self.values[place, rows] = True, np.nan
        self.fill(place, rows, values, donors, exactly=exactly)
        # A value that is only moved still owes most to the method that gave it.
        for method in np.unique(before[before > 0]):
            self.methods[place, rows[before == method]] = self._code(
                f"{self.names[method - 1]}, {self.step}"
            )

    def _may_take(self, place: int, rows: Ints, values: Floats) -> Mask:
        believable = np.isfinite(values) & (values * self.signs[place] >= 0)
        allowed: Mask = believable & ~self.locked[place, rows]
        return allowed

    def _code(self, name: str) -> int:
        self.names += [name] * (name not in self.names)
        return self.names.index(name) + 1
