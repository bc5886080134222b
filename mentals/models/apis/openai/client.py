"""Set up the `openai` SDK for one endpoint, so that it sends no header meant for another."""

import ssl
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from mentals.base.addresses import is_loopback, without_secrets
from mentals.base.errors import UsageError
from mentals.config.providers import RemoteModel

CONNECT_SECONDS = 10
_NO_KEY = "none"  # the SDK insists on one
_PLAIN_HEADERS = ("accept", "content-type", "user-agent", "authorization")
Client = TypeVar("Client", openai.OpenAI, openai.AsyncOpenAI)


def endpoint_name(remote: RemoteModel) -> str:
    """Return the endpoint's address as messages show it, without any password or query."""
    return without_secrets(_base_url(remote))


def _base_url(remote: RemoteModel) -> str:
    url = urlsplit(remote.url)
    return f"{url.scheme}://{url.netloc}{url.path.rstrip('/').removesuffix('/chat/completions')}"


def connect(remote: RemoteModel, sdk: type[Client], http: Any) -> tuple[Client, dict[str, Any]]:
    """Return a client, and the headers to pass with each request. Raises UsageError."""
    url = urlsplit(remote.url)
    is_https = url.scheme == "https"
    try:
        client = sdk(
            base_url=_base_url(remote),
            api_key=remote.key or _NO_KEY,
            default_query=dict(parse_qsl(url.query)),
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=http(
                # Loading the system's certificates is slow, and plain HTTP needs none.
                verify=True if is_https else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                limits=httpx2.Limits(),  # none: the runs have their own
                trust_env=is_https or not is_loopback(remote.url),
                follow_redirects=not remote.headers,  # which would go along, to any host
            ),
        )
    except (httpx2.InvalidURL, ValueError, OSError, ImportError) as error:
        message = f"cannot set up a client for {endpoint_name(remote)}: {error}"
        hint = "check the endpoint, and the proxy and certificate variables"
        raise UsageError(message, hint) from None
    # The SDK adds headers from OPENAI_* variables, which other endpoints must not see.
    added = [] if remote.trusted else client.default_headers
    headers: dict[str, Any] = {n: openai.omit for n in added if n.lower() not in _PLAIN_HEADERS}
    headers["Authorization"] = f"Bearer {remote.key or _NO_KEY}"
    # The SDK tells its headers apart by their exact spelling.
    own = {name.title(): value for name, value in remote.headers.items()}
    return client, {name: value for name, value in headers.items() if name.title() not in own} | own
