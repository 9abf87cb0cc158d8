"""The epidemic edit."""

from typing import ClassVar, Literal

import numpy as np

from dq_hb.edits.detectors.detection import Detection
from dq_hb.edits.detectors.detector import Detector
from dq_hb.edits.detectors.stratum import Stratum
from dq_hb.engine.parameters import Seed
from dq_hb.errors import DataError
from dq_hb.stats import Floats
from dq_hb.stats.multivariate import epidemic
from dq_hb.stats.multivariate.bacon import robust_model
from dq_hb.stats.multivariate.gaussian import Gaussian, SingularError

MOST_UNITS = 100_000
# The cut-off is steady enough once about this many probes lie beyond it.
_PROBES_BEYOND_CUTOFF = 20
_LEAST_PROBES = 2000
_MOST_PROBES = 20_000


class Epidemic(Detector):
    """Flag units that an epidemic, spreading from the middle between neighbours, reaches last.

    Distances are those of a robust model. The cut-off is the lateness of probes: made-up clean
    units that are drawn from that model. Time grows with the square of a stratum's units, and a
    stratum of over 100,000 is refused.

    Attributes:
        transmission: How the chance of infection falls with distance.
        like: Scale each column by itself, and take the cut-off, as R's modi does.
        seed: The seed for drawing the probes.
    """

    kind: ClassVar[str] = "epidemic"
    method: ClassVar[str] = "the epidemic algorithm"
    statistics: ClassVar[tuple[str, ...]] = ("infection_time",)

    transmission: epidemic.Transmission = "root"
    like: Literal["modi"] | None = None
    seed: Seed = 0

    def detect(self, stratum: Stratum) -> Detection:
        """Measure how late the epidemic reaches each unit of a stratum."""
        if stratum.rows.size > MOST_UNITS:
            raise DataError(
                f"the epidemic algorithm takes up to {MOST_UNITS:,} units in a stratum, not "
                f"{stratum.rows.size:,}. Give by, or use Bacon or TRC."
            )
        return self._like_modi(stratum) if self.like else self._with_probes(stratum)

    def _with_probes(self, stratum: Stratum) -> Detection:
        units = stratum.rows.size
        model = robust_model(stratum.values, stratum.weights)
        probes = self._probes(model, stratum.values)
        points = model.sphered(np.vstack([stratum.values, probes]))
        # A unit's weight would hasten its infection, and so excuse a heavy one.
        weights = np.ones(len(points))
        course = epidemic.simulate(points, weights, self.transmission, probes=len(probes))
        cutoff = float(np.quantile(course.lateness[units:], 1 - self.alpha))
        columns = _time_column(course.times[:units])
        return Detection(course.lateness[:units], cutoff, model, result_columns=columns)

    def _probes(self, model: Gaussian, values: Floats) -> Floats:
        """Draws from the model, each with the gaps of some real unit."""
        rng = np.random.default_rng(self.seed)
        count = int(np.clip(_PROBES_BEYOND_CUTOFF / self.alpha, _LEAST_PROBES, _MOST_PROBES))
        probes = model.draw(count, rng)
        real_units = np.lexsort(values.T)[rng.integers(len(values), size=count)]
        probes[np.isnan(values[real_units])] = np.nan
        return probes

    def _like_modi(self, stratum: Stratum) -> Detection:
        values = stratum.values
        # modi counts the units that have no values too.
        blanks = np.full((stratum.blank_weights.size, values.shape[1]), np.nan)
        points = np.vstack([epidemic.standardised(values, stratum.weights), blanks])
        weights = np.append(stratum.weights, stratum.blank_weights)
        times = epidemic.simulate(points, weights, self.transmission, like_modi=True).times
        # modi flags a unit that is on its cut-off, and a detection only one that is above it.
        cutoff = epidemic.modi_cutoff(times, weights) - 1e-9
        times = times[: len(values)]
        try:
            model = robust_model(values, stratum.weights)
        except SingularError:  # the model is needed only to name the suspect fields
            model = Gaussian(np.nanmedian(values, axis=0), np.diag(np.nanvar(values, axis=0)))
        statistic = np.where(times == epidemic.NEVER, max(times.max(), cutoff) + 1, times)
        return Detection(statistic, cutoff, model, result_columns=_time_column(times))


def _time_column(times: Floats) -> dict[str, Floats]:
    return {"infection_time": np.where(times == epidemic.NEVER, np.nan, times)}
