"""Set up an SDK's HTTP client for one endpoint, and say why a connection has failed."""

import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from mentals.base.addresses import without_secrets
from mentals.base.errors import UsageError
from mentals.base.network import client_options, proxy_for
from mentals.config.providers import RemoteModel
from mentals.models.apis.faults import Fault

CONNECT_SECONDS = 10
NO_KEY = "none"  # without one, an SDK would fail or take a key from the environment
_PLAIN_HEADERS = ("accept", "content-type", "user-agent", "authorization", "anthropic-version")
_ROUTES = ("/chat/completions", "/responses", "/messages", "/api/chat")


def endpoint_name(remote: RemoteModel) -> str:
    """Return the endpoint's address as messages show it, without any password or query."""
    return without_secrets(base_url(remote))


def base_url(remote: RemoteModel) -> str:
    """People also write the whole address of a route, as their provider's page shows it."""
    url = urlsplit(remote.url)
    path = url.path.rstrip("/")
    route = next(filter(path.endswith, _ROUTES), "")
    return f"{url.scheme}://{url.netloc}{path.removesuffix(route)}"


def query_of(remote: RemoteModel) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(remote.url).query))


def http_options(remote: RemoteModel) -> dict[str, Any]:
    # Headers would go along with a redirect, to any host.
    follows = not (remote.headers or remote.is_bedrock)
    return client_options(remote.url) | {"follow_redirects": follows}


def sdk_options(remote: RemoteModel, http_client: type[Any]) -> dict[str, Any]:
    """Return the arguments that the clients of the `openai` and `anthropic` SDKs have in common."""
    import httpx2

    return {
        "default_query": query_of(remote),
        "max_retries": 0,
        "timeout": httpx2.Timeout(None, connect=CONNECT_SECONDS),
        # It gets no limits, since the runs have their own.
        "http_client": http_client(limits=httpx2.Limits(), **http_options(remote)),
    }


def request_headers(remote: RemoteModel, of_sdk: Iterable[str], omit: object) -> dict[str, Any]:
    """An SDK adds headers from its maker's variables, which other endpoints must not see."""
    added = [] if remote.trusted else of_sdk
    headers = {name: omit for name in added if name.lower() not in _PLAIN_HEADERS}
    if not remote.is_bedrock:  # which signs each request
        headers["Authorization"] = f"Bearer {remote.key or NO_KEY}"
    # An SDK tells its headers apart by their exact spelling.
    own = {name.title(): value for name, value in remote.headers.items()}
    return {name: value for name, value in headers.items() if name.title() not in own} | own


@contextmanager
def setting_up(remote: RemoteModel) -> Iterator[None]:
    """Raise UsageError if the client that is made within this block has a bad setting."""
    try:
        yield
    except Exception as error:  # each HTTP library has its own kinds
        message = f"cannot set up a client for {endpoint_name(remote)}: {error}"
        hint = "check the endpoint, and the proxy and certificate variables"
        raise UsageError(without_secrets(message), hint) from None


def connection_fault(error: BaseException, remote: RemoteModel) -> Fault:
    """Describe a request that got no HTTP reply, by the deepest cause that says anything."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    shown = error.__cause__ or error
    proxy = proxy_for(remote.url)
    through = f" through the proxy {without_secrets(proxy)}" if proxy else ""
    text = f"the connection{through} failed: {str(shown) or type(shown).__name__}"
    if any(isinstance(each, ssl.SSLCertVerificationError) for each in causes):
        remedy = (
            "if your company or your server has its own certificate authority, "
            "name the file of its certificate in SSL_CERT_FILE or REQUESTS_CA_BUNDLE"
        )
        return Fault(text, remedy=remedy)
    if "WRONG_VERSION_NUMBER" in text or "RECORD_LAYER_FAILURE" in text:
        return Fault(text, remedy="the server does not speak TLS, so try http:// in its address")
    if type(shown).__name__ == "ProxyError" and str(shown).startswith(("403", "407", "Invalid")):
        remedy = "check the proxy's user and password, and that it allows this host"
        return Fault(text, remedy=remedy)
    return Fault(text)


def status_fault(error: Any, remote: RemoteModel) -> Fault:
    """Describe an APIStatusError of the `openai` or the `anthropic` SDK."""
    status = None if error.status_code == 200 else error.status_code  # it came within a stream
    fault = Fault(error.body, status, error.response.headers)
    if status in (404, 405) and remote.api != "chat" and "model" not in fault.message.lower():
        fault.remedy = chat_remedy(remote)
    return fault


def chat_remedy(remote: RemoteModel) -> str:
    return (
        "check the model's name and the endpoint; for a server that has only chat completions, "
        f'set api = "chat" under [providers.{remote.provider}]'
    )
