"""Every HTTP client takes its proxy and its certificates from here, so that they all agree."""

import os
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any
from urllib import request
from urllib.parse import urlsplit

from mentals.base.addresses import is_loopback

_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


def client_options(url: str) -> dict[str, Any]:
    """Return the arguments of an httpx client that talks only to this URL's origin.

    Raises OSError for a bad bundle or a bad proxy.
    """
    import httpx2

    # Loading the system's certificates is slow, and plain HTTP needs none.
    is_https = urlsplit(url).scheme == "https"
    verify = certificates() if is_https else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    proxy = proxy_for(url)
    options: dict[str, Any] = {"proxy": proxy, "verify": verify, "trust_env": False}
    if proxy and proxy.startswith("https:"):  # `verify` does not cover the proxy's own certificate
        options["proxy"] = httpx2.Proxy(proxy, ssl_context=certificates())
    return options


def certificates() -> ssl.SSLContext:
    """Return a context that trusts the usual authorities, and those in the user's bundles.

    As in OpenSSL, SSL_CERT_FILE and SSL_CERT_DIR replace the usual ones. Raises OSError.
    """
    import httpx2

    name = "SSL_CERT_FILE"  # which httpx reads by itself
    try:
        context = httpx2.create_ssl_context()
        for path, name in bundles().items():
            if name == "SSL_CERT_DIR" or os.path.isdir(path):
                context.load_verify_locations(capath=path)
            elif name != "SSL_CERT_FILE":
                context.load_verify_locations(cafile=path)
    except OSError as error:
        raise OSError(f"cannot read the certificates in {name}: {error}") from None
    return context


def bundles() -> dict[str, str]:
    """Map each file or folder of certificates that the environment names to its variable."""
    found: dict[str, str] = {}
    for name in _BUNDLE_VARIABLES:
        if path := os.environ.get(name):
            found.setdefault(path, name)
    return found


def proxy_for(url: str) -> str | None:
    """Return the proxy that the environment names for this URL. Loopback never has one.

    Raises OSError if that proxy cannot be used.
    """
    parts, proxies = urlsplit(url), request.getproxies()
    kind = parts.scheme if proxies.get(parts.scheme) else "all"
    port = parts.port or (443 if parts.scheme == "https" else 80)
    if kind not in proxies or is_loopback(url) or _is_exempt(parts.hostname or "", port, proxies):
        return None
    proxy = with_known_scheme(proxies[kind])
    with suppress(ValueError):  # for a bad port
        address = urlsplit(proxy)
        if address.scheme in _PROXY_SCHEMES and address.hostname and address.port != 0:
            return proxy
    # The value is left out, since it may hold a password.
    raise OSError(f"{kind.upper()}_PROXY is not the URL of an HTTP or SOCKS5 proxy")


def with_known_scheme(proxy: str) -> str:
    """Spell a proxy's URL as httpx needs it. Desktops write `socks://`, and people no scheme."""
    scheme, _, address = proxy.strip().rpartition("://")
    scheme = scheme.lower() or "http"
    return f"{'socks5h' if scheme == 'socks' else scheme}://{address}"


def _is_exempt(host: str, port: int, proxies: dict[str, str]) -> bool:
    """Tell whether NO_PROXY names the host, a domain above it, or a network that holds it."""
    for entry in proxies.get("no", "").lower().replace(",", " ").split():
        name = entry.rpartition("://")[2].strip("*./").removesuffix(f":{port}").strip("[]")
        if entry == "*" or f".{host.removesuffix('.')}".endswith(f".{name}"):
            return True
        with suppress(ValueError):
            if ip_address(host) in ip_network(name, strict=False):
                return True
    return False
