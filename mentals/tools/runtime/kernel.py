"""This module starts a Jupyter kernel, and runs code in it."""

import asyncio
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.connect import write_connection_file

from mentals.base.waiting import while_alive
from mentals.tools.runtime.processes import Child, Processes

START_SECONDS = 60
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_SETUP = Path(__file__).with_name("kernel_setup.py")


@dataclass
class Cell:
    """Holds what has come back for one piece of code, apart from stdout and stderr."""

    id: str
    value: str = ""  # of its last expression
    error: str = ""  # the exception's class
    error_value: str = ""
    traceback: str = ""


class Kernel:
    """One kernel process, and the client that talks to it."""

    def __init__(self, child: Child, client: AsyncKernelClient) -> None:
        self.child = child
        self._client = client

    @classmethod
    async def launch(
        cls, interpreter: str, variables: Mapping[str, str], processes: Processes
    ) -> "Kernel":
        scratch = processes.shared()
        # Unix sockets in a private folder, where TCP ports would be open to other users.
        stem = str(scratch / uuid.uuid4().hex[:6])
        key = uuid.uuid4().hex.encode()
        file, connection = write_connection_file(f"{stem}.json", ip=stem, key=key, transport="ipc")
        command = [interpreter, "-m", "ipykernel_launcher", "-f", file]
        command += ["--HistoryManager.enabled=False", "--IPKernelApp.capture_fd_output=False"]
        variables = {**variables, "IPYTHONDIR": str(scratch / "ipython"), "MPLBACKEND": "Agg"}
        client = AsyncKernelClient()
        client.load_connection_info(connection)
        child = await processes.spawn(command, variables=variables)
        client.start_channels(stdin=False, hb=False, control=False)
        return cls(child, client)

    async def set_up(self) -> None:
        """Wait for the kernel, and run kernel_setup.py. Raises ProcessDied or TimeoutError."""
        async with asyncio.timeout(START_SECONDS):
            await while_alive(self.child.process, self._client.wait_for_ready())
            source = f"{_SETUP.read_text('utf-8')}\nset_up(shell)"
            await self.finish(self.send(f"exec({source!r}, {{'shell': get_ipython()}})", True))
        self.child.output.take()

    def send(self, code: str, silent: bool = False) -> Cell:
        return Cell(self._client.execute(code, silent, allow_stdin=False, stop_on_error=False))

    async def finish(self, cell: Cell) -> None:
        """Wait for a cell, and fill it in. Raises ProcessDied."""
        await while_alive(self.child.process, self._follow(cell))

    async def _follow(self, cell: Cell) -> None:
        while True:
            message = await self._client.get_iopub_msg()
            content = message["content"]
            if message["parent_header"].get("msg_id") != cell.id:
                continue
            if message["msg_type"] in ("execute_result", "display_data"):
                cell.value = content["data"].get("text/plain", "")
            elif message["msg_type"] == "error":
                cell.error, cell.error_value = content["ename"], content["evalue"]
                cell.traceback = _COLOUR.sub("", "\n".join(content["traceback"]))
            elif content.get("execution_state") == "idle":
                while await self._client.shell_channel.msg_ready():
                    await self._client.get_shell_msg()
                return

    async def close(self) -> None:
        await self.child.kill()
        self._client.stop_channels()
