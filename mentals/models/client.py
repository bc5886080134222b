"""A client of the `openai` SDK for one endpoint, which is sent nothing that it should not see."""

import ssl
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from mentals.base.errors import UsageError
from mentals.config.providers import RemoteModel, is_loopback

CONNECT_SECONDS = 10
_NO_KEY = "none"  # the SDK insists on one
_PLAIN_HEADERS = ("accept", "content-type", "user-agent", "authorization")
Client = TypeVar("Client", openai.OpenAI, openai.AsyncOpenAI)


def connect(
    remote: RemoteModel, sdk: type[Client], http: Any
) -> tuple[Client, str, dict[str, Any]]:
    """The client, the endpoint's name for messages, and the headers of each request."""
    url = urlsplit(remote.url)
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    name = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}"
    # Loading the system's certificates is slow, and plain HTTP needs none.
    verify = url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        client = sdk(
            base_url=f"{url.scheme}://{url.netloc}{path}",
            api_key=remote.key or _NO_KEY,
            default_query=dict(parse_qsl(url.query)),
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=http(
                verify=verify,
                limits=httpx2.Limits(),  # none: the runs have their own
                trust_env=url.scheme == "https" or not is_loopback(remote.url),
                follow_redirects=not remote.headers,  # which would go along, to any host
            ),
        )
    except (httpx2.InvalidURL, ValueError, OSError, ImportError) as error:
        hint = "check the endpoint, and the proxy and certificate variables"
        raise UsageError(f"cannot set up a client for {name}: {error}", hint) from None
    # The SDK adds headers from OPENAI_* variables, which other endpoints must not see.
    added = [] if remote.trusted else client.default_headers
    headers: dict[str, Any] = {n: openai.omit for n in added if n.lower() not in _PLAIN_HEADERS}
    headers["Authorization"] = f"Bearer {remote.key or _NO_KEY}"
    given = {name.lower() for name in remote.headers}
    return client, name, {n: v for n, v in headers.items() if n.lower() not in given} | _own(remote)


def _own(remote: RemoteModel) -> dict[str, str]:
    """The SDK tells its headers apart by their exact spelling."""
    return {name.title(): value for name, value in remote.headers.items()}
