"""What each page shows."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from htmltools import Tag, TagList, tags
from shiny import Inputs, reactive, render, req, ui
from shiny.render.renderer import Jsonifiable, Renderer

from dq_hb.data.table import unit_name
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import Ratio
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.engine.edit import Edit
from dq_hb.engine.result import Result
from dq_hb.errors import DqHbError, counted
from dq_hb.explorer import figures, tables
from dq_hb.explorer.figures import Figure
from dq_hb.explorer.state import State
from dq_hb.report import text
from dq_hb.report.charts import Points
from dq_hb.survey.archive.entries import corrected

_MOST_STRATA = 200


class Plotted(Renderer[Figure]):
    """Sends a figure to the element of its function's name, for explorer.js to draw."""

    async def transform(self, value: Figure) -> Jsonifiable:
        return value


def named(name: str, function: Callable[[], Any]) -> Callable[[], Any]:
    """Shiny ties a function to the page by its name."""

    def output() -> Any:
        return function()

    output.__name__ = name
    return output


def serve(input: Inputs, state: State) -> None:
    for place, problem in state.problems.items():
        render.text(named(f"{place}_problem", problem.get))
    _heading(state)
    _units(input, state)
    _plots(state)
    _statistics(state)
    _comparison(input, state)
    _downloads(state)


def _heading(state: State) -> None:
    @render.ui
    def heading() -> TagList:
        analysis = state.analysis()
        dataset, counts = analysis.dataset, analysis.flag_summary()
        judged = counts["All units"] - counts["Excluded"]
        flagged = judged - counts["Accepted"]
        where = [dataset.name, dataset.title, analysis.stratum]
        notes = [*analysis.result.summary.notes, *dataset.notes]
        share, places = flagged / max(judged, 1), ", ".join(dict.fromkeys(filter(None, where)))
        return TagList(
            tags.h1(f"{analysis.edit.column} against {analysis.reference_name}"),
            tags.p(
                tags.b(f"{flagged:,} of {counted(judged, 'unit')} flagged ({share:.1%})"),
                f", {counts['Excluded']:,} excluded. {places}.",
            ),
            tags.div(
                *(tags.div(f"Not on offer, because {why}") for why in dataset.unread[:3]),
                class_="problem",
            ),
            tags.details(tags.summary(counted(len(notes), "note")), *map(tags.p, notes))
            if notes
            else None,
        )


def _units(input: Inputs, state: State) -> None:
    order, page = reactive.Value(tables.Order()), reactive.Value(0)

    @reactive.calc
    def found() -> pl.DataFrame:
        state.decided()
        table = state.analysis().table(full=input.rows() == "all")
        wanted = input.search().strip().lower()
        return (
            table.filter(pl.col("unit").str.to_lowercase().str.contains(wanted, literal=True))
            if wanted
            else table
        )

    def place() -> int:
        return min(page(), max(len(found()) - 1, 0) // tables.PAGE)

    @reactive.effect
    @reactive.event(input.sort)
    def _sort() -> None:
        again = order().column == input.sort()
        order.set(tables.Order(input.sort(), not order().descending if again else False))
        page.set(0)

    @reactive.effect
    @reactive.event(input.turn)
    def _turn() -> None:
        page.set(max(place() + int(input.turn()), 0))

    @render.ui
    def units() -> Tag:
        return tables.units(found(), order(), place())

    @render.text
    def paging() -> str:
        first, total = place() * tables.PAGE, len(found())
        return (
            f"{first + 1:,} to {min(first + tables.PAGE, total):,} of {total:,}"
            if total
            else "No units"
        )

    @render.download_button(filename="units.csv")
    def save_units() -> Iterator[bytes]:
        yield text.csv(found().drop("row"), byte_order_mark=True)


def _plots(state: State) -> None:
    def draw(name: str, choose: Callable[[Points], Any]) -> None:
        Plotted(
            named(
                name,
                lambda: figures.scatter(
                    choose(state.analysis().points), state.analysis().dataset.titles
                ),
            )
        )

    def density(scale: Any) -> Figure:
        analysis = state.analysis()
        values = analysis.result.panel.values(analysis.edit.column)[analysis.rows]
        return figures.density(values, analysis.edit.column, scale)

    draw("scatter_linear", lambda points: points.scatter("linear"))
    draw("scatter_log", lambda points: points.scatter("log"))
    draw("boundary_ratio", lambda points: points.boundary())
    draw("boundary_symmetric", lambda points: points.boundary(symmetric=True))
    Plotted(named("density_linear", lambda: density("linear")))
    Plotted(named("density_log", lambda: density("log")))

    def left_out() -> str:
        points = state.analysis().points
        hidden = int((points.flagged & ~points.positive).sum())
        notes = ["Accepted units are thinned, and flagged ones never are."] * points.thinned
        notes += [
            f"A log scale cannot show {counted(hidden, 'flag')} with a zero or infinite value."
        ] * bool(hidden)
        return " ".join(["Click a point to open its unit.", *notes])

    render.text(named("scatter_note", left_out))

    @render.text
    def boundary_note() -> str:
        analysis = state.analysis()
        several = len(analysis.strata) > 1 and not analysis.stratum
        return left_out() + " Each of the largest strata has its own pair of curves." * several

    @Plotted
    def workload() -> Figure:
        analysis = state.analysis()
        return figures.workload(*analysis.workload(), float(np.ravel(analysis.edit.c)[0]))


def _statistics(state: State) -> None:
    @render.ui
    def flag_summary() -> Tag:
        return tables.pairs(state.analysis().flag_summary())

    @render.ui
    def statistics() -> Tag:
        return tables.pairs(state.analysis().statistics())

    @render.ui
    def bounds() -> TagList:
        fitted = pl.from_pandas(state.analysis().result.bounds).rename(
            lambda name: name.replace("_", " ")
        )
        more = (
            f"The first {_MOST_STRATA} of {len(fitted):,} strata."
            if len(fitted) > _MOST_STRATA
            else None
        )
        words = pl.when(pl.col(pl.Boolean)).then(pl.lit("yes")).otherwise(pl.lit("no")).name.keep()
        return TagList(tables.plain(fitted.head(_MOST_STRATA).with_columns(words)), more)

    @render.ui
    def decisions() -> Tag:
        return (
            tables.plain(trail())
            if len(trail())
            else tags.p("None yet. Open a unit to decide on it.")
        )

    @reactive.calc
    def trail() -> pl.DataFrame:
        state.decided()
        names = ("at", "who", "unit", "column", "action", "old", "new", "note", "state")
        dataset = state.analysis().dataset
        entries, states = dataset.trail(), dataset.states()
        rows = [
            entry._asdict()
            | {
                "unit": unit_name(entry.unit),
                "at": f"{entry.at[:19]}Z",
                "state": states.get(entry.id),
            }
            for entry in entries
        ]
        return pl.DataFrame(rows, dict.fromkeys(names, pl.String))

    @render.download_button(filename="decisions.csv")
    def save_decisions() -> Iterator[bytes]:
        yield text.csv(trail(), byte_order_mark=True)


def _comparison(input: Inputs, state: State) -> None:
    def edit() -> Edit:
        hb, kind = state.analysis().edit, input.other()
        if kind == "rolling":
            return RollingRange(hb.column, tolerance=(input.tolerance() or 0) / 100)
        if kind == "range":
            return Range(hb.column, min=input.least(), max=input.most())
        limits = {"min": input.least_ratio(), "max": input.most_ratio()}
        if any(limit is not None for limit in limits.values()):
            return Ratio(hb.column, against=hb.against, lag=hb.lag, **limits)
        return Ratio(hb.column, against=hb.against, lag=hb.lag, by=hb.by, c=hb.c)

    @reactive.calc
    def other() -> Result | str:
        try:
            return state.analysis().run(edit())
        except DqHbError as error:
            return str(error)

    @render.text
    def other_problem() -> str:
        return found if isinstance(found := other(), str) else ""

    def result() -> Result:
        found = other()
        req(isinstance(found, Result))
        assert isinstance(found, Result)
        return found

    @render.ui
    def cross_table() -> TagList:
        analysis, found = state.analysis(), result()
        counts = np.bincount(analysis.crossed(found)[analysis.rows], minlength=4)
        table = {
            "The other edit": ["not flagged", "flagged"],
            "HB: not flagged": counts[::2],
            "HB: flagged": counts[1::2],
        }
        return TagList(
            tables.plain(pl.DataFrame(table)),
            tags.p(f"The other edit: {found.edit.describe()}."),
            tags.p("The plot has only the units for which HB has a ratio.", class_="quiet"),
        )

    @Plotted
    def comparison() -> Figure:
        analysis, found = state.analysis(), result()
        points = Points(
            analysis.result,
            analysis.reference_name,
            analysis.rows,
            kept=found.flagged_rows,
            every_flag=True,
        )
        plot = points.scatter("log")
        series = ["neither", "HB only", "other only", "both"], analysis.crossed(found)[plot.rows]
        return figures.scatter(plot, analysis.dataset.titles, series)

    @reactive.effect
    def _offer_what_can_run() -> None:
        dataset = state.analysis().dataset
        with reactive.isolate():
            if input.other() == "rolling" and not (dataset.earlier and dataset.key):
                ui.update_radio_buttons("other", selected="ratio")


def _downloads(state: State) -> None:
    @render.download_button(filename="suite.yaml")
    def save_suite() -> Iterator[bytes]:
        analysis = state.analysis()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "suite.yaml")
            analysis.dataset.suite(analysis.check, state.taken_up()).save(path)
            yield path.read_bytes()

    @render.download_button(filename="corrected.csv")
    def save_corrected() -> Iterator[bytes]:
        dataset = state.analysis().dataset
        yield text.csv(corrected(dataset.table, dataset.decisions), byte_order_mark=True)
