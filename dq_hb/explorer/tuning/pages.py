"""What the heading shows, and the pages of units, plots, statistics and decisions."""

from collections.abc import Iterator

import polars as pl
from htmltools import Tag, TagList, tags
from shiny import Inputs, reactive, render

from dq_hb.data.table import unit_name
from dq_hb.errors import counted
from dq_hb.explorer.tuning import figures, tables
from dq_hb.explorer.tuning.figures import Figure
from dq_hb.explorer.tuning.outputs import Plotted, named
from dq_hb.explorer.tuning.state import State
from dq_hb.report import text
from dq_hb.report.charts import Plot, Points, Scale
from dq_hb.survey.archive.entries import corrected

_MOST_STRATA_SHOWN = 200
_MOST_UNREAD_SHOWN = 3
_TRAIL_COLUMNS = ("at", "who", "unit", "column", "action", "old", "new", "note", "state")


def serve(input: Inputs, state: State) -> None:
    """Fill in these pages for one browser tab."""
    for place, problem in state.problems.items():
        render.text(named(f"{place}_problem", problem.get))
    _serve_heading(state)
    _serve_units(input, state)
    _serve_plots(state)
    _serve_statistics(state)
    _serve_decisions(state)


def _serve_heading(state: State) -> None:
    @render.ui
    def heading() -> TagList:
        analysis = state.analysis()
        dataset = analysis.dataset
        counts = analysis.flag_counts()
        share = counts.flagged / max(counts.judged, 1)
        places = dict.fromkeys([dataset.name, dataset.title, analysis.stratum])
        where = ", ".join(place for place in places if place)
        unread = [
            tags.div(f"Not on offer, because {why}") for why in dataset.unread[:_MOST_UNREAD_SHOWN]
        ]
        notes = [*analysis.result.summary.notes, *dataset.notes]
        return TagList(
            tags.h1(f"{analysis.edit.column} against {analysis.reference_name}"),
            tags.p(
                tags.b(
                    f"{counts.flagged:,} of {counted(counts.judged, 'unit')} flagged ({share:.1%})"
                ),
                f", {counts.excluded:,} excluded. {where}.",
            ),
            tags.div(*unread, class_="problem"),
            tables.folded(counted(len(notes), "note"), notes),
        )


def _serve_units(input: Inputs, state: State) -> None:
    order = reactive.Value(tables.Order())
    chosen_page = reactive.Value(0)

    @reactive.calc
    def listed() -> pl.DataFrame:
        state.follow_decisions()
        table = state.analysis().table(full=input.rows() == "all")
        wanted = input.search().strip().lower()
        if not wanted:
            return table
        return table.filter(pl.col("unit").str.to_lowercase().str.contains(wanted, literal=True))

    def page() -> int:
        """The chosen page, or the last one if the list has become shorter than that."""
        last_page = max(len(listed()) - 1, 0) // tables.PAGE_ROWS
        return min(chosen_page(), last_page)

    @reactive.effect
    @reactive.event(input.sort)
    def _sort() -> None:
        order.set(order().after_click_on(input.sort()))
        chosen_page.set(0)

    @reactive.effect
    @reactive.event(input.turn)
    def _turn() -> None:
        chosen_page.set(max(page() + int(input.turn()), 0))

    @render.ui
    def units() -> Tag:
        return tables.units(listed(), order(), page())

    @render.text
    def paging() -> str:
        total = len(listed())
        if not total:
            return "No units"
        start = page() * tables.PAGE_ROWS
        return f"{start + 1:,} to {min(start + tables.PAGE_ROWS, total):,} of {total:,}"

    @render.download_button(filename="units.csv")
    def save_units() -> Iterator[bytes]:
        yield text.csv(listed().drop("row"), byte_order_mark=True)


def _serve_plots(state: State) -> None:
    def points() -> Points:
        return state.analysis().points

    def scatter(plot: Plot) -> Figure:
        return figures.scatter(plot, state.analysis().dataset.titles)

    def density(scale: Scale) -> Figure:
        analysis = state.analysis()
        values = analysis.result.panel.values(analysis.edit.column)[analysis.rows]
        return figures.density(values, analysis.edit.column, scale)

    Plotted(named("scatter_linear", lambda: scatter(points().scatter("linear"))))
    Plotted(named("scatter_log", lambda: scatter(points().scatter("log"))))
    Plotted(named("boundary_ratio", lambda: scatter(points().boundary())))
    Plotted(named("boundary_symmetric", lambda: scatter(points().boundary(symmetric=True))))
    Plotted(named("density_linear", lambda: density("linear")))
    Plotted(named("density_log", lambda: density("log")))

    @render.text
    def scatter_note() -> str:
        return _plot_note(points())

    @render.text
    def boundary_note() -> str:
        analysis = state.analysis()
        note = _plot_note(analysis.points)
        if len(analysis.strata) > 1 and not analysis.stratum:
            note += " Each of the largest strata has its own pair of curves."
        return note

    @Plotted
    def workload() -> Figure:
        analysis = state.analysis()
        widths, flags = analysis.workload()
        return figures.workload(widths, flags, analysis.c)


def _plot_note(points: Points) -> str:
    """How to use the plots, and what they leave out."""
    sentences = ["Click a point to open its unit."]
    if points.thinned:
        sentences.append("Accepted units are thinned, and flagged ones never are.")
    hidden = int((points.flagged & ~points.positive).sum())
    if hidden:
        sentences.append(
            f"A log scale cannot show {counted(hidden, 'flag')} with a zero or infinite value."
        )
    return " ".join(sentences)


def _serve_statistics(state: State) -> None:
    @render.ui
    def flag_summary() -> Tag:
        return tables.labelled(state.analysis().flag_counts().labelled())

    @render.ui
    def statistics() -> Tag:
        return tables.labelled(state.analysis().statistics())

    @render.ui
    def bounds() -> TagList:
        strata = pl.from_pandas(state.analysis().result.bounds)
        yes_or_no = pl.when(pl.col(pl.Boolean)).then(pl.lit("yes")).otherwise(pl.lit("no"))
        shown = strata.head(_MOST_STRATA_SHOWN).with_columns(yes_or_no.name.keep())
        content = TagList(tables.plain(shown.rename(lambda name: name.replace("_", " "))))
        if len(shown) < len(strata):
            content.append(f"The first {len(shown)} of {len(strata):,} strata.")
        return content


def _serve_decisions(state: State) -> None:
    @reactive.calc
    def trail() -> pl.DataFrame:
        state.follow_decisions()
        dataset = state.analysis().dataset
        states = dataset.states()
        rows = []
        for entry in dataset.trail():
            row = entry._asdict()
            row["unit"] = unit_name(entry.unit)
            row["at"] = entry.at[: len("YYYY-MM-DDThh:mm:ss")] + "Z"
            row["state"] = states.get(entry.id)
            rows.append(row)
        return pl.DataFrame(rows, dict.fromkeys(_TRAIL_COLUMNS, pl.String))

    @render.ui
    def decisions() -> Tag:
        if trail().is_empty():
            return tags.p("None yet. Open a unit to decide on it.")
        return tables.plain(trail())

    @render.download_button(filename="decisions.csv")
    def save_decisions() -> Iterator[bytes]:
        yield text.csv(trail(), byte_order_mark=True)

    @render.download_button(filename="corrected.csv")
    def save_corrected() -> Iterator[bytes]:
        dataset = state.analysis().dataset
        yield text.csv(corrected(dataset.table, dataset.decisions), byte_order_mark=True)
