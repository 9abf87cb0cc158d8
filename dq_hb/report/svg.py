"""Charts as small SVG images. A plotting library took longer over them than the edits take."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dq_hb.report.charts import Chart, Plot
from dq_hb.report.templates import template
from dq_hb.stats import Floats

WIDTH, HEIGHT = 420, 290


@dataclass(frozen=True)
class _Axis:
    """Maps values to pixels. `kind` is log, linear, or symlog, which is linear near zero."""

    kind: str
    low: float
    high: float
    length: int

    @classmethod
    def covering(cls, values: Floats, kind: str, length: int) -> "_Axis":
        low, high = float(values.min()), float(values.max())
        if kind == "log":
            margin = max((high / low) ** 0.04, 1.02)
            return cls(kind, low / margin, high * margin, length)
        if kind == "linear":
            return cls(kind, 0, 100, length)
        return cls(kind, min(2 * low, 0), max(2 * high, 1), length)

    def pixels(self, values: Floats) -> Floats:
        scale = {"log": np.log, "symlog": np.arcsinh, "linear": np.positive}[self.kind]
        low, high = scale([self.low, self.high])
        result: Floats = (scale(values) - low) / (high - low) * self.length
        return result

    def ticks(self) -> list[tuple[float, str]]:
        """Round values and their places: the coarsest series that gives a few."""
        decades = 10.0 ** np.arange(-30, 31)
        step = 10 ** np.floor(np.log10((self.high - self.low) / 3))
        even = np.arange(np.ceil(self.low / step), self.high / step + 1) * step
        options = {
            "log": [decades, np.outer(decades, [1, 2, 5]).ravel(), even],
            "symlog": [np.concatenate([-decades[:30:-1], [0], decades[31:]]), even],
            "linear": [np.linspace(0, self.high, 6)],
        }[self.kind]
        within = [own[(own >= self.low) & (own <= self.high)] for own in options]
        values = next((own for own in within if own.size >= 3), within[-1])
        values = values[:: -(-values.size // 9) or 1]
        return list(zip(self.pixels(values).round(1).tolist(), map(_label, values), strict=True))


def _label(value: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{letter}"
    return f"{value:g}"


def _layout(plot: Plot) -> dict[str, object]:
    across = _Axis.covering(plot.x, plot.scales[0], WIDTH)
    up = _Axis.covering(plot.y, plot.scales[1], HEIGHT)
    # As complex numbers, points on the same pixel are easily drawn once.
    points = across.pixels(plot.x).round() + 1j * (HEIGHT - up.pixels(plot.y).round())

    def marks(chosen: np.ndarray, shape: str) -> str:
        return "".join(f"M{z.real:.0f} {z.imag:.0f}{shape}" for z in np.unique(chosen).tolist())

    grid, bounds = plot.bounds or (np.empty(0), np.empty((0, 0)))
    lines = [_points(across.pixels(grid), HEIGHT - up.pixels(bound)) for bound in bounds]
    return {
        "titles": plot.titles,
        "across": across.ticks(),
        "up": up.ticks(),
        "accepted": marks(points[~plot.flagged], "h0"),
        "flagged": marks(points[plot.flagged], "m0-5l5 9h-10z"),
        "lines": lines,
    }


def image(chart: Chart) -> str:
    """The chart as a data URL, which a page and Dagster's Markdown can both show offline."""
    with np.errstate(all="ignore"):
        plots = [_layout(plot) for plot in chart.plots]
    return _url(template("chart.svg").render(plots=plots, notes=chart.notes, w=WIDTH, h=HEIGHT))


def curves(x: Floats, lines: Mapping[str, Floats], titles: tuple[str, str]) -> str:
    """Named lines of percentages over percentages. The upright scale is logarithmic."""
    least = 0.01  # lower ones, and zero, lie on the floor
    heights = {name: np.maximum(y, least) for name, y in lines.items()}
    across = _Axis("linear", 0, float(x.max()), 2 * WIDTH - 200)
    up = _Axis.covering(np.array([100, *(y.min() for y in heights.values())]), "log", HEIGHT)
    drawn = {name: _points(across.pixels(x), HEIGHT - up.pixels(y)) for name, y in heights.items()}
    ticks = {"across": across.ticks(), "up": up.ticks()}
    return _url(
        template("curves.svg").render(
            lines=drawn, titles=titles, **ticks, w=across.length, h=HEIGHT
        )
    )


def _points(x: Floats, y: Floats) -> str:
    shown = np.isfinite(y)
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x[shown], y[shown], strict=True))


def _url(drawing: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode()
