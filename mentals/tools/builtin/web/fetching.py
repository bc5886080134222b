"""One download, within limits of size and time, from an address that may be reached."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from typing import NamedTuple

import httpx2

from mentals.base.documents import MEGABYTE
from mentals.base.text import one_line
from mentals.base.waiting import in_thread
from mentals.tools.builtin.web.addresses import is_listed, is_public
from mentals.tools.calling import ToolError

MOST_MEGABYTES, MOST_SECONDS, MOST_REDIRECTS = 10, 30, 10
_CONNECT_SECONDS = 8
_PORTS = {"http": 80, "https": 443}
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; mentals)", "Accept-Encoding": "gzip"}


class Download(NamedTuple):
    url: str  # after redirects
    status: int
    media_type: str
    charset: str | None
    data: bytes


async def download(address: str, allowed: Sequence[str]) -> Download:
    """Raises ToolError."""
    try:
        async with asyncio.timeout(MOST_SECONDS):
            url = httpx2.URL(address.strip())
            for _ in range(MOST_REDIRECTS + 1):
                found = await _get(url, await _addresses(url, allowed))
                if isinstance(found, Download):
                    return found
                url = url.join(found)
    except TimeoutError:
        raise ToolError(f"timed out after {MOST_SECONDS} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, OverflowError) as error:
        cause = str(error) or type(error).__name__
        raise ToolError(f"cannot fetch {one_line(address, 200)}: {cause}") from None
    raise ToolError(f"it redirects more than {MOST_REDIRECTS} times")


async def _addresses(url: httpx2.URL, allowed: Sequence[str]) -> list[str]:
    if url.scheme not in _PORTS or not url.host:
        raise ToolError(f"`{one_line(str(url), 100)}` is not an http:// or https:// address")
    host, port = url.raw_host.decode(), url.port or _PORTS[url.scheme]
    found = await in_thread(lambda: socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if not (is_listed(url.host, port, allowed) or all(map(is_public, addresses))):
        raise ToolError(
            f"{url.host} is not a public address, so it is refused. The user can list it in "
            "`allow_hosts` under [web], in their own configuration file or that of --config."
        )
    return addresses


async def _get(url: httpx2.URL, addresses: Sequence[str]) -> Download | str:
    """Or where it redirects to. The name is not looked up again, as it might lead elsewhere."""
    headers = _HEADERS | {"Host": url.netloc.decode()}
    verify = url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    # With a transport of its own the client takes no proxy, which could reach any address.
    transport = httpx2.AsyncHTTPTransport(verify=verify)
    async with httpx2.AsyncClient(transport=transport, timeout=timeout) as client:
        pinned, tls = url.copy_with(host=addresses[0]), {"sni_hostname": url.raw_host.decode()}
        try:
            async with client.stream("GET", pinned, headers=headers, extensions=tls) as response:
                if response.has_redirect_location:
                    return response.headers["location"]
                kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
                data = await _body(response)
                return Download(
                    str(url), response.status_code, kind, response.charset_encoding, data
                )
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            if len(addresses) == 1:
                raise
    return await _get(url, addresses[1:])


async def _body(response: httpx2.Response) -> bytes:
    data, announced = bytearray(), int(response.headers.get("content-length", 0))
    if announced <= MOST_MEGABYTES * MEGABYTE:
        async for piece in response.aiter_bytes():
            data += piece
            if len(data) > MOST_MEGABYTES * MEGABYTE:
                break
        else:
            return bytes(data)
    raise ToolError(f"it is larger than the limit of {MOST_MEGABYTES} MB")
