"""The tools of one run. A native tool is a table in native_tools.toml and a method of its name."""

from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from pathlib import Path
from typing import get_type_hints

from mentals.base.signatures import native_families, native_signatures
from mentals.config.load import Config
from mentals.core.ports import Approve, RunCode, Servers, Tool
from mentals.core.reads import ReadLog
from mentals.lang.program import Program
from mentals.memory.service import MemoryService
from mentals.tools.approvals import Approvals
from mentals.tools.builtin.control import Control
from mentals.tools.builtin.files import Files
from mentals.tools.builtin.python import Python
from mentals.tools.builtin.shell import Shell
from mentals.tools.builtin.user import AskPerson, User
from mentals.tools.calling import as_tool
from mentals.tools.filesystem.disk import Disk
from mentals.tools.functions import Function, returning_outcome, signature_of
from mentals.tools.mcp.servers import McpServers
from mentals.tools.runtime.code import CodeRunner
from mentals.tools.runtime.processes import Processes


@asynccontextmanager
async def open_tools(
    program: Program,
    functions: Iterable[Function],
    config: Config,
    folder: Path,
    ask: AskPerson | None,
    memory: MemoryService,
    journal: Path | None,
    reads: ReadLog,
) -> AsyncIterator[tuple[dict[str, Tool], Servers, RunCode, Approve]]:
    """What the program can reach. A function takes the place of a native tool of its name."""
    limit, seconds, secrets = config.limits.tool_output, config.limits.tool_timeout, config.secrets
    async with AsyncExitStack() as stack:
        if config.sandbox.enabled:
            from mentals.tools.sandbox.opening import open_sandbox

            for name in program.servers():  # a checkout's is refused, also on a resume
                config.server(name)
            opening = open_sandbox(program, config, folder, journal)
            processes, disk = await stack.enter_async_context(opening)
        else:
            processes = Processes(folder, config.environment(program.models()), limit)
            stack.push_async_callback(processes.close)
            disk = Disk(folder)
        servers = McpServers(config, folder, processes)
        stack.push_async_callback(servers.close)

        @cache
        def family(name: str) -> tuple[object, float | None]:
            """With the deadline of its calls. A person has none, and a process keeps its own."""
            match name:
                case "user":
                    return User(ask, limit), None
                case "control":
                    return Control(memory), None
                case "files":
                    return Files(disk, limit, reads), seconds
                case "shell":
                    return Shell(processes, seconds), None
                case "python":
                    python = Python(processes, config.python.interpreter, seconds)
                    stack.push_async_callback(python.close)
                    return python, None
            return _rarer_family(name, config, disk, memory)

        tools = {}
        for function in functions:
            signature, hints = signature_of(function), get_type_hints(function)
            perform = returning_outcome(function, limit)
            tools[signature.name] = as_tool(signature, perform, hints, secrets, seconds)
        families = native_families()
        for name in (name for name in program.tools() if name in families and name not in tools):
            owner, deadline = family(families[name])
            signature, method = native_signatures()[name], getattr(owner, name)
            tools[name] = as_tool(signature, method, get_type_hints(method), secrets, deadline)
        run_code = CodeRunner(processes, config, program).run
        yield tools, servers, run_code, Approvals(ask, disk, config).approve


def _rarer_family(
    name: str, config: Config, disk: Disk, memory: MemoryService
) -> tuple[object, float | None]:
    """Each is imported only by a run that can reach it."""
    limit, seconds = config.limits.tool_output, config.limits.tool_timeout
    match name:
        case "editing":
            from mentals.tools.builtin.editing import Editing

            return Editing(disk), seconds
        case "finding":
            from mentals.tools.builtin.file_search import FileSearch

            return FileSearch(disk, limit), seconds
        case "web":
            from mentals.tools.builtin.web.tools import Web

            return Web(config), seconds
        case "drawing":
            from mentals.tools.builtin.images import Drawing

            return Drawing(disk, config), seconds
        case "collections":
            from mentals.tools.builtin.collections import Collections

            return Collections(memory, limit), None
    raise LookupError(f"native_tools.toml names the family `{name}`, and there is none")
