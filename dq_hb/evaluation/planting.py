"""EUREDIT's protocol: spoil clean data, and keep the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from dq_hb.data.pandas_versions import independent_copy
from dq_hb.data.panel import Panel, Prior
from dq_hb.data.table import Frame, Key
from dq_hb.engine.model import EMPTY, Model, Several, default
from dq_hb.errors import DefinitionError, suggest
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.mistakes import MISTAKES

_SWAPPED_FIELDS = "swapped_fields"
_WRONG_CATEGORY = "wrong_category"
_UNSPOILT = ""
# A mistake may leave a value as it was, so twice as many rows are tried as are needed, and these.
_SPARE_ROWS = 20

KINDS = (*MISTAKES, _SWAPPED_FIELDS, _WRONG_CATEGORY)
"""The kinds of error that can be planted."""

Rates = float | Mapping[str, float]


class Planting(Model):
    """The errors and gaps to plant in each trial.

    Attributes:
        columns: Where to plant. The default is every figure that the suite reads, but for sampling
            weights.
        rate: The share of each column's values to get wrong, or a share for each column.
        missing: The share of each column's values to blank, or a share for each column.
        kinds: The mistakes to draw from.
        seeds: How many times each period is spoilt anew.
        seed: The same seed gives the same errors.
        shared: The share of errors whose factor the record's other columns then get too.
    """

    columns: Several[str] = Field(default=EMPTY, kw_only=False)
    rate: float | dict[str, float] = 0.05
    missing: float | dict[str, float] = 0.0
    kinds: Several[str] = default(KINDS)
    seeds: int = Field(default=3, ge=1, le=1000)
    seed: int = Field(default=0, ge=0)
    shared: float = Field(default=0, ge=0, le=1)


@dataclass(frozen=True)
class Planted:
    """One table in EUREDIT's three states.

    Attributes:
        truth: The table as it was given, which EUREDIT calls `Y*`.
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

    Examples:
        >>> import pandas as pd
        >>> from dq_hb.evaluation import plant
        >>> truth = pd.DataFrame({"sales": [10, 0, 30]})
        >>> planted = plant(truth, "sales", rate=1, kinds=["wrong_sign"])
        >>> planted.y3["sales"].tolist()
        [-10.0, 0.0, -30.0]
        >>> planted.errors["row"].tolist()
        [0, 2]
    """
    for kind in kinds:
        if kind not in KINDS:
            raise DefinitionError(f"unknown kind of error {kind!r}. {suggest(kind, KINDS)}")
    columns = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    planter = _Planter.of(Panel(truth, prior, key), columns, np.random.default_rng(seed))
    for column in columns:
        planter.blank(column, _share_for(column, missing, columns, setting="missing"))
    y2 = planter.table()
    for column in columns:
        share = _share_for(column, rate, columns, setting="rate")
        if column in planter.numeric:
            planter.spoil_numbers(column, share, kinds)
        else:
            planter.spoil_categories(column, share if _WRONG_CATEGORY in kinds else 0)
    if shared:
        planter.spread_within_records(shared)
    return Planted(planter.truth, y2, planter.table(), planter.errors())


def _share_for(column: str, rates: Rates, columns: list[str], *, setting: str) -> float:
    if isinstance(rates, Mapping):
        for name in rates:
            if name not in columns:
                hint = suggest(name, columns)
                raise DefinitionError(f"{setting} names the column {name!r}. {hint}")
        share = rates.get(column, 0)
    else:
        share = rates
    if not 0 <= share <= 1:
        raise DefinitionError(f"{setting} should be a share from 0 to 1, not {share}")
    return share


class _Swaps(NamedTuple):
    """For some rows, the numeric column to swap with, by its index, and its value or NaN."""

    partners: Ints
    values: Floats


@dataclass(frozen=True)
class _Planter:
    """A table while it is being spoilt. No cell is spoilt twice.

    Attributes:
        numeric: Those of the columns to spoil that hold numbers.
        values: The columns to spoil, as they stand.
        kinds: For each of their cells, what has been done to it.
    """

    panel: Panel
    truth: pd.DataFrame
    numeric: list[str]
    values: dict[str, NDArray[Any]]
    kinds: dict[str, NDArray[Any]]
    rng: Generator

    @classmethod
    def of(cls, panel: Panel, columns: list[str], rng: Generator) -> Self:
        truth = panel.table.pandas()
        numeric = [name for name in columns if panel.table.is_numeric(name)]
        values: dict[str, NDArray[Any]] = {}
        for name in columns:
            if name in numeric:
                values[name] = panel.values(name).copy()
            else:
                values[name] = panel.table.series(name).to_numpy(object, copy=True)
        kinds = {name: np.full(len(panel), _UNSPOILT, object) for name in columns}
        return cls(panel, truth, numeric, values, kinds, rng)

    def blank(self, column: str, share: float) -> None:
        rows = self.rng.permutation(np.flatnonzero(self._intact(column)))
        self._set(column, rows[: self._round_at_random(share * rows.size)], np.nan, "missing")

    def spoil_numbers(self, column: str, share: float, kinds: Sequence[str]) -> None:
        values = self.values[column]
        rows = np.flatnonzero(self._intact(column) & (values != 0))
        # Swaps with earlier columns count towards this one's share.
        swapped = int((self.kinds[column] == _SWAPPED_FIELDS).sum())
        count = self._round_at_random(share * (rows.size + swapped) - swapped)
        rows = self.rng.permutation(rows)[: 2 * count + _SPARE_ROWS]

        mistakes = self._mistakes(column, rows, kinds)
        swaps = self._swaps(column, rows, allowed=_SWAPPED_FIELDS in kinds)
        kind_names = np.array([*mistakes, _SWAPPED_FIELDS], object)
        outcomes = np.array([*mistakes.values(), swaps.values])
        would_change = np.isfinite(outcomes) & (outcomes != values[rows])
        # The highest of some random numbers picks evenly among the kinds that would change a value.
        chosen = np.argmax(np.where(would_change, self.rng.random(outcomes.shape), 0), axis=0)
        spoilt = np.flatnonzero(would_change.any(axis=0))[:count]

        swapping = spoilt[kind_names[chosen[spoilt]] == _SWAPPED_FIELDS]
        for index, partner in enumerate(self.numeric):
            partner_rows = rows[swapping[swaps.partners[swapping] == index]]
            self._set(partner, partner_rows, values[partner_rows], _SWAPPED_FIELDS)
        self._set(
            column, rows[spoilt], outcomes[chosen[spoilt], spoilt], kind_names[chosen[spoilt]]
        )

    def spoil_categories(self, column: str, share: float) -> None:
        codes, categories = pd.factorize(self.values[column])
        rows = self.rng.permutation(np.flatnonzero(self._intact(column)))
        if len(categories) > 1:
            rows = rows[: self._round_at_random(share * rows.size)]
            shifts = self.rng.integers(1, len(categories), rows.size)
            wrong = categories[(codes[rows] + shifts) % len(categories)]
            self._set(column, rows, wrong, _WRONG_CATEGORY)

    def spread_within_records(self, share: float) -> None:
        """Repeat some errors across their records, as a figure is in those worked out from it."""
        with np.errstate(all="ignore"):
            factors = np.array(
                [self.values[name] / self.panel.values(name) for name in self.numeric]
            )
        is_scaled = np.isfinite(factors) & (factors > 0) & (factors != 1)
        factor = np.fmax.reduce(np.where(is_scaled, factors, np.nan), initial=np.nan)
        chosen = (self.rng.random(len(self.panel)) < share) & ~np.isnan(factor)
        for name in self.numeric:
            rows = np.flatnonzero(chosen & self._intact(name) & (self.values[name] != 0))
            self._set(name, rows, self.values[name][rows] * factor[rows], "shared")

    def table(self) -> pd.DataFrame:
        table = independent_copy(self.truth)
        for name, values in self.values.items():
            dtype: Any = float if name in self.numeric else self.truth[name].dtype
            if dtype == np.bool_:  # NumPy's booleans cannot be missing
                dtype = "boolean"
            table[name] = pd.array(values, dtype=dtype)
        return table

    def errors(self) -> pd.DataFrame:
        parts = []
        for name, kinds in self.kinds.items():
            rows = np.flatnonzero(kinds != _UNSPOILT)
            parts.append(pd.DataFrame({"row": rows, "column": name, "kind": kinds[rows]}))
        return pd.concat(parts, ignore_index=True).astype({"kind": "str"})

    def _mistakes(self, column: str, rows: Ints, kinds: Sequence[str]) -> dict[str, Floats]:
        """What each kind of mistake within a column would make of the rows' values."""
        values = self.values[column][rows]
        baselines = self.panel.baselines([1])
        earlier = baselines[0].values(column)[rows] if baselines else np.full(rows.size, np.nan)
        with np.errstate(all="ignore"):
            return {
                kind: mistake(values, earlier, self.rng)
                for kind, mistake in MISTAKES.items()
                if kind in kinds
            }

    def _swaps(self, column: str, rows: Ints, *, allowed: bool) -> _Swaps:
        # Swapping only with later columns keeps each column to its rate.
        later = range(self.numeric.index(column) + 1, len(self.numeric))
        partners = later.start + self.rng.integers(max(len(later), 1), size=rows.size)
        values = np.full(rows.size, np.nan)
        if allowed:
            for index in later:
                partner = self.numeric[index]
                can_swap = (partners == index) & self._intact(partner)[rows]
                values[can_swap] = self.values[partner][rows[can_swap]]
        return _Swaps(partners, values)

    def _intact(self, column: str) -> Mask:
        """The cells that have a value and have not been spoilt yet."""
        intact: Mask = ~pd.isna(self.values[column]) & (self.kinds[column] == _UNSPOILT)
        return intact

    def _round_at_random(self, expected: float) -> int:
        """A count near the expected one, so that small tables get their share in the long run."""
        return max(int(expected + self.rng.random()), 0)

    def _set(self, column: str, rows: Ints, values: Any, kinds: str | NDArray[Any]) -> None:
        self.values[column][rows] = values
        self.kinds[column][rows] = kinds
