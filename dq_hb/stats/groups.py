"""Order statistics of many groups at once."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from dq_hb.stats import Floats, Ints, Mask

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


@dataclass(frozen=True)
class Ranked:
    """Each group's values in rising order, one group after another. NaNs are not counted."""

    values: Floats
    starts: Ints
    counts: Ints

    def at(self, rank: Floats | Ints) -> Floats:
        """Each group's value at a rank from 0, or NaN for an empty group."""
        if not self.values.size:
            return np.full(self.counts.shape, np.nan)
        index = self.starts + np.minimum(np.maximum(rank, 0), self.counts - 1).astype(np.intp)
        return np.where(self.counts > 0, self.values[index], np.nan)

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
            values = self.values[self.starts[group] :][: self.counts[group]]
            span = max(values.size // 4, 1)
            tied[group] = (values[span:] <= values[:-span] * (1 + tolerance)).any()
        return tied


@dataclass(frozen=True)
class Groups:
    """Which of `count` groups each row is in."""

    codes: Ints
    count: int

    @classmethod
    def single(cls, rows: int) -> "Groups":
        return cls(np.zeros(rows, np.uint8), 1)

    @cached_property
    def _order(self) -> Ints:
        # NumPy's stable sort of 8- and 16-bit integers is a counting sort.
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def _edges(self) -> Ints:
        if self.count == 1:
            return np.array([0, self.codes.size])
        return np.concatenate([[0], np.bincount(self.codes, minlength=self.count).cumsum()])

    def rank(self, values: Floats) -> Ranked:
        """Sort the values within each group."""
        ranked = values.copy() if self.count == 1 else values.take(self._order)
        for start, end in pairwise(self._edges.tolist()):
            ranked[start:end].sort()
        absent = np.bincount(self.codes[np.isnan(values)], minlength=self.count)
        return Ranked(ranked, self._edges[:-1], np.diff(self._edges) - absent)
