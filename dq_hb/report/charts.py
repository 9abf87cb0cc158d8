"""What an edit's plots show. `svg` draws them for reports, and the explorer for a browser."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dq_hb.data.table import ALL
from dq_hb.engine.result import Result
from dq_hb.rules import Rules
from dq_hb.stats import Floats, Ints, Mask

# A symlog scale is linear near zero, and logarithmic on either side.
Scale = Literal["linear", "log", "symlog"]
_MOST_POINTS, _LARGEST = 3000, 200


@dataclass(frozen=True)
class Plot:
    """The units in some `rows` as points, and bounds as curves (a row each) over a grid of x."""

    rows: Ints
    x: Floats
    y: Floats
    flagged: Mask
    titles: tuple[str, str]
    scales: tuple[Scale, Scale]
    bounds: tuple[Floats, Floats] | None = None


@dataclass(frozen=True)
class Chart:
    plots: list[Plot]
    notes: list[str]


class Points:
    """The judged units of a result, or of some of its `rows`, thinned so that they can be drawn.

    Accepted units in `kept` are not thinned.
    """

    def __init__(
        self,
        result: Result,
        reference_name: str | None,
        rows: Ints | None = None,
        *,
        every_flag: bool = False,
        kept: Ints | None = None,
    ) -> None:
        self.result, self.name = result, reference_name or result.reference_name
        self._title = result.edit.subject if len(result.edit.subjects) == 1 else "suspect value"
        self._shown = ALL if rows is None else rows
        rows = np.arange(len(result.panel)) if rows is None else rows
        accepted = rows[result.judgement.reasons[rows] == 0]
        flags = rows[result.is_flagged(rows)]
        some = np.union1d(
            self._thin(accepted), accepted[np.isin(accepted, () if kept is None else kept)]
        )
        self.rows = np.concatenate([some, flags if every_flag else self._thin(flags)])
        self.thinned = self.rows.size < accepted.size + flags.size
        self.flagged, self.columns = result.is_flagged(self.rows), result.columns(self.rows)
        self.value, self.reference = self.columns["value"], self.columns["reference"]
        self.positive = np.isfinite(self.value + self.reference) & (
            np.minimum(self.value, self.reference) > 0
        )

    def _thin(self, rows: Ints) -> Ints:
        """The largest units, which a sample would mostly miss, and a sample of the rest."""
        if rows.size <= _MOST_POINTS:
            return rows
        values = self._sizes(rows)
        order = np.argpartition(-values, _LARGEST)
        rest = np.random.default_rng(0).choice(
            order[_LARGEST:], _MOST_POINTS - _LARGEST, replace=False
        )
        return rows.take(np.append(order[:_LARGEST], rest))

    def _sizes(self, rows: Ints) -> Floats:
        name = next(iter(self.result.edit.number_columns), None)
        return self.result.panel.table.numbers(name)[rows] if name else np.zeros(rows.size)

    def _plot(
        self,
        drawn: Mask,
        x: Floats,
        y: Floats,
        titles: tuple[str, str],
        scales: tuple[Scale, Scale],
        bounds: tuple[Floats, Floats] | None = None,
    ) -> Plot:
        return Plot(
            self.rows[drawn], x[drawn], y[drawn], self.flagged[drawn], titles, scales, bounds
        )

    def scatter(self, scale: Scale) -> Plot:
        drawn = self.positive if scale == "log" else np.isfinite(self.value + self.reference)
        titles = self.name, self._title
        return self._plot(drawn, self.reference, self.value, titles, (scale, scale))

    def boundary(self, *, symmetric: bool = False) -> Plot:
        """Ratios, or HB's symmetric ones, against magnitude, with the bounds."""
        judgement, bounds = self.result.judgement, None
        magnitude = self.columns.get("magnitude", np.maximum(self.value, self.reference))
        curves = judgement.symmetric_boundary if symmetric else judgement.boundary
        with np.errstate(all="ignore"):
            y = self.columns["symmetric_ratio"] if symmetric else self.value / self.reference
            if curves and self.positive.any():
                grid = np.geomspace(
                    magnitude[self.positive].min(), magnitude[self.positive].max(), 60
                )
                bounds = grid, curves(grid, self._shown)
        titles = "magnitude", "symmetric ratio" if symmetric else f"ratio to {self.name}"
        return self._plot(
            self.positive, magnitude, y, titles, ("log", "symlog" if symmetric else "log"), bounds
        )

    def ranks(self) -> Plot:
        """Values in rising order, with the limits if all units have the same."""
        drawn = np.isfinite(self.value)
        rank = 100 * np.argsort(np.argsort(self.value)) / self.value.size
        pairs = np.unique([self.columns["lower"][drawn], self.columns["upper"][drawn]], axis=1)
        limits = (np.array([0.0, 100]), pairs.repeat(2, axis=1)) if pairs.shape[1] == 1 else None
        titles = "units in rising order (%)", self._title
        return self._plot(drawn, rank, self.value, titles, ("linear", "symlog"), limits)


def chart(result: Result, reference_name: str | None = None) -> Chart | None:
    """Value against reference, and the boundary plot. None if there is nothing to draw."""
    if isinstance(result.edit, Rules) or result.edit.judges_blanks:  # accepted units lack figures
        return None
    with np.errstate(all="ignore"):
        points = Points(result, reference_name)
        compared = not np.isnan(points.reference).all()
        plots = [points.scatter("log"), points.boundary()] if compared else [points.ranks()]
    if not plots[0].rows.size:
        return None
    notes = {
        f"A sample of at most {_MOST_POINTS:,} accepted and as many flagged units.": points.thinned,
        "Flags on zero, negative or infinite values are not drawn.": plots[0].flagged.sum()
        < points.flagged.sum(),
        "Each of the largest strata has its own pair of curves.": plots[-1].bounds
        and len(plots[-1].bounds[1]) > 2,
    }
    return Chart(plots, [note for note, applies in notes.items() if applies])
