"""One connection to a server, over stdio or HTTP."""

import asyncio
import logging
import os
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, TextIO, cast

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from mentals.config.providers import is_loopback
from mentals.config.tables import Mcp
from mentals.tools.runtime.processes import Processes

_LOG_TAIL = 1000
_CONNECT_SECONDS = 10
logging.getLogger("mcp").addHandler(logging.NullHandler())  # or its tracebacks go to stderr


class Connection:
    """The SDK's contexts must end in the task that began them, so one task holds them."""

    def __init__(self, declared: Mcp, folder: Path, processes: Processes) -> None:
        self._declared, self._folder, self._processes = declared, folder, processes
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115  (closed with the connection)
        self._client: Client | None = None
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._fault: BaseException = ConnectionError("the connection was closed")
        self._refusal = ""
        self._task = asyncio.create_task(self._hold())

    async def client(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise self._fault
        return self._client

    def last_words(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        tail = os.pread(self._log.fileno(), _LOG_TAIL, max(0, size - _LOG_TAIL))
        whole_lines = tail.partition(b"\n")[2] if size > _LOG_TAIL else tail
        return self._refusal or whole_lines.decode(errors="replace").strip()

    async def _hold(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                client = Client(await self._transport(stack), validate_tool_results=False)
                self._client = await stack.enter_async_context(client)
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            self._fault = error
            while isinstance(self._fault, BaseExceptionGroup):
                self._fault = self._fault.exceptions[0]
        finally:
            self._client = None
            self._settled.set()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        it = self._declared
        if it.url:
            http = httpx2.AsyncClient(
                headers=it.headers,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                trust_env=not is_loopback(it.url),
                event_hooks={"response": [self._note_refusal]},
            )
            await stack.enter_async_context(http)
            return streamable_http_client(it.url, http_client=http, keep_open_on_network_error=True)
        assert it.command is not None
        variables = it.env | self._processes.mark()
        start = StdioServerParameters(
            command=it.command, args=it.args, env=variables, cwd=self._folder
        )
        return stdio_client(start, cast(TextIO, self._log))

    async def _note_refusal(self, response: httpx2.Response) -> None:
        """The SDK's error does not tell the status."""
        if response.request.method == "POST":
            self._refusal = f"HTTP {response.status_code}" if response.is_error else ""

    async def close(self) -> None:
        self._closing.set()
        if not self._settled.is_set():
            self._task.cancel()
        await asyncio.wait([self._task])
        self._log.close()
