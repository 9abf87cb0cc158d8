"""The page that compares HB with a range or ratio edit."""

import polars as pl
from htmltools import TagList, tags
from shiny import Inputs, reactive, render, req, ui

from dq_hb.edits.hb.edit import HB
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import Ratio
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.engine.edit import Edit
from dq_hb.engine.result import Result
from dq_hb.errors import DqHbError
from dq_hb.explorer.tuning import figures, tables
from dq_hb.explorer.tuning.figures import Figure
from dq_hb.explorer.tuning.outputs import Plotted
from dq_hb.explorer.tuning.state import State
from dq_hb.report.charts import Points
from dq_hb.stats import Ints, Mask


def serve(input: Inputs, state: State) -> None:
    """Fill in the page for one browser tab."""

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
    def other_problem() -> str:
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
            if input.other() == "rolling" and not dataset.can_look_back:
                ui.update_radio_buttons("other", selected="ratio")


def _other_edit(input: Inputs, hb: HB) -> Edit:
    """The edit that the page's controls describe, on the same column as HB."""
    if input.other() == "rolling":
        percentage = input.tolerance() or 0
        return RollingRange(hb.column, tolerance=percentage / 100)
    if input.other() == "range":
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
