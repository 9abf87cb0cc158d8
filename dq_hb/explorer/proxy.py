"""The team's authenticating proxy, which vouches for each request and names its reviewer."""

import hmac
import re
from dataclasses import dataclass, field
from typing import Self

from pydantic import HttpUrl, ValidationError
from starlette.datastructures import Headers

from dq_hb.errors import DefinitionError

SECRET_HEADER = "X-Dq-Hb-Secret"
_SHORTEST_SECRET = 32


@dataclass(frozen=True)
class Proxy:
    """What the explorer knows of the proxy in front of it.

    Attributes:
        url: The address that reviewers open, with any path.
        reviewer_header: The header in which the proxy names the reviewer.
        secret: What the proxy, and nobody else, sends in `SECRET_HEADER`.
    """

    url: HttpUrl
    reviewer_header: str
    secret: bytes = field(repr=False)

    @classmethod
    def parse(cls, url: str, reviewer_header: str, secret: bytes) -> Self:
        """A proxy from settings as they were typed. No error quotes them."""
        if not re.fullmatch(r"[\w-]+", reviewer_header, re.ASCII):
            raise DefinitionError("the reviewer's header must be a name like X-Forwarded-User")
        if reviewer_header.lower() in (SECRET_HEADER.lower(), "authorization", "cookie"):
            raise DefinitionError("the reviewer's header must hold a name, and not a secret")
        secret = secret.strip()
        if len(secret) < _SHORTEST_SECRET or not re.fullmatch(rb"[!-~]+", secret):
            raise DefinitionError(
                f"the proxy's secret must be at least {_SHORTEST_SECRET} ASCII characters with no "
                "spaces. `openssl rand -hex 32` makes one."
            )
        return cls(_public_url(url), reviewer_header, secret)

    @property
    def origin(self) -> str:
        """The scheme, host and port of the explorer's pages, as a browser writes them."""
        return str(self.url).removesuffix(self.url.path or "")

    def sent(self, headers: Headers) -> bool:
        """Whether a request came through the proxy."""
        return hmac.compare_digest(_only_value(headers, SECRET_HEADER), self.secret)

    def reviewer(self, headers: Headers) -> str | None:
        """The one reviewer whom a request names, in UTF-8."""
        try:
            return _only_value(headers, self.reviewer_header).decode().strip() or None
        except UnicodeDecodeError:
            return None


def _public_url(text: str) -> HttpUrl:
    problem = DefinitionError(
        "the public URL must be like https://surveys.example.org/desk, with no log-in or query"
    )
    try:
        url = HttpUrl(text)
    except ValidationError:
        raise problem from None
    if (url.username, url.password, url.query, url.fragment) != (None, None, None, None):
        raise problem
    return url


def _only_value(headers: Headers, name: str) -> bytes:
    """A header's bytes. Of two, one may be the client's own, so neither counts."""
    values = headers.getlist(name)
    return values[0].encode("latin-1") if len(values) == 1 else b""
