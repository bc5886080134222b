"""This module picks the variables that a server's program needs on a company's network."""

import os

from mentals.base.network import with_known_scheme

_PROXIES = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}
_SETTINGS = {
    *("NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "NODE_USE_ENV_PROXY", "NODE_USE_SYSTEM_CA"),
    *("NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY", "NPM_CONFIG_NOPROXY", "NPM_CONFIG_CAFILE"),
    *("UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "PIP_CERT", "PIP_PROXY"),
}
_MIRRORS = {"UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL", "NPM_CONFIG_REGISTRY"}


def network_variables() -> dict[str, str]:
    """Return the user's proxies, certificates and package mirrors, in upper or lower case."""
    found = {}
    for name, value in os.environ.items():
        is_open_mirror = name.upper() in _MIRRORS and "@" not in value  # a key may publish too
        if name.upper() in _PROXIES:
            # A server that uses httpx would die of `socks://`, even if it needs no proxy.
            found[name] = value and with_known_scheme(value)
        elif name.upper() in _SETTINGS or is_open_mirror:
            found[name] = value
    return found
