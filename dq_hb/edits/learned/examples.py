"""Right and wrong examples, from which a classifier learns what an error looks like."""

from typing import NamedTuple

import numpy as np

from dq_hb.edits.learned.period import Period
from dq_hb.edits.learned.settings import LearnedSettings
from dq_hb.stats import Floats, Mask
from dq_hb.stats.mistakes import MISTAKES
from dq_hb.stats.suspicion import ERROR_RATE


class Examples(NamedTuple):
    """A period's units twice: with their final values, and then with wrong ones.

    Attributes:
        real_errors: How many of the wrong values were reported. The rest are planted.
    """

    units: Period
    is_wrong: Mask
    real_errors: int


def examples_from(period: Period, settings: LearnedSettings, rng: np.random.Generator) -> Examples:
    """Pair each unit with itself as it was reported, if that was wrong, or else with a mistake."""
    values = period.values.copy()
    no_prior = np.full(period.size, np.nan)
    first_lag = 1 + len(settings.on)
    # Other columns are wrong at times too, and that must not be blamed on this one.
    for term in range(1, first_lag):
        spoilt = rng.random(period.size) < ERROR_RATE
        values[spoilt, term] = _with_mistakes(values[spoilt, term], no_prior[spoilt], rng)

    reported = period.reported
    corrected = np.isfinite(reported) & (reported != period.value) & (reported != 0)
    real_errors = int(corrected.sum())
    prior = values[:, first_lag] if settings.lag else no_prior
    wrong = np.where(corrected, reported, _with_mistakes(period.value, prior, rng))
    # A real error counts as much as if real ones alone made up the assumed rate.
    boost = min(1 / ERROR_RATE, period.size / max(real_errors, 1))
    wrong_weights = np.where(corrected, period.weights * boost, period.weights)
    units = Period(
        values=np.vstack([values, np.c_[wrong, values[:, 1:]]]),
        strata=np.vstack([period.strata, period.strata]),
        weights=np.concatenate([period.weights, wrong_weights]),
        reported=np.concatenate([reported, reported]),
    )
    return Examples(units, np.repeat([False, True], period.size), real_errors)


def _with_mistakes(values: Floats, prior: Floats, rng: np.random.Generator) -> Floats:
    """Each value with one of the mistakes that would change it, or as it is if none would."""
    mistaken = np.array([make(values, prior, rng) for make in MISTAKES.values()])
    possible = np.isfinite(mistaken) & (mistaken != values) & (mistaken != 0)
    chosen = np.where(possible, rng.random(mistaken.shape), 0).argmax(axis=0)
    return np.where(possible.any(axis=0), mistaken[chosen, np.arange(values.size)], values)
