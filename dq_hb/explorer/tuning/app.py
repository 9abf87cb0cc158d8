"""The tuning pages as a web application."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from shiny import App, Inputs, Outputs, Session

from dq_hb.explorer.tuning import layout, other_edits, pages, settings, sources, unit
from dq_hb.explorer.tuning.state import State
from dq_hb.survey.definition import Survey


def create_app(
    surveys: Sequence[Survey], files: Sequence[Path], period: str | None, store: Path
) -> App:
    """Any `files` are opened first, at `period` if one is given. Decisions on them go to `store`."""
    launch = sources.Launch({survey.name: survey for survey in surveys}, files, period, store)

    def server(input: Inputs, output: Outputs, session: Session) -> None:
        state = State()  # each browser tab has its own
        sources.serve(input, session, state, launch)
        settings.serve(input, state)
        pages.serve(input, state)
        other_edits.serve(input, state)
        unit.serve(input, state)

    assets = {
        "/static": Path(__file__).with_name("static"),
        "/plotly.js": Path(str(resources.files("plotly") / "package_data/plotly.min.js")),
    }
    return App(layout.page(list(launch.surveys)), server, static_assets=assets)
