"""The domains of one breakdown, numbered alike in several periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from dq_hb.data.matching import look_up
from dq_hb.data.table import unit_names
from dq_hb.stats.groups import Groups

BLANK = "(blank)"


@dataclass(frozen=True)
class Domains:
    """The combinations of some columns' values. With no columns, all rows are in one domain.

    Attributes:
        by: The columns.
        labels: A row per domain, in order. A blank is a value of its own, and comes last.
    """

    by: tuple[str, ...]
    labels: pl.DataFrame

    @classmethod
    def of(
        cls, by: tuple[str, ...], tables: Sequence[tuple[pl.DataFrame, int]]
    ) -> tuple[Self, list[Groups]]:
        """The domains that some tables of labels have, each with its length, and their rows'."""
        if not by:
            return cls(by, pl.DataFrame()), [Groups.single(length) for _, length in tables]
        labels = pl.concat([table.unique() for table, _ in tables]).unique()
        texts = [pl.nth(place) for place in range(len(by))]
        order = [part for text in texts for part in (text.cast(float, strict=False), text)]
        labels = labels.sort(order, nulls_last=True)
        return cls(by, labels), [Groups(look_up(table, labels), len(labels)) for table, _ in tables]

    @property
    def count(self) -> int:
        return len(self.labels) if self.by else 1

    @cached_property
    def names(self) -> pl.Series:
        """Each domain as people write it, such as CA/retail. The whole survey's is null."""
        if not self.by:
            return pl.Series("domain", [None], pl.String)
        return unit_names(self.labels.fill_null(BLANK)).alias("domain")
