"""An edit's plots, as Vega-Lite specifications."""

import base64
from typing import Any

import numpy as np
import vl_convert

from dq_hb.edits.result import Result
from dq_hb.stats import Floats, Mask

Spec = dict[str, Any]

_WIDTH, _HEIGHT = 400, 280
_MOST_POINTS = 3000
# Okabe and Ito's colours, which colour-blind readers can tell apart. Shape repeats the message.
_STATUSES = ["accepted", "flagged"]
_MARKS = {"color": ["#56B4E9", "#D55E00"], "shape": ["circle", "triangle-up"], "size": [22, 70]}


def chart(result: Result, reference_name: str | None = None) -> Spec | None:
    """Value against reference, and the boundary plot. None if there is nothing to draw."""
    accepted = np.flatnonzero(result.judgement.reasons == 0)
    rng = np.random.default_rng(0)
    parts = [
        rng.choice(rows, _MOST_POINTS, replace=False) if rows.size > _MOST_POINTS else rows
        for rows in (accepted, result.flagged_rows)
    ]
    columns = result.columns(np.concatenate(parts))
    flagged = np.arange(parts[0].size + parts[1].size) >= parts[0].size
    value, reference, subject = columns["value"], columns["reference"], result.edit.subject
    boundary, notes = result.judgement.boundary, []
    if flagged.size < accepted.size + result.flagged_rows.size:
        notes.append(f"A sample of at most {_MOST_POINTS:,} accepted and as many flagged units.")

    drawn = np.isfinite(value)
    if boundary:
        drawn &= (value > 0) & (reference > 0) & np.isfinite(reference)
    if not drawn.any():
        return None
    if (flagged & ~drawn).any():
        notes.append("Flags on zero, negative or infinite values are not drawn.")
    value, reference, flagged = value[drawn], reference[drawn], flagged[drawn]
    if boundary:
        name = reference_name or result.edit.reference_name
        size = (
            columns["magnitude"][drawn] if "magnitude" in columns else np.maximum(value, reference)
        )
        grid = np.geomspace(size.min(), size.max(), 40)
        with np.errstate(all="ignore"):
            curves = boundary(grid)
        if len(curves) > 2:
            notes.append("Each of the largest strata has its own pair of curves.")
        panels = [
            _panel(reference, value, flagged, (name, subject)),
            _panel(
                size, value / reference, flagged, ("magnitude", f"ratio to {name}"), (grid, curves)
            ),
        ]
    else:
        rank = 100 * np.argsort(np.argsort(value)) / value.size
        limits = np.outer([columns["lower"][drawn][0], columns["upper"][drawn][0]], [1, 1])
        titles, lines = ("units in rising order (%)", subject), (np.array([0.0, 100]), limits)
        panels = [_panel(rank, value, flagged, titles, lines, log=False)]
    caption = {
        "text": " ".join(notes),
        "orient": "bottom",
        "anchor": "start",
        "fontWeight": "normal",
    }
    return {"hconcat": panels, "title": caption | {"fontSize": 11}, "background": "white"}


def image(spec: Spec) -> str:
    """The chart as a data URL, which a page and Dagster's Markdown can both show offline."""
    png = vl_convert.vegalite_to_png(spec, scale=1.25, allowed_base_urls=[])
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _panel(
    x: Floats,
    y: Floats,
    flagged: Mask,
    titles: tuple[str, str],
    lines: tuple[Floats, Floats] | None = None,
    *,
    log: bool = True,
) -> Spec:
    # Points that would cover one another are drawn once.
    across, up = (np.log(x), np.log(y)) if log else (x, np.arcsinh(y))
    cells = (_pixels(across, _WIDTH) * _HEIGHT + _pixels(up, _HEIGHT)) * 2 + flagged
    kept = np.sort(np.unique(cells, return_index=True)[1])
    statuses = np.where(flagged[kept], "flagged", "accepted")
    points = zip(x[kept].tolist(), y[kept].tolist(), statuses.tolist(), strict=True)
    encoding = {
        "x": {"field": "x", "title": titles[0]} | _axis(x, "log" if log else "linear"),
        "y": {"field": "y", "title": titles[1]} | _axis(y, "log" if log else "symlog"),
    }
    marks = {
        channel: {"field": "status", "title": None, "scale": {"domain": _STATUSES, "range": own}}
        for channel, own in _MARKS.items()
    }
    layers = [
        {
            "data": {"values": [{"x": a, "y": b, "status": status} for a, b, status in points]},
            "mark": {"type": "point", "filled": True, "opacity": 0.85},
            "encoding": encoding | marks,
        }
    ]
    if lines:
        grid, curves = lines
        values = [
            {"x": a, "y": b, "curve": number}
            for number, curve in enumerate(curves.tolist())
            for a, b in zip(grid.tolist(), curve, strict=True)
            if np.isfinite(b) and (b > 0 or not log)
        ]
        opacity = 1 if len(curves) <= 2 else 0.45
        line = {"type": "line", "clip": True, "color": "#333", "strokeWidth": 1, "opacity": opacity}
        layers += [
            {
                "data": {"values": values},
                "mark": line,
                "encoding": encoding | {"detail": {"field": "curve"}},
            }
        ]
    return {"width": _WIDTH, "height": _HEIGHT, "layer": layers}


def _pixels(scaled: Floats, length: int) -> Floats:
    result: Floats = np.round((scaled - scaled.min()) / (np.ptp(scaled) or 1) * length / 3)
    return result


def _axis(values: Floats, kind: str) -> Spec:
    low, high = values.min(), values.max()
    if kind == "log":
        low, high = low / 1.3, high * 1.3
    else:
        low, high = min(low, 0), max(high, 0)
    axis: Spec = {"gridColor": "#eee", "tickCount": 6}
    axis["labelExpr"] = "format(datum.value, abs(datum.value) >= 1000 ? '~s' : '~g')"
    reach = max(-low, high)
    if kind != "linear" and reach > 100 * (low if kind == "log" else 1):
        powers = 10.0 ** np.arange(np.ceil(np.log10(low)) if kind == "log" else 1, np.log10(reach))
        ticks = np.concatenate([-powers, [0], powers])
        axis["values"] = ticks[(ticks >= low) & (ticks <= high)].tolist()
    scale = {"type": kind, "domain": [float(low), float(high)], "nice": False}
    return {"type": "quantitative", "scale": scale, "axis": axis}
