"""These httpx transports choose a proxy for each request, for clients that visit many hosts."""

import httpx2

from mentals.base.network import client_options

_Origin = tuple[str, bytes]


class RoutingTransport(httpx2.BaseTransport):
    """Sends each request with the proxy and the certificates that its own URL calls for."""

    def __init__(self) -> None:
        self._transports: dict[_Origin, httpx2.HTTPTransport] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = request.url.scheme, request.url.netloc
        if origin not in self._transports:
            self._transports[origin] = httpx2.HTTPTransport(**client_options(str(request.url)))
        return self._transports[origin].handle_request(request)

    def close(self) -> None:
        while self._transports:
            self._transports.popitem()[1].close()


class AsyncRoutingTransport(httpx2.AsyncBaseTransport):
    """Does the same as `RoutingTransport`, for an async client."""

    def __init__(self) -> None:
        self._transports: dict[_Origin, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = request.url.scheme, request.url.netloc
        if origin not in self._transports:
            try:
                options = client_options(str(request.url))
            except OSError as error:  # the MCP SDK reports only httpx's own errors
                raise httpx2.ConnectError(str(error)) from None
            self._transports[origin] = httpx2.AsyncHTTPTransport(**options)
        return await self._transports[origin].handle_async_request(request)

    async def aclose(self) -> None:
        while self._transports:
            await self._transports.popitem()[1].aclose()
