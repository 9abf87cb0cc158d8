"""Keep out other sites' pages, whatever went round the proxy, and uploads that are too large."""

from starlette import status
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dq_hb.explorer.proxy import Proxy
from dq_hb.report.server import loopback_hosts

MAX_UPLOAD_MIB = 200
MAX_UPLOAD_BYTES = MAX_UPLOAD_MIB * 2**20
_HEADERS = {
    # Shiny and plotly need inline scripts and eval. This still forbids any outside address.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Guard:
    """Wraps an app, to refuse what it should not get and to add headers to what it sends.

    Behind a `proxy`, the app finds the reviewer's name in its scope, as `user`.
    """

    def __init__(self, app: ASGIApp, port: int, proxy: Proxy | None) -> None:
        self.app = app
        self.hosts = loopback_hosts(port)
        self.proxy = proxy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        refusal = self._refusal(scope.get("method"), headers)
        if refusal is None:
            scope["user"] = self.proxy.reviewer(headers) if self.proxy else None
            await self.app(scope, receive, send_guarded)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": status.WS_1008_POLICY_VIOLATION})
        else:
            await refusal(scope, receive, send)

    def _refusal(self, method: str | None, headers: Headers) -> PlainTextResponse | None:
        if proxy := self.proxy:
            if not proxy.sent(headers):
                return _forbidden("The explorer answers only requests with its proxy's secret.")
            if not proxy.reviewer(headers):
                header = proxy.reviewer_header
                return _forbidden(f"The proxy must name one reviewer in {header}, in UTF-8.")
            origin = proxy.origin
        elif headers.get("host") in self.hosts:
            origin = f"http://{headers['host']}"
        else:
            return _forbidden("Without a proxy set up, the explorer answers only on loopback.")
        if _is_from_another_site(headers, origin) and not _follows_a_link(method, headers):
            return _forbidden(f"The explorer answers only its own pages, at {origin}.")
        if method == "POST" and _may_be_too_large(headers):
            return PlainTextResponse(f"A file may be up to {MAX_UPLOAD_MIB} MiB.", 413)
        return None


def _forbidden(reason: str) -> PlainTextResponse:
    return PlainTextResponse(reason, status.HTTP_403_FORBIDDEN)


def _is_from_another_site(headers: Headers, origin: str) -> bool:
    """A browser sets these headers itself, and a page cannot change them."""
    if any(sender != origin for sender in headers.getlist("origin")):
        return True
    return not {"cross-site", "same-site"}.isdisjoint(headers.getlist("sec-fetch-site"))


def _follows_a_link(method: str | None, headers: Headers) -> bool:
    """Opening a page, as from Dagster, decides nothing and shows the other site nothing."""
    return method == "GET" and headers.getlist("sec-fetch-dest") == ["document"]


def _may_be_too_large(headers: Headers) -> bool:
    """A body that comes in chunks does not say how large it is."""
    if "transfer-encoding" in headers:
        return True
    return int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES
