"""Hot decks."""

from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from dq_hb.data.table import as_text
from dq_hb.engine.model import Several
from dq_hb.imputation.donor import Donor, Pool
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Ints

_TRIES = 20


class HotDeck(Donor):
    """A random donor from the stratum, drawn by weight, with which the record passes the rules."""

    kind: ClassVar[str] = "hot_deck"

    def give(self, pool: Pool) -> None:
        sheet = pool.sheet
        chances = sheet.weights[pool.donors] / sheet.weights[pool.donors].sum()
        shape = pool.recipients.size, _TRIES if sheet.rules else 1
        pool.give_first_that_passes(sheet.rng.choice(pool.donors, shape, p=chances))


class RatioHotDeck(Donor):
    """Share what is left of the total `on` among the missing parts, as the nearest donor does."""

    kind: ClassVar[str] = "ratio_hot_deck"
    any_column: ClassVar[bool] = False

    on: Several[str] = Field(min_length=1, max_length=1)

    def targets(self, sheet: Worksheet) -> list[int]:
        return [place for place in super().targets(sheet) if sheet.columns[place] != self.on[0]]

    def give(self, pool: Pool) -> None:
        sheet, rows = pool.sheet, pool.recipients
        parts = sheet.values[:, rows][pool.places]
        left = pool.matching[0][0][rows] - np.nansum(parts, axis=0)
        for donors in pool.nearest(_TRIES)[0].T:  # one may have none of those parts
            shares = sheet.values[:, donors][pool.places] * np.isnan(parts)
            given = left * shares / shares.sum(axis=0)
            given[:, left == 0], given[:, left < 0] = 0, np.nan
            given = sheet.rounded(pool.places, given, left)
            for place, values in zip(pool.places, given, strict=True):
                sheet.fill(place, rows, values, donors, exactly=True)


class Staged(Donor):
    """A donor that matches exactly in the categories `on`, or failing that more loosely (DIS).

    The stages are all of `on`, then with categories merged, then without its last column, and so
    on. Among matching donors the least used comes first.

    Attributes:
        merge: For some of those columns, the coarser category that each one goes into.
        max_uses: A donor that has given so often is passed over.
    """

    kind: ClassVar[str] = "staged"

    on: Several[str] = Field(min_length=1)
    merge: dict[str, dict[str, str]] = Field(default_factory=dict)
    max_uses: int | None = Field(default=None, ge=1)

    def give(self, pool: Pool) -> None:
        sheet, count = pool.sheet, pool.recipients.size
        labels = sheet.panel.table.labels(self.on)[np.append(pool.recipients, pool.donors)]
        exact = pl.DataFrame([as_text(column) for column in labels])
        merged = pl.DataFrame([own.replace(self.merge.get(own.name, {})) for own in exact])
        stages = [exact, *(merged[:, :size] for size in range(merged.width, 0, -1))]
        classes = [stage.to_struct().rank("dense").to_numpy().astype(int) for stage in stages]
        waiting, uses = np.arange(count), np.zeros(pool.donors.size, int)
        for codes in [*classes, np.zeros(len(exact), int)]:
            for _ in range(_TRIES if sheet.rules else 1):
                takers, givers = self._deal(codes[waiting], codes[count:], uses, sheet.rng)
                passing = pool.passes(pool.recipients[waiting[takers]], pool.donors[givers])
                pool.give(pool.recipients[waiting[takers[passing]]], pool.donors[givers[passing]])
                np.add.at(uses, givers[passing], 1)
                waiting = np.delete(waiting, takers[passing])

    def _deal(
        self, wanted: Ints, held: Ints, uses: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Ints]:
        """Deal each class's donors round its recipients. Gives the pairs' places in each list."""
        deck = np.lexsort([rng.random(held.size), uses, held])
        deck = deck[uses[deck] < (self.max_uses or np.inf)]
        order = np.argsort(wanted, kind="stable")
        classes = wanted[order]
        turn = np.arange(order.size) - classes.searchsorted(classes)
        first, last = (held[deck].searchsorted(classes, side) for side in ("left", "right"))
        some = last > first
        rounds, places = np.divmod(turn[some], (last - first)[some])
        givers = deck[first[some] + places]
        allowed = uses[givers] + rounds < (self.max_uses or np.inf)
        return order[some][allowed], givers[allowed]
