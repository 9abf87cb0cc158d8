"""A tree-structured self-organising map: grids of rising resolution, each begun from the last."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dq_hb.stats import Floats, Ints

_UNITS_PER_NODE, _MOST_LAYERS, _ROUNDS = 12, 5, 8
# Units further from their node than this many of its deviations count for less in training.
_DEVIATIONS = 3


@dataclass(frozen=True)
class Map:
    """The finest grid's nodes, and the typical distance of each one's units."""

    nodes: Floats
    deviations: Floats

    @classmethod
    def fit(cls, z: Floats, w: Floats) -> Self:
        """`z` has no gaps, and variables of like scale."""
        from scipy.ndimage import convolve, zoom

        layers = int(np.clip(np.log(len(z) / _UNITS_PER_NODE) / np.log(4), 1, _MOST_LAYERS))
        centre, p = np.median(z, axis=0), z.shape[1]
        # The first grid lies along the first and last variables.
        corners = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) @ np.eye(p)[[0, -1]] / 2
        grid, neighbours = (
            (centre + corners).reshape(2, 2, p),
            np.outer([0.1, 1, 0.1], [0.1, 1, 0.1]),
        )
        for layer in range(1, layers + 1):
            side = 2**layer
            grid = zoom(grid, (side / len(grid), side / len(grid), 1), order=1)
            found = cls(grid.reshape(-1, p), np.full(side**2, np.inf))
            for _ in range(_ROUNDS):
                gaps, best = found.nearest(z)
                trust = w / np.maximum(gaps / _DEVIATIONS / found.deviations[best], 1) ** 2
                parts = np.c_[z, gaps**2, np.ones(len(z))] * trust[:, None]
                sums = np.array([np.bincount(best, own, side**2) for own in parts.T]).T
                # Neighbours pull on a node, and a little of the whole keeps an empty one defined.
                sums = convolve(
                    sums.reshape(side, side, -1), neighbours[..., None], mode="constant"
                )
                sums += parts.mean(axis=0)
                grid, squares = sums[..., :p] / sums[..., -1:], sums[..., p] / sums[..., -1]
                found = cls(grid.reshape(-1, p), np.sqrt(squares).ravel() + 1e-12)
        return found

    def nearest(self, z: Floats) -> tuple[Floats, Ints]:
        """Each unit's distance to its best node, and that node."""
        from scipy.spatial import KDTree

        gaps, best = KDTree(self.nodes).query(z)
        return np.asarray(gaps), np.asarray(best)

    def gaps(self, z: Floats) -> Floats:
        """The same distance, in that node's deviations."""
        gaps, best = self.nearest(z)
        return gaps / self.deviations[best]
