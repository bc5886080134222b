"""This module keeps the MCP servers of a run, and loads the SDK only if there is one."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mentals.base.extras import require_extra
from mentals.base.signatures import Signature
from mentals.config.load import Config
from mentals.core.ports import Outcome
from mentals.tools.calling import guarded
from mentals.tools.runtime.processes import Processes

if TYPE_CHECKING:
    from mentals.tools.mcp.server import Server


class McpServers:
    """The servers of one run. Each starts when it is first needed, and ends with the run."""

    def __init__(self, config: Config, processes: Processes) -> None:
        self._config = config
        self._processes = processes
        self._servers: dict[str, Server] = {}

    def is_from_checkout(self, server: str) -> bool:
        return bool(self._config.checkout_program(server))

    async def list(self, server: str) -> tuple[Signature, ...]:
        return await self._server(server).signatures()

    async def call(
        self, server: str, tool: str, arguments: Mapping[str, Any], for_flow: bool
    ) -> Outcome:
        work = self._server(server).call(tool, arguments)
        return await guarded(work, self._config.secrets, None, for_flow)

    def _server(self, name: str) -> "Server":
        if name not in self._servers:
            declared = self._config.server(name)
            require_extra("mcp", "an MCP server")
            from mentals.tools.mcp.server import Server

            self._servers[name] = Server(name, declared, self._config, self._processes)
        return self._servers[name]

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers.values()))
