"""The table of units.

Shiny's grid would send every row to the browser, and forget its order at each change of a setting.
So this table is sorted and paged on the server.
"""

from collections.abc import Iterator

import polars as pl
from htmltools import Tag, tags
from shiny import Inputs, Outputs, Session, module, reactive, render, ui

from dq_hb.explorer.tuning import tables
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.widgets import toolbar
from dq_hb.report import text

_SMALL_BUTTON = "btn-sm btn-outline-secondary"


@module.ui
def layout() -> Tag:
    search_label = tags.span("Find a unit", class_="visually-hidden")
    controls = toolbar(
        ui.input_radio_buttons(
            "rows", None, {"flagged": "Flagged", "all": "Full data"}, inline=True
        ),
        ui.input_text("search", search_label, placeholder="Find a unit"),
        ui.output_text("paging"),
        ui.input_action_button("previous", "Previous", class_=_SMALL_BUTTON),
        ui.input_action_button("next", "Next", class_=_SMALL_BUTTON),
        ui.download_button("download", "CSV", class_=_SMALL_BUTTON),
    )
    table = ui.output_ui("table", class_="scrolling")
    return tags.div(controls, table, data_sorted_by=module.resolve_id("sort"))


@module.server
def server(input: Inputs, output: Outputs, session: Session, state: State) -> None:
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
    @reactive.event(input.previous)
    def _turn_back() -> None:
        chosen_page.set(max(page() - 1, 0))

    @reactive.effect
    @reactive.event(input.next)
    def _turn_on() -> None:
        chosen_page.set(page() + 1)

    @render.ui
    def table() -> Tag:
        return tables.units(listed(), order(), page())

    @render.text
    def paging() -> str:
        total = len(listed())
        if not total:
            return "No units"
        start = page() * tables.PAGE_ROWS
        return f"{start + 1:,} to {min(start + tables.PAGE_ROWS, total):,} of {total:,}"

    @render.download_button(filename="units.csv")
    def download() -> Iterator[bytes]:
        state.catch_up()
        yield text.csv(listed().drop("row"), byte_order_mark=True)
