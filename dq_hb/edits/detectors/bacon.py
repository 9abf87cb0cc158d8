"""The BACON edit."""

from typing import Any, ClassVar

from pydantic import Field

from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.detectors.stratum import Stratum
from dq_hb.stats.multivariate import bacon


class Bacon(Detector):
    """Flag units that are far, by Mahalanobis distance, from a clean subset that is grown outwards.

    This is BACON (Billor, Hadi and Velleman, 2000). Gaps are handled by EM, which makes it BEM
    (Béguin and Hulliger, 2008). It breaks down if over a third of a stratum is wrong, or if the
    stratum is of several distinct kinds of unit.

    Attributes:
        like: Start and scale as R's modi (BEM) or robustX (mvBACON) does.
        start: With `like`, what the first subset is nearest to.
        collect: With `like`, how many units the first subset has for each column. The default is
            3 for modi and 4 for robustX, as in R.

    Examples:
        The first firm's wages are ordinary for the survey, but not for a firm of five people.

        >>> import pandas as pd
        >>> import dq_hb
        >>> staff = range(5, 45)
        >>> firms = pd.DataFrame({"staff": staff, "wages": [n * (47 + n % 7) for n in staff]})
        >>> firms.loc[0, "wages"] = 2000
        >>> dq_hb.Bacon(["staff", "wages"]).run(firms).flags.index.tolist()
        [0]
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
        """Measure each unit's distance from the clean subset of its stratum."""
        fit = bacon.fit(
            stratum.values, stratum.weights, self.alpha, self.like, self.start, self.collect
        )
        return Detection.by_distance(fit.distances, fit.cutoff, fit.model, exact=not self.like)
