"""Units grouped by the values of some columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dq_hb.data.table import Table, joined
from dq_hb.errors import counted, listing
from dq_hb.stats import Ints, Mask
from dq_hb.stats.blocks import by_blocks, in_threads
from dq_hb.stats.fences import Fences
from dq_hb.stats.groups import Groups, narrow


@dataclass(frozen=True)
class Strata:
    """The stratum of each unit, and by column, the labels of each stratum."""

    groups: Groups
    labels: dict[str, "pd.Series[Any]"]

    @classmethod
    def of(cls, table: Table, by: tuple[str, ...]) -> Self:
        """A missing value is a stratum of its own."""
        if not by:
            return cls(Groups.single(len(table)), {})
        groups, levels = _factorise(table.series(by[0]))
        labels = {by[0]: levels}
        for column in by[1:]:
            more, levels = _factorise(table.series(column))
            groups, pairs = _factorise(
                pd.Series(groups.codes.astype(int) * more.count + more.codes)
            )
            earlier, own = np.divmod(pairs.to_numpy(), max(more.count, 1))
            labels = {name: pd.Series(known.array[earlier]) for name, known in labels.items()}
            labels[column] = pd.Series(levels.array[own])
        return cls(groups, labels)

    @cached_property
    def names(self) -> list[str]:
        if not self.labels:
            return ["the whole survey"]
        return joined(Table(pd.DataFrame(self.labels), "strata").labels([*self.labels])).to_list()

    def naming(self, chosen: Mask) -> str:
        """Some of the strata, for a sentence."""
        names = sorted(self.names[stratum] for stratum in np.flatnonzero(chosen))
        if not self.labels:
            return names[0]
        return f"{counted(len(names), 'stratum', 'strata')} ({listing(names)})"

    def fit(self, fit: Callable[[Groups], Fences], min_units: int) -> tuple[Fences, Mask]:
        """Each stratum's fit, and which strata were so small that they took the whole survey's."""
        own = fit(self.groups)
        pooled = (own.units < min_units) & bool(self.labels)
        if not pooled.any():
            return own, pooled
        whole = fit(Groups.single(self.groups.codes.size))
        figures = (np.where(pooled, *pair) for pair in zip(whole[1:], own[1:], strict=True))
        return Fences(own.units, *figures), pooled

    def pooling_note(self, pooled: Mask, min_units: int) -> list[str]:
        event = f"Fewer than {min_units} usable units, so judged against the whole survey's bounds"
        return [f"{event}: {self.naming(pooled)}."] if pooled.any() else []

    def table(self, **figures: ArrayLike) -> pd.DataFrame:
        """A row per stratum, in the order of their names: its labels, and then the figures."""
        labels = [own.rename(name) for name, own in self.labels.items()]
        table = pd.concat([*labels, pd.DataFrame(figures)], axis=1)
        return table.iloc[np.argsort(self.names)].reset_index(drop=True)


def _factorise(column: "pd.Series[Any]") -> tuple[Groups, "pd.Series[Any]"]:
    """Number a column's values: within each block, and then across the blocks."""

    def within(rows: slice) -> tuple[Ints, "pd.Series[Any]"]:
        codes, levels = column.array[rows].factorize(False)
        return narrow(codes, len(levels)), pd.Series(levels)

    parts = by_blocks(within, len(column))
    overall, levels = pd.concat([own for _, own in parts]).array.factorize(False)
    numbers = np.split(narrow(overall, len(levels)), np.cumsum([len(own) for _, own in parts]))
    pieces = in_threads(lambda n: numbers[n].take(parts[n][0]), range(len(parts)), len(column))
    return Groups(np.concatenate(pieces), len(levels)), pd.Series(levels)
