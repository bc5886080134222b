"""This module checks a request's Host, Origin and token before its body is read."""

import hmac
import ipaddress
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mentals.base.addresses import is_loopback_host
from mentals.server.json_http import error_response

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def with_access_checks(app: ASGIApp, token: str, host: str, names: Collection[str]) -> ASGIApp:
    """Wrap the app. `host` is what it listens on, and `names` are those of --allow-host."""

    async def with_token(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.strip().encode(), token.encode())
        is_page = scope["path"] == "/" or scope["path"].startswith("/page/")  # it holds no data
        if is_page or (is_right and scheme.lower() == "bearer"):
            return await app(scope, receive, send)
        missing = error_response(401, "send the server's token, as `Authorization: Bearer TOKEN`")
        return await missing(scope, receive, send)

    # Every origin that gets this far is one that the user has allowed.
    with_cors = CORSMiddleware(with_token, ["*"], allow_methods=["*"], allow_headers=["*"])
    return _HostCheck(with_cors, host, names)


class _HostCheck:
    """Rejects a foreign Host or Origin, and adds the security headers to every response."""

    def __init__(self, app: ASGIApp, host: str, names: Collection[str]) -> None:
        self._app, self._host = app, host.lower()
        self._names = {_host_name(each if "//" in each else f"//{each}") for each in names} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._rejection(Headers(scope=scope)) or self._app)(scope, receive, with_headers)

    def _rejection(self, headers: Headers) -> Response | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_own_host(_host_name(f"//{host}")):
            return error_response(403, "the server does not answer to that Host; see --allow-host")
        is_own = origin is None or origin.lower() in (f"http://{host}", f"https://{host}")
        if not is_own and _host_name(origin or "") not in self._names:
            message = "the request comes from another site's page; see --allow-host"
            return error_response(403, message)
        return None

    def _is_own_host(self, name: str) -> bool:
        """Check a Host. Another site can point its own name at this server, but no address."""
        if not is_loopback_host(self._host):
            with suppress(ValueError):
                return bool(ipaddress.ip_address(name))
        return is_loopback_host(name) or name in (self._host, *self._names)


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
