"""WAID: a regression tree whose nodes have robust means, by Tukey's biweight."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.multivariate.weighted import quantiles
from dq_hb.stats.regression import NORMAL_MAD, biweight

_MOST_DEPTH = 10
_BINS = 64
_BIWEIGHT_ROUNDS = 10
# A node with fewer values of a variable than this takes its parent's scale.
_LEAST_FOR_SCALE = 5
# A split must take away this share of a node's sum of squares, and this many units' worth of it,
# because any split gains a little by chance.
_LEAST_GAIN_SHARE = 0.02
_LEAST_GAIN_UNITS = 12
# How much a unit's residual in its leaf adds to its outlyingness.
_RESIDUAL_WEIGHT = 0.02


class Node(NamedTuple):
    """The robust mean and scale of each variable, among the units of one node."""

    mean: Floats
    scale: Floats

    def residuals(self, x: Floats) -> Floats:
        """The root mean square of each unit's standardised values."""
        squares = ((x - self.mean) / self.scale) ** 2
        counts = np.maximum((~np.isnan(x)).sum(axis=1), 1)
        residuals: Floats = np.sqrt(np.nansum(squares, axis=1) / counts)
        return residuals


class Leaf(NamedTuple):
    """Some units, and the nodes from the root down to theirs."""

    rows: Ints
    path: tuple[Node, ...]

    @property
    def node(self) -> Node:
        return self.path[-1]

    def outlyingness(self, x: Floats) -> Floats:
        """One less the mean weight along the path. The leaf's residual ranks those of no weight."""
        weights = np.mean([biweight(node.residuals(x)) for node in self.path], axis=0)
        outlyingness: Floats = 1 - weights + _RESIDUAL_WEIGHT * self.node.residuals(x)
        return outlyingness


class _Split(NamedTuple):
    """How much a split lowers a node's sum of squares, and which of its units go left."""

    gain: float
    goes_left: Mask


def binned(values: Floats) -> Ints:
    """Each number as one of some classes of equal size, from 1, with 0 for a missing one."""
    known = np.isfinite(values)
    if not known.any():
        return np.zeros(values.shape, int)
    edges = np.quantile(values[known], np.arange(1, _BINS) / _BINS, method="lower")
    return np.where(known, 1 + np.searchsorted(np.unique(edges), values), 0)


def grow(
    x: Floats, w: Floats, classes: Sequence[Ints], ordered: int, min_leaf: int
) -> Iterator[Leaf]:
    """Grow a tree, and give its leaves.

    Args:
        classes: For each covariate, every unit's class.
        ordered: How many of the covariates, from the first, have classes whose order matters.
        min_leaf: The fewest units in a leaf.
    """
    pending = [Leaf(np.arange(len(x)), ())]
    while pending:
        rows, ancestors = pending.pop()
        node, robust_weights = _fit_node(x[rows], w[rows], ancestors[-1] if ancestors else None)
        path = (*ancestors, node)
        z = np.nan_to_num((x[rows] - node.mean) / node.scale)
        splits = [
            _best_split(z, robust_weights, codes[rows], min_leaf, is_ordered=place < ordered)
            for place, codes in enumerate(classes)
        ]
        best = max(splits, key=lambda split: split.gain, default=None)
        least_share = max(_LEAST_GAIN_SHARE, _LEAST_GAIN_UNITS / rows.size)
        least_gain = least_share * (robust_weights @ z**2).sum()
        if best and best.gain > least_gain and len(path) <= _MOST_DEPTH:
            pending += [Leaf(rows[best.goes_left], path), Leaf(rows[~best.goes_left], path)]
        else:
            yield Leaf(rows, path)


def _fit_node(x: Floats, w: Floats, parent: Node | None) -> tuple[Node, Floats]:
    """The node, and each unit's weight in it. A variable that it lacks is as in its parent."""
    known = ~np.isnan(x)
    mean = quantiles(x, w)
    scale = quantiles(np.abs(x - mean), w) / NORMAL_MAD
    if parent:
        mean = np.where(np.isnan(mean), parent.mean, mean)
        scale = np.where((known.sum(axis=0) >= _LEAST_FOR_SCALE) & (scale > 0), scale, parent.scale)
    else:
        scale = np.where(scale > 0, scale, np.nanstd(x, axis=0))
    for _ in range(_BIWEIGHT_ROUNDS):
        robust_weights = w * biweight(Node(mean, scale).residuals(x))
        totals = robust_weights @ known
        mean = np.where(totals > 0, robust_weights @ np.nan_to_num(x) / totals, mean)
    return Node(mean, scale), robust_weights


def _best_split(z: Floats, w: Floats, codes: Ints, min_leaf: int, *, is_ordered: bool) -> _Split:
    """The best cut through one covariate's classes. Unordered ones are lined up by their means."""
    counts = np.bincount(codes, w > 0)
    weights = np.bincount(codes, w)
    sums = np.array([np.bincount(codes, w * variable) for variable in z.T])
    if is_ordered:
        order = np.arange(counts.size)
    else:
        order = np.argsort(np.nan_to_num(sums.sum(axis=0) / weights), kind="stable")

    left_counts = counts[order].cumsum()
    left_weights = weights[order].cumsum()
    left_sums = sums[:, order].cumsum(axis=1)
    right_counts = left_counts[-1] - left_counts
    right_weights = left_weights[-1] - left_weights
    right_sums = left_sums[:, -1:] - left_sums
    gains = (left_sums**2 / left_weights + right_sums**2 / right_weights).sum(axis=0)
    gains[(np.minimum(left_counts, right_counts) < min_leaf) | ~np.isfinite(gains)] = 0
    best = gains.argmax()
    return _Split(gains[best], np.isin(codes, order[: best + 1]))
