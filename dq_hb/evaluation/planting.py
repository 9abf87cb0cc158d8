"""EUREDIT's protocol: spoil clean data, and keep the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from dq_hb.data.panel import Key, Panel, Prior
from dq_hb.data.table import Frame
from dq_hb.errors import DefinitionError, suggest
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.mistakes import MISTAKES

KINDS = (*MISTAKES, "swapped_fields", "wrong_category")
Rates = float | Mapping[str, float]


@dataclass(frozen=True)
class Planted:
    """One table in EUREDIT's three states.

    Attributes:
        truth: Y*, as it was given.
        y2: With values missing at random.
        y3: With the same values missing, and errors in others.
        errors: A row per spoilt cell: its `row` (from 0), `column` and `kind`.
    """

    truth: pd.DataFrame
    y2: pd.DataFrame
    y3: pd.DataFrame
    errors: pd.DataFrame


def plant(
    truth: Frame,
    columns: str | Sequence[str],
    *,
    rate: Rates = 0.05,
    missing: Rates = 0,
    kinds: Sequence[str] = KINDS,
    shared: float = 0,
    prior: Prior = None,
    key: Key = None,
    seed: int | Sequence[int] = 0,
) -> Planted:
    """Plant errors and gaps in some columns of a clean table, which is not changed.

    Args:
        truth: The clean table.
        columns: Where to plant. A column that does not hold numbers gets wrong categories.
        rate: The share of each column's values to get wrong, or a share for each column. Zeros
            are not counted, as few mistakes change them.
        missing: The share of each column's values to blank.
        kinds: The mistakes to draw from. Each value gets one of those that would change it.
        shared: The share of errors whose factor the record's other columns then get too.
        prior: The period before, for repeated and accumulated values. It needs `key`.
        key: The columns that identify a unit.
        seed: The same seed gives the same errors.
    """
    for kind in set(kinds) - set(KINDS):
        raise DefinitionError(f"unknown kind of error {kind!r}. {suggest(kind, KINDS)}")
    columns = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    planter = _Planter(Panel(truth, prior, key), columns, np.random.default_rng(seed))
    for column in columns:
        planter.blank(column, _share(missing, column, columns, "missing"))
    y2 = planter.table()
    for column in columns:
        planter.spoil(column, _share(rate, column, columns, "rate"), kinds)
    if shared:
        planter.share(shared)
    return Planted(planter.truth, y2, planter.table(), planter.errors())


def _share(rates: Rates, column: str, columns: list[str], name: str) -> float:
    for other in rates.keys() - columns if isinstance(rates, Mapping) else ():
        raise DefinitionError(f"{name} names the column {other!r}. {suggest(other, columns)}")
    share = rates.get(column, 0) if isinstance(rates, Mapping) else rates
    if not 0 <= share <= 1:
        raise DefinitionError(f"{name} should be a share from 0 to 1, not {share}")
    return share


class _Planter:
    def __init__(self, panel: Panel, columns: list[str], rng: Generator) -> None:
        self.panel, self.rng, self.truth = panel, rng, panel.table.pandas()
        self.numbers = [name for name in columns if panel.table.is_numeric(name)]
        self.values: dict[str, NDArray[Any]] = {
            name: panel.values(name).copy()
            if name in self.numbers
            else panel.table.series(name).to_numpy(object, copy=True)
            for name in columns
        }
        self.kinds = {name: np.full(len(panel), "", object) for name in columns}

    def _open(self, column: str) -> Mask:
        """The cells that have a value and have not been spoilt yet."""
        cells: Mask = ~pd.isna(self.values[column]) & (self.kinds[column] == "")
        return cells

    def _count(self, expected: float) -> int:
        """Rounded at random, so that small tables get their share in the long run."""
        return max(int(expected + self.rng.random()), 0)

    def _set(self, column: str, rows: Ints, values: Any, kinds: Any) -> None:
        self.values[column][rows], self.kinds[column][rows] = values, kinds

    def blank(self, column: str, share: float) -> None:
        rows = self.rng.permutation(np.flatnonzero(self._open(column)))
        self._set(column, rows[: self._count(share * rows.size)], np.nan, "missing")

    def spoil(self, column: str, share: float, kinds: Sequence[str]) -> None:
        if column not in self.numbers:
            return self._recode(column, share * ("wrong_category" in kinds))
        rows = np.flatnonzero(self._open(column) & (self.values[column] != 0))
        swapped = int((self.kinds[column] == "swapped_fields").sum())
        count = self._count(share * (rows.size + swapped) - swapped)
        # Twice as many are tried, as a mistake may leave a value as it was.
        rows = self.rng.permutation(rows)[: 2 * count + 20]
        names, wrong, partners = self._mistakes(column, rows, kinds)
        possible = np.isfinite(wrong) & (wrong != self.values[column][rows])
        chosen = np.argmax(possible * self.rng.random(possible.shape), axis=0)
        used = np.flatnonzero(possible.any(axis=0))[:count]
        for position, other in enumerate(self.numbers):
            own = rows[
                used[(names[chosen[used]] == "swapped_fields") & (partners[used] == position)]
            ]
            self._set(other, own, self.values[column][own], "swapped_fields")
        return self._set(column, rows[used], wrong[chosen[used], used], names[chosen[used]])

    def share(self, share: float) -> None:
        """Repeat some errors across their records, as a figure is in those worked out from it."""
        with np.errstate(all="ignore"):
            factors = np.array([self.values[n] / self.panel.values(n) for n in self.numbers])
        factors[~((factors > 0) & (factors < np.inf)) | (factors == 1)] = np.nan
        factor = np.fmax.reduce(factors, initial=np.nan)
        chosen = (self.rng.random(len(self.panel)) < share) & ~np.isnan(factor)
        for name in self.numbers:
            rows = np.flatnonzero(chosen & self._open(name) & (self.values[name] != 0))
            self._set(name, rows, self.values[name][rows] * factor[rows], "shared")

    def _mistakes(
        self, column: str, rows: Ints, kinds: Sequence[str]
    ) -> tuple[NDArray[Any], Floats, Ints]:
        """Each kind of mistake, what it would make of each row, and the column to swap with."""
        value, nothing = self.values[column][rows], np.full(rows.size, np.nan)
        earlier = [baseline.values(column)[rows] for baseline in self.panel.baselines([1])]
        with np.errstate(all="ignore"):
            wrong = {
                kind: make(value, next(iter(earlier), nothing), self.rng)
                for kind, make in MISTAKES.items()
                if kind in kinds
            }
        # Swapping only with later columns keeps each column to its rate.
        position, count = self.numbers.index(column), len(self.numbers)
        partners = position + 1 + self.rng.integers(max(count - position - 1, 1), size=rows.size)
        wrong["swapped_fields"] = nothing.copy()
        for other in range(position + 1, count) if "swapped_fields" in kinds else ():
            name = self.numbers[other]
            own = (partners == other) & self._open(name)[rows]
            wrong["swapped_fields"][own] = self.values[name][rows[own]]
        return np.array([*wrong], object), np.array([*wrong.values()]), partners

    def _recode(self, column: str, share: float) -> None:
        codes, levels = pd.factorize(self.values[column])
        rows = self.rng.permutation(np.flatnonzero(self._open(column)))
        if len(levels) > 1:
            rows = rows[: self._count(share * rows.size)]
            others = (codes[rows] + self.rng.integers(1, len(levels), rows.size)) % len(levels)
            self._set(column, rows, levels[others], "wrong_category")

    def table(self) -> pd.DataFrame:
        table = self.truth.copy(deep=False)
        for name, values in self.values.items():
            kind: Any = float if name in self.numbers else self.truth[name].dtype
            table[name] = pd.array(values, dtype="boolean" if kind == np.bool_ else kind)
        return table

    def errors(self) -> pd.DataFrame:
        parts = [
            pd.DataFrame({"row": np.flatnonzero(own != ""), "column": name, "kind": own[own != ""]})
            for name, own in self.kinds.items()
        ]
        return pd.concat(parts, ignore_index=True).astype({"kind": "str"})
