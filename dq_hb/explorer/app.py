"""The explorer as one web application: the desk, with the tuning pages under it."""

from collections.abc import Sequence
from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import RedirectResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from dq_hb.explorer.guard import Guard
from dq_hb.explorer.tuning import app as tuning
from dq_hb.survey.definition import Survey


def create_app(
    surveys: Sequence[Survey], files: Sequence[Path], period: str | None, store: Path, port: int
) -> ASGIApp:
    """The app, to be served on `port` of loopback.

    Any `files` are opened first, at `period` if one is given. Decisions on files go to `store`.
    """
    routes: list[BaseRoute] = [
        Mount("/frame", StaticFiles(directory=Path(__file__).with_name("static"))),
        Mount("/tune", tuning.create_app(surveys, files, period, store)),
    ]
    if not surveys:  # the desk would be empty
        routes.append(Route("/", lambda _: RedirectResponse("tune/")))
    return Guard(Starlette(routes=routes), port)
