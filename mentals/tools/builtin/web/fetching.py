"""This module downloads one URL, within limits of size and time.

An agent reads strangers' pages, which can name any address. So only public addresses and the hosts
that the user lists are reached.
"""

import asyncio
import socket
import ssl
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

import httpx2

from mentals.base.documents import MEGABYTE
from mentals.base.text import one_line
from mentals.base.waiting import in_thread
from mentals.tools.calling import ToolError

MOST_MEGABYTES = 10
MOST_SECONDS = 30
MOST_REDIRECTS = 10
_CONNECT_SECONDS = 8
_PORTS = {"http": 80, "https": 443}
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; mentals)", "Accept-Encoding": "gzip"}
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Older releases of Python take the first for public. The second is Azure's own host.
_ALSO_PRIVATE = [ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32")]


class Download(NamedTuple):
    """The final response to a request."""

    url: str  # after redirects
    status: int
    media_type: str
    charset: str | None
    data: bytes


async def download(address: str, allowed: Sequence[str]) -> Download:
    """Fetch a URL, and follow its redirects. `allowed` lists private hosts. Raises ToolError."""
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
    """Look up the host's IP addresses. Raises ToolError if they may not be reached."""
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
    """Return the response, or the location that it redirects to.

    The host's name is not looked up again, since it might then lead elsewhere.
    """
    headers = _HEADERS | {"Host": url.netloc.decode()}
    verify = url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    # With a transport of its own the client takes no proxy, which could reach any address.
    transport = httpx2.AsyncHTTPTransport(verify=verify)
    async with httpx2.AsyncClient(transport=transport, timeout=timeout) as client:
        pinned = url.copy_with(host=addresses[0])
        tls = {"sni_hostname": url.raw_host.decode()}
        try:
            async with client.stream("GET", pinned, headers=headers, extensions=tls) as response:
                if response.has_redirect_location:
                    return response.headers["location"]
                kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
                data = await _body(response)
                charset = response.charset_encoding
                return Download(str(url), response.status_code, kind, charset, data)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            if len(addresses) == 1:
                raise
    return await _get(url, addresses[1:])


async def _body(response: httpx2.Response) -> bytes:
    data = bytearray()
    announced = int(response.headers.get("content-length", 0))
    if announced <= MOST_MEGABYTES * MEGABYTE:
        async for piece in response.aiter_bytes():
            data += piece
            if len(data) > MOST_MEGABYTES * MEGABYTE:
                break
        else:
            return bytes(data)
    raise ToolError(f"it is larger than the limit of {MOST_MEGABYTES} MB")


def is_public(text: str) -> bool:
    """Tell whether an IP address is public. One that wraps an IPv4 address is judged by that."""
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        return address.is_global and address in _GLOBAL_UNICAST
    is_special = address.is_multicast or any(address in each for each in _ALSO_PRIVATE)
    return address.is_global and not is_special


def is_listed(host: str, port: int, allowed: Iterable[str]) -> bool:
    """Tell whether the host is allowed. An entry is `HOST` for any port, or `HOST:PORT`."""
    host = host.lower().removesuffix(".")
    spellings = [host, f"[{host}]", f"[{host}]:{port}"] if ":" in host else [host, f"{host}:{port}"]
    return any(entry.lower() in spellings for entry in allowed)
