"""Who is using a browser tab."""

from shiny import App, Inputs, Outputs, Session
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route, Router
from starlette.types import ASGIApp

# Where Shiny serves one tab's downloads and takes its uploads.
_SESSION_PATH = "/session/{session_id}/{action}/{subpath:path}"


def signed_in(session: Session) -> str | None:
    """The reviewer whom the team's proxy names. Without a proxy, reviewers name themselves."""
    name: str | None = session.root_scope().http_conn.scope.get("user")  # type: ignore[attr-defined]
    return name


def with_private_sessions(app: App) -> ASGIApp:
    """The app, with each tab's downloads and uploads open only to the reviewer who opened it.

    Shiny alone gives them to anyone who has their address, as from a pasted link or a log.
    """
    owners: dict[str, str | None] = {}
    serve_tab = app.server

    def note_owner(input: Inputs, output: Outputs, session: Session) -> None:
        def forget() -> None:
            del owners[session.id]

        owners[session.id] = signed_in(session)
        session.on_ended(forget)
        serve_tab(input, output, session)

    async def admit_owner(request: Request) -> ASGIApp:
        if owners.get(request.path_params["session_id"]) == request.user:
            return app
        return PlainTextResponse("This address belongs to another tab. Reload the page.", 403)

    app.server = note_owner
    route = Route(_SESSION_PATH, admit_owner, methods=["GET", "POST"])
    return Router([route], redirect_slashes=False, default=app)
