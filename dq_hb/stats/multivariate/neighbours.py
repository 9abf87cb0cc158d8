"""Each recipient's nearest donors, on the variables that the recipient has."""

import numpy as np

from dq_hb.stats import Floats, Ints
from dq_hb.stats.blocks import THREADS, by_blocks
from dq_hb.stats.multivariate.gaussian import Gaussian, Sample

# Up to so many pairs, every one is measured.
_MOST_PAIRS = 50_000_000
# A tree's search is approximate, so it proposes twice as many donors as are wanted, or this many.
_LEAST_PROPOSED = 20
# Added to the donors' variances, so that their scatter is never singular.
_RIDGE = 1e-6


def nearest(recipients: Floats, donors: Floats, k: int) -> tuple[Ints, Floats]:
    """A row of up to k donors for each recipient, nearest first, and their distances.

    For many pairs, one tree proposes the donors, from where the recipient would be with its gaps
    filled in. A tree for each pattern of gaps would be exact, but there are hundreds of patterns.
    """
    k = min(k, len(donors))
    known = ~np.isnan(recipients)
    values = np.nan_to_num(recipients)
    if len(recipients) * len(donors) <= _MOST_PAIRS or not donors.shape[1]:
        proposed = _by_every_pair(values, known.astype(float), donors, k)
    else:
        proposed = _by_tree(recipients, donors, min(max(2 * k, _LEAST_PROPOSED), len(donors)))

    def measure(rows: slice) -> Floats:
        differences = (donors[proposed[rows]] - values[rows, None]) * known[rows, None]
        distances: Floats = np.sqrt(np.einsum("rkv,rkv->rk", differences, differences))
        return distances

    distances = np.vstack(by_blocks(measure, len(values), width=k * donors.shape[1] + 1))
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(proposed, order, 1), np.take_along_axis(distances, order, 1)


def _by_every_pair(values: Floats, known: Floats, donors: Floats, k: int) -> Ints:
    squares = (donors**2).T

    def block(rows: slice) -> Ints:
        # The squared distances, less the recipient's squared length, which changes no order.
        distances = known[rows] @ squares - 2 * values[rows] @ donors.T
        return np.sort(np.argpartition(distances, k - 1, axis=1)[:, :k], axis=1)

    return np.vstack(by_blocks(block, len(values), width=len(donors)))


def _by_tree(recipients: Floats, donors: Floats, k: int) -> Ints:
    from scipy.spatial import KDTree

    scatter = np.atleast_2d(np.cov(donors.T)) + _RIDGE * np.eye(donors.shape[1])
    filled = Gaussian(donors.mean(axis=0), scatter).filled(Sample(recipients))
    # A tree cuts along the axes, so it does far better once those are the principal ones.
    axes = np.linalg.eigh(scatter).eigenvectors
    tree = KDTree(donors @ axes, balanced_tree=False)
    _, proposed = tree.query(filled @ axes, np.arange(1, k + 1), eps=0.5, workers=THREADS)
    return np.asarray(proposed)
