"""Exact order statistics of values that are spread over a cluster."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from dq_hb.spark.spread import DRIVER, Packets, Spread, Tasks
from dq_hb.stats import Floats, Ints
from dq_hb.stats.groups import Ranked

# The driver fetches sorted values in pages of this many.
PAGE_SIZE = 2**13
# So many values of each part decide which range of values each task sorts.
_SAMPLE_SIZE = 200


class _Page(NamedTuple):
    """What the driver knows of some sorted values that it has not fetched."""

    task: int
    number: int
    address: int
    size: int
    lowest: float
    highest: float


@dataclass
class SparkRanked(Ranked):
    """One group of ranked values on Spark. The driver gets just the pages that it asks for.

    Attributes:
        cached: The pages' values.
        pages: In rising order.
        starts: The rank of each page's first value.
        counts: How many values there are, as an array of one.
    """

    cached: Packets
    pages: list[_Page]
    starts: Ints
    counts: Ints
    _fetched: dict[int, Floats] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, values: Spread[Floats], tasks: Tasks, kept: ExitStack) -> Self:
        """Rank all but the NaNs, with a range of them in each task, until `kept` is closed."""
        count = len(tasks)
        known = values.map(lambda part: part[~np.isnan(part)])
        samples = known.map(lambda part: part[:: part.size // _SAMPLE_SIZE + 1]).collect()
        sample = np.sort(np.concatenate(samples))
        cuts = sample[np.arange(1, count) * sample.size // count] if sample.size else sample

        def cut(part: Floats) -> Iterator[tuple[int, tuple[int, Floats]]]:
            part = np.sort(part)
            for task, piece in enumerate(np.split(part, part.searchsorted(cuts))):
                yield task, (task, piece)

        def paginate(pieces: list[tuple[int, Floats]]) -> Iterator[tuple[int, Any]]:
            if not pieces:
                return
            task = pieces[0][0]
            ranked = np.sort(np.concatenate([piece for _, piece in pieces]))
            pages = []
            for number, start in enumerate(range(0, ranked.size, PAGE_SIZE)):
                page = ranked[start : start + PAGE_SIZE]
                address = DRIVER + 1 + number * count + task
                pages.append(_Page(task, number, address, page.size, page[0], page[-1]))
                yield address, (address, page)
            yield DRIVER, pages

        cached = known.flat_map(cut).packed().deliver(tasks).flat_map(paginate).packed()
        cached = cached.persist(kept)
        pages = sorted(page for in_task in cached.collect() for page in in_task)
        starts = np.cumsum([0, *(page.size for page in pages)])
        return cls(cached, pages, starts[:-1], counts=starts[-1:])

    def at(self, rank: Floats | Ints) -> Floats:
        if not self.pages:
            return np.full(np.broadcast(rank, self.counts).shape, np.nan)
        ranks = np.minimum(np.maximum(rank, 0), self.counts - 1).astype(int)
        numbers = self._page_of(ranks)
        values = np.empty(ranks.shape)
        for number, page in self._values_of(np.unique(numbers).tolist()).items():
            values[numbers == number] = page[ranks[numbers == number] - self.starts[number]]
        return values

    def has_run(self, group: int, span: int, factor: float) -> bool:
        for start, page in zip(self.starts, self.pages, strict=True):
            ranks = np.arange(start, min(start + page.size, self.counts[0] - span))
            if not ranks.size:
                break
            # Most pages are ruled out by what is known of them already.
            may_start_run = self.pages[self._page_of(start + span)].lowest <= page.highest * factor
            if may_start_run and (self.at(ranks + span) <= self.at(ranks) * factor).any():
                return True
        return False

    def _page_of(self, ranks: Any) -> Any:
        return self.starts.searchsorted(ranks, "right") - 1

    def _values_of(self, numbers: Iterable[int]) -> dict[int, Floats]:
        addresses = {number: self.pages[number].address for number in numbers}
        if wanted := set(addresses.values()) - self._fetched.keys():
            self._fetched.update(self.cached.collect(wanted))
        return {number: self._fetched[address] for number, address in addresses.items()}
