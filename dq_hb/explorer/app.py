"""The explorer as a web application."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from shiny import App, Inputs, Outputs, Session
from starlette.types import ASGIApp

from dq_hb.explorer import layout, pages, unit
from dq_hb.explorer.guard import Guard
from dq_hb.explorer.settings import watch_settings
from dq_hb.explorer.sources import Start, watch_sources
from dq_hb.explorer.state import State
from dq_hb.survey.definition import Survey


def create_app(
    surveys: Sequence[Survey], files: Sequence[Path], period: str | None, store: Path, port: int
) -> ASGIApp:
    """`files`, if there are any, are opened first. `store` takes the decisions on files."""
    start = Start({survey.name: survey for survey in surveys}, files, period, store)

    def server(input: Inputs, output: Outputs, session: Session) -> None:
        state = State()  # each browser tab has its own
        watch_sources(input, session, state, start)
        watch_settings(input, state)
        pages.serve(input, state)
        unit.serve(input, state)

    assets = {
        "/static": Path(__file__).with_name("static"),
        "/plotly.js": Path(str(resources.files("plotly") / "package_data/plotly.min.js")),
    }
    return Guard(App(layout.page([*start.surveys]), server, static_assets=assets), port)
