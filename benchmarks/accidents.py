"""Ways in which a whole delivery, or one unit in it, goes wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Period:
    """A period as it should have arrived, and the one before it."""

    table: pl.DataFrame
    prior: pl.DataFrame
    figures: Sequence[str]

    def some(self, share: float) -> pl.Series:
        return pl.Series(np.random.default_rng(len(self.table)).random(len(self.table)) < share)

    def times(self, factor: float | None, rows: pl.Series | pl.Expr | bool) -> pl.DataFrame:
        """The table with its first figure multiplied in some rows, or blank with no factor."""
        figure = pl.col(self.figures[0])
        return self.table.with_columns(pl.when(rows).then(figure * factor).otherwise(figure))

    def swapped(self) -> pl.DataFrame:
        first, second = self.figures[:2]
        return self.table.with_columns(pl.col(first).alias(second), pl.col(second).alias(first))


DELIVERIES: dict[str, Callable[[Period], pl.DataFrame]] = {
    "the last period's file again": lambda period: period.prior,
    "cut at 70%": lambda period: period.table.head(int(0.7 * len(period.table))),
    "a column 60% blank": lambda period: period.times(None, period.some(0.6)),
    "two columns swapped": Period.swapped,
    "values one row off their keys": lambda period: period.table.with_columns(
        pl.col(period.figures).shift()
    ),
    "35% of units in another unit of measure": lambda period: period.times(1000, period.some(0.35)),
    "every amount doubled": lambda period: period.table.with_columns(pl.col(period.figures) * 2),
}

ABSENT = "absent"
# What happens to a unit's first figure in a run of periods: a factor, None for a blank, or ABSENT.
# The last period must flag it.
UNITS: dict[str, list[float | str | None]] = {
    "x1000": [1000],
    "x1.5": [1.5],
    "negated": [-1],
    "blank": [None],
    "absent": [ABSENT],
    "x1000, two periods running": [1000, 1000],
    "x1000, after a flagged period": [3, 1000],
    "x1000, after a blank period": [None, 1000],
}
