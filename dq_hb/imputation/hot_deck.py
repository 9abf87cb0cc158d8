"""Hot decks."""

from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from dq_hb.data.table import as_text
from dq_hb.engine.model import Several
from dq_hb.imputation.donor import Donor
from dq_hb.imputation.pool import Pool
from dq_hb.imputation.worksheet import Worksheet
from dq_hb.stats import Ints

# How many donors a recipient tries, where one may not suit it.
_TRIES = 20


class HotDeck(Donor):
    """A random donor from the stratum, drawn by weight, with which the record passes the rules."""

    kind: ClassVar[str] = "hot_deck"

    def give(self, pool: Pool) -> None:
        sheet = pool.sheet
        chances = sheet.weights[pool.donors] / sheet.weights[pool.donors].sum()
        tries = _TRIES if sheet.rules else 1
        candidates = sheet.rng.choice(pool.donors, (pool.recipients.size, tries), p=chances)
        pool.give_first_that_passes(candidates)


class RatioHotDeck(Donor):
    """Share what is left of a total among its missing parts, as the nearest donor does.

    Attributes:
        on: The one column that holds the total. The other columns being imputed are its parts.
    """

    kind: ClassVar[str] = "ratio_hot_deck"
    any_column: ClassVar[bool] = False

    on: Several[str] = Field(min_length=1, max_length=1)

    def targets(self, sheet: Worksheet) -> list[int]:
        return [place for place in super().targets(sheet) if sheet.columns[place] != self.on[0]]

    def give(self, pool: Pool) -> None:
        sheet = pool.sheet
        rows = pool.recipients
        [total] = pool.matching
        parts = sheet.values[:, rows][pool.places]
        remainder = total.values[rows] - np.nansum(parts, axis=0)
        # A donor that has zero in all of the missing parts gives NaN, so the next one is tried.
        for donors in pool.nearest(_TRIES).donors.T:
            donor_parts = np.where(np.isnan(parts), sheet.values[:, donors][pool.places], 0)
            shared = remainder * donor_parts / donor_parts.sum(axis=0)
            shared[:, remainder == 0] = 0
            shared[:, remainder < 0] = np.nan
            rounded = sheet.rounded_parts(pool.places, shared, remainder)
            for place, values in zip(pool.places, rounded, strict=True):
                sheet.fill(place, rows, values, donors, exactly=True)


class Staged(Donor):
    """A donor that matches exactly in some categories, or failing that more loosely (DIS).

    The stages are all of `on`, then with categories merged, then without its last column, and so
    on until any donor will do. Among matching donors the least used comes first.

    Attributes:
        on: The columns to match in, the most important first.
        merge: For some of those columns, the coarser category that each one goes into.
        max_uses: A donor that has given so often is passed over.
    """

    kind: ClassVar[str] = "staged"

    on: Several[str] = Field(min_length=1)
    merge: dict[str, dict[str, str]] = Field(default_factory=dict)
    max_uses: int | None = Field(default=None, ge=1)

    def give(self, pool: Pool) -> None:
        tries = _TRIES if pool.sheet.rules else 1
        waiting = np.arange(pool.recipients.size)
        uses = np.zeros(pool.donors.size, int)
        for classes in self._classes_by_stage(pool):
            recipient_classes, donor_classes = np.split(classes, [pool.recipients.size])
            for _ in range(tries):
                takers, givers = self._deal(
                    recipient_classes[waiting], donor_classes, uses, pool.sheet.rng
                )
                recipients = pool.recipients[waiting[takers]]
                donors = pool.donors[givers]
                passing = pool.passes(recipients, donors)
                pool.give(recipients[passing], donors[passing])
                np.add.at(uses, givers[passing], 1)
                waiting = np.delete(waiting, takers[passing])

    def _classes_by_stage(self, pool: Pool) -> list[Ints]:
        """For each stage, a code that matching units share: the recipients', then the donors'."""
        labels = pool.sheet.panel.table.labels(self.on)[np.append(pool.recipients, pool.donors)]
        exact = pl.DataFrame([as_text(column) for column in labels])
        merged = pl.DataFrame([column.replace(self.merge.get(column.name, {})) for column in exact])
        stages = [exact, *(merged[:, :width] for width in range(merged.width, 0, -1))]
        classes = [stage.to_struct().rank("dense").to_numpy().astype(int) for stage in stages]
        return [*classes, np.zeros(len(exact), int)]

    def _deal(
        self, recipient_classes: Ints, donor_classes: Ints, uses: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Ints]:
        """Deal each class's donors round its recipients, and give each pair's two indices."""
        max_uses = self.max_uses or np.inf
        # The deck has the donors by class, and the least used first within each.
        deck = np.lexsort([rng.random(donor_classes.size), uses, donor_classes])
        deck = deck[uses[deck] < max_uses]
        takers = np.argsort(recipient_classes, kind="stable")
        classes = recipient_classes[takers]
        turns = np.arange(takers.size) - classes.searchsorted(classes)
        starts = donor_classes[deck].searchsorted(classes, "left")
        sizes = donor_classes[deck].searchsorted(classes, "right") - starts
        has_donors = sizes > 0
        rounds, offsets = np.divmod(turns[has_donors], sizes[has_donors])
        givers = deck[starts[has_donors] + offsets]
        allowed = uses[givers] + rounds < max_uses
        return takers[has_donors][allowed], givers[allowed]
