"""Setting a run's sandbox up, and taking it down."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path

from mentals.config.load import Config
from mentals.lang.program import Program
from mentals.tools.filesystem.disk import Disk
from mentals.tools.runtime.processes import Processes
from mentals.tools.sandbox import bubblewrap
from mentals.tools.sandbox.confined import ConfinedDisk
from mentals.tools.sandbox.plan import AccessPlan


@asynccontextmanager
async def open_sandbox(
    program: Program, config: Config, folder: Path, journal: Path | None
) -> AsyncIterator[tuple[Processes, Disk]]:
    """Raises UsageError where it cannot be enforced."""
    environment = bubblewrap.environment(config.environment(program.models()), config.sandbox)
    processes = Processes(folder, environment, config.limits.tool_output)
    async with AsyncExitStack() as stack:
        taken_down_last = stack.enter_context(ExitStack())
        stack.push_async_callback(processes.close)
        if journal and not journal.exists():
            with suppress(OSError):  # the journal will say why
                journal.parent.mkdir(parents=True, exist_ok=True)
                journal.touch(0o600)  # only what exists can be guarded
                stack.callback(_remove_if_empty, journal)
        plan = AccessPlan(program, config, folder, processes.scratch(), journal)
        taken_down_last.enter_context(bubblewrap.placeholders(plan))
        await bubblewrap.confine(processes, plan, config.sandbox)
        yield processes, ConfinedDisk(plan)


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        if not path.stat().st_size:
            path.unlink()
