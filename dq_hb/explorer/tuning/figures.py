"""Plots as figures for plotly.js, which lets the reader zoom, hover, hide a series and save."""

import base64
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from dq_hb.report.charts import Bounds, Plot, Scale
from dq_hb.stats import Floats, Ints, Mask

Figure = dict[str, Any]
_Trace = dict[str, Any]
_AxisLayout = dict[str, Any]

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes repeat them.
_BLUE = "#0072B2"
_GREEN = "#009E73"
_FLAG_MARKER = {"color": "#D55E00", "symbol": "triangle-up", "size": 9}
_SERIES_MARKERS = [
    {"color": "#56B4E9", "symbol": "circle", "size": 6},
    _FLAG_MARKER,
    {"color": _GREEN, "symbol": "square", "size": 8},
    {"color": "#000000", "symbol": "x", "size": 8},
]
_POINT_HOVER = (
    "%{text}<br>%{meta[0]}: %{x:,.6~r}<br>%{meta[1]}: %{customdata[1]:,.6~r}<extra></extra>"
)
# A symlog axis is linear within this distance of zero.
_SYMLOG_LINEAR = 0.1
_SYMLOG_TICKS = np.array([0.1, 0.3, 1, 3, 10, 100, 1e3, 1e4, 1e6])
_DENSITY_BINS = 1024
# A kernel must span a couple of bins, so it is no narrower than the range divided by this.
_MOST_BANDWIDTHS = 500
# A history is drawn on a log scale if its values differ by more than this factor.
_WIDEST_LINEAR_HISTORY = 20


def scatter(plot: Plot, unit_names: pl.Series, series: Mapping[str, Mask] | None = None) -> Figure:
    """A plot's points and bounds. `series` gives the points of each label: by default, verdicts."""
    if series is None:
        series = {"accepted": ~plot.flagged, "flagged": plot.flagged}
    y_scale = plot.y_axis.scale
    y = _placed(plot.y, y_scale)
    # Plotly takes its texts for HTML.
    names = unit_names.gather(plot.rows)
    names = names.str.replace_many(["&", "<", ">"], ["&amp;", "&lt;", "&gt;"])
    rows_and_values = np.column_stack([plot.rows, plot.y])  # for a click, and for hovering
    traces: list[_Trace] = [
        {
            "x": _array(plot.x[members]),
            "y": _array(y[members]),
            "text": names.filter(members).to_list(),
            "name": escape(label),
            "mode": "markers",
            "marker": marker,
            "hovertemplate": _POINT_HOVER,
            "customdata": _array(rows_and_values[members]),
            "meta": [escape(title) for title in plot.titles],
        }
        for (label, members), marker in zip(series.items(), _SERIES_MARKERS, strict=False)
    ]
    y_axis = _axis(*plot.y_axis)
    if plot.bounds and plot.rows.size:
        traces.append(_bounds_trace(plot.bounds, y_scale))
        # Go by the points alone, as the bounds of the smallest units lie far beyond them.
        y_axis["range"] = _range_around(y, y_scale)
    # Plotly keeps a zoom for as long as this stays the same.
    revision = repr((plot.titles, len(names) > 0))
    return _figure(traces, _axis(*plot.x_axis), y_axis, showlegend=True, uirevision=revision)


def _bounds_trace(bounds: Bounds, y_scale: Scale) -> _Trace:
    """All of the curves as one line, with a NaN after each to lift the pen."""
    count = len(bounds.curves)
    x = np.tile(np.append(bounds.grid, np.nan), count)
    y = np.column_stack([_placed(bounds.curves, y_scale), np.full(count, np.nan)]).ravel()
    return {
        "name": "bounds",
        "mode": "lines",
        "line": {"color": "#333", "width": 0.7 if bounds.of_several_strata else 1.5},
        "hoverinfo": "skip",
        "x": _array(x),
        "y": _array(y),
    }


def _range_around(values: Floats, scale: Scale) -> list[float]:
    """An axis range with a margin. Plotly takes that of a log axis as powers of ten."""
    ends = np.array([values.min(), values.max()])
    low, high = (np.log10(ends) if scale == "log" else ends).tolist()
    margin = 0.12 * (high - low) if high > low else 0.1
    return [low - margin, high + margin]


def density(values: Floats, title: str, scale: Scale) -> Figure:
    """A kernel density of the values or, on a log scale, of their logarithms."""
    values = values[np.isfinite(values)]
    if scale == "log":
        values = np.log10(values[values > 0])
    traces: list[_Trace] = []
    if values.size > 1 and values.std() > 0:
        x, heights = _kernel_density(values)
        traces.append(
            {
                "x": _array(10**x if scale == "log" else x),
                "y": _array(heights),
                "fill": "tozeroy",
                "line": {"color": _BLUE},
                "name": "density",
            }
        )
    return _figure(traces, _axis(title, scale), _axis("density") | {"showticklabels": False})


def _kernel_density(values: Floats) -> tuple[Floats, Floats]:
    """A grid and the Gaussian kernel density on it. Binning first makes it quick at any size."""
    bandwidth = max(_silvermans_bandwidth(values), np.ptp(values) / _MOST_BANDWIDTHS)
    span = (values.min() - 3 * bandwidth, values.max() + 3 * bandwidth)
    counts, edges = np.histogram(values, _DENSITY_BINS, span)
    centres = (edges[1:] + edges[:-1]) / 2
    distances = (centres - centres[_DENSITY_BINS // 2 - 1]) / bandwidth
    kernel = np.exp(-(distances**2) / 2) / (bandwidth * np.sqrt(2 * np.pi))
    return centres, np.convolve(counts, kernel, "same") / values.size


def _silvermans_bandwidth(values: Floats) -> float:
    spread = values.std()
    interquartile_range = np.ptp(np.quantile(values, [0.25, 0.75]))
    if interquartile_range > 0:
        spread = min(spread, interquartile_range / 1.34)
    return float(0.9 * spread * values.size**-0.2)


def workload(widths: Floats, flags: Ints, callbacks: Ints, c: float) -> Figure:
    """The edit's flags and the suite's callbacks against the width, with a mark at `c`."""
    hover = "c = %{x:.3~g}: %{y:,} units<extra></extra>"
    curve = {
        "x": _array(widths),
        "y": _array(flags),
        "line": {"color": _BLUE},
        "name": "this edit",
        "hovertemplate": hover,
    }
    whole_suite = curve | {
        "y": _array(callbacks),
        "line": {"color": _GREEN, "dash": "dash"},
        "name": "the whole suite",
    }
    present = {
        "x": [c],
        "y": [int(callbacks[widths == c][0])],
        "mode": "markers",
        "name": "now",
        "marker": _FLAG_MARKER | {"size": 14},
        "hovertemplate": hover,
    }
    y_axis = _axis("units flagged") | {"rangemode": "tozero"}
    return _figure([curve, whole_suite, present], _axis("c", "log"), y_axis)


def history(values: Mapping[str, float | None], title: str, limits: tuple[float, float]) -> Figure:
    """A unit's values, the last being this period's, with the range that would pass."""
    periods = [escape(period).replace(" ", "<br>", 1) for period in values]
    current = periods[-1]
    y = np.array(list(values.values()), float)
    series = {
        "x": periods,
        "y": _array(y),
        "mode": "lines+markers",
        "line": {"color": _BLUE},
        "name": "value",
    }
    green_line = {"color": _GREEN, "width": 3}
    passing = {
        "x": [current, current],
        "y": _array(limits),
        "mode": "lines+markers",
        "name": "would pass",
        "line": green_line,
        "marker": {"symbol": "line-ew", "size": 12, "line": green_line},
    }
    reported = {
        "x": [current],
        "y": _array(y[-1:]),
        "mode": "markers",
        "name": "reported",
        "marker": _FLAG_MARKER | {"size": 12},
    }
    x_axis = _axis("") | {"type": "category", "nticks": 6, "tickangle": 0}
    return _figure([series, passing, reported], x_axis, _axis(title, _history_scale(y)))


def _history_scale(values: Floats) -> Scale:
    known = values[np.isfinite(values)]
    if known.size and known.min() > 0 and known.max() > _WIDEST_LINEAR_HISTORY * known.min():
        return "log"
    return "linear"


def _array(values: ArrayLike) -> dict[str, str]:
    """Numbers in binary, which is several times as quick to send as text."""
    array = np.ascontiguousarray(values, "<f8")
    shape = ",".join(map(str, array.shape))
    return {"dtype": "f8", "bdata": base64.b64encode(array.tobytes()).decode(), "shape": shape}


def _placed(values: Floats, scale: Scale) -> Floats:
    """Where to draw values. Plotly has no symlog axis, so that is a linear one in disguise."""
    return np.arcsinh(values / _SYMLOG_LINEAR) if scale == "symlog" else values


def _axis(title: str, scale: Scale = "linear") -> _AxisLayout:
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
            "ticktext": [f"{tick:,.10g}" for tick in ticks],
        }
    return axis | {"type": scale, "minorloglabels": "complete"}


def _figure(
    traces: list[_Trace], x_axis: _AxisLayout, y_axis: _AxisLayout, **more_layout: object
) -> Figure:
    layout = {
        "xaxis": x_axis,
        "yaxis": y_axis,
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "margin": {"l": 60, "r": 12, "t": 34, "b": 44},
        "hovermode": "closest",
    }
    return {"data": traces, "layout": layout | more_layout}
