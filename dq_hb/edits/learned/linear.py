"""The robust linear model that comes first. What it leaves is far easier to learn than a value."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dq_hb.edits.detectors.scale import Scale
from dq_hb.edits.learned.period import Period
from dq_hb.stats import Floats, Ints
from dq_hb.stats.forecast import MOST_MOVEMENT
from dq_hb.stats.groups import median
from dq_hb.stats.multivariate.gaussian import Gaussian, Sample
from dq_hb.stats.multivariate.trc import broad_model

# Fewer values than this say too little about a term, or about how the survey has moved.
_LEAST_VALUES = 10
# Terms are clipped at so many standard deviations, so that a wild one does not lead far astray.
_MOST_DEVIATIONS = 4


class Forecast(NamedTuple):
    """What the linear model makes of some units, on the log scale.

    Attributes:
        inputs: What an estimator sees: the standardised terms, their gaps and the stratum.
        expected: The value that the terms lead one to expect.
        standard_error: How uncertain that is.
        residuals: How far the value is from it, in standard errors.
    """

    inputs: Floats
    expected: Floats
    standard_error: Floats
    residuals: Floats


@dataclass(frozen=True)
class LinearModel:
    """A normal model of the logarithms of the judged column and of the terms with enough values."""

    scale: Scale
    columns: Ints
    gaussian: Gaussian

    @classmethod
    def fit(cls, periods: list[Period], scale: Scale) -> Self:
        scaled = scale.forward(np.vstack([period.values for period in periods]))
        weights = np.concatenate([period.weights for period in periods])
        columns = np.flatnonzero((~np.isnan(scaled)).sum(axis=0) >= _LEAST_VALUES)
        return cls(scale, columns, broad_model(scaled[:, columns], weights))

    def forecast(self, period: Period) -> Forecast:
        """Forecast each unit's value from its terms, allowing for how the survey has moved."""
        model = self.gaussian
        scaled = self.scale.forward(period.values)
        actual = scaled[:, 0]
        without_value = scaled[:, self.columns]
        without_value[:, 0] = np.nan
        terms = Sample(without_value)
        filled = model.filled(terms)
        standard_error = np.sqrt(model.uncertainty(terms.patterns)[terms.codes, 0, 0])

        standardised = (filled - model.centre) / np.sqrt(np.diag(model.scatter))
        clipped = np.clip(standardised, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        inputs = np.c_[clipped[:, 1:], ~terms.observed[:, 1:], period.strata]

        expected = filled[:, 0]
        if period.size >= _LEAST_VALUES:
            movement = median(actual - expected)
            if abs(movement) < MOST_MOVEMENT:
                expected += movement
        return Forecast(inputs, expected, standard_error, (actual - expected) / standard_error)

    def evidence(self, period: Period) -> Floats:
        """The inputs, with how far the value is from the forecast and from each term alone."""
        forecast = self.forecast(period)
        scaled = self.scale.forward(period.values)[:, self.columns]
        log_ratios = scaled[:, :1] - scaled[:, 1:]
        log_ratios -= np.array([median(to_term) for to_term in log_ratios.T])
        scatter = self.gaussian.scatter
        ratio_spreads = np.sqrt(scatter[0, 0] + np.diag(scatter)[1:] - 2 * scatter[0, 1:])
        departures = np.arcsinh(
            np.nan_to_num(np.c_[forecast.residuals, log_ratios / ratio_spreads])
        )
        sizes = np.abs(departures)
        return np.column_stack([forecast.inputs, departures, sizes, sizes.min(axis=1)])
