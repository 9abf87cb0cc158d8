"""Charts as small SVG images. A plotting library would take longer over them than the edits do."""

import base64
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dq_hb.report.charts import Chart, Plot, Scale
from dq_hb.report.templates import template
from dq_hb.stats import Floats

# The sizes of a plot in pixels.
_WIDTH = 420
_HEIGHT = 290
_CURVES_WIDTH = 640
_FEWEST_TICKS = 3
_MOST_TICKS = 9
_POWERS_OF_TEN = 10.0 ** np.arange(-30, 31)
# An axis ends here at the latest, so that its span is a finite number. Beyond lie only errors.
_FARTHEST = 1e100
_TRANSFORMS = {"log": np.log, "symlog": np.arcsinh, "linear": np.positive}
# SVG path commands that draw a mark at the pen's position.
_DOT = "h0"
_TRIANGLE = "m0-5l5 9h-10z"
# A log scale has no zero, so percentages below this lie on the floor of the plot.
_LEAST_PERCENTAGE = 0.01


class _Tick(NamedTuple):
    pixel: float
    label: str


@dataclass(frozen=True)
class _PixelAxis:
    """Maps the values from `low` to `high` onto `length` pixels."""

    scale: Scale
    low: float
    high: float
    length: int

    @classmethod
    def covering(cls, values: Floats, scale: Scale, length: int) -> Self:
        """An axis with some room around the values. A linear one is always of percentages."""
        if scale == "linear":
            return cls(scale, 0, 100, length)
        nearest = 1 / _FARTHEST if scale == "log" else -_FARTHEST
        low, high = np.clip([values.min(), values.max()], nearest, _FARTHEST).tolist()
        if scale == "log":
            margin = max((high / low) ** 0.04, 1.02)  # 4% of the axis, and some for a single value
            return cls(scale, low / margin, high * margin, length)
        return cls(scale, min(2 * low, 0), max(2 * high, 1), length)

    def pixels(self, values: Floats) -> Floats:
        transform = _TRANSFORMS[self.scale]
        low, high = transform([self.low, self.high])
        pixels: Floats = (transform(values) - low) / (high - low) * self.length
        return pixels

    def ticks(self) -> list[_Tick]:
        """Round values from the coarsest series that has enough of them on the axis."""
        for series in self._round_values():
            values = series[(series >= self.low) & (series <= self.high)]
            if values.size >= _FEWEST_TICKS:
                break
        stride = max(math.ceil(values.size / _MOST_TICKS), 1)
        values = values[::stride]
        pixels = self.pixels(values).round(1).tolist()
        return [_Tick(pixel, _label(value)) for pixel, value in zip(pixels, values, strict=True)]

    def _round_values(self) -> list[Floats]:
        """The series that ticks could be taken from, coarsest first."""
        if self.scale == "linear":
            return [np.linspace(0, self.high, 6)]
        step = 10 ** np.floor(np.log10((self.high - self.low) / _FEWEST_TICKS))
        evenly_spaced = np.arange(np.ceil(self.low / step), self.high / step + 1) * step
        if self.scale == "log":
            return [_POWERS_OF_TEN, np.outer(_POWERS_OF_TEN, [1, 2, 5]).ravel(), evenly_spaced]
        from_ten = _POWERS_OF_TEN[_POWERS_OF_TEN > 1]
        return [np.concatenate([-from_ten[::-1], [0], from_ten]), evenly_spaced]


def image(chart: Chart) -> str:
    """The chart as a data URL, which a page and Dagster's Markdown can both show offline."""
    with np.errstate(all="ignore"):
        plots = [_in_pixels(plot) for plot in chart.plots]
    drawing = template("chart.svg").render(plots=plots, notes=chart.notes, w=_WIDTH, h=_HEIGHT)
    return _data_url(drawing)


def images(charts: Mapping[str, Chart]) -> dict[str, str]:
    """Some named charts as data URLs."""
    return {name: image(chart) for name, chart in charts.items()}


def panels(chart: Chart) -> list[str]:
    """Each of a chart's plots as an image of its own, without notes, for a page to lay out."""
    return [image(Chart([plot], notes=[])) for plot in chart.plots]


def curves(x: Floats, lines: Mapping[str, Floats], titles: tuple[str, str]) -> str:
    """Named lines of percentages over percentages, as a data URL. The y axis is logarithmic."""
    heights = {name: np.maximum(y, _LEAST_PERCENTAGE) for name, y in lines.items()}
    lowest = [y.min() for y in heights.values()]
    across = _PixelAxis("linear", 0, float(x.max()), _CURVES_WIDTH)
    up = _PixelAxis.covering(np.array([100, *lowest]), "log", _HEIGHT)
    drawing = template("curves.svg").render(
        lines={name: _polyline(across.pixels(x), up.pixels(y)) for name, y in heights.items()},
        titles=titles,
        across=across.ticks(),
        up=up.ticks(),
        w=_CURVES_WIDTH,
        h=_HEIGHT,
    )
    return _data_url(drawing)


def _in_pixels(plot: Plot) -> dict[str, object]:
    """What the template needs to draw one plot."""
    across = _PixelAxis.covering(plot.x, plot.x_axis.scale, _WIDTH)
    up = _PixelAxis.covering(_heights_to_show(plot), plot.y_axis.scale, _HEIGHT)
    x = across.pixels(plot.x.clip(across.low, across.high))
    y = up.pixels(plot.y.clip(up.low, up.high))
    lines = []
    if plot.bounds:
        grid = across.pixels(plot.bounds.grid)
        lines = [_polyline(grid, up.pixels(curve)) for curve in plot.bounds.curves]
    return {
        "titles": plot.titles,
        "across": across.ticks(),
        "up": up.ticks(),
        "accepted": _marks(x[~plot.flagged], y[~plot.flagged], _DOT),
        "flagged": _marks(x[plot.flagged], y[plot.flagged], _TRIANGLE),
        "lines": lines,
    }


def _heights_to_show(plot: Plot) -> Floats:
    """The points' heights, and any level bounds. Curves on a log scale may run off the plot."""
    if not plot.bounds or plot.y_axis.scale == "log":
        return plot.y
    levels = plot.bounds.curves
    return np.append(plot.y, levels[np.isfinite(levels)])


def _marks(x: Floats, y: Floats, shape: str) -> str:
    """A path with one mark on each pixel that has a point. SVG measures y from the top."""
    # As complex numbers, pairs of coordinates are quick to tell apart.
    pixels = np.unique(x.round() + 1j * (_HEIGHT - y.round()))
    pixels = pixels[np.isfinite(pixels)]
    points = zip(pixels.real.astype(int).tolist(), pixels.imag.astype(int).tolist(), strict=True)
    return "".join([f"M{left} {top}{shape}" for left, top in points])


def _polyline(x: Floats, y: Floats) -> str:
    shown = np.isfinite(y)
    points = zip(x[shown].tolist(), (_HEIGHT - y[shown]).tolist(), strict=True)
    return " ".join(f"{left:.1f},{top:.1f}" for left, top in points)


def _label(value: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{letter}"
    return f"{value:g}"


def _data_url(drawing: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode()
