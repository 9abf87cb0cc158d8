"""A period's audit trail, in a grid that the reader can sort and filter."""

import polars as pl
from htmltools import TagList, tags
from shiny import Inputs, Outputs, Session, module, render, req, ui

from dq_hb.explorer.desk.open_period import OpenPeriod
from dq_hb.explorer.desk.tab import Tab
from dq_hb.survey.review.overview import audit_trail

# The browser gets all of a grid's rows.
_MOST_EVENTS = 20_000
_COLUMNS = ("at", "who", "event", "unit", "column", "old", "new", "note", "state", "decision")


@module.ui
def trail_page() -> TagList:
    return TagList(
        tags.p(
            "Every delivery, decision, imputed value and final of this period, latest first. "
            f"Times are in UTC. Past {_MOST_EVENTS:,} events, dq-hb audit has the rest.",
            class_="quiet",
        ),
        ui.output_data_frame("grid"),
    )


@module.server
def trail(input: Inputs, output: Outputs, session: Session, tab: Tab) -> None:
    @render.data_frame
    def grid() -> render.DataGrid[pl.DataFrame]:
        period = tab.period()
        req(isinstance(period, OpenPeriod))
        assert isinstance(period, OpenPeriod)
        events = audit_trail(period.review.archive, period.review.period)
        to_the_minute = pl.col("at").str.head(len("YYYY-MM-DD hh:mm")).str.replace("T", " ")
        shown = events.reverse().head(_MOST_EVENTS).select(_COLUMNS).with_columns(to_the_minute)
        return render.DataGrid(shown.fill_null(""), width="100%", height="60vh", filters=True)
