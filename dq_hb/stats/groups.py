"""Order statistics of many groups at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import blocks, by_blocks, in_threads, sort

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
        return low if method == "inverted_cdf" else (low + self.at(np.floor(p * self.counts))) / 2

    def quarter_tied(self, tolerance: float) -> Mask:
        """Whether over a quarter of a group's (positive) values agree to a relative tolerance."""
        # Such a run covers two neighbouring octiles, so few groups need the full scan.
        octiles = self.at(np.arange(9)[:, None] * (self.counts - 1) // 8)
        tied: Mask = np.logical_or.reduce(octiles[1:] <= octiles[:-1] * (1 + tolerance))
        for group in np.flatnonzero(tied):
            tied[group] = self.has_run(int(group), max(self.counts[group] // 4, 1), 1 + tolerance)
        return tied


@dataclass(frozen=True)
class Sorted(Ranked):
    """Ranked values that are at hand."""

    values: Floats
    starts: Ints
    counts: Ints

    def at(self, rank: Floats | Ints) -> Floats:
        index = self.starts + np.minimum(np.maximum(rank, 0), self.counts - 1).astype(np.intp)
        return np.where(self.counts > 0, self.values[index] if self.values.size else index, np.nan)

    def joined(self) -> Floats:
        """All of the values, one group after another."""
        return self.values[~np.isnan(self.values)]

    def has_run(self, group: int, span: int, factor: float) -> bool:
        values = self.values[self.starts[group] :][: self.counts[group]]
        return bool((values[span:] <= values[:-span] * factor).any())


def median(values: Floats) -> float:
    """The median of the values that are not NaN, or NaN if none is."""
    known = values[~np.isnan(values)]
    sort(known)
    return (
        float(known[(known.size - 1) // 2] + known[known.size // 2]) / 2 if known.size else np.nan
    )


def distinct(marks: Mask) -> tuple[Mask, Ints]:
    """The different columns of a table of marks, and which of them each column is."""
    codes = np.zeros(marks.shape[1], np.int64)
    for start in range(0, len(marks), 30):
        part = marks[start : start + 30]
        codes = np.unique(codes << 30 | (1 << np.arange(len(part))) @ part, return_inverse=True)[1]
    examples = np.zeros(codes.max(initial=-1) + 1, np.intp)
    examples[codes] = np.arange(codes.size)
    return marks[:, examples], codes


def split(codes: Ints, count: int) -> list[Ints]:
    """The rows of each group."""
    order, ends = np.argsort(codes, kind="stable"), np.bincount(codes, minlength=count).cumsum()
    return [order[start:end] for start, end in pairwise([0, *ends])]


def narrow(codes: Ints, count: int) -> Ints:
    """Codes below `count` in the smallest type, so that long arrays of them stay in the cache."""
    return codes.astype(np.min_scalar_type(count), copy=False)


@dataclass(frozen=True)
class Groups:
    """Which of `count` groups each row is in."""

    codes: Ints
    count: int

    @classmethod
    def single(cls, rows: int) -> "Groups":
        return cls(np.zeros(rows, np.uint8), 1)

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        """Where each group starts and ends, and where each row goes, if groups are put together."""
        size = self.codes.size
        counts = np.array(by_blocks(lambda rows: self._tally(self.codes[rows]), size))
        edges = np.concatenate([[0], counts.sum(axis=0).cumsum()])
        places = np.empty(size, np.intp)

        def place(block: tuple[slice, Ints, Ints]) -> None:
            rows, own, first = block
            # NumPy's stable sort of 8- and 16-bit integers is a counting sort.
            order = np.argsort(narrow(self.codes[rows], self.count), kind="stable")
            places[rows][order] = (first - own.cumsum() + own).repeat(own) + np.arange(order.size)

        firsts = edges[:-1] + counts.cumsum(axis=0) - counts
        in_threads(place, list(zip(blocks(size), counts, firsts, strict=True)), size)
        return edges, places

    def _tally(self, codes: Ints) -> Ints:
        return np.bincount(codes, minlength=self.count)

    def sum(self, values: Floats) -> Floats:
        if self.count == 1:
            return np.array([values.sum()])
        return np.bincount(self.codes, values, self.count).astype(float, copy=False)

    def products(self, left: Floats, right: Floats) -> Floats:
        """Each group's sums of products of two sets of rows, where those are symmetric."""
        if self.count == 1:
            return (left @ right.T)[None]
        sums = np.empty((self.count, len(left), len(left)))
        for first, second in zip(*np.triu_indices(len(left)), strict=True):
            sums[:, first, second] = sums[:, second, first] = self.sum(left[first] * right[second])
        return sums

    def prepare(self) -> None:
        """Do now, with every thread, what the first `rank` would otherwise do."""
        if self.count > 1:
            self._layout  # noqa: B018

    def each(self, figures: Floats, rows: slice) -> Floats:
        """Its group's figure for each of the rows, or just the one figure if all are alike."""
        alike = figures.size and (figures == figures[0]).all()
        return figures[:1] if alike else figures.take(self.codes[rows])

    def rank(self, values: Callable[[slice], Floats]) -> Sorted:
        """Sort the values, which are asked for a block at a time, within each group."""
        size = self.codes.size
        edges, places = (np.array([0, size]), None) if self.count == 1 else self._layout
        ranked = np.empty(size)

        def scatter(rows: slice) -> Ints:
            # Writing to a few streams is kinder to the cache than reading in stratum order.
            ranked[rows if places is None else places[rows]] = own = values(rows)
            return self._tally(self.codes[rows].take(np.flatnonzero(np.isnan(own))))

        def sort_groups(rows: slice) -> None:
            first, last = edges[:-1].searchsorted([rows.start, rows.stop])
            for start, end in pairwise(edges[first : last + 1].tolist()):
                ranked[start:end].sort()

        absent = np.sum(by_blocks(scatter, size), axis=0)
        if self.count == 1:
            sort(ranked)
        else:
            by_blocks(sort_groups, size)
        return Sorted(ranked, edges[:-1], np.diff(edges) - absent)
