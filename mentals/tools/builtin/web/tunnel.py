"""This module sends plain HTTP to an IP address through an HTTP proxy.

Normally such a proxy is given the whole URL, and rewrites the `Host` header to match it. With an
address in the URL, a server that hosts several sites would then answer for the wrong one.
"""

from collections.abc import AsyncIterator

import httpcore2
import httpx2

ERRORS = (httpcore2.NetworkError, httpcore2.ProtocolError)  # which httpx does not convert here


class TunnelTransport(httpx2.AsyncBaseTransport):
    """Sends one GET request through a CONNECT tunnel, which httpx opens only for HTTPS."""

    def __init__(self, to_proxy: httpx2.AsyncBaseTransport) -> None:
        self._to_proxy = to_proxy

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        target = url.netloc if url.port else url.netloc + b":80"
        extensions = {**request.extensions, "target": target}
        connect = httpx2.Request("CONNECT", url, headers={b"Host": target}, extensions=extensions)
        tunnel = await self._to_proxy.handle_async_request(connect)
        if not tunnel.is_success:
            raise httpx2.ProxyError(f"{tunnel.status_code} {tunnel.reason_phrase}")
        inner = httpcore2.URL(scheme="http", host=url.raw_host, port=url.port, target=url.raw_path)
        connection = httpcore2.AsyncHTTP11Connection(
            inner.origin, tunnel.extensions["network_stream"]
        )
        response = await connection.handle_async_request(
            httpcore2.Request("GET", inner, headers=request.headers.raw)
        )
        return httpx2.Response(response.status, headers=response.headers, stream=_Body(response))

    async def aclose(self) -> None:
        await self._to_proxy.aclose()


class _Body(httpx2.AsyncByteStream):
    """Offers the body of httpcore's response to httpx."""

    def __init__(self, response: httpcore2.Response) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._response.aiter_stream()

    async def aclose(self) -> None:
        await self._response.aclose()
