"""These functions compare and describe URLs, without any use of the network."""

import ipaddress
import re
from urllib.parse import urlsplit


def without_secrets(url: str) -> str:
    """Drop the parts of a URL that may hold a key: what precedes the host, and the query."""
    return re.sub(r"(?<=://).*@", "", url.partition("?")[0])


def same_url(url: str, other: str) -> bool:
    return url.rstrip("/") == other.rstrip("/")


def is_loopback(url: str) -> bool:
    return is_loopback_host(urlsplit(url).hostname or "")


def is_loopback_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
