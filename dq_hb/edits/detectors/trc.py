"""The TRC edit."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.detectors.stratum import Stratum
from dq_hb.stats import Floats
from dq_hb.stats.multivariate import trc
from dq_hb.stats.multivariate.gaussian import Gaussian, Sample, as_if_complete, em

# The second fit leaves out the units that the first flags at this level.
_REFIT_ALPHA = 0.005
_REFIT_STEPS = 50
# modi fills a gap only from a column that is seen with it in this share of the units.
_MODI_OVERLAP = 0.5


class TRC(Detector):
    """Flag units that are far, by Mahalanobis distance, from a model made of rank correlations.

    These are transformed rank correlations (Béguin and Hulliger, 2004). The model is then fitted
    once more to the units that it accepts, which mends its bias where there are many gaps.

    Attributes:
        like: Leave out the second fit, and scale distances as R's modi does.
        quantile: The quantile of absolute deviations that gives the scales if a median one is 0.
    """

    kind: ClassVar[str] = "trc"
    method: ClassVar[str] = "TRC"
    statistics: ClassVar[tuple[str, ...]] = ("squared_distance",)

    like: Literal["modi"] | None = None
    quantile: float = Field(default=0.75, gt=0.5, lt=1)

    def detect(self, stratum: Stratum) -> Detection:
        """Measure each unit's distance from the model of its stratum."""
        sample = Sample(stratum.values)
        columns = stratum.columns.size

        def distances_from(model: Gaussian) -> Floats:
            distances = model.distances(sample)
            return as_if_complete(distances, sample.counts, columns, exact=not self.like)

        overlap = _MODI_OVERLAP if self.like else 0
        model = trc.estimate(sample.x, stratum.weights, quantile=self.quantile, overlap=overlap)
        distances = distances_from(model)
        if not self.like:
            accepted = distances <= trc.cutoff(distances, columns, _REFIT_ALPHA)
            model = em(sample, np.where(accepted, stratum.weights, 0), model, _REFIT_STEPS)
            distances = distances_from(model)
        cutoff = trc.cutoff(distances, columns, self.alpha)
        return Detection.by_distance(distances, cutoff, model, exact=not self.like)
