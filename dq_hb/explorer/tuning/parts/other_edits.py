"""The page that compares HB with a range or ratio edit."""

import polars as pl
from htmltools import Tag, TagList, tags
from shiny import Inputs, Outputs, Session, module, reactive, render, req, ui

from dq_hb.edits.hb.edit import HB
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import Ratio
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.engine.edit import Edit
from dq_hb.engine.result import Result
from dq_hb.errors import DqHbError
from dq_hb.explorer.tuning import figures, tables
from dq_hb.explorer.tuning.figures import Figure
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.widgets import Plotted, halves, number_input, pair, plot_ui, problem_ui
from dq_hb.report.charts import Points
from dq_hb.stats import Ints, Mask


@module.ui
def layout() -> Tag:
    kinds = {
        "rolling": "Range of its own last 12 periods",
        "range": "Fixed range",
        "ratio": "Ratio",
    }
    controls = tags.section(
        ui.input_radio_buttons("kind", "Compare HB with", kinds),
        ui.panel_conditional(
            "input.kind === 'rolling'", number_input("tolerance", "Tolerance (%)", 35, min=0)
        ),
        ui.panel_conditional(
            "input.kind === 'range'",
            pair(number_input("least", "Least", 0), number_input("most", "Most")),
        ),
        ui.panel_conditional(
            "input.kind === 'ratio'",
            pair(
                number_input("least_ratio", "Least ratio"), number_input("most_ratio", "Most ratio")
            ),
            tags.p(
                "With neither, the limits lie c quartile distances from the median.", class_="quiet"
            ),
        ),
        problem_ui(),
        ui.output_ui("cross_table"),
    )
    return halves(controls, plot_ui("comparison", "Which edit flags which unit", 520))


@module.server
def server(input: Inputs, output: Outputs, session: Session, state: State) -> None:
    @reactive.calc
    def outcome() -> Result | DqHbError:
        analysis = state.analysis()
        try:
            return analysis.run(_other_edit(input, analysis.edit))
        except DqHbError as error:
            return error

    def other_result() -> Result:
        """If the other edit cannot run, whatever asks for its result stays blank."""
        result = outcome()
        req(isinstance(result, Result))
        assert isinstance(result, Result)
        return result

    @render.text
    def problem() -> str:
        error = outcome()
        return str(error) if isinstance(error, DqHbError) else ""

    @render.ui
    def cross_table() -> TagList:
        analysis = state.analysis()
        other = other_result()
        flagged_by = _flagged_by(analysis.result, other, analysis.rows)
        counts = {label: int(units.sum()) for label, units in flagged_by.items()}
        table = {
            "The other edit": ["not flagged", "flagged"],
            "HB: not flagged": [counts["neither"], counts["other only"]],
            "HB: flagged": [counts["HB only"], counts["both"]],
        }
        return TagList(
            tables.plain(pl.DataFrame(table)),
            tags.p(f"The other edit: {other.edit.describe()}."),
            tags.p("The plot has only the units for which HB has a ratio.", class_="quiet"),
        )

    @Plotted
    def comparison() -> Figure:
        analysis = state.analysis()
        other = other_result()
        points = Points.of(
            analysis.result,
            analysis.reference_name,
            analysis.rows,
            kept=other.flagged_rows,
            every_flag=True,
        )
        plot = points.scatter("log")
        series = _flagged_by(analysis.result, other, plot.rows)
        return figures.scatter(plot, analysis.dataset.titles, series)

    @reactive.effect
    def _offer_what_can_run() -> None:
        dataset = state.analysis().dataset
        with reactive.isolate():
            if input.kind() == "rolling" and not dataset.can_look_back:
                ui.update_radio_buttons("kind", selected="ratio")


def _other_edit(input: Inputs, hb: HB) -> Edit:
    """The edit that the page's controls describe, on the same column as HB."""
    if input.kind() == "rolling":
        percentage = input.tolerance() or 0
        return RollingRange(hb.column, tolerance=percentage / 100)
    if input.kind() == "range":
        return Range(hb.column, min=input.least(), max=input.most())
    least, most = input.least_ratio(), input.most_ratio()
    if least is None and most is None:
        return Ratio(hb.column, against=hb.against, lag=hb.lag, by=hb.by, c=hb.c)
    return Ratio(hb.column, against=hb.against, lag=hb.lag, min=least, max=most)


def _flagged_by(hb: Result, other: Result, rows: Ints) -> dict[str, Mask]:
    """Some units, sorted by which of the two edits flag them."""
    by_hb = hb.is_flagged(rows)
    by_other = other.is_flagged(rows)
    return {
        "neither": ~by_hb & ~by_other,
        "HB only": by_hb & ~by_other,
        "other only": ~by_hb & by_other,
        "both": by_hb & by_other,
    }
