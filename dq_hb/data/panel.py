"""One period's units, lined up with their earlier values. A suite builds this once."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import call
from typing import Any, Final, Literal, Self, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dq_hb.data import matching, provenance
from dq_hb.data.strata import Strata
from dq_hb.data.table import ALL, NO_ROWS, Frame, Key, Rows, Table, key_columns, unit_names
from dq_hb.errors import DataError, DefinitionError
from dq_hb.stats import Floats, Ints, Mask, Positions
from dq_hb.stats.blocks import gather, in_threads
from dq_hb.stats.sharing import SharedWork

T = TypeVar("T")
S = TypeVar("S", bound=np.generic)
Prior: TypeAlias = Frame | Mapping[int, Frame] | None
# An earlier table is kept under its lag or, if it was given without one, as the lone table.
Slot: TypeAlias = int | Literal["lone"]
LONE: Final = "lone"
# To look up one label takes as long as a step of work on so many numbers.
_NUMBERS_PER_LABEL = 16


class EarlierTable(Table):
    """An earlier period, from which only some values may be learned."""

    _keeps_copies = False  # a long history would take twice its room

    def observed(self, name: str) -> Floats:
        """A column's numbers, without the undecided and the imputed ones."""
        return provenance.observed(self, name)


@dataclass(frozen=True)
class Baseline:
    """An earlier period, and each current unit's row in it (-1 for a new unit).

    Attributes:
        table: The earlier period's own rows.
        keys: Their keys.
        current_keys: The keys of the current period.
        rows: For each current unit, its row in `table`.
        absent: The current rows that only stand for units which sent none.
    """

    table: EarlierTable
    keys: pl.DataFrame
    current_keys: pl.DataFrame
    rows: Positions
    absent: Ints

    @cached_property
    def entries(self) -> Ints:
        """The current rows whose unit the earlier period lacks."""
        return np.flatnonzero(self.rows < 0)

    @cached_property
    def exits(self) -> Ints:
        """Rows of the earlier period whose unit responded then, and has not now."""
        # The spare last place takes the -1 of new units.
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


def _by_slot(prior: Prior) -> Mapping[Any, Frame]:
    # A mapping is not copied, since it may load its tables only when they are asked for.
    if isinstance(prior, Mapping):
        return prior
    return {} if prior is None else {LONE: prior}


class Panel:
    """The current table and its earlier periods, as an edit's `judge` receives them.

    Matching and strata are worked out on first use, and a suite's edits share them.

    Args:
        current: The period to judge, with a row per unit.
        prior: A mapping from lag to table, or a lone table, which serves an edit's nearest lag.
        key: The columns that identify a unit.
        name: What messages call the current table.
        prior_names: By lag, what messages call the earlier tables.
        titles: By lag, what a sentence calls the earlier periods, such as "October 2020".

    Examples:
        >>> import pandas as pd
        >>> current = pd.DataFrame({"id": ["a", "b"], "sales": [12, 7]})
        >>> prior = pd.DataFrame({"id": ["b", "c"], "sales": [5, 9]})
        >>> panel = Panel(current, prior, key="id")
        >>> panel.values("sales").tolist(), panel.earlier_values("sales").tolist()
        ([12.0, 7.0], [nan, 5.0])
    """

    def __init__(
        self,
        current: Frame,
        prior: Prior = None,
        key: Key = None,
        *,
        name: str = "the current table",
        prior_names: Mapping[int, str] | Mapping[Slot, str] | None = None,
        titles: Mapping[int, str] | None = None,
    ) -> None:
        if isinstance(prior, Mapping) and not all(
            isinstance(lag, int | np.integer) for lag in prior
        ):
            raise DefinitionError("prior should map lags to tables, such as {1: september}")
        self.table = Table(current, name)
        self.key = key_columns(key)
        # The units that a row condition has chosen, or None for all.
        self.scope: Mask | None = None
        # The rows that only stand for units which sent none.
        self.absent = np.flatnonzero(provenance.absent(self.table))
        # What edits have worked out from these earlier periods. Revised copies have it too.
        self.shared = SharedWork()
        self._has_lone_table = not isinstance(prior, Mapping | None)
        self._frames = _by_slot(prior)
        self._prior_names: dict[Slot, str] = {LONE: "the prior table"}
        self._prior_names.update((prior_names or {}).items())
        self._titles = titles or {}
        self._overall: Mapping[str, Any] | None = None
        self._baselines: dict[Slot, Baseline | None] = {}
        self._searched: set[Slot] = set()
        self._strata: dict[tuple[str, ...], Strata] = {}
        self._known_unique: set[tuple[str, ...]] = set()

    @classmethod
    def part(
        cls,
        current: pl.DataFrame,
        earlier: Mapping[Slot, tuple[pl.DataFrame, Mask]],
        key: Sequence[str],
        overall: Mapping[str, Any] | None,
    ) -> Self:
        """Some units of a survey that was matched elsewhere, as on a Spark cluster.

        Args:
            current: The units.
            earlier: For each period, their values row for row, and which of them were there.
            key: The key columns.
            overall: The figures of the whole survey that edits ask for, or None if this is it.
        """
        panel = cls(current, key=key)
        panel._has_lone_table = LONE in earlier
        panel._overall = overall
        panel._known_unique.add(panel.key)
        for slot, (values, present) in earlier.items():
            table = EarlierTable(values, "the prior table")
            rows = np.where(present, np.arange(len(current)), -1)
            panel._baselines[slot] = Baseline(table, panel.keys, panel.keys, rows, panel.absent)
        return panel

    def __len__(self) -> int:
        return len(self.table)

    @property
    def keys(self) -> pl.DataFrame:
        """The key columns of the current table."""
        return self.table.labels(self.key)

    def values(self, column: str) -> Floats:
        """Each unit's current number, or NaN if it is blank or a row condition leaves it out."""
        values = self.table.numbers(column)
        return values if self.scope is None else np.where(self.scope, values, np.nan)

    def earlier_values(self, column: str, lag: int = 1) -> Floats:
        """Each unit's trusted number so many periods earlier, or NaN if it has none.

        An edit that calls this must have the lag among its `lags`.
        """
        baseline = self.history([lag]).get(lag)
        return baseline.values(column) if baseline else np.full(len(self), np.nan)

    def strata(self, by: tuple[str, ...]) -> Strata:
        """Units grouped by some columns. A missing value is a stratum of its own."""
        if by not in self._strata:
            self._strata[by] = Strata.of(self.table, by)
        return self._strata[by]

    def prepare(self, lags: Sequence[int], by: tuple[str, ...]) -> None:
        """Match the units with some earlier periods, and form their strata meanwhile."""
        jobs = [lambda: self.baselines(lags), lambda: self.strata(by).groups.prepare()]
        in_threads(call, jobs, len(self) * _NUMBERS_PER_LABEL if lags and by else 0)

    def weights(self, column: str, needed: Mask) -> Floats:
        """Sampling weights, which must be positive for every unit that needs one."""
        weights = self.table.numbers(column)
        unusable = np.flatnonzero(needed & ~((weights > 0) & np.isfinite(weights)))
        if unusable.size:
            row = unusable[0]
            unit = f"unit {unit_names(self.keys[unusable[:1]])[0]}" if self.key else f"row {row}"
            raise DataError(f"weight {column!r} must be positive, but {unit} has {weights[row]}")
        return weights

    def require_unique_keys(self) -> None:
        """Refuse a current table in which two rows have one key."""
        if self.key and self.key not in self._known_unique:
            matching.require_unique(self.keys, self.table.name)
            self._known_unique.add(self.key)

    @property
    def lags(self) -> list[int]:
        """The lags for which tables were given by name. A lone table has none."""
        matched = [slot for slot, baseline in self._baselines.items() if baseline]
        return sorted({slot for slot in [*self._frames, *matched] if slot != LONE})

    def nearest_lags(self, count: int = 1) -> list[int]:
        """The lags of the latest given periods. A lone table is taken for the last period."""
        return self.lags[:count] or [1]

    def title(self, lag: int) -> str:
        """What a sentence calls an earlier period."""
        return self._titles.get(lag, "the prior period" if lag == 1 else f"{lag} periods earlier")

    def history(self, lags: Iterable[int]) -> dict[int, Baseline]:
        """By lag, those of some earlier periods that were given, matched and nearest first."""
        slots = self._slots(lags)
        # The tables may be loaded as they are asked for, which is left to the caller's thread.
        new = {slot: self._table(slot) for slot in slots.values() if slot not in self._baselines}
        matched = in_threads(self._match, list(new.values()), len(self) * _NUMBERS_PER_LABEL)
        self._baselines.update(zip(new, matched, strict=True))
        return {lag: found for lag, slot in slots.items() if (found := self._baselines[slot])}

    def history_of(self, units: Ints, lags: Iterable[int]) -> dict[int, Baseline]:
        """The `history` of a few of the units, in which only they have `rows`.

        Looking for a few costs a third of matching all, so a period is matched in full only when
        it is asked for again.
        """
        history = {}
        keys = self.keys[units]
        for lag, slot in self._slots(lags).items():
            if slot not in self._baselines and slot not in self._searched:
                self._searched.add(slot)
                if found := self._match(self._table(slot), units):
                    history[lag] = found
            elif whole := self.history([lag]).get(lag):
                history[lag] = Baseline(whole.table, whole.keys, keys, whole.rows[units], NO_ROWS)
        return history

    def baselines(self, lags: Sequence[int]) -> list[Baseline]:
        """Those of some earlier periods that were given, matched and nearest first."""
        return list(self.history(lags).values())

    def earlier(self, lags: Sequence[int]) -> dict[int, EarlierTable]:
        """By lag, those of some earlier periods that were given, as whole unmatched tables."""
        tables = {lag: self._table(slot) for lag, slot in self._slots(lags).items()}
        return {lag: table for lag, table in tables.items() if table}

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

    @property
    def is_part(self) -> bool:
        """Whether these are only some of the survey's units."""
        return self._overall is not None

    def overall(self, name: str, compute: Callable[[], T]) -> T:
        """A figure of the whole survey, which a part of it cannot work out for itself."""
        figure: T = compute() if self._overall is None else self._overall[name]
        return figure

    def within(self, scope: Mask) -> Self:
        """A copy in which the values of units outside the scope are hidden."""
        panel = copy.copy(self)
        panel.scope = scope
        return panel

    def revised(self, current: Frame) -> Self:
        """A copy that has the same units in the same order, with some values changed."""
        panel = copy.copy(self)
        panel.table = Table(current, self.table.name)
        panel._strata = {}
        return panel

    def with_lone_table_at(self, lag: int) -> Self:
        """A copy in which a lone earlier table serves that lag and no other."""
        if not (self._has_lone_table and self._frames):
            return self
        panel = copy.copy(self)
        panel._has_lone_table = False
        panel._frames = {lag: self._frames[LONE]}
        panel._prior_names = {lag: self._prior_names[LONE]}
        panel._baselines = {}
        panel.shared = SharedWork()
        return panel

    def with_stand_in(self, lag: int, other: int) -> Self:
        """A copy in which the period at the `other` lag serves for a missing one."""
        panel = copy.copy(self)
        kept = {slot: frame for slot, frame in self._frames.items() if slot != other}
        panel._frames = kept | {lag: self._frames[other]}
        panel._prior_names = {**self._prior_names, lag: self._prior_names[other]}
        panel._titles = {**self._titles, lag: self.title(other)}
        panel._baselines = {slot: known for slot, known in self._baselines.items() if slot != other}
        panel._baselines[lag] = self.history([other]).get(other)
        panel.shared = SharedWork()
        return panel

    def _slots(self, lags: Iterable[int]) -> dict[int, Slot]:
        """Where to look for each lag's table. A lone table serves just the nearest."""
        if self._has_lone_table:
            return dict.fromkeys(sorted(lags)[:1], LONE)
        return {lag: lag for lag in sorted(lags)}

    def _table(self, slot: Slot) -> EarlierTable | None:
        frame = self._frames.get(slot)
        if frame is None:
            return None
        table = EarlierTable(frame, self._prior_names.get(slot, f"the prior table at lag {slot}"))
        if table.has(provenance.exclusion_marker()):
            return EarlierTable(provenance.respondents(table.frame), table.name)
        return table

    def _match(self, earlier: EarlierTable | None, units: Rows = ALL) -> Baseline | None:
        if not earlier:
            return None
        if not self.key:
            raise DefinitionError("key is needed to match units with an earlier period")
        current_keys, earlier_keys = in_threads(
            lambda table: table.labels(self.key), [self.table, earlier], len(earlier)
        )
        names = self.table.name, earlier.name
        if units is not ALL:
            keys = current_keys[units]
            rows = matching.match(keys, earlier_keys, names)
            return Baseline(earlier, earlier_keys, keys, rows, NO_ROWS)
        rows = matching.match(current_keys, earlier_keys, names)
        self._known_unique.add(self.key)
        return Baseline(earlier, earlier_keys, current_keys, rows, self.absent)
