"""This module opens the tools of one run, and closes them when it ends."""

from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from importlib import import_module
from pathlib import Path

from mentals.base.signatures import native_families, native_signatures
from mentals.config.load import Config
from mentals.core.ports import Approve, RunCode, Servers, ShouldRepeat, Tool
from mentals.core.reads import ReadLog
from mentals.lang.program import Program
from mentals.memory.service import MemoryService
from mentals.tools.approvals import Approvals, Preview
from mentals.tools.calling import as_tool
from mentals.tools.family import Family
from mentals.tools.filesystem.disk import Disk
from mentals.tools.functions import Function, function_tool
from mentals.tools.mcp.servers import McpServers
from mentals.tools.questions import AskPerson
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
) -> AsyncIterator[tuple[dict[str, Tool], Servers, RunCode, Approve, ShouldRepeat]]:
    """Yield the tools by name, the MCP servers, the runner of code, and two ways to ask a person.

    A function takes the place of a native tool of the same name. A sandbox hides `journal`.
    """
    limit = config.limits.tool_output
    async with AsyncExitStack() as stack:
        if config.sandbox.enabled:
            from mentals.tools.sandbox.bubblewrap import open_sandbox

            for name in program.servers():  # refuses a checkout's server, also on a resume
                config.server(name)
            opening = open_sandbox(program, config, folder, journal)
            processes, disk = await stack.enter_async_context(opening)
        else:
            processes = Processes(folder, config.environment(program.models()), limit)
            stack.push_async_callback(processes.close)
            disk = Disk(folder)
        servers = McpServers(config, processes)
        stack.push_async_callback(servers.close)

        @cache
        def open_family(name: str) -> Family:
            module, _, class_name = f"mentals.tools.builtin.{name}".rpartition(".")
            kind: type[Family] = getattr(import_module(module), class_name)
            family = kind(config, limit, disk, processes, memory, reads, ask)
            stack.push_async_callback(family.close)
            return family

        tools = {function.__name__: function_tool(function, config) for function in functions}
        previews: dict[str, Preview] = {}
        families = native_families()
        for name in program.tools():
            if name in tools or name not in families:
                continue
            family = open_family(families[name])
            seconds = config.limits.tool_timeout if family.has_timeout else None
            signature = native_signatures()[name]
            tools[name] = as_tool(signature, getattr(family, name), config.secrets, seconds)
            if preview := getattr(family, f"preview_{name}", None):
                previews[name] = preview
        run_code = CodeRunner(processes, config, program).run
        approvals = Approvals(ask, config, previews)
        yield tools, servers, run_code, approvals.approve, approvals.should_repeat
