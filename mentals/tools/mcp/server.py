"""This module lists and calls the tools of one MCP server."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any

from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from mentals.base.errors import EndpointError, UsageError
from mentals.base.signatures import Signature
from mentals.base.text import one_line
from mentals.config.load import Config
from mentals.config.tables import Mcp
from mentals.core.ports import Outcome
from mentals.tools.calling import ToolError, result_limit
from mentals.tools.mcp.connection import Connection
from mentals.tools.mcp.conversion import outcome_of, signature_of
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

    async def signatures(self) -> tuple[Signature, ...]:
        """Start the server, and list its tools. Raises UsageError or EndpointError."""
        connection = self._connection()
        try:
            async with asyncio.timeout(self._start_seconds):
                return await self._list_tools(await connection.client())
        except (FileNotFoundError, PermissionError) as error:
            message = f"cannot run {self._settings.command} for {self._title}: {error.strerror}"
            raise UsageError(self._config.secrets.hide(message), self._hint) from None
        except Exception as error:
            message = f"{self._title} did not start: {self._cause(error, connection)}"
            raise EndpointError(message, self._hint) from None

    async def _list_tools(self, client: Client) -> tuple[Signature, ...]:
        found, cursor = [], None
        for _ in range(MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            found += [signature_of(tool, self._config.secrets) for tool in page.tools]
            if not (cursor := page.next_cursor):
                return tuple(found)
        raise ValueError(f"its list of tools has more than {MOST_PAGES} pages")

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> Outcome:
        connection = self._connection()
        seconds = self._config.limits.tool_timeout
        try:
            client = await asyncio.wait_for(connection.client(), self._start_seconds)
        except Exception as error:
            raise self._drop(connection, error, "cannot be reached, so nothing was done") from None
        try:
            async with asyncio.timeout(seconds):
                result = await client.call_tool(tool, dict(arguments))
        except TimeoutError:
            raise ToolError(f"timed out after {seconds:g} s, and may yet take effect") from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise self._drop(connection, error, "has stopped, so the outcome is unknown") from None
        except MCPError as error:
            raise ToolError(one_line(error.message, 2000)) from None
        return outcome_of(result, result_limit(self._config.limits.tool_output))

    def _connection(self) -> Connection:
        if self._current is None:
            self._current = self._connect()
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
