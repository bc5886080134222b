"""This module logs in to an MCP server with a person's help, and logs out again."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple, Protocol

import httpx2
from mcp.client.oauth import (
    AuthorizationFailedError,
    Challenge,
    Discovery,
    OAuthError,
    OAuthSteps,
    PreRegistrationRequiredError,
    RegisteredClient,
    StepContext,
    authorize_in_browser,
)

from mentals.base.addresses import is_loopback, without_secrets
from mentals.base.errors import EndpointError, MentalsError, StoreError, UsageError
from mentals.base.network import client_options
from mentals.base.transports import AsyncRoutingTransport
from mentals.config.load import Config
from mentals.tools.mcp.oauth import OAuthClient, obstacle_to_login

Logout = Literal["revoked", "deleted", "absent"]
_PROBE_SECONDS = 30
_PING = {"jsonrpc": "2.0", "id": 0, "method": "ping"}
_SUGGESTED_PORT = 8765


class LoginOptions(NamedTuple):
    """What the user has chosen for one login."""

    scopes: Sequence[str]  # beside those that the server suggests
    port: int  # of the redirect, or 0 for any
    seconds: float
    client_id: str | None  # of an application that the user has registered
    client_secret: str | None


class Person(Protocol):
    """Opens the authorization page, and may paste the address that it redirects to."""

    def show(self, url: str) -> None: ...

    async def pasted(self) -> str | None:
        """Return the next line, or None if there will be no more."""

    def reject_pasted(self) -> None: ...


class _Steps(OAuthSteps):
    """Adds the user's choices to the SDK's steps. The SDK then stores them with the tokens."""

    def __init__(self, options: LoginOptions) -> None:
        self._options = options

    async def select_scopes(self, ctx: StepContext, discovery: Discovery, /) -> list[str]:
        suggested = await super().select_scopes(ctx, discovery)
        return list(dict.fromkeys([*suggested, *self._options.scopes]))

    async def get_client(
        self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /
    ) -> RegisteredClient:
        if not self._options.client_id:
            return await super().get_client(ctx, discovery, scopes)
        return RegisteredClient(
            issuer=discovery.authorization_server.issuer,
            client_id=self._options.client_id,
            client_secret=self._options.client_secret,
        )


async def log_in(name: str, config: Config, options: LoginOptions, person: Person) -> None:
    """Get tokens for the server, and store them. Raises UsageError or EndpointError."""
    if obstacle := obstacle_to_login(name, config):
        raise obstacle
    settings = config.server(name)
    assert settings.url is not None
    if not (settings.url.lower().startswith("https:") or is_loopback(settings.url)):
        message = f"a token would travel unencrypted to {without_secrets(settings.url)}"
        raise UsageError(message, f"give [mcp.{name}] an https:// URL")
    client = OAuthClient(name, settings.url, config)
    redirect_uri = f"http://127.0.0.1:{options.port}/{{issuer_hash}}/callback"
    challenge = None
    try:
        auth = client.auth(_Steps(options), redirect_uri)
        challenge = await _challenge(settings.url, settings.headers)
        guide = partial(_guide, person)
        await authorize_in_browser(auth, challenge, open_url=guide, timeout=options.seconds)
    except httpx2.HTTPError as error:
        cause = config.secrets.hide(str(error) or type(error).__name__)
        message = f"cannot reach the MCP server `{name}`: {cause}"
        raise EndpointError(message, f"check [mcp.{name}] in the configuration") from None
    except OAuthError as error:
        raise _failure(client, error, options, was_asked=challenge is not None) from None


async def _challenge(url: str, headers: dict[str, str]) -> Challenge | None:
    """Send a request without a token, since the refusal says where to log in."""
    async with (
        httpx2.AsyncClient(
            transport=AsyncRoutingTransport(), headers=headers, timeout=_PROBE_SECONDS
        ) as http,
        http.stream(
            "POST", url, json=_PING, headers={"Accept": "application/json, text/event-stream"}
        ) as response,
    ):
        return Challenge.from_response(response, url)


async def _guide(person: Person, start_url: str) -> None:
    """Show the authorization URL, and pass pasted addresses on to the SDK's listener.

    `start_url` is on that listener, and redirects to the authorization URL. The SDK cancels this
    function once the listener has the answer, whether from a browser or from here.
    """
    listener = httpx2.URL(start_url)
    async with httpx2.AsyncClient(**client_options(start_url)) as http:
        person.show((await http.get(listener)).headers["location"])
        while (line := await person.pasted()) is not None:
            with suppress(httpx2.InvalidURL, httpx2.HTTPError, ValueError):
                address = httpx2.URL(line.strip().strip("'\""))
                # The authorization URL has the right `state` too, and would end the login.
                if "code" in address.params or "error" in address.params:
                    response = await http.get(listener.copy_with(raw_path=address.raw_path))
                    if response.is_success:
                        return
            if line.strip():
                person.reject_pasted()


def _failure(
    client: OAuthClient, error: OAuthError, options: LoginOptions, was_asked: bool
) -> MentalsError:
    if isinstance(error.__cause__, MentalsError):  # of the store
        return error.__cause__
    failed = f"cannot log in to the MCP server `{client.name}`"
    if isinstance(error, PreRegistrationRequiredError):
        port = options.port or _SUGGESTED_PORT
        return UsageError(
            f"{failed}: {error.issuer} does not let mentals register itself",
            "register an application there with the redirect URI "
            f"{httpx2.URL(error.redirect_uri).copy_with(port=port)}, "
            f"then add --client-id ID --port {port}",
        )
    message = f"{failed}: {client.cause_of(error)}"
    if error.reason == "port_unavailable":
        return UsageError(message, "choose another with --port")
    if was_asked or isinstance(error, AuthorizationFailedError):
        return EndpointError(message)
    return EndpointError(message, "the server did not ask for a login, so it may need none")


async def log_out(name: str, config: Config) -> Logout:
    """Delete the stored login, and ask the server to revoke it."""
    url = config.server(name).url
    if not url:
        return "absent"
    client = OAuthClient(name, url, config)
    try:
        if not client.store.entries():
            return "absent"
        auth = client.auth()
        had_tokens = await auth.get_tokens() is not None
        is_revoked = await auth.delete_tokens()
    except (StoreError, OAuthError):  # a damaged login can still be deleted
        had_tokens, is_revoked = True, False
    client.store.delete()
    if is_revoked:
        return "revoked"
    return "deleted" if had_tokens else "absent"
