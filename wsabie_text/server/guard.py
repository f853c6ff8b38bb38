"""Who may ask: the checks of the Host header and of the bearer token."""

import hashlib
import hmac
import ipaddress
import re
from dataclasses import dataclass

from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from wsabie_text.server import replies

_HOST = re.compile(r"(?:\[([^]]+)\]|([^:]+))(?::\d*)?")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


def is_loopback(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


@dataclass(repr=False)
class Guard:
    """Stands before the router, so that no route can be left out by mistake."""

    app: ASGIApp
    token: str | None
    local_name: str | None  # what --host was, if the server listens on loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._is_ours(host := headers.get("host", "localhost")):
            return replies.problem(
                400, f"the Host {host!r:.60} is not a local name; use localhost or 127.0.0.1"
            )
        if scope["path"] == "/health" or self._admits(headers.get("authorization", "")):
            return None
        if (scope["method"], scope["path"]) == ("GET", "/"):
            # A browser cannot send the token yet. The page holds no data, and asks for it.
            return replies.page(401, _CHALLENGE)
        detail = "the token is missing or wrong; send the header Authorization: Bearer TOKEN"
        return replies.problem(401, detail, _CHALLENGE)

    def _is_ours(self, host: str) -> bool:
        """A web site can point its own name at 127.0.0.1, and so read replies in a browser."""
        if self.local_name is None:
            return True
        if not (found := _HOST.fullmatch(host.lower())):
            return False
        name = (found[1] or found[2]).removesuffix(".")
        return name in ("localhost", self.local_name.lower()) or is_loopback(name)

    def _admits(self, authorization: str) -> bool:
        if self.token is None:
            return True
        scheme, _, given = authorization.partition(" ")
        # Digests have one length, so the time does not give away the token's either.
        digests = (hashlib.sha256(t.encode()).digest() for t in (given.strip(), self.token))
        return hmac.compare_digest(*digests) and scheme.lower() == "bearer"
