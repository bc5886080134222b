"""This module sets up the SDK's OAuth client for a server, and words its errors."""

import shlex
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    OAuthUnavailableError,
    UserAuth,
)

from mentals.base.errors import EndpointError, MentalsError, UsageError
from mentals.base.text import one_line
from mentals.base.transports import AsyncRoutingTransport
from mentals.config.load import Config
from mentals.config.named_tables import TRUST_HINT
from mentals.config.sources import tables_in
from mentals.tools.mcp.token_store import TokenStore

_USER = "owner"  # MENTALS_HOME has only one


class OAuthClient:
    """Holds the login to one server. It is stored by the server's URL, and never by its name."""

    def __init__(self, name: str, url: str, config: Config) -> None:
        self.name = name
        self.url = url
        self.store = TokenStore(name, url, config.secrets)
        self._config = config

    def auth(self, steps: OAuthSteps | None = None, redirect_uri: str | None = None) -> UserAuth:
        """Return what adds the token to a request and refreshes it. It never asks the user."""
        self.store.entries()  # the SDK would take a bad file for an outage, and keep trying
        app = OAuthApp(
            "mentals",
            store=self.store,
            redirect_uri=redirect_uri,
            steps=steps,
            http_client_factory=lambda: httpx2.AsyncClient(transport=AsyncRoutingTransport()),
        )
        return app.auth(self.url, user_id=_USER)

    def explain(self, error: OAuthError) -> MentalsError:
        """Return the error to show when a run cannot get a token that the server accepts."""
        if isinstance(error.__cause__, MentalsError):  # of the store
            return error.__cause__
        title, command = f"the MCP server `{self.name}`", ["mentals", "mcp", "login", self.name]
        if self._config.file:
            command += ["--config", str(self._config.file)]
        if isinstance(error, OAuthUnavailableError):
            return EndpointError(
                f"cannot refresh the login to {title}: {self.cause_of(error)}",
                f"try again later; if this lasts, run `{shlex.join(command)}`",
            )
        challenge = error.challenge if isinstance(error, AuthorizationRequiredError) else None
        if challenge and challenge.insufficient_scope:
            message = f"{title} needs a login with more permissions"
            command += ["--scope", one_line(" ".join(challenge.scopes), 300) or "SCOPE"]
        elif error.reason == "no_tokens":
            message = f"{title} needs a login (HTTP 401)"
        else:
            message = f"the login to {title} is no longer valid: {self.cause_of(error)}"
        return EndpointError(message, f"run `{shlex.join(command)}`")

    def cause_of(self, error: OAuthError) -> str:
        parts = (str(error), error.description, str(error.__cause__ or ""))
        return one_line(self._config.secrets.hide(": ".join(filter(None, parts))), 500)


def obstacle_to_login(name: str, config: Config) -> UsageError | None:
    """Return the reason why a server may not have a login, or None if it may."""
    settings, title = config.server(name), f"the MCP server `{name}`"
    if not settings.url:
        return UsageError(f"{title} is a program, and only a server with a `url` has a login")
    if "authorization" in map(str.lower, settings.headers) or urlsplit(settings.url).username:
        hint = f"to log in instead, remove them from [mcp.{name}]"
        return UsageError(f"{title} has credentials in its `headers` or its `url`", hint)
    # A header such as `Host` could lead the token to somebody else's site at the same address.
    if settings.headers and not any(e.trusted for e in tables_in(config.sources, "mcp", name)):
        return UsageError(f"{title} gets no login, since a checkout sets its `headers`", TRUST_HINT)
    return None
