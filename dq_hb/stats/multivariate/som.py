"""A tree-structured self-organising map: grids of rising resolution, each begun from the last."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dq_hb.stats import Floats, Ints

_UNITS_PER_NODE = 12
_MOST_LAYERS = 5
_ROUNDS_PER_LAYER = 8
# How hard a node's units pull on it and on the eight nodes around it.
_NEIGHBOURHOOD = np.outer([0.1, 1, 0.1], [0.1, 1, 0.1])
# Units further from their node than this many of its deviations count for less in training.
_DEVIATIONS = 3


@dataclass(frozen=True)
class Map:
    """The finest grid's nodes, and the typical distance of each one's units."""

    nodes: Floats
    deviations: Floats

    @classmethod
    def fit(cls, z: Floats, w: Floats) -> Self:
        """Train a map on units that have no gaps, and variables of like scale."""
        from scipy.ndimage import zoom

        units, p = z.shape
        # Each layer has four times the nodes of the last.
        layers = int(np.clip(np.log(units / _UNITS_PER_NODE) / np.log(4), 1, _MOST_LAYERS))
        # The first grid lies along the first and last variables.
        corners = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) @ np.eye(p)[[0, -1]] / 2
        grid = (np.median(z, axis=0) + corners).reshape(2, 2, p)
        for layer in range(1, layers + 1):
            side = 2**layer
            grid = zoom(grid, (side / len(grid), side / len(grid), 1), order=1)
            trained = cls(grid.reshape(-1, p), np.full(side**2, np.inf))
            for _ in range(_ROUNDS_PER_LAYER):
                trained = trained._moved_towards(z, w, side)
            grid = trained.nodes.reshape(side, side, p)
        return trained

    def _moved_towards(self, z: Floats, w: Floats, side: int) -> Self:
        """One round of training: each node goes to the mean of its units and its neighbours'."""
        from scipy.ndimage import convolve

        p = z.shape[1]
        distances, best = self.nearest(z)
        robust_weights = w / np.maximum(distances / _DEVIATIONS / self.deviations[best], 1) ** 2
        # Summed by node, these give the weighted values, the squared distances and the weight.
        terms = np.c_[z, distances**2, np.ones(len(z))] * robust_weights[:, None]
        sums = np.array([np.bincount(best, term, side**2) for term in terms.T]).T
        sums = convolve(sums.reshape(side, side, -1), _NEIGHBOURHOOD[..., None], mode="constant")
        sums += terms.mean(axis=0)  # a little of the whole keeps an empty node defined
        nodes = sums[..., :p] / sums[..., -1:]
        deviations = np.sqrt(sums[..., p] / sums[..., -1]) + 1e-12  # never 0, as they divide
        return type(self)(nodes.reshape(-1, p), deviations.ravel())

    def nearest(self, z: Floats) -> tuple[Floats, Ints]:
        """Each unit's distance to its best node, and that node."""
        from scipy.spatial import KDTree

        distances, best = KDTree(self.nodes).query(z)
        return np.asarray(distances), np.asarray(best)

    def relative_distances(self, z: Floats) -> Floats:
        """Each unit's distance to its best node, as a multiple of that node's typical one."""
        distances, best = self.nearest(z)
        return distances / self.deviations[best]
