"""The explorer as one web application: the desk, with the tuning pages and reports under it."""

from collections.abc import Sequence
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from dq_hb.explorer.desk import app as desk
from dq_hb.explorer.reviewer import with_private_sessions
from dq_hb.explorer.tuning import app as tuning
from dq_hb.report.server import read_report_file
from dq_hb.survey.definition import Survey


def create_app(
    surveys: Sequence[Survey], files: Sequence[Path], period: str | None, store: Path
) -> ASGIApp:
    """The app, to be served behind a `Guard`.

    The tuning pages open any `files` first. Decisions on files go to `store`.
    """

    def report(request: Request) -> Response:
        if file := read_report_file(surveys, request.path_params["path"]):
            return Response(file.content, headers=file.headers)
        return PlainTextResponse("There is no such report.", 404)

    routes: list[BaseRoute] = [
        Mount("/frame", StaticFiles(directory=Path(__file__).with_name("static"))),
        Route("/reports/{path:path}", report),
        Route("/tune", _to_tuning),
        Mount("/tune", with_private_sessions(tuning.create_app(surveys, files, period, store))),
    ]
    if surveys:
        routes.append(Mount("", desk.create_app(surveys, period)))
    else:  # the desk would be empty
        routes.append(Route("/", _to_tuning))
    return Starlette(routes=routes)


def _to_tuning(request: Request) -> Response:
    """Starlette's own redirect is absolute, and so would lose a proxy's host and path."""
    query = request.url.query
    return RedirectResponse(f"tune/?{query}" if query else "tune/")
