"""Order statistics of many groups at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import blocks, by_blocks, in_threads, sort

# Values that are worked out a block of rows at a time, so that no full array of them is needed.
ByBlock = Callable[[slice], Floats]

QuantileMethod = Literal[
    "inverted_cdf",
    "averaged_inverted_cdf",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "linear",
    "median_unbiased",
    "normal_unbiased",
]

# Hyndman and Fan's (alpha, beta) for their types 4 to 9, under NumPy's names.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "linear": (1, 1),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}

# `distinct` packs this many rows of marks into an integer, beside the codes that it has so far.
_MARKS_AT_ONCE = 30


class Ranked(ABC):
    """Each group's values in rising order, wherever they are kept. NaNs are not counted."""

    counts: Ints

    @abstractmethod
    def at(self, rank: Floats | Ints) -> Floats:
        """Each group's value at a rank from 0 (clipped to its ends), or NaN for an empty group."""

    @abstractmethod
    def has_run(self, group: int, span: int, factor: float) -> bool:
        """Whether some value is within a factor of the one that is `span` ranks below it."""

    def quantile(self, p: Floats | float, method: QuantileMethod = "linear") -> Floats:
        """What `numpy.quantile` gives for each group; `p` may differ between groups."""
        if method in _PLOTTING_POSITIONS:
            alpha, beta = _PLOTTING_POSITIONS[method]
            rank = p * (self.counts + 1 - alpha - beta) + alpha - 1
            below = np.floor(rank)
            low = self.at(below)
            return low + (rank - below) * (self.at(below + 1) - low)
        low = self.at(np.ceil(p * self.counts) - 1)
        if method == "inverted_cdf":
            return low
        return (low + self.at(np.floor(p * self.counts))) / 2

    def quarter_tied(self, tolerance: float) -> Mask:
        """Whether over a quarter of a group's (positive) values agree to a relative tolerance."""
        # Such a run covers two neighbouring octiles, so few groups need the full scan.
        octiles = self.at(np.arange(9)[:, None] * (self.counts - 1) // 8)
        tied: Mask = np.logical_or.reduce(octiles[1:] <= octiles[:-1] * (1 + tolerance))
        for group in np.flatnonzero(tied):
            quarter = max(self.counts[group] // 4, 1)
            tied[group] = self.has_run(int(group), quarter, 1 + tolerance)
        return tied


@dataclass(frozen=True)
class Sorted(Ranked):
    """Ranked values in memory: one group after another, each with its NaNs at its end."""

    values: Floats
    starts: Ints
    counts: Ints

    def at(self, rank: Floats | Ints) -> Floats:
        index = self.starts + np.minimum(np.maximum(rank, 0), self.counts - 1).astype(np.intp)
        if not self.values.size:
            return np.full(index.shape, np.nan)
        return np.where(self.counts > 0, self.values[index], np.nan)

    def joined(self) -> Floats:
        """All of the values, one group after another."""
        return self.values[~np.isnan(self.values)]

    def has_run(self, group: int, span: int, factor: float) -> bool:
        values = self.values[self.starts[group] :][: self.counts[group]]
        return bool((values[span:] <= values[:-span] * factor).any())


def median(values: Floats) -> float:
    """The median of the values that are not NaN, or NaN if there are none."""
    known = values.size - np.count_nonzero(np.isnan(values))
    if not known:
        return np.nan
    middle = known // 2
    parted = np.fmin(values.ravel(), np.inf)  # NaN as infinity, which is quicker to put last
    parted.partition(middle)
    below = parted[middle] if known % 2 else parted[:middle].max()
    return float(below + parted[middle]) / 2


def distinct(marks: Mask) -> tuple[Mask, Ints]:
    """The different columns of a table of marks, and which of them each column is."""
    codes = np.zeros(marks.shape[1], np.int64)
    for start in range(0, len(marks), _MARKS_AT_ONCE):
        part = marks[start : start + _MARKS_AT_ONCE]
        bits = (1 << np.arange(len(part))) @ part
        _, codes = np.unique(codes << _MARKS_AT_ONCE | bits, return_inverse=True)
    examples = np.zeros(codes.max(initial=-1) + 1, np.intp)
    examples[codes] = np.arange(codes.size)
    return marks[:, examples], codes


def split(codes: Ints, count: int) -> list[Ints]:
    """The rows of each group."""
    order = np.argsort(codes, kind="stable")
    ends = np.bincount(codes, minlength=count).cumsum()
    return [order[start:end] for start, end in pairwise([0, *ends])]


def narrow(codes: Ints, count: int) -> Ints:
    """Codes below `count` in the smallest type, so that long arrays of them stay in the cache."""
    return codes.astype(np.min_scalar_type(count), copy=False)


class _Layout(NamedTuple):
    """An arrangement of the rows in which each group's are together.

    Attributes:
        edges: Where each group starts, and where the last one ends.
        places: Where each row goes, or None if all stay where they are.
    """

    edges: Ints
    places: Ints | None


@dataclass(frozen=True)
class Groups:
    """Which of `count` groups each row is in."""

    codes: Ints
    count: int

    @classmethod
    def single(cls, rows: int) -> "Groups":
        """One group that holds all of the rows."""
        return cls(np.zeros(rows, np.uint8), 1)

    def per_row(self, figures: Floats, rows: slice = slice(None)) -> Floats:
        """Give each of the rows its group's figure.

        If all groups have the same figure, the result is just that one, for NumPy to broadcast.
        """
        if figures.size and (figures == figures[0]).all():
            return figures[:1]
        return figures.take(self.codes[rows])

    def sum(self, values: Floats) -> Floats:
        """The total of each group's values."""
        if self.count == 1:
            return np.array([values.sum()])
        return np.bincount(self.codes, values, self.count).astype(float, copy=False)

    def products(self, left: Floats, right: Floats) -> Floats:
        """`left @ right.T` over the columns of each group. The product must be symmetric."""
        if self.count == 1:
            return (left @ right.T)[None]
        sums = np.empty((self.count, len(left), len(left)))
        for first, second in zip(*np.triu_indices(len(left)), strict=True):
            sums[:, first, second] = sums[:, second, first] = self.sum(left[first] * right[second])
        return sums

    def rank(self, values: ByBlock) -> Sorted:
        """Sort the values, which are asked for a block at a time, within each group."""
        size = self.codes.size
        edges, places = self._layout
        ranked = np.empty(size)

        def scatter(rows: slice) -> Ints:
            """Put a block's values in their groups' places, and count each group's NaNs."""
            block = values(rows)
            # Writing to a few streams is kinder to the cache than reading in stratum order.
            ranked[rows if places is None else places[rows]] = block
            return self._sizes(self.codes[rows].take(np.flatnonzero(np.isnan(block))))

        def sort_groups_starting_in(rows: slice) -> None:
            first, last = edges[:-1].searchsorted([rows.start, rows.stop])
            for start, end in pairwise(edges[first : last + 1].tolist()):
                ranked[start:end].sort()

        missing = np.sum(by_blocks(scatter, size), axis=0)
        if self.count == 1:
            sort(ranked)
        else:
            by_blocks(sort_groups_starting_in, size)
        return Sorted(ranked, starts=edges[:-1], counts=np.diff(edges) - missing)

    def rank_array(self, values: Floats) -> Sorted:
        """Sort an array's values within each group."""
        return self.rank(lambda rows: values[rows])

    def rank_each(self, arrays: Floats) -> Sorted:
        """Sort each row of a table within each group. The figures then have a row for each."""
        edges = self._layout.edges
        ranked = arrays.take(self._order, axis=1)
        for start, end in pairwise(edges.tolist()):
            ranked[:, start:end].sort()
        all_edges = edges + self.codes.size * np.arange(len(arrays))[:, None]
        missing_before = np.flatnonzero(np.isnan(ranked)).searchsorted(all_edges)
        return Sorted(ranked.ravel(), all_edges[:, :-1], np.diff(all_edges - missing_before))

    def prepare(self) -> None:
        """Do now, with every thread, what the first `rank` would otherwise do."""
        self._layout  # noqa: B018

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(narrow(self.codes, self.count), kind="stable")

    @cached_property
    def _layout(self) -> _Layout:
        size = self.codes.size
        if self.count == 1:
            return _Layout(np.array([0, size]), None)
        slices = blocks(size)
        # These two have a row per block and a column per group.
        counts = np.array(by_blocks(lambda rows: self._sizes(self.codes[rows]), size))
        in_earlier_blocks = counts.cumsum(axis=0) - counts
        edges = np.concatenate([[0], counts.sum(axis=0).cumsum()])
        places = np.empty(size, np.intp)

        def place(block: int) -> None:
            rows = slices[block]
            # NumPy's stable sort of 8- and 16-bit integers is a counting sort.
            order = np.argsort(narrow(self.codes[rows], self.count), kind="stable")
            starts_in_block = counts[block].cumsum() - counts[block]
            offsets = edges[:-1] + in_earlier_blocks[block] - starts_in_block
            places[rows][order] = offsets.repeat(counts[block]) + np.arange(order.size)

        in_threads(place, range(len(slices)), size)
        return _Layout(edges, places)

    def _sizes(self, codes: Ints) -> Ints:
        return np.bincount(codes, minlength=self.count)
