"""Keep other sites' pages out, and uploads within their limit."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_MIB = 200
_HEADERS = {
    # Shiny and plotly need inline scripts and eval. This still forbids any outside address.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Guard:
    def __init__(self, app: ASGIApp, port: int) -> None:
        self.app, self.hosts = app, (f"127.0.0.1:{port}", f"localhost:{port}")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or not (refusal := self._refusal(scope)):
            await self.app(scope, receive, send_guarded)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await refusal(scope, receive, send)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        # Another site can point its own name at this address, but cannot change these headers.
        own = f"http://{headers.get('host')}"
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        if (
            headers.get("host") not in self.hosts
            or headers.get("origin", own) != own
            or (foreign and not link)
        ):
            return PlainTextResponse("The explorer answers only its own pages.", 403)
        if scope.get("method") == "POST" and (
            "transfer-encoding" in headers
            or int(headers.get("content-length", 0)) > MAX_UPLOAD_MIB * 2**20
        ):
            return PlainTextResponse(f"A file may be up to {MAX_UPLOAD_MIB} MiB.", 413)
        return None
