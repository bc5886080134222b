"""This module runs the SDK's own MCP server on loopback, with its OAuth routes."""

import asyncio
import secrets
import socket
import threading
import time

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.auth import OAuthToken


class Accounts:
    """Approves every login at once, and accepts each refresh token only once."""

    def __init__(self):
        self.clients, self.codes, self.access_tokens, self.refresh_tokens = {}, {}, {}, {}
        self.issued = []  # every token
        self.refreshes = 0
        self.refresh_seconds = 0
        self.denies = False
        self.is_down = False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        client.scope = "read write"
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=params.scopes or [],
            expires_at=time.time() + 300,
            client_id=client.client_id,
        )
        answer = {"error": "access_denied"} if self.denies else {"code": code}
        return construct_redirect_uri(str(params.redirect_uri), state=params.state, **answer)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self.issue(client.client_id, code.scopes)

    async def load_refresh_token(self, client, token):
        if self.is_down:
            raise ConnectionError("the database is down")
        self.refreshes += 1
        return self.refresh_tokens.pop(token, None)

    async def exchange_refresh_token(self, client, token, scopes):
        await asyncio.sleep(self.refresh_seconds)
        return self.issue(client.client_id, scopes)

    async def load_access_token(self, token):
        return self.access_tokens.get(token)

    async def revoke_token(self, token):
        self.revoke_all()

    def revoke_all(self):
        self.access_tokens.clear()
        self.refresh_tokens.clear()

    def issue(self, client_id, scopes, access=None, refresh=None):
        access, refresh = access or secrets.token_hex(16), refresh or secrets.token_hex(16)
        owner = {"client_id": client_id, "scopes": scopes}
        self.access_tokens[access] = AccessToken(token=access, **owner)
        self.refresh_tokens[refresh] = RefreshToken(token=refresh, **owner)
        self.issued += [access, refresh]
        return OAuthToken(
            access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(scopes)
        )


class ProtectedServer:
    """Serves the tool `whoami` at `url`, and keeps each Authorization header in `credentials`.

    With a `host`, it speaks HTTPS under that name, with the files of `certificates.issue`.
    """

    def __init__(self, host=None, registers=True):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.origin = f"https://{host}" if host else f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/mcp"
        self.accounts = Accounts()
        self.credentials = []
        self.required_scopes = ["read"]
        self._app = self._make_app(registers)
        tls = {"ssl_certfile": "server.pem", "ssl_keyfile": "server.key"} if host else {}
        quiet = {"log_config": None, "log_level": "critical"}
        self._http = uvicorn.Server(uvicorn.Config(self._record, interface="asgi3", **quiet, **tls))
        self._thread = threading.Thread(target=self._http.run, args=[[self._listener]], daemon=True)

    def _make_app(self, registers):
        settings = AuthSettings(
            issuer_url=self.origin,
            resource_server_url=self.url,
            validate_token_resource=False,
            required_scopes=self.required_scopes,
            client_registration_options=ClientRegistrationOptions(enabled=registers),
            revocation_options=RevocationOptions(enabled=True),
        )
        server = MCPServer(
            "tracker",
            instructions="Ask whoami first.",
            auth=settings,
            auth_server_provider=self.accounts,
            log_level="CRITICAL",
        )

        @server.tool()
        def whoami(times: int = 1) -> str:
            token = get_access_token()
            return f"{' and '.join(token.scopes)} with {token.token}; " * times

        any_host = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        return server.streamable_http_app(transport_security=any_host)

    async def _record(self, scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if b"authorization" in headers:
            self.credentials.append(headers[b"authorization"].decode())
        await self._app(scope, receive, send)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._http.should_exit = self._http.force_exit = True
        self._thread.join()
