"""Plots as figures for plotly.js, which lets the reader zoom, hover, hide a series and save."""

import base64
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from dq_hb.report.charts import Plot, Scale
from dq_hb.stats import Floats, Ints

Figure = dict[str, Any]
# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes repeat them.
_BLUE, _VERMILION = "#0072B2", "#D55E00"
_MARKERS: list[dict[str, object]] = [
    {"color": "#56B4E9", "symbol": "circle", "size": 6},
    {"color": _VERMILION, "symbol": "triangle-up", "size": 9},
    {"color": "#009E73", "symbol": "square", "size": 8},
    {"color": "#000000", "symbol": "x", "size": 8},
]
# A symlog axis is linear within this distance of zero.
_LINEAR = 0.1
_SYMLOG_TICKS = np.array([0.1, 0.3, 1, 3, 10, 100, 1e3, 1e4, 1e6])


def _array(values: ArrayLike) -> dict[str, str]:
    """Numbers in binary, which is several times as quick to send as text."""
    array = np.ascontiguousarray(values, "<f8")
    shape = ",".join(map(str, array.shape))
    return {"dtype": "f8", "bdata": base64.b64encode(array.tobytes()).decode(), "shape": shape}


def _placed(values: Floats, scale: Scale) -> Floats:
    return np.arcsinh(values / _LINEAR) if scale == "symlog" else values


def _axis(title: str, scale: Scale = "linear") -> dict[str, Any]:
    # Plotly takes its texts for HTML.
    axis = {
        "title": {"text": escape(title)},
        "automargin": True,
        "exponentformat": "B",
        "zeroline": False,
    }
    if scale == "symlog":
        ticks = np.concatenate([-_SYMLOG_TICKS, [0], _SYMLOG_TICKS])
        return axis | {
            "tickvals": _placed(ticks, scale).tolist(),
            "ticktext": [f"{t:,.10g}" for t in ticks],
        }
    return axis | {"type": scale, "minorloglabels": "complete"}


def _figure(
    traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], **layout: Any
) -> Figure:
    legend = {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"}
    margin = {"l": 60, "r": 12, "t": 34, "b": 44}
    common = {"xaxis": x, "yaxis": y, "legend": legend, "margin": margin, "hovermode": "closest"}
    return {"data": traces, "layout": common | layout}


def scatter(plot: Plot, names: pl.Series, series: tuple[list[str], Ints] | None = None) -> Figure:
    """`series` are some labels and each point's place among them. The default is by verdict."""
    labels, codes = series or (["accepted", "flagged"], plot.flagged.astype(int))
    y = _placed(plot.y, plot.scales[1])
    names = names.gather(plot.rows).str.replace_many(["&", "<", ">"], ["&amp;", "&lt;", "&gt;"])
    hover = "%{text}<br>%{meta[0]}: %{x:,.6~r}<br>%{meta[1]}: %{customdata[1]:,.6~r}<extra></extra>"
    traces: list[dict[str, Any]] = []
    for code, label in enumerate(labels):
        own = codes == code
        points = {
            "x": _array(plot.x[own]),
            "y": _array(y[own]),
            "text": names.filter(own).to_list(),
        }
        traces.append(
            points
            | {
                "name": escape(label),
                "mode": "markers",
                "marker": _MARKERS[code],
                "hovertemplate": hover,
            }
            | {
                "customdata": _array(np.c_[plot.rows, plot.y][own]),
                "meta": [*map(escape, plot.titles)],
            }
        )
    axes = [_axis(*own) for own in zip(plot.titles, plot.scales, strict=True)]
    if plot.bounds and plot.rows.size:
        grid, curves = plot.bounds
        gap = np.full((len(curves), 1), np.nan)  # lifts the pen between curves
        line = {"color": "#333", "width": 1.5 if len(curves) <= 2 else 0.7}
        traces.append(
            {"name": "bounds", "mode": "lines", "line": line, "hoverinfo": "skip"}
            | {"x": _array(np.tile(np.append(grid, np.nan), len(curves)))}
            | {"y": _array(np.c_[_placed(curves, plot.scales[1]), gap].ravel())}
        )
        # The bounds of the smallest units lie far beyond any point.
        ends = (
            np.log10([y.min(), y.max()])
            if plot.scales[1] == "log"
            else np.array([y.min(), y.max()])
        )
        axes[1]["range"] = (ends + np.array([-1, 1]) * (0.12 * np.ptp(ends) or 0.1)).tolist()
    # A zoom is kept for as long as this stays the same.
    return _figure(traces, *axes, showlegend=True, uirevision=repr((plot.titles, len(names) > 0)))


def density(values: Floats, title: str, scale: Scale) -> Figure:
    """A Gaussian kernel density, with Silverman's bandwidth."""
    values = values[np.isfinite(values) & ((values > 0) | (scale != "log"))]
    values = np.log10(values) if scale == "log" else values
    traces = []
    if values.size > 1 and values.std() > 0:
        quartiles = np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34
        width = 0.9 * min(values.std(), quartiles or np.inf) * values.size**-0.2
        width = max(width, np.ptp(values) / 500)
        heights, edges = np.histogram(
            values, 1024, (values.min() - 3 * width, values.max() + 3 * width)
        )
        centres = (edges[1:] + edges[:-1]) / 2
        kernel = np.exp(-(((centres - centres[511]) / width) ** 2) / 2) / (
            width * np.sqrt(2 * np.pi)
        )
        heights = np.convolve(heights, kernel, "same") / values.size
        x = 10**centres if scale == "log" else centres
        traces = [
            {
                "x": _array(x),
                "y": _array(heights),
                "fill": "tozeroy",
                "line": {"color": _BLUE},
                "name": "density",
            }
        ]
    return _figure(traces, _axis(title, scale), _axis("density") | {"showticklabels": False})


def workload(widths: Floats, flags: Ints, c: float) -> Figure:
    hover = "c = %{x:.3~g} flags %{y:,}<extra></extra>"
    curve = {"x": _array(widths), "y": _array(flags), "line": {"color": _BLUE}, "name": "flags"}
    now = {"x": [c], "y": [int(flags[widths == c][0])], "mode": "markers", "name": "this edit"}
    traces: list[dict[str, Any]] = [
        curve | {"hovertemplate": hover},
        now | {"marker": _MARKERS[1] | {"size": 14}, "hovertemplate": hover},
    ]
    return _figure(traces, _axis("c", "log"), _axis("units flagged") | {"rangemode": "tozero"})


def history(values: Mapping[str, float | None], title: str, limits: tuple[float, float]) -> Figure:
    """A unit's values, the last being this period's, with the range that would pass."""
    periods, y = [*map(escape, values)], np.array([*values.values()], float)
    known = y[np.isfinite(y)]
    wide = known.size and known.min() > 0 and known.max() > 20 * known.min()
    traces: list[dict[str, Any]] = [
        {
            "x": periods,
            "y": _array(y),
            "mode": "lines+markers",
            "line": {"color": _BLUE},
            "name": "value",
        },
        {"x": periods[-1:] * 2, "y": _array(limits), "mode": "lines+markers", "name": "would pass"}
        | {
            "line": {"color": "#009E73", "width": 3},
            "marker": {"symbol": "line-ew", "size": 12, "line": {"color": "#009E73", "width": 3}},
        },
        {"x": periods[-1:], "y": _array(y[-1:]), "mode": "markers", "name": "reported"}
        | {"marker": _MARKERS[1] | {"size": 12}},
    ]
    across = _axis("") | {"type": "category", "nticks": 6, "tickangle": 0}
    return _figure(traces, across, _axis(title, "log" if wide else "linear"))
