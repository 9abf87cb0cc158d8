"""Who is using a browser tab."""

from shiny import Session


def signed_in(session: Session) -> str | None:
    """The reviewer whom the team's proxy names. Without a proxy, reviewers name themselves."""
    name: str | None = session.root_scope().http_conn.scope.get("user")  # type: ignore[attr-defined]
    return name
