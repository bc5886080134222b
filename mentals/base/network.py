"""Every HTTP client takes its proxy and its certificates from here, so that they all agree."""

import os
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any
from urllib import request
from urllib.parse import urlsplit

from mentals.base.addresses import is_loopback

_FURTHER_BUNDLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")  # OpenSSL reads SSL_CERT_FILE itself


def client_options(url: str) -> dict[str, Any]:
    """Return the arguments of an httpx client for this URL. Raises OSError for a bad bundle."""
    # Loading the system's certificates is slow, and plain HTTP needs none.
    is_https = urlsplit(url).scheme == "https"
    verify = certificates() if is_https else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return {"proxy": proxy_for(url), "verify": verify, "trust_env": False}


def certificates() -> ssl.SSLContext:
    """Return a context that trusts the usual authorities, and those in the user's bundles."""
    import httpx2

    context = httpx2.create_ssl_context()
    loaded = {None, "", os.environ.get("SSL_CERT_FILE")}
    for name in _FURTHER_BUNDLES:
        if (path := os.environ.get(name)) and path not in loaded:
            loaded.add(path)
            try:
                context.load_verify_locations(
                    **{"capath" if os.path.isdir(path) else "cafile": path}
                )
            except OSError as error:
                raise OSError(f"cannot read the certificates in {name}: {error}") from None
    return context


def proxy_for(url: str) -> str | None:
    """Return the proxy that the environment names for this URL. Loopback never has one."""
    parts, proxies = urlsplit(url), request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    if not proxy or is_loopback(url) or _is_exempt(parts.hostname or "", port, proxies):
        return None
    scheme, _, address = proxy.rpartition("://")
    # Desktops write `socks://`, which httpx knows only with its version.
    return f"{'socks5' if scheme == 'socks' else scheme or 'http'}://{address}"


def _is_exempt(host: str, port: int, proxies: dict[str, str]) -> bool:
    """Tell whether NO_PROXY names the host, a domain above it, or a network that holds it."""
    for entry in proxies.get("no", "").lower().replace(",", " ").split():
        name = entry.rpartition("://")[2].lstrip("*.").removesuffix(f":{port}").strip("[]")
        if entry == "*" or f".{host}".endswith(f".{name}"):
            return True
        with suppress(ValueError):
            if ip_address(host) in ip_network(name, strict=False):
                return True
    return False
