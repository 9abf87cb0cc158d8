"""What an edit's plots show. `svg` draws them."""

from dataclasses import dataclass

import numpy as np

from dq_hb.edits.result import Result
from dq_hb.stats import Floats, Mask

_MOST_POINTS = 3000


@dataclass(frozen=True)
class Plot:
    """Units as points, and bounds as curves (a row each) over a grid of x.

    Both axes are logarithmic if `log`. Otherwise x is linear, and y is so only near zero.
    """

    x: Floats
    y: Floats
    flagged: Mask
    titles: tuple[str, str]
    bounds: tuple[Floats, Floats] | None = None
    log: bool = True


@dataclass(frozen=True)
class Chart:
    plots: list[Plot]
    notes: list[str]


def chart(result: Result, reference_name: str | None = None) -> Chart | None:
    """Value against reference, and the boundary plot. None if there is nothing to draw."""
    accepted, rng = np.flatnonzero(result.judgement.reasons == 0), np.random.default_rng(0)
    parts = [
        rng.choice(rows, _MOST_POINTS, replace=False) if rows.size > _MOST_POINTS else rows
        for rows in (accepted, result.flagged_rows)
    ]
    columns = result.columns(np.concatenate(parts))
    flagged = np.arange(parts[0].size + parts[1].size) >= parts[0].size
    boundary, subject, notes = result.judgement.boundary, result.edit.subject, []
    if flagged.size < accepted.size + result.flagged_rows.size:
        notes.append(f"A sample of at most {_MOST_POINTS:,} accepted and as many flagged units.")

    drawn = np.isfinite(columns["value"])
    compared = boundary or not np.isnan(columns["reference"]).all()
    if compared:
        drawn &= (columns["value"] > 0) & (columns["reference"] > 0)
        drawn &= np.isfinite(columns["reference"])
    if not drawn.any():
        return None
    if (flagged & ~drawn).any():
        notes.append("Flags on zero, negative or infinite values are not drawn.")
    columns, flagged = {name: own[drawn] for name, own in columns.items()}, flagged[drawn]
    value, reference = columns["value"], columns["reference"]
    if not compared:
        rank = 100 * np.argsort(np.argsort(value)) / value.size
        pairs = np.unique([columns["lower"], columns["upper"]], axis=1)
        limits = (np.array([0.0, 100]), pairs.repeat(2, axis=1)) if pairs.shape[1] == 1 else None
        plot = Plot(rank, value, flagged, ("units in rising order (%)", subject), limits, log=False)
        return Chart([plot], notes)

    name = reference_name or result.reference_name
    magnitude = columns.get("magnitude", np.maximum(value, reference))
    grid = np.geomspace(magnitude.min(), magnitude.max(), 60)
    with np.errstate(all="ignore"):
        curves = boundary(grid) if boundary else np.empty((0, grid.size))
    if len(curves) > 2:
        notes.append("Each of the largest strata has its own pair of curves.")
    plots = [
        Plot(reference, value, flagged, (name, subject)),
        Plot(
            magnitude, value / reference, flagged, ("magnitude", f"ratio to {name}"), (grid, curves)
        ),
    ]
    return Chart(plots, notes)
