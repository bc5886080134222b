"""This module connects to an MCP server over stdio or HTTP."""

import asyncio
import logging
import os
import tempfile
from contextlib import AsyncExitStack
from typing import Any, TextIO, cast

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from mentals.base.transports import AsyncRoutingTransport
from mentals.config.tables import Mcp
from mentals.tools.mcp.environment import network_variables
from mentals.tools.mcp.tool_list import repair_tool_list
from mentals.tools.runtime.processes import Processes

_LOG_TAIL = 1000
_CONNECT_SECONDS = 10
logging.getLogger("mcp").addHandler(logging.NullHandler())  # or its tracebacks go to stderr


class Connection:
    """One connection to a server, which a task of its own holds open.

    The SDK's contexts must end in the task that began them.
    """

    def __init__(self, settings: Mcp, processes: Processes, auth: httpx2.Auth | None) -> None:
        self._auth = auth
        self._settings = settings
        self._processes = processes
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115  (closed with the connection)
        self._client: Client | None = None
        self._ready = asyncio.Event()  # it has connected, or failed to
        self._closing = asyncio.Event()
        self._error: BaseException = ConnectionError("the connection was closed")
        self._http_error = ""
        self._task = asyncio.create_task(self._hold())

    async def client(self) -> Client:
        await self._ready.wait()
        if self._client is None:
            raise self._error
        return self._client

    def failure_details(self) -> str:
        """Return the last HTTP error, or else the end of the server's stderr."""
        size = os.fstat(self._log.fileno()).st_size
        tail = os.pread(self._log.fileno(), _LOG_TAIL, max(0, size - _LOG_TAIL))
        whole_lines = tail.partition(b"\n")[2] if size > _LOG_TAIL else tail
        return self._http_error or whole_lines.decode(errors="replace").strip()

    async def _hold(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                transport = await self._transport(stack)
                client = Client(
                    transport, validate_tool_results=False, middleware=[repair_tool_list]
                )
                self._client = await stack.enter_async_context(client)
                self._ready.set()
                await self._closing.wait()
        except Exception as error:
            self._error = error
            while isinstance(self._error, BaseExceptionGroup):
                self._error = self._error.exceptions[0]
        finally:
            self._client = None
            self._ready.set()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        settings = self._settings
        if url := settings.url:
            http = httpx2.AsyncClient(
                headers=settings.headers,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                auth=self._auth,
                transport=AsyncRoutingTransport(),
                event_hooks={"response": [self._note_http_error]},
            )
            await stack.enter_async_context(http)
            return streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
        assert settings.command is not None
        variables = network_variables() | settings.env | self._processes.mark()
        start = StdioServerParameters(
            command=settings.command, args=settings.args, env=variables, cwd=self._processes.folder
        )
        return stdio_client(start, cast(TextIO, self._log))

    async def _note_http_error(self, response: httpx2.Response) -> None:
        """Remember the status, which the SDK's error does not tell."""
        if response.request.method == "POST":
            self._http_error = f"HTTP {response.status_code}" if response.is_error else ""

    async def close(self) -> None:
        self._closing.set()
        if not self._ready.is_set():
            self._task.cancel()
        await asyncio.wait([self._task])
        self._log.close()
