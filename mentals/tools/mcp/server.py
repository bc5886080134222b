"""This module lists and calls the tools of one MCP server."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any

from mcp import Client, MCPError
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types import Tool

from mentals.base.errors import EndpointError, UsageError
from mentals.base.signatures import Signature
from mentals.base.text import one_line
from mentals.config.load import Config
from mentals.config.tables import Mcp
from mentals.core.ports import Outcome
from mentals.tools.calling import ToolError, result_limit
from mentals.tools.mcp.arguments import checked_arguments
from mentals.tools.mcp.connection import Connection
from mentals.tools.mcp.conversion import outcome_of, signatures_of
from mentals.tools.mcp.oauth import OAuthClient, obstacle_to_login
from mentals.tools.runtime.processes import Processes

MOST_PAGES = 200


class Server:
    """One MCP server. If it dies, the next call starts it again."""

    def __init__(self, name: str, settings: Mcp, config: Config, processes: Processes) -> None:
        self._title = f"the MCP server `{name}`"
        self._settings = settings
        self._config = config
        self._hint = f"check [mcp.{name}] in the configuration"
        self._connect = partial(Connection, settings, processes)
        self._connections: list[Connection] = []
        self._current: Connection | None = None
        self._start_seconds = min(max(config.limits.tool_timeout, 15), 120)
        self._schemas: dict[str, dict[str, Any]] = {}
        self._oauth = None
        if settings.url and not obstacle_to_login(name, config):
            self._oauth = OAuthClient(name, settings.url, config)

    async def signatures(self) -> tuple[Signature, ...]:
        """Start the server, and list its tools. Raises UsageError or EndpointError."""
        connection = self._connection()
        try:
            async with asyncio.timeout(self._start_seconds):
                client = await connection.client()
                tools = await self._list_tools(client)
                return signatures_of(tools, client.instructions, self._config.secrets)
        except (FileNotFoundError, PermissionError) as error:
            message = f"cannot run {self._settings.command} for {self._title}: {error.strerror}"
            raise UsageError(self._config.secrets.hide(message), self._hint) from None
        except Exception as error:
            self._stop_for_login(error)
            message = f"{self._title} did not start: {self._cause(error, connection)}"
            raise EndpointError(message, self._hint) from None

    async def _list_tools(self, client: Client) -> list[Tool]:
        """Ask for the tools, and keep their schemas."""
        found, cursor = [], None
        for _ in range(MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            found += page.tools
            if not (cursor := page.next_cursor):
                self._schemas = {tool.name: tool.input_schema for tool in found}
                return found
        raise ValueError(f"its list of tools has more than {MOST_PAGES} pages")

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> Outcome:
        """Call a tool. Raises ToolError, or EndpointError if the user has to log in."""
        connection = self._connection()
        seconds = self._config.limits.tool_timeout
        try:
            async with asyncio.timeout(self._start_seconds):
                client = await connection.client()
                if not self._schemas:  # a resumed run has taken the list from its journal
                    await self._list_tools(client)
        except Exception as error:
            self._stop_for_login(error)
            raise self._drop(connection, error, "cannot be reached, so nothing was done") from None
        checked = checked_arguments(self._schemas.get(tool, {}), arguments)
        try:
            async with asyncio.timeout(seconds):
                result = await client.call_tool(tool, checked)
        except TimeoutError:
            raise ToolError(f"timed out after {seconds:g} s, and may yet take effect") from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise self._drop(connection, error, "has stopped, so the outcome is unknown") from None
        except MCPError as error:
            raise ToolError(one_line(error.message, 2000)) from None
        except OAuthError as error:
            self._stop_for_login(error)
            raise
        return outcome_of(result, result_limit(self._config.limits.tool_output))

    def _stop_for_login(self, error: Exception) -> None:
        """End the run if the error is about the login, since no model can put that right."""
        if self._oauth and isinstance(error, OAuthError):
            raise self._oauth.explain(error) from None

    def _connection(self) -> Connection:
        if self._current is None:
            self._current = self._connect(self._oauth.auth() if self._oauth else None)
            self._connections.append(self._current)
        return self._current

    def _drop(self, connection: Connection, error: Exception, what: str) -> ToolError:
        """Forget a connection that has failed, and return the error for the model."""
        if self._current is connection:
            self._current = None
        cause = self._cause(error, connection)
        return ToolError(f"{self._title} {what}; the next call starts it afresh. {cause}")

    def _cause(self, error: Exception, connection: Connection) -> str:
        cause = one_line(str(error.__cause__ or "") or str(error) or type(error).__name__, 300)
        if isinstance(error, TimeoutError):
            cause = f"no answer in {self._start_seconds:g} s"
        return self._config.secrets.hide(f"{cause}\n{connection.failure_details()}".strip())

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections))
