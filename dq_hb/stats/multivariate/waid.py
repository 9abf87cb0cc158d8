"""WAID: a regression tree whose nodes have robust means, by Tukey's biweight."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dq_hb.stats import Floats, Ints
from dq_hb.stats.multivariate.weighted import quantiles
from dq_hb.stats.regression import NORMAL_MAD, biweight

_MOST_DEPTH, _LEAST_GAIN, _BINS = 10, 0.02, 64


class Node(NamedTuple):
    mean: Floats
    scale: Floats

    def residuals(self, y: Floats) -> Floats:
        """The root mean square of each unit's standardised values."""
        squares = ((y - self.mean) / self.scale) ** 2
        own: Floats = np.sqrt(
            np.nansum(squares, axis=1) / np.maximum((~np.isnan(y)).sum(axis=1), 1)
        )
        return own


class Leaf(NamedTuple):
    """Some units, and the nodes from the root down to theirs."""

    rows: Ints
    path: tuple[Node, ...]

    def outlyingness(self, y: Floats) -> Floats:
        """One less the mean weight along the path. The leaf's residual ranks those of no weight."""
        weights = np.mean([biweight(node.residuals(y)) for node in self.path], axis=0)
        own: Floats = 1 - weights + 0.02 * self.path[-1].residuals(y)
        return own


def binned(values: Floats) -> Ints:
    """A number as one of some classes of equal size, from 1, with 0 for a missing one."""
    known = np.isfinite(values)
    edges = np.quantile(
        values[known] if known.any() else 0, np.arange(1, _BINS) / _BINS, method="lower"
    )
    return np.where(known, 1 + np.searchsorted(np.unique(edges), values), 0)


def grow(y: Floats, w: Floats, classes: Sequence[Ints], ordered: int, least: int) -> Iterator[Leaf]:
    """Split by `classes`, the first `ordered` in their order, into leaves of `least` units."""
    stack = [Leaf(np.arange(len(y)), ())]
    while stack:
        rows, path = stack.pop()
        node, trust = _node(y[rows], w[rows], path[-1] if path else None)
        z, path = np.nan_to_num((y[rows] - node.mean) / node.scale), (*path, node)
        splits = [
            _split(z, trust, own[rows], place < ordered, least) for place, own in enumerate(classes)
        ]
        gain, left = max(splits, key=lambda split: split[0], default=(0, rows))
        # Any split gains a little by chance, and more so in a small node.
        if (
            len(path) <= _MOST_DEPTH
            and gain > max(_LEAST_GAIN, 12 / rows.size) * (trust @ z**2).sum()
        ):
            stack += [Leaf(rows[left], path), Leaf(rows[~left], path)]
        else:
            yield Leaf(rows, path)


def _node(y: Floats, w: Floats, parent: Node | None) -> tuple[Node, Floats]:
    """The node, and each unit's weight in it. A variable that it lacks is as in its parent."""
    mean, known = quantiles(y, w), ~np.isnan(y)
    scale = quantiles(np.abs(y - mean), w) / NORMAL_MAD
    if parent:
        mean = np.where(np.isnan(mean), parent.mean, mean)
        scale = np.where((known.sum(axis=0) >= 5) & (scale > 0), scale, parent.scale)
    else:
        scale = np.where(scale > 0, scale, np.nanstd(y, axis=0))
    for _ in range(10):
        trust = w * biweight(Node(mean, scale).residuals(y))
        mean = np.where(trust @ known > 0, trust @ np.nan_to_num(y) / (trust @ known), mean)
    return Node(mean, scale), trust


def _split(
    z: Floats, trust: Floats, codes: Ints, ordered: bool, least: int
) -> tuple[float, np.ndarray]:
    """How much the best split of one variable's classes lowers the sum of squares, and its left."""
    counts, weights = np.bincount(codes, trust > 0), np.bincount(codes, trust)
    sums = np.array([np.bincount(codes, trust * own) for own in z.T])
    means = np.nan_to_num(sums.sum(axis=0) / weights)
    order = np.arange(counts.size) if ordered else np.argsort(means, kind="stable")
    sizes, left, weights = (
        counts[order].cumsum(),
        sums[:, order].cumsum(axis=1),
        weights[order].cumsum(),
    )
    gains = (left**2 / weights + (left[:, -1:] - left) ** 2 / (weights[-1] - weights)).sum(axis=0)
    gains[(np.minimum(sizes, sizes[-1] - sizes) < least) | ~np.isfinite(gains)] = 0
    best = gains.argmax()
    return gains[best], np.isin(codes, order[: best + 1])
