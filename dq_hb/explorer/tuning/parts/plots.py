"""The pages of scatter plots and of boundaries."""

from htmltools import Tag, TagList, tags
from shiny import Inputs, Outputs, Session, module, render, ui

from dq_hb.errors import counted
from dq_hb.explorer.tuning import figures
from dq_hb.explorer.tuning.analysis import Analysis
from dq_hb.explorer.tuning.figures import Figure
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.widgets import Plotted, halves, plot_ui
from dq_hb.report.charts import Points, Scale


@module.ui
def scatter_layout() -> TagList:
    return TagList(
        halves(plot_ui("linear", "Original scale", 340), plot_ui("log", "Log scale", 340)),
        _note_ui(),
        halves(
            plot_ui("density_linear", "Density", 190),
            plot_ui("density_log", "Density on a log scale", 190),
        ),
    )


@module.server
def scatter_server(input: Inputs, output: Outputs, session: Session, state: State) -> None:
    @Plotted
    def linear() -> Figure:
        return _scatter(state.analysis(), "linear")

    @Plotted
    def log() -> Figure:
        return _scatter(state.analysis(), "log")

    @Plotted
    def density_linear() -> Figure:
        return _density(state.analysis(), "linear")

    @Plotted
    def density_log() -> Figure:
        return _density(state.analysis(), "log")

    @render.text
    def note() -> str:
        return _note(state.analysis().points)


@module.ui
def boundaries_layout() -> TagList:
    ratio = plot_ui("ratio", "Ratio scale", 500)
    return TagList(halves(ratio, plot_ui("symmetric", "Symmetric ratio scale", 500)), _note_ui())


@module.server
def boundaries_server(input: Inputs, output: Outputs, session: Session, state: State) -> None:
    @Plotted
    def ratio() -> Figure:
        return _boundary(state.analysis(), symmetric=False)

    @Plotted
    def symmetric() -> Figure:
        return _boundary(state.analysis(), symmetric=True)

    @render.text
    def note() -> str:
        analysis = state.analysis()
        note = _note(analysis.points)
        if len(analysis.strata) > 1 and not analysis.stratum:
            note += " Each of the largest strata has its own pair of curves."
        return note


def _scatter(analysis: Analysis, scale: Scale) -> Figure:
    return figures.scatter(analysis.points.scatter(scale), analysis.dataset.titles)


def _boundary(analysis: Analysis, *, symmetric: bool) -> Figure:
    return figures.scatter(analysis.points.boundary(symmetric=symmetric), analysis.dataset.titles)


def _density(analysis: Analysis, scale: Scale) -> Figure:
    values = analysis.result.panel.values(analysis.edit.column)[analysis.rows]
    return figures.density(values, analysis.edit.column, scale)


def _note_ui() -> Tag:
    return tags.div(ui.output_text("note"), class_="quiet")


def _note(points: Points) -> str:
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
