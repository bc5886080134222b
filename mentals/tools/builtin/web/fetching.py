"""This module downloads one URL, within limits of size and time.

An agent reads strangers' pages, which can name any address. So only public addresses and the hosts
that the user lists are reached.
"""

import asyncio
import socket
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

import httpx2
from socksio import SOCKSError

from mentals.base.documents import MEGABYTE
from mentals.base.network import client_options, proxy_for
from mentals.base.text import one_line
from mentals.base.waiting import in_thread
from mentals.tools.builtin.web import tunnel
from mentals.tools.calling import ToolError

MOST_MEGABYTES = 10
MOST_SECONDS = 30
MOST_REDIRECTS = 10
_CONNECT_SECONDS = 8
_PORTS = {"http": 80, "https": 443}
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; mentals)", "Accept-Encoding": "gzip"}
_HOW_TO_ALLOW = (
    "The user can list it in `allow_hosts` under [web], "
    "in their own configuration file or that of --config."
)
_FAILURES = (
    SOCKSError,
    httpx2.HTTPError,
    httpx2.InvalidURL,
    OSError,
    ValueError,
    OverflowError,
    *tunnel.ERRORS,
)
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
                found = await _get(url, await _destinations(url, allowed))
                if isinstance(found, Download):
                    return found
                url = url.join(found)
    except TimeoutError:
        raise ToolError(f"timed out after {MOST_SECONDS} s") from None
    except _FAILURES as error:
        cause = str(error) or type(error).__name__
        raise ToolError(f"cannot fetch {one_line(address, 200)}: {cause}") from None
    raise ToolError(f"it redirects more than {MOST_REDIRECTS} times")


async def _destinations(url: httpx2.URL, allowed: Sequence[str]) -> list[str]:
    """Return the host's IP addresses, to try in order. Raises ToolError if they are forbidden.

    A host that the user lists may lead anywhere, so a proxy is given its name as a last resort.
    """
    if url.scheme not in _PORTS or not url.host:
        raise ToolError(f"`{one_line(str(url), 100)}` is not an http:// or https:// address")
    host, port = url.raw_host.decode(), url.port or _PORTS[url.scheme]
    is_allowed, has_proxy = is_listed(url.host, port, allowed), bool(proxy_for(str(url)))
    try:
        found = await in_thread(lambda: socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except socket.gaierror:
        if not has_proxy:
            raise
        if not is_allowed:
            raise ToolError(
                f"{url.host} cannot be looked up on this machine, and the proxy might take it to "
                f"a private address, so it is refused. {_HOW_TO_ALLOW}"
            ) from None
        return [host]
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if not (is_allowed or all(map(is_public, addresses))):
        raise ToolError(f"{url.host} is not a public address, so it is refused. {_HOW_TO_ALLOW}")
    if is_allowed and host not in addresses and _uses_proxy(url, addresses[-1]):
        return [*addresses, host]
    return addresses


def _uses_proxy(url: httpx2.URL, destination: str) -> bool:
    """Tell whether there is a proxy, and NO_PROXY exempts neither the name nor the address."""
    return bool(proxy_for(str(url)) and proxy_for(str(url.copy_with(host=destination))))


def _transport(url: httpx2.URL, destination: str) -> httpx2.AsyncBaseTransport:
    options = client_options(str(url))
    if not _uses_proxy(url, destination):
        return httpx2.AsyncHTTPTransport(verify=options["verify"])
    transport = httpx2.AsyncHTTPTransport(**options)
    is_http_proxy = str(proxy_for(str(url))).startswith("http")
    if url.scheme == "http" and is_http_proxy and destination != url.raw_host.decode():
        return tunnel.TunnelTransport(transport)
    return transport


async def _get(url: httpx2.URL, destinations: Sequence[str]) -> Download | str:
    """Return the response, or the location that it redirects to.

    Neither httpx nor a proxy looks up a checked name again, since it might then lead elsewhere.
    """
    headers = _HEADERS | {"Host": url.netloc.decode()}
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    destination, *others = destinations
    # With a transport of its own, the client does not choose a proxy by itself.
    async with httpx2.AsyncClient(
        transport=_transport(url, destination), timeout=timeout
    ) as client:
        pinned = url.copy_with(host=destination)
        tls = {"sni_hostname": url.raw_host.decode()}
        try:
            async with client.stream("GET", pinned, headers=headers, extensions=tls) as response:
                if response.has_redirect_location:
                    return response.headers["location"]
                kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
                data = await _body(response)
                charset = response.charset_encoding
                return Download(str(url), response.status_code, kind, charset, data)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            if not others and _uses_proxy(url, destination):
                raise ToolError(_proxy_failure(url, destination, error)) from None
            if not others:
                raise
    return await _get(url, others)


def _proxy_failure(url: httpx2.URL, destination: str, error: Exception) -> str:
    cause = str(error) or type(error).__name__
    message = f"cannot reach {url.host} through the proxy: {cause}"
    is_by_address = destination != url.raw_host.decode()
    if not (is_by_address and isinstance(error, httpx2.ProxyError)) or cause.startswith("407"):
        return message
    advice = "Try https:// instead. " if url.scheme == "http" else ""
    return (
        f"{message}\n{advice}The proxy was asked for a tunnel to {destination}, since it is given "
        f"a host's name only if the host is allowed. {_HOW_TO_ALLOW}"
    )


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
