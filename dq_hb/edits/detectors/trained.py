"""The detectors that learn what is normal from earlier final periods."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import Field

from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.detectors.run import Stratum
from dq_hb.engine.parameters import Seed
from dq_hb.stats import Floats
from dq_hb.stats.blocks import THREADS
from dq_hb.stats.forecast import MOST_MOVEMENT
from dq_hb.stats.multivariate.bacon import robust_model
from dq_hb.stats.multivariate.gaussian import Gaussian, Sample
from dq_hb.stats.multivariate.som import Map

_MOST_TRAINING, _FOLDS = 20_000, 4


class Trained(Detector):
    """A detector that compares each unit with the units of earlier periods, whoever they were.

    Attributes:
        window: How many earlier periods to learn from. Those that are given are used.
        seed: For the sample of 20,000 units that it learns from, if there are more.
    """

    window: int = Field(default=3, ge=1, le=1000)
    seed: Seed = 0

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(range(1, self.window + 1))

    @property
    def learns(self) -> bool:
        return True

    @property
    def matches_units(self) -> bool:
        return False

    def detect(self, stratum: Stratum) -> Detection:
        chosen = np.random.default_rng(self.seed).permutation(len(stratum.training[0]))
        training, w = (own[chosen[:_MOST_TRAINING]] for own in stratum.training)
        model = robust_model(training, w)
        movement = self._movement(model, stratum.x)
        statistic, null = self.measure(
            model.sphered(stratum.x - movement), model.sphered(training), w
        )
        cutoff = max(float(np.quantile(null, 1 - self.alpha)), 1e-9)
        return Detection(statistic, cutoff, model, offset=movement)

    def _movement(self, model: Gaussian, x: Floats) -> Floats:
        """How the whole stratum has moved since, unless that is too far to be real."""
        values, vectors = np.linalg.eigh(model.scatter)
        medians = np.median((model.filled(Sample(x)) - model.centre) @ vectors, axis=0)
        movement: Floats = vectors @ medians
        limit = MOST_MOVEMENT if self.transform == "log" else np.sqrt(np.diag(model.scatter))
        return movement * (len(x) >= 3 * values.size and (np.abs(movement) < limit).all())

    @abstractmethod
    def measure(self, z: Floats, training: Floats, w: Floats) -> tuple[Floats, Floats]:
        """How outlying the units are, and the same for each training unit by the others."""


class Neighbours(Trained):
    """Flag units that are far from their k-th nearest neighbour in earlier periods.

    This is what EUREDIT's correlation matrix memory (CMM) measures, by an exact search.
    """

    kind: ClassVar[str] = "neighbours"
    method: ClassVar[str] = "its nearest neighbours"

    k: int = Field(default=5, ge=1, le=9)

    def measure(self, z: Floats, training: Floats, w: Floats) -> tuple[Floats, Floats]:
        from scipy.spatial import KDTree

        tree = KDTree(training)
        ours, theirs = (
            np.asarray(tree.query(own, [k], workers=THREADS)[0])[:, 0]
            for own, k in ((z, self.k), (training, self.k + 1))
        )
        return ours, theirs


class SOM(Trained):
    """Flag units that are far from their best node in a tree-structured self-organising map."""

    kind: ClassVar[str] = "som"
    method: ClassVar[str] = "a self-organising map"

    def measure(self, z: Floats, training: Floats, w: Floats) -> tuple[Floats, Floats]:
        folds = [np.arange(len(training)) % _FOLDS == fold for fold in range(_FOLDS)]
        null = [Map.fit(training[~own], w[~own]).gaps(training[own]) for own in folds]
        return Map.fit(training, w).gaps(z), np.concatenate(null)
