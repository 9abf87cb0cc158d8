"""What an edit's plots show. `svg` draws them for reports, and the explorer for a browser."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from dq_hb.data.table import ALL, Rows
from dq_hb.engine.judgement import Columns
from dq_hb.engine.reasons import is_accepted
from dq_hb.engine.result import Result
from dq_hb.rules import Rules
from dq_hb.stats import Floats, Ints, Mask

# A symlog scale is linear near zero, and logarithmic on either side.
Scale = Literal["linear", "log", "symlog"]
# More points than this add only to the size of a page.
_MOST_POINTS = 3000
# So many of the largest units are always drawn, as a random sample would mostly miss them.
_LARGEST_KEPT = 200
_POINTS_ON_A_CURVE = 60
# A point this near a bound, as a share of it, is on it and may have either verdict.
_ON_BOUND = 1e-9
# Units that are more than so many times as far out as their bound are drawn there.
_FARTHEST = 100


class Axis(NamedTuple):
    title: str
    scale: Scale


class Bounds(NamedTuple):
    """Curves that part flagged units from accepted ones: a row of heights each, over a grid."""

    grid: Floats
    curves: Floats

    @property
    def of_several_strata(self) -> bool:
        """Whether there is more than one pair of a lower and an upper curve."""
        return len(self.curves) > 2


@dataclass(frozen=True)
class Plot:
    """The units in some `rows` of a table as points, with any bounds."""

    rows: Ints
    x: Floats
    y: Floats
    flagged: Mask
    x_axis: Axis
    y_axis: Axis
    bounds: Bounds | None = None
    is_clipped: bool = False

    @property
    def titles(self) -> tuple[str, str]:
        return self.x_axis.title, self.y_axis.title


@dataclass(frozen=True)
class Chart:
    """Plots side by side, with notes on what they leave out."""

    plots: list[Plot]
    notes: list[str]


@dataclass(frozen=True)
class Points:
    """A result's judged units, thinned to as many as can be drawn. `Points.of` chooses them.

    Attributes:
        scope: The rows that they were chosen from.
        rows: The rows that are drawn.
        thinned: Whether any judged unit in the scope was left out.
        columns: The result's figures for `rows`.
    """

    result: Result
    reference_name: str
    scope: Rows
    rows: Ints
    thinned: bool
    columns: Columns

    @classmethod
    def of(
        cls,
        result: Result,
        reference_name: str | None,
        scope: Ints | None = None,
        *,
        every_flag: bool = False,
        kept: Ints | None = None,
    ) -> Self:
        """Choose the units to draw.

        Args:
            result: The edit's verdicts.
            reference_name: What to call the reference, if not what the result calls it.
            scope: The rows to choose from. The default is all of them.
            every_flag: Never thin the flagged units.
            kept: Rows that are not to be thinned, though they are accepted.
        """
        candidates = np.arange(len(result.panel)) if scope is None else scope
        accepted = candidates[is_accepted(result.judgement.reasons[candidates])]
        flagged = candidates[result.is_flagged(candidates)]
        drawn_accepted = np.sort(_thinned(result, accepted))
        if kept is not None:
            drawn_accepted = np.union1d(drawn_accepted, accepted[np.isin(accepted, kept)])
        drawn_flagged = flagged if every_flag else _thinned(result, flagged)
        rows = np.concatenate([drawn_accepted, drawn_flagged])
        return cls(
            result,
            reference_name or result.reference_name,
            scope=ALL if scope is None else scope,
            rows=rows,
            thinned=rows.size < accepted.size + flagged.size,
            columns=result.columns(rows),
        )

    @property
    def value(self) -> Floats:
        return self.columns["value"]

    @property
    def reference(self) -> Floats:
        return self.columns["reference"]

    @cached_property
    def flagged(self) -> Mask:
        return self.result.is_flagged(self.rows)

    @cached_property
    def finite(self) -> Mask:
        """The points that a linear scale can show."""
        return np.isfinite(self.value + self.reference)

    @cached_property
    def positive(self) -> Mask:
        """The points that a log scale can show."""
        return self.finite & (np.minimum(self.value, self.reference) > 0)

    def scatter(self, scale: Scale) -> Plot:
        """Values against their references."""
        drawn = self.positive if scale == "log" else self.finite
        x_axis = Axis(self.reference_name, scale)
        y_axis = Axis(self._value_title, scale)
        return self._plot(drawn, self.reference, self.value, x_axis, y_axis)

    def boundary(self, *, symmetric: bool = False) -> Plot:
        """Ratios, or HB's symmetric ones, against magnitude, with the bounds."""
        judgement = self.result.judgement
        magnitude = self._magnitude
        with np.errstate(all="ignore"):
            if symmetric:
                ratio = self.columns["symmetric_ratio"]
                y_axis = Axis("symmetric ratio", "symlog")
                curves_over = judgement.symmetric_boundary
            else:
                ratio = self.value / self.reference
                y_axis = Axis(f"ratio to {self.reference_name}", "log")
                curves_over = judgement.boundary
            bounds = None
            if curves_over and self.positive.any():
                drawn = magnitude[self.positive]
                grid = np.geomspace(drawn.min(), drawn.max(), _POINTS_ON_A_CURVE)
                bounds = Bounds(grid, curves_over(grid, self.scope))
        return self._plot(self.positive, magnitude, ratio, Axis("magnitude", "log"), y_axis, bounds)

    def ranks(self) -> Plot:
        """Values in rising order, with the limits if all units have the same and go by them."""
        drawn = np.isfinite(self.value)
        percentile = 100 * np.argsort(np.argsort(self.value)) / self.value.size
        limits = np.unique([self.columns["lower"][drawn], self.columns["upper"][drawn]], axis=1)
        bounds = None
        lower, upper = limits
        if lower.size == 1 and _parts(self.value[drawn], lower, upper, self.flagged[drawn]):
            bounds = Bounds(np.array([0.0, 100]), limits.repeat(2, axis=1))
        x_axis = Axis("units in rising order (%)", "linear")
        y_axis = Axis(self._value_title, "symlog")
        return self._plot(drawn, percentile, self.value, x_axis, y_axis, bounds)

    def verdicts(self) -> Plot | None:
        """A plot whose bounds have every accepted unit inside them and every flagged one outside.

        The boundary plot is that only if one pair of curves holds for all units. Otherwise each
        unit is measured by its own limits or, failing those, by its score.
        """
        if self._has_one_boundary():
            return self.boundary()
        position = Axis("position in its own accepted range", "symlog")
        by_limits = self._against_levels(self._positions(), position, [-1, 1])
        score = Axis("score (flagged above 1)", "symlog")
        return by_limits or self._against_levels(self.columns["score"], score, [-np.inf, 1])

    @property
    def _magnitude(self) -> Floats:
        return self.columns.get("magnitude", np.maximum(self.value, self.reference))

    def _has_one_boundary(self) -> bool:
        curves_over = self.result.judgement.boundary
        drawn = self.positive
        if not curves_over or not drawn.any():
            return False
        curves = curves_over(self._magnitude[drawn], self.scope)
        ratio = self.value[drawn] / self.reference[drawn]
        return len(curves) == 2 and _parts(ratio, curves[0], curves[1], self.flagged[drawn])

    def _positions(self) -> Floats:
        """Each value on a scale that has its own limits at -1 and 1, and NaN if it has none."""
        value, lower, upper, expected = (
            self.columns[name] for name in ("value", "lower", "upper", "expected")
        )
        centre = np.where((lower < expected) & (expected < upper), expected, (lower + upper) / 2)
        limit = np.where(value < centre, lower, upper)
        # By ratios where that can be, so that a thousandth is as far out as a thousandfold.
        by_ratio = np.log(value / centre) / np.abs(np.log(limit / centre))
        by_difference = (value - centre) / np.abs(limit - centre)
        position = np.where(
            np.minimum(np.minimum(value, centre), limit) > 0, by_ratio, by_difference
        )
        # A range of one value, or an open one with no centre, only tells inside from outside.
        side = np.select(
            [value < lower, value > upper, value >= lower], [-np.inf, np.inf, 0], np.nan
        )
        return np.where(np.isfinite(position), position, side)

    def _against_levels(self, y: Floats, y_axis: Axis, levels: list[float]) -> Plot | None:
        """Units by their size, unless a lower and an upper level fail to part them by verdict."""
        size = np.fmax(np.abs(self.value), np.abs(self.reference))
        drawn = np.isfinite(size) & (size > 0)
        lower, upper = np.array(levels, float)[:, None]
        if not drawn.any() or not _parts(y[drawn], lower, upper, self.flagged[drawn]):
            return None
        grid = np.array([size[drawn].min(), size[drawn].max()])
        bounds = Bounds(grid, np.array([lower, upper]).repeat(2, axis=1))
        clipped = np.clip(y, -_FARTHEST, _FARTHEST)
        plot = self._plot(drawn, size, clipped, Axis("magnitude", "log"), y_axis, bounds)
        return replace(plot, is_clipped=bool((clipped != y)[drawn].any()))

    @property
    def _value_title(self) -> str:
        edit = self.result.edit
        return edit.subject if len(edit.subjects) == 1 else "suspect value"

    def _plot(
        self,
        drawn: Mask,
        x: Floats,
        y: Floats,
        x_axis: Axis,
        y_axis: Axis,
        bounds: Bounds | None = None,
    ) -> Plot:
        return Plot(
            self.rows[drawn], x[drawn], y[drawn], self.flagged[drawn], x_axis, y_axis, bounds
        )


def _parts(y: Floats, lower: Floats, upper: Floats, flagged: Mask) -> bool:
    """Whether the flagged points are just those outside their bounds."""
    slack = _ON_BOUND * np.abs(np.nan_to_num(y))
    may_pass = (y + slack >= lower) & (y - slack <= upper)
    may_fail = (y - slack < lower) | (y + slack > upper)
    return bool(np.where(flagged, may_fail, may_pass).all())


def _thinned(result: Result, rows: Ints) -> Ints:
    """The rows if they are few enough, or else the largest units and a sample of the rest."""
    if rows.size <= _MOST_POINTS:
        return rows
    columns = result.edit.number_columns
    sizes = result.panel.table.numbers(columns[0])[rows] if columns else np.zeros(rows.size)
    largest, rest = np.split(np.argpartition(-sizes, _LARGEST_KEPT), [_LARGEST_KEPT])
    sample = np.random.default_rng(0).choice(rest, _MOST_POINTS - _LARGEST_KEPT, replace=False)
    return rows.take(np.append(largest, sample))


def chart(result: Result, reference_name: str | None = None) -> Chart | None:
    """The plots that suit an edit's result, or None if there is nothing to draw."""
    # These edits have no figures for the units that they accept.
    if isinstance(result.edit, Rules) or result.edit.judges_blanks:
        return None
    with np.errstate(all="ignore"):
        points = Points.of(result, reference_name)
        has_reference = not np.isnan(points.reference).all()
        values = points.scatter("log") if has_reference else points.ranks()
        verdicts = None if values.bounds else points.verdicts()
    plots = [plot for plot in (values, verdicts) if plot and plot.rows.size]
    return Chart(plots, _notes(points, plots)) if plots else None


def _notes(points: Points, plots: list[Plot]) -> list[str]:
    """What the plots leave out."""
    notes = []
    if points.thinned:
        notes.append(f"A sample of at most {_MOST_POINTS:,} accepted and as many flagged units.")
    if any(plot.flagged.sum() < points.flagged.sum() for plot in plots):
        notes.append(
            "A plot leaves out the zero, negative or infinite values that it cannot place."
        )
    if any(plot.is_clipped for plot in plots):
        notes.append(f"Units over {_FARTHEST} times as far out as their bound are drawn there.")
    return notes
