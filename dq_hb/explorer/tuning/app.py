"""The tuning pages as a web application."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from htmltools import HTML, Tag, tags
from shiny import App, Inputs, Outputs, Session, reactive, render, req, ui

from dq_hb.explorer.frame import top_bar
from dq_hb.explorer.tuning.address import Address, desk_address
from dq_hb.explorer.tuning.opener import Launch, Opener
from dq_hb.explorer.tuning.parts import (
    budget,
    data,
    decisions,
    heading,
    other_edits,
    plots,
    settings,
    statistics,
    suite,
    unit,
    units,
)
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.survey_period import SurveyPeriod
from dq_hb.survey.definition import Survey

_STATIC = Path(__file__).with_name("static")
_FIRST_TAB = "Units"


def create_app(
    surveys: Sequence[Survey], files: Sequence[Path], period: str | None, store: Path
) -> App:
    """Any `files` are opened first, at `period` if one is given. Their decisions go to `store`."""
    launch = Launch({survey.name: survey for survey in surveys}, files, period, store)

    def server(input: Inputs, output: Outputs, session: Session) -> None:
        state = State()  # each browser tab has its own
        opener = Opener(state, launch)

        def open_address() -> None:
            address = Address.parse(session.clientdata.url_search())
            if address.tab:
                ui.update_navset("tab", address.tab, session=session)
            opener.open_address(address)

        data.server("data", opener, open_address)
        settings.server("edit", state)
        suite.server("suite", state)
        heading.server("heading", opener)
        units.server("units", state)
        plots.scatter_server("scatter", state)
        plots.boundaries_server("boundaries", state)
        statistics.server("statistics", state)
        budget.server("workload", state)
        other_edits.server("other", state)
        decisions.server("decisions", state)
        unit.server("unit", state, input.clicked_row)

        @reactive.effect
        async def _keep_in_address() -> None:
            address = opener.address(None if input.tab() == _FIRST_TAB else input.tab())
            await session.send_custom_message("tuning-address", {"query": address.query})

        @render.ui
        def way_back() -> Tag:
            dataset = state.dataset()
            req(isinstance(dataset, SurveyPeriod))
            assert dataset
            link = desk_address(dataset.name, dataset.period)
            return tags.a(f"{dataset.name}, {dataset.title}", href=link, title="The review desk")

    assets = {
        "/static": _STATIC,
        "/plotly.js": Path(str(resources.files("plotly") / "package_data/plotly.min.js")),
    }
    return App(_page(list(launch.surveys)), server, static_assets=assets)


def _page(surveys: Sequence[str]) -> Tag:
    tabs = ui.navset_underline(
        ui.nav_panel(_FIRST_TAB, units.layout("units")),
        ui.nav_panel("Scatter plots", plots.scatter_layout("scatter")),
        ui.nav_panel("Boundaries", plots.boundaries_layout("boundaries")),
        ui.nav_panel("Statistics", statistics.layout("statistics")),
        ui.nav_panel("Workload", budget.layout("workload")),
        ui.nav_panel("Other edits", other_edits.layout("other")),
        ui.nav_panel("Decisions", decisions.layout("decisions")),
        ui.nav_panel("Method", HTML((_STATIC / "method.html").read_text("utf-8"))),
        id="tab",
    )
    sidebar = ui.sidebar(
        data.layout("data", surveys),
        tags.div(tags.hr(), settings.layout("edit"), suite.layout("suite"), class_="needs-data"),
        width=330,
        gap=6,
        padding=14,
        open={"desktop": "always", "mobile": "always-above"},
    )
    return ui.page_fluid(
        ui.head_content(
            tags.link(rel="stylesheet", href="static/tuning.css"),
            tags.script(src="plotly.js"),
            tags.script(src="static/tuning.js"),
        ),
        top_bar("../", ui.output_ui("way_back", inline=True), tags.span("Tuning")),
        ui.layout_sidebar(
            sidebar,
            heading.layout("heading"),
            tags.div(tabs, class_="needs-data"),
            fillable=False,
            border=False,
        ),
        title="dq_hb tuning",
        lang="en",
    )
