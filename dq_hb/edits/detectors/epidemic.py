"""The epidemic edit."""

from typing import ClassVar, Literal

import numpy as np

from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.detectors.run import Stratum
from dq_hb.engine.parameters import Seed
from dq_hb.errors import DataError
from dq_hb.stats.multivariate import epidemic
from dq_hb.stats.multivariate.bacon import robust_model
from dq_hb.stats.multivariate.gaussian import Gaussian, SingularError

MOST_UNITS = 100_000


class Epidemic(Detector):
    """Flag units that an epidemic, spreading from the middle between neighbours, reaches last.

    Distances are those of a robust model, and the cut-off is the lateness of probes that are drawn
    from it. Time grows with the square of a stratum's units.

    Attributes:
        transmission: How the chance of infection falls with distance.
        like: Scale each column by itself, and take the cut-off, as R's modi does.
        seed: For the probes.
    """

    kind: ClassVar[str] = "epidemic"
    method: ClassVar[str] = "the epidemic algorithm"
    statistics: ClassVar[tuple[str, ...]] = ("infection_time",)

    transmission: epidemic.Shape = "root"
    like: Literal["modi"] | None = None
    seed: Seed = 0

    def detect(self, stratum: Stratum) -> Detection:
        x, w = stratum.x, stratum.w
        if len(x) > MOST_UNITS:
            raise DataError(
                f"the epidemic algorithm takes up to {MOST_UNITS:,} units in a stratum, not "
                f"{len(x):,}. Give by, or use Bacon or TRC."
            )
        if self.like:
            return self._like_modi(stratum)
        model, rng = robust_model(x, w), np.random.default_rng(self.seed)
        count = int(np.clip(20 / self.alpha, 2000, 20_000))
        probes, alike = model.draw(count, rng), np.lexsort(x.T)[rng.integers(len(x), size=count)]
        probes[np.isnan(x[alike])] = np.nan
        z = model.sphered(np.vstack([x, probes]))
        # A unit's own weight would hasten its infection, and so excuse a heavy one.
        course = epidemic.spread(z, np.ones(len(z)), self.transmission, probes=count)
        cutoff = float(np.quantile(course.lateness[-count:], 1 - self.alpha))
        times = np.where(course.times[:-count], course.times[:-count], np.nan)
        return Detection(course.lateness[:-count], cutoff, model, own={"infection_time": times})

    def _like_modi(self, stratum: Stratum) -> Detection:
        x, w = stratum.x, stratum.w
        # modi counts the units that have no values too.
        z = np.vstack(
            [epidemic.standardised(x, w), np.full((stratum.empty.size, x.shape[1]), np.nan)]
        )
        weights = np.append(w, stratum.empty)
        times = epidemic.spread(z, weights, self.transmission, like_modi=True).times
        cutoff, times = epidemic.late(times, weights) - 1e-9, times[: len(x)]
        try:
            model = robust_model(x, w)
        except SingularError:  # it is needed only to name the suspect fields
            model = Gaussian(np.nanmedian(x, axis=0), np.diag(np.nanvar(x, axis=0)))
        statistic, own = (
            np.where(times, times, max(times.max(), cutoff) + 1),
            np.where(times, times, np.nan),
        )
        return Detection(statistic, cutoff, model, own={"infection_time": own})
