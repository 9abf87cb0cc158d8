"""The TRC edit."""

from typing import ClassVar, Literal

from pydantic import Field

from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.detectors.run import Stratum
from dq_hb.stats import Floats
from dq_hb.stats.multivariate import trc
from dq_hb.stats.multivariate.gaussian import Gaussian, Sample, as_if_complete, em


class TRC(Detector):
    """Flag units that are far, by Mahalanobis distance, from a model made of rank correlations.

    The model is then fitted once more to the units that it accepts, which mends its bias where
    there are many gaps.

    Attributes:
        like: Leave that out, and scale distances as R's modi does.
        quantile: The quantile of absolute deviations that gives the scales if a median one is 0.
    """

    kind: ClassVar[str] = "trc"
    method: ClassVar[str] = "TRC"
    statistics: ClassVar[tuple[str, ...]] = ("squared_distance",)

    like: Literal["modi"] | None = None
    quantile: float = Field(default=0.75, gt=0.5, lt=1)

    def detect(self, stratum: Stratum) -> Detection:
        sample, p = Sample(stratum.x), stratum.x.shape[1]

        def measure(model: Gaussian) -> Floats:
            return as_if_complete(model.distances(sample), sample.counts, p, exact=not self.like)

        model = trc.estimate(
            stratum.x, stratum.w, quantile=self.quantile, overlap=0.5 * bool(self.like)
        )
        distances = measure(model)
        if not self.like:
            model = em(
                sample, stratum.w * (distances <= trc.cutoff(distances, p, 0.005)), model, 50
            )
            distances = measure(model)
        cutoff = trc.cutoff(distances, p, self.alpha)
        return Detection.by_distance(distances, cutoff, model, exact=not self.like)
