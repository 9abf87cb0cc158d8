"""What a result shows of HB's fit: the table of bounds, the boundary curves and the notes."""

import numpy as np
import pandas as pd

from dq_hb.data.table import Rows
from dq_hb.edits.hb.fitting import FittedStrata
from dq_hb.engine.fenced import FAR_CLUSTER
from dq_hb.errors import listing
from dq_hb.stats import Floats, hb

# A chart with the curves of more strata than this could not be read.
_MOST_CURVES = 12
_TIES = (
    "Many ties (over a quarter share a ratio), so the bounds use wider quantiles and a "
    f"spread of at least {hb.TIE_FLOOR:.0%}"
)


def bounds(fitted: FittedStrata) -> pd.DataFrame:
    """The fit and the accepted effects, with a row per stratum."""
    fit = fitted.fit
    lower, upper = fit.bounds(*fitted.c)
    return fitted.strata.table(
        units=fitted.units,
        median_ratio=fit.median_ratio,
        lower_quantile=fit.lower_quantile,
        median_effect=fit.median_effect,
        upper_quantile=fit.upper_quantile,
        lower_effect=lower,
        upper_effect=upper,
        pooled=fitted.pooled,
        tied=fit.tied,
        shifted=fitted.shifted,
        far_cluster=fitted.far_cluster,
    )


def boundary(
    fitted: FittedStrata, magnitude: Floats, rows: Rows, *, symmetric: bool = False
) -> Floats:
    """The curves of the rows' largest strata. Those judged by the whole survey share one pair."""
    has_rows = np.bincount(fitted.codes[rows], minlength=fitted.units.size) > 0
    shown = has_rows & (fitted.units > 0)
    fitted_alone = np.flatnonzero(shown & ~fitted.pooled & ~fitted.shifted)
    largest = fitted_alone[np.argsort(-fitted.units[fitted_alone], kind="stable")][:_MOST_CURVES]
    first_pooled = np.flatnonzero(shown & fitted.pooled)[:1]
    strata = np.append(largest, first_pooled)[:, None]

    fit = fitted.fit.take(strata)
    curves = fit.ratios_at(magnitude, *fitted.c.take(strata, axis=1))
    if symmetric:
        return np.vstack([hb.symmetric_ratio(curve, fit.median_ratio) for curve in curves])
    return np.vstack(curves)


def notes(fitted: FittedStrata) -> list[str]:
    """A sentence for each way in which some strata were not fitted as usual."""
    edit = fitted.edit
    strata = fitted.strata
    has_units = fitted.units > 0
    sentences = strata.pooling_note(fitted.pooled & has_units, edit.min_units)
    shift = f"The median ratio is off by a factor of over {edit.shift_limit:g}"
    events = {
        _TIES: fitted.fit.tied & has_units,
        shift: fitted.shifted & has_units,
        FAR_CLUSTER: fitted.far_cluster & has_units,
    }
    for event, affected in events.items():
        if affected.any():
            sentences.append(f"{event}: {strata.naming(affected)}.")
    if edit.per_stratum:
        absent = sorted(edit.per_stratum.keys() - strata.names)
        if absent:
            sentences.append(f"per_stratum names strata that are absent: {listing(absent)}.")
    return sentences
