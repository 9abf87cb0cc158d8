"""Keep other sites' pages out, and uploads within their limit."""

from starlette import status
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_MIB = 200
MAX_UPLOAD_BYTES = MAX_UPLOAD_MIB * 2**20
_HEADERS = {
    # Shiny and plotly need inline scripts and eval. This still forbids any outside address.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Guard:
    """Wraps an app, to refuse what it should not get and to add headers to what it sends."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self.app = app
        self.hosts = (f"127.0.0.1:{port}", f"localhost:{port}")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        if refusal is None:
            await self.app(scope, receive, send_guarded)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": status.WS_1008_POLICY_VIOLATION})
        else:
            await refusal(scope, receive, send)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        if self._is_from_elsewhere(scope["path"], headers):
            return PlainTextResponse("The explorer answers only its own pages.", 403)
        if scope.get("method") == "POST" and _may_be_too_large(headers):
            return PlainTextResponse(f"A file may be up to {MAX_UPLOAD_MIB} MiB.", 413)
        return None

    def _is_from_elsewhere(self, path: str, headers: Headers) -> bool:
        # Another site can point its own name at this address, but cannot change these headers.
        host = headers.get("host")
        if host not in self.hosts:
            return True
        if "origin" in headers and headers["origin"] != f"http://{host}":
            return True
        from_another_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        follows_a_link = path == "/" and headers.get("sec-fetch-dest") == "document"
        return from_another_site and not follows_a_link


def _may_be_too_large(headers: Headers) -> bool:
    """A body that comes in chunks does not say how large it is."""
    if "transfer-encoding" in headers:
        return True
    return int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES
