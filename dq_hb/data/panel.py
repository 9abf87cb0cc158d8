"""One period's units, lined up with their earlier values. A suite builds this once."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dq_hb.data import matching, provenance
from dq_hb.data.strata import Strata
from dq_hb.data.table import Frame, Rows, Table, unit_names
from dq_hb.errors import DataError, DefinitionError
from dq_hb.stats import Floats, Ints, Mask, Positions
from dq_hb.stats.blocks import gather, in_threads

T = TypeVar("T")
S = TypeVar("S", bound=np.generic)
Key: TypeAlias = str | Sequence[str] | None
Prior: TypeAlias = Frame | Mapping[int, Frame] | None


class EarlierTable(Table):
    """An earlier period, from which only some values may be learned."""

    def observed(self, name: str) -> Floats:
        """A column's numbers, without the undecided and the imputed ones."""
        return provenance.observed(self, name)


@dataclass(frozen=True)
class Baseline:
    """An earlier period, and each current unit's row in it (-1 for a new unit).

    Attributes:
        absent: The current rows that only stand for units which sent none.
    """

    table: EarlierTable
    keys: pl.DataFrame
    current_keys: pl.DataFrame
    rows: Positions
    absent: Ints

    @cached_property
    def entries(self) -> Ints:
        return np.flatnonzero(self.rows < 0)

    @cached_property
    def exits(self) -> Ints:
        """Rows of the earlier period whose unit responded then, and has not now."""
        gone = np.append(~provenance.absent(self.table), False)
        gone[np.delete(self.rows, self.absent)] = False
        return np.flatnonzero(gone)

    @cached_property
    def matched(self) -> int:
        """How many of the units that responded now have a row here."""
        entries = np.setdiff1d(self.entries, self.absent, assume_unique=True)
        return self.rows.size - self.absent.size - entries.size

    @cached_property
    def mismatch(self) -> str | None:
        """A sentence on why entries and exits may be the same units, if they seem to be."""
        if not (self.entries.size and self.exits.size):
            return None
        return matching.likely_mismatch(self.current_keys[self.entries], self.keys[self.exits])

    def values(self, column: str) -> Floats:
        """Each current unit's trusted value, or NaN."""
        return self._lined_up(provenance.trusted(self.table, column))

    def observed(self, column: str) -> Floats:
        """Each current unit's trusted value, or NaN where it has none or that was imputed."""
        return self._lined_up(self.table.observed(column))

    def has_numbers(self, column: str) -> bool:
        """Whether the figure was collected in this period."""
        return self.table.has_numbers(column)

    def take(self, values: NDArray[S], units: Rows, otherwise: float) -> NDArray[S]:
        """For some current units, their entries in an array over this period's own rows."""
        rows = self.rows[units]
        taken = gather(values, rows)
        taken[rows < 0] = otherwise
        return taken

    def _lined_up(self, values: Floats) -> Floats:
        values = gather(values, self.rows)
        values[self.entries] = np.nan
        return values


class Panel:
    """The current table and its earlier periods. Matching and strata are worked out once.

    Messages call the tables `name` and, by lag, `prior_names`. `titles` are those of the earlier
    periods in a calendar.
    """

    def __init__(
        self,
        current: Frame,
        prior: Prior = None,
        key: Key = None,
        *,
        name: str = "the current table",
        prior_names: Mapping[int, str] | None = None,
        titles: Mapping[int, str] | None = None,
    ) -> None:
        self.table = Table(current, name)
        self._prior_names, self._titles = prior_names or {}, titles or {}
        self.key = (key,) if isinstance(key, str) else tuple(dict.fromkeys(key or ()))
        self.scope: Mask | None = None
        # The rows that only stand for units which sent none.
        self.absent = np.flatnonzero(provenance.absent(self.table))
        self._prior = prior
        self._overall: Mapping[str, Any] | None = None
        self._baselines: dict[int, Baseline | None] = {}
        self._strata: dict[tuple[str, ...], Strata] = {}
        self._known_unique: set[tuple[str, ...]] = set()
        if isinstance(prior, Mapping) and not all(
            isinstance(lag, int | np.integer) for lag in prior
        ):
            raise DefinitionError("prior should map lags to tables, such as {1: september}")

    @property
    def keys(self) -> pl.DataFrame:
        return self.table.labels(self.key)

    def __len__(self) -> int:
        return len(self.table)

    @classmethod
    def part(
        cls,
        current: pl.DataFrame,
        earlier: Mapping[int, tuple[pl.DataFrame, Mask]],
        key: Sequence[str],
        overall: Mapping[str, Any] | None,
    ) -> Self:
        """Some units of a survey that was matched elsewhere.

        Args:
            current: The units.
            earlier: By lag, their earlier values row for row, and which of them were there.
                Lag 0 is one table that serves whatever the lag.
            key: The key columns.
            overall: The figures of the whole survey that edits ask for, or None if this is it.
        """
        panel = cls(current, None if 0 in earlier else {}, key)
        panel._overall, panel._known_unique = overall, {panel.key}
        for lag, (values, present) in earlier.items():
            rows = np.where(present, np.arange(len(current)), -1)
            panel._baselines[lag] = Baseline(
                EarlierTable(values, "the prior table"), panel.keys, panel.keys, rows, panel.absent
            )
        return panel

    @property
    def is_part(self) -> bool:
        return self._overall is not None

    def overall(self, name: str, compute: Callable[[], T]) -> T:
        """A figure of the whole survey, which a part of it cannot work out for itself."""
        figure: T = compute() if self._overall is None else self._overall[name]
        return figure

    def within(self, scope: Mask) -> Self:
        """The same panel, with the values of units outside the scope hidden."""
        panel = copy.copy(self)
        panel.scope = scope
        return panel

    def revised(self, current: Frame) -> Self:
        """The same units in the same order, with some values changed."""
        panel = copy.copy(self)
        panel.table, panel._strata = Table(current, self.table.name), {}
        return panel

    @property
    def lags(self) -> list[int]:
        """The lags for which tables were given by name. A lone table has none."""
        if not isinstance(self._prior, Mapping):
            return []
        return sorted({*self._prior, *(lag for lag, known in self._baselines.items() if known)})

    def nearest_lags(self, count: int = 1) -> list[int]:
        """The lags of the latest given periods. A lone table is taken for the last period."""
        return self.lags[:count] or [1]

    def title(self, lag: int) -> str:
        """What a sentence calls an earlier period."""
        return self._titles.get(lag, "the prior period" if lag == 1 else f"{lag} periods earlier")

    def with_lone_table_at(self, lag: int) -> Self:
        """The same panel, in which a lone earlier table serves that lag and no other."""
        if self._prior is None or isinstance(self._prior, Mapping):
            return self
        panel = copy.copy(self)
        panel._prior, panel._baselines = {lag: self._prior}, {}
        panel._prior_names = {lag: self._prior_names.get(0, "the prior table")}
        return panel

    def with_stand_in(self, lag: int, other: int) -> Self:
        """The same panel, in which the period at the `other` lag serves for a missing one."""
        assert isinstance(self._prior, Mapping)
        panel = copy.copy(self)
        panel._prior = {n: table for n, table in self._prior.items() if n != other}
        panel._prior[lag] = self._prior[other]
        panel._prior_names = {**self._prior_names, lag: self._prior_names[other]}
        panel._titles = {**self._titles, lag: self.title(other)}
        panel._baselines = {n: known for n, known in self._baselines.items() if n != other}
        panel._baselines[lag] = self.history([other]).get(other)
        return panel

    def values(self, column: str) -> Floats:
        values = self.table.numbers(column)
        return values if self.scope is None else np.where(self.scope, values, np.nan)

    def baselines(self, lags: Sequence[int]) -> list[Baseline]:
        """Those of the earlier periods that were given, nearest first."""
        return list(self.history(lags).values())

    def history(self, lags: Iterable[int]) -> dict[int, Baseline]:
        """The same, by lag. One table serves as the nearest, whatever its lag."""
        lags = sorted(lags)
        given = lags if isinstance(self._prior, Mapping) else [0] * bool(lags)
        for lag in given:
            if lag not in self._baselines:
                self._baselines[lag] = self._match(lag)
        found = zip(lags, map(self._baselines.get, given), strict=False)
        return {lag: baseline for lag, baseline in found if baseline}

    def earlier(self, lags: Sequence[int]) -> dict[int, EarlierTable]:
        """The same periods as whole tables, with no matching."""
        given = sorted(lags) if isinstance(self._prior, Mapping) else [0] * bool(lags)
        found = zip(sorted(lags), map(self._table, given), strict=False)
        return {lag: table for lag, table in found if table}

    def panels_before(self, count: int, lags: Sequence[int]) -> list["Panel"]:
        """Those of the last few periods that were given, each with its own earlier `lags`."""
        tables = self.earlier(range(1, 1 + count + max(lags, default=0)))
        return [
            Panel(
                provenance.without_undecided(table.frame),
                {lag: tables[back + lag].frame for lag in lags if back + lag in tables},
                self.key,
                name=table.name,
            )
            for back, table in tables.items()
            if back <= count
        ]

    def _table(self, lag: int) -> EarlierTable | None:
        frame = self._prior.get(lag) if isinstance(self._prior, Mapping) else self._prior
        name = f"the prior table at lag {lag}" if lag else "the prior table"
        if frame is None:
            return None
        table = EarlierTable(frame, self._prior_names.get(lag, name))
        if table.has(provenance.exclusion_marker()):
            return EarlierTable(provenance.respondents(table.frame), table.name)
        return table

    def _match(self, lag: int) -> Baseline | None:
        if not (table := self._table(lag)):
            return None
        if not self.key:
            raise DefinitionError("key is needed to match units with an earlier period")
        ours, keys = in_threads(lambda own: own.labels(self.key), [self.table, table], len(table))
        rows = matching.match(ours, keys, (self.table.name, table.name))
        self._known_unique.add(self.key)
        return Baseline(table, keys, ours, rows, self.absent)

    def require_unique_keys(self) -> None:
        if self.key and self.key not in self._known_unique:
            matching.require_unique(self.keys, self.table.name)
            self._known_unique.add(self.key)

    def strata(self, by: tuple[str, ...]) -> Strata:
        """Units grouped by some columns. A missing value is a stratum of its own."""
        if by not in self._strata:
            self._strata[by] = Strata.of(self.table, by)
        return self._strata[by]

    def weights(self, column: str, needed: Mask) -> Floats:
        """Sampling weights, which must be positive for every unit that needs one."""
        weights = self.table.numbers(column)
        bad = np.flatnonzero(needed & ~((weights > 0) & np.isfinite(weights)))
        if bad.size:
            unit = f"unit {unit_names(self.keys[bad[:1]])[0]}" if self.key else f"row {bad[0]}"
            raise DataError(f"weight {column!r} must be positive, but {unit} has {weights[bad[0]]}")
        return weights
