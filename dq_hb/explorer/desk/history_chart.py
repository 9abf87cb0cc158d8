"""Where a value and its history lie in a small chart, which `history.svg` draws."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from dq_hb.explorer.desk.unit_values import EarlierValue, UnitValue

_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 344, 9, 71
# Values that differ by more than this factor are drawn on a log scale.
_WIDEST_LINEAR = 20


class Dot(NamedTuple):
    x: float
    y: float
    of: EarlierValue


@dataclass(frozen=True)
class HistoryChart:
    """A chart's parts, in pixels.

    Attributes:
        lines: The runs of periods that have a value, as SVG's lists of points.
        ticks: The least and the greatest value, by their heights.
        passing: The top and the bottom of the range that would pass.
    """

    dots: list[Dot]
    lines: list[str]
    ticks: dict[float, float]
    passing: tuple[float, float] | None
    is_log: bool
    left: int = _LEFT
    right: int = _RIGHT


def history_chart(value: UnitValue, title: str) -> HistoryChart | None:
    """The chart of a value in the period with this title, if the unit has had one before."""
    if all(earlier.value is None for earlier in value.history):
        return None
    latest = [EarlierValue(title, _finite(value.reported), "flagged" if value.is_open else "now")]
    if value.current != value.reported:
        latest = [
            EarlierValue(title, _finite(value.current), "corrected"),
            EarlierValue(title, _finite(value.reported), "replaced"),
        ]
    known = [one.value for one in [*value.history, *latest] if one.value is not None]
    least, greatest = min(known), max(known)
    if value.passing:  # some of which must be in the chart
        least, greatest = min(least, value.passing[1]), max(greatest, value.passing[0])
    is_log = least > 0 and greatest > _WIDEST_LINEAR * least
    height = _scale(least, greatest, math.log if is_log else float)

    step = (_RIGHT - _LEFT) / len(value.history)
    placed = [(round(_LEFT + step * place, 1), one) for place, one in enumerate(value.history)]
    placed += [(_RIGHT, one) for one in latest]
    dots = [None if one.value is None else Dot(x, height(one.value), one) for x, one in placed]
    runs = groupby(dots[: len(value.history) + 1], key=bool)
    return HistoryChart(
        dots=[dot for dot in dots if dot],
        lines=[" ".join(f"{dot.x},{dot.y}" for dot in run if dot) for drawn, run in runs if drawn],
        ticks={height(least): least, height(greatest): greatest},
        passing=(height(value.passing[1]), height(value.passing[0])) if value.passing else None,
        is_log=is_log,
    )


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _scale(
    least: float, greatest: float, transform: Callable[[float], float]
) -> Callable[[float], float]:
    """The height of a value. One beyond the chart is at its edge."""
    low, span = transform(least), transform(greatest) - transform(least)

    def height(value: float) -> float:
        share = (transform(min(max(value, least), greatest)) - low) / span if span else 0.5
        return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)

    return height
