"""Units grouped by the values of some columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.extensions import ExtensionArray

from dq_hb.data.table import Table, joined
from dq_hb.errors import DataError, counted, listing
from dq_hb.stats import Ints, Mask
from dq_hb.stats.blocks import by_blocks, in_threads
from dq_hb.stats.fences import Fences
from dq_hb.stats.groups import Groups, narrow


@dataclass(frozen=True)
class Strata:
    """The stratum of each unit, and by column, the labels of each stratum."""

    groups: Groups
    labels: dict[str, ExtensionArray]

    @classmethod
    def of(cls, table: Table, by: tuple[str, ...]) -> Self:
        """Group a table's units by some columns. A missing value is a stratum of its own."""
        if not by:
            return cls(Groups.single(len(table)), {})
        groups, levels = _group_by(table, by[0])
        labels = {by[0]: levels}
        for column in by[1:]:
            # Each stratum so far is split by the next column, and the pairs are numbered anew.
            splits, levels = _group_by(table, column)
            pair_codes = groups.codes.astype(int) * splits.count + splits.codes
            groups, pairs = _factorise(pd.array(pair_codes, pair_codes.dtype))
            parent, level = np.divmod(pairs.to_numpy(), max(splits.count, 1))
            labels = {name: known[parent] for name, known in labels.items()}
            labels[column] = levels[level]
        return cls(groups, labels)

    @cached_property
    def names(self) -> list[str]:
        """Each stratum as people write it, such as CA/retail."""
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
        fences = fit(self.groups)
        pooled = (fences.units < min_units) & bool(self.labels)
        if not pooled.any():
            return fences, pooled
        whole = fit(Groups.single(self.groups.codes.size))
        figures = (np.where(pooled, *pair) for pair in zip(whole[1:], fences[1:], strict=True))
        return Fences(fences.units, *figures), pooled

    def pooling_note(self, pooled: Mask, min_units: int) -> list[str]:
        """A sentence on the strata that took the whole survey's fit, if any did."""
        event = f"Fewer than {min_units} usable units, so judged against the whole survey's bounds"
        return [f"{event}: {self.naming(pooled)}."] if pooled.any() else []

    def table(self, **figures: ArrayLike) -> pd.DataFrame:
        """A row per stratum, in the order of their names: its labels, and then the figures."""
        labels = [pd.Series(column, name=name) for name, column in self.labels.items()]
        table = pd.concat([*labels, pd.DataFrame(figures)], axis=1)
        return table.iloc[np.argsort(self.names)].reset_index(drop=True)


def _group_by(table: Table, column: str) -> tuple[Groups, ExtensionArray]:
    try:
        return _factorise(table.cells(column))
    except TypeError:
        raise DataError(
            f"column {column!r} of {table.name} cannot form strata, as it holds lists or the like"
        ) from None


def _factorise(cells: ExtensionArray) -> tuple[Groups, ExtensionArray]:
    """Number a column's values: within each block, and then across the blocks."""

    def within(rows: slice) -> tuple[Ints, ExtensionArray]:
        codes, levels = cells[rows].factorize(False)
        return narrow(codes, len(levels)), levels

    block_codes, block_levels = zip(*by_blocks(within, len(cells)), strict=True)
    every_level = type(cells)._concat_same_type(block_levels)  # type: ignore[attr-defined]
    if pd.api.types.is_object_dtype(every_level):  # pandas 2 tells None, NaN and NA apart
        every_level[every_level.isna()] = None
    overall, levels = every_level.factorize(False)
    ends = [0, *accumulate(map(len, block_levels))]
    renumbering = narrow(overall, len(levels))
    codes = in_threads(
        lambda block: renumbering[ends[block] :].take(block_codes[block]),
        range(len(block_codes)),
        len(cells),
    )
    return Groups(np.concatenate(codes), len(levels)), levels
