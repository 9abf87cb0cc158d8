"""The detectors that learn what is normal from earlier final periods."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.detectors.stratum import Stratum
from dq_hb.engine.parameters import Seed
from dq_hb.stats import Floats
from dq_hb.stats.blocks import THREADS
from dq_hb.stats.forecast import MOST_MOVEMENT
from dq_hb.stats.multivariate.bacon import robust_model
from dq_hb.stats.multivariate.gaussian import Gaussian, Sample
from dq_hb.stats.multivariate.som import Map

_MOST_TRAINING_UNITS = 20_000
_FOLDS = 4
# With fewer units than this for each column, a stratum's movement cannot be told from noise.
_UNITS_PER_COLUMN = 3
# Scores are divided by the cut-off, which is zero if the training units all coincide.
_LEAST_CUTOFF = 1e-9


class Outlyingness(NamedTuple):
    """How far each current unit is from the training units, and each of those from the others."""

    current: Floats
    training: Floats


class Trained(Detector):
    """A detector that compares each unit with the units of earlier periods, whoever they were.

    Attributes:
        window: How many earlier periods to learn from. Those that are given are used.
        seed: The seed for the sample of 20,000 units that it learns from, if there are more.
    """

    window: int = Field(default=3, ge=1, le=1000)
    seed: Seed = 0

    @property
    def lags(self) -> tuple[int, ...]:
        """Every period in the window."""
        return tuple(range(1, self.window + 1))

    @property
    def learns(self) -> bool:
        """True: it reads all of the units of earlier periods."""
        return True

    @property
    def matches_units(self) -> bool:
        """False: a unit need not have been in any earlier period."""
        return False

    def detect(self, stratum: Stratum) -> Detection:
        """Measure how far each unit is from its stratum as that was in earlier periods."""
        shuffled = np.random.default_rng(self.seed).permutation(stratum.training.weights.size)
        sample = shuffled[:_MOST_TRAINING_UNITS]
        training = stratum.training.values[sample]
        weights = stratum.training.weights[sample]
        model = robust_model(training, weights)
        movement = self._movement(model, stratum.values)
        current = model.sphered(stratum.values - movement)
        outlyingness = self.measure(current, model.sphered(training), weights)
        cutoff = max(float(np.quantile(outlyingness.training, 1 - self.alpha)), _LEAST_CUTOFF)
        return Detection(outlyingness.current, cutoff, model, offset=movement)

    def _movement(self, model: Gaussian, values: Floats) -> Floats:
        """How the whole stratum has moved since, unless that is too far to be real."""
        units, columns = values.shape
        axes = np.linalg.eigh(model.scatter).eigenvectors
        medians = np.median((model.filled(Sample(values)) - model.centre) @ axes, axis=0)
        movement: Floats = axes @ medians
        limit = MOST_MOVEMENT if self.transform == "log" else np.sqrt(np.diag(model.scatter))
        if units >= _UNITS_PER_COLUMN * columns and (np.abs(movement) < limit).all():
            return movement
        return np.zeros(columns)

    @abstractmethod
    def measure(self, current: Floats, training: Floats, weights: Floats) -> Outlyingness:
        """How outlying the units are. They come without gaps, and with uncorrelated columns."""


class Neighbours(Trained):
    """Flag units that are far from their k-th nearest neighbour in earlier periods.

    This is what EUREDIT's correlation matrix memory (CMM) measures, by an exact search.

    Attributes:
        k: Which neighbour's distance counts, with 1 for the nearest.
    """

    kind: ClassVar[str] = "neighbours"
    method: ClassVar[str] = "its nearest neighbours"

    k: int = Field(default=5, ge=1, le=9)

    def measure(self, current: Floats, training: Floats, weights: Floats) -> Outlyingness:
        """Each unit's distance to its k-th nearest training unit."""
        from scipy.spatial import KDTree

        tree = KDTree(training)

        def distances(points: Floats, rank: int) -> Floats:
            return np.asarray(tree.query(points, [rank], workers=THREADS)[0])[:, 0]

        # A training unit's nearest neighbour is itself.
        return Outlyingness(distances(current, self.k), distances(training, self.k + 1))


class SOM(Trained):
    """Flag units that are far from their best node in a tree-structured self-organising map.

    The map is trained on earlier periods, and the cut-off comes from units held out of training.
    """

    kind: ClassVar[str] = "som"
    method: ClassVar[str] = "a self-organising map"

    def measure(self, current: Floats, training: Floats, weights: Floats) -> Outlyingness:
        """Each unit's distance to its best node, in a map that was fitted without it."""
        folds = np.arange(len(training)) % _FOLDS
        held_out_distances = []
        for fold in range(_FOLDS):
            held_out = folds == fold
            fold_map = Map.fit(training[~held_out], weights[~held_out])
            held_out_distances.append(fold_map.relative_distances(training[held_out]))
        distances = Map.fit(training, weights).relative_distances(current)
        return Outlyingness(distances, np.concatenate(held_out_distances))
