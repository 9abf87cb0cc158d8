"""Some units' share of all, added up from tallies of the parts that hold them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from dq_hb.data.table import Table, unit_names
from dq_hb.stats import Floats, Ints, Mask

# In a part of a table, the column that has each row's place in the whole.
POSITION = "__position"
# The largest few units of a fault are not counted, since other edits flag those one by one.
_UNITS_SPARED = 2


def positions(table: Table) -> Ints:
    """Numbers that rise with each row's place in the whole table."""
    if table.has(POSITION):
        return table.labels([POSITION]).to_series().to_numpy()
    return np.arange(len(table))


class Unit(NamedTuple):
    """A unit that a sentence may name."""

    size: float
    position: int
    key: pl.DataFrame

    @classmethod
    def largest_in(cls, table: Table, keys: pl.DataFrame, sizes: Floats, rows: Ints) -> Self | None:
        """The largest of some rows, and of several that are as large, the first."""
        if not rows.size:
            return None
        largest = rows[sizes[rows] == sizes[rows].max()]
        places = positions(table)[largest]
        row = int(largest[places.argmin()])
        return cls(sizes[row], places.min(), keys[row])

    @property
    def name(self) -> str:
        return str(unit_names(self.key)[0])


def largest_of(units: Iterable[Unit | None]) -> Unit | None:
    """The largest of the parts' largest units."""
    return max(filter(None, units), key=lambda unit: (unit.size, -unit.position), default=None)


class Tally(NamedTuple):
    """What one part adds to a share.

    Attributes:
        total: The amount of all of its units.
        largest: The largest few amounts of the chosen units.
        rest: The sum of their other amounts.
        largest_unit: The chosen unit that adds most.
    """

    total: float
    largest: Floats
    rest: float
    largest_unit: Unit | None

    @classmethod
    def of(
        cls, table: Table, keys: pl.DataFrame, sizes: Floats, chosen: Mask | Ints, *, by_count: bool
    ) -> Self:
        """Tally the chosen units among all those whose size is not NaN."""
        rows = np.arange(sizes.size)[chosen]
        rows = rows[~np.isnan(sizes[rows])]
        amounts = np.ones(rows.size) if by_count else np.sort(sizes[rows])
        return cls(
            total=float(np.count_nonzero(~np.isnan(sizes)) if by_count else np.nansum(sizes)),
            largest=amounts[-_UNITS_SPARED:],
            rest=amounts[:-_UNITS_SPARED].sum(),
            largest_unit=Unit.largest_in(table, keys, sizes, rows),
        )


class Share(NamedTuple):
    """Some units as a share of all, either by count or by their part of a total.

    Attributes:
        whole: The share that they all make up.
        without_largest: The share without the largest few, which is what a limit applies to.
        largest_unit: The unit that adds most to it, unless the share is nothing.
    """

    whole: float
    without_largest: float
    largest_unit: Unit | None

    @classmethod
    def of(cls, tallies: Sequence[Tally]) -> Self:
        total = sum(tally.total for tally in tallies)
        if total == 0:
            return cls(0, 0, None)
        largest = sorted(amount for tally in tallies for amount in tally.largest)
        rest = sum(tally.rest for tally in tallies)
        return cls(
            whole=(rest + sum(largest)) / total,
            without_largest=(rest + sum(largest[:-_UNITS_SPARED])) / total,
            largest_unit=largest_of(tally.largest_unit for tally in tallies),
        )
