"""The BACON edit."""

from typing import Any, ClassVar

from pydantic import Field

from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.detectors.run import Stratum
from dq_hb.stats.multivariate import bacon


class Bacon(Detector):
    """Flag units that are far, by Mahalanobis distance, from a clean subset that is grown outwards.

    Gaps are handled by EM, which makes this BEM. It breaks down if over a third of a stratum is
    wrong, or if the stratum is of several distinct kinds of unit.

    Attributes:
        like: Start and scale as R's modi (BEM) or robustX (mvBACON) does.
        start: With `like`, what the first subset is nearest to.
        collect: With `like`, its units for each column. The default is 3 or 4, as in R.
    """

    kind: ClassVar[str] = "bacon"
    method: ClassVar[str] = "BACON"
    statistics: ClassVar[tuple[str, ...]] = ("squared_distance",)

    like: bacon.Like = None
    start: bacon.Start = "median"
    collect: int | None = Field(default=None, ge=2)

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if (self.start != "median" or self.collect) and not self.like:
            raise ValueError("start and collect go with like")

    def detect(self, stratum: Stratum) -> Detection:
        model, distances, cutoff = bacon.fit(
            stratum.x, stratum.w, self.alpha, self.like, self.start, self.collect
        )
        return Detection.by_distance(distances, cutoff, model, exact=not self.like)
