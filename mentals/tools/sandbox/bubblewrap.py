"""This module sets up a run's sandbox with bubblewrap, and takes it down."""

import fcntl
import os
import shutil
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from mentals.base.errors import UsageError
from mentals.base.text import one_line
from mentals.config.load import Config
from mentals.config.tables import Sandbox
from mentals.lang.program import Program
from mentals.tools.filesystem.disk import Disk
from mentals.tools.runtime.processes import Processes
from mentals.tools.sandbox.confined import ConfinedDisk
from mentals.tools.sandbox.plan import TMP, AccessPlan

_KEPT_VARIABLES = ("PATH", "LANG", "LANGUAGE", "TERM", "TZ", "USER", "LOGNAME")
_ISOLATION = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
_PROBE_SECONDS = 20


@asynccontextmanager
async def open_sandbox(
    program: Program, config: Config, folder: Path, journal: Path | None
) -> AsyncIterator[tuple[Processes, Disk]]:
    """Yield confined processes and a confined disk. Raises UsageError if that cannot be."""
    kept = {*_KEPT_VARIABLES, *config.sandbox.allow_env}
    outer = config.environment(program.models())
    environment = {k: v for k, v in outer.items() if k in kept or k.startswith("LC_")}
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
        taken_down_last.enter_context(_placeholders(plan))
        await _confine(processes, plan, config.sandbox)
        yield processes, ConfinedDisk(plan)


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        if not path.stat().st_size:
            path.unlink()


async def _confine(processes: Processes, plan: AccessPlan, rules: Sandbox) -> None:
    """Make each later process start in the sandbox. Raises UsageError if none can."""
    home = plan.temporary / ".home"
    empty = plan.scratch / "empty"
    home.mkdir(parents=True)
    empty.touch()
    own = {"HOME": home, "TMPDIR": plan.temporary, "GIT_DISCOVERY_ACROSS_FILESYSTEM": 1}
    command = [_find_bwrap(plan), *_ISOLATION, *(["--share-net"] if rules.allow_net else [])]
    command += [*_mounts(plan, empty), "--chdir", str(plan.folder)]
    command += [word for name, each in own.items() for word in ("--setenv", name, str(each))]
    processes.confine([*command, "--"], plan.temporary)
    try:
        status, output = await processes.run(["/bin/sh", "-c", ":"], _PROBE_SECONDS)
        cause = f"{output.stdout} {output.stderr}"
    except OSError as error:
        status, cause = None, str(error)
    if status != 0:
        raise UsageError(
            f"the sandbox cannot start here: {one_line(cause, 300)}",
            "bubblewrap needs user namespaces. On Ubuntu: sysctl -w "
            "kernel.apparmor_restrict_unprivileged_userns=0. In Docker: --privileged",
        )


def _find_bwrap(plan: AccessPlan) -> str:
    """Find bubblewrap, but never one that the agent or a checkout could have put there."""
    if sys.platform != "linux":
        raise UsageError("the sandbox needs Linux", "run mentals in a Linux machine or container")
    for folder in os.get_exec_path():
        if found := shutil.which("bwrap", path=os.path.abspath(folder)):
            real = Path(os.path.realpath(found))
            is_open = plan.access(real) == "write" and plan.nearest_entry(real) != Path("/")
            if not is_open and not real.is_relative_to(plan.folder):
                return str(real)
    hint = "install the package bubblewrap, as with: apt-get install bubblewrap"
    raise UsageError("the sandbox needs bubblewrap, and `bwrap` is not on the PATH", hint)


def _mounts(plan: AccessPlan, empty: Path) -> Iterator[str]:
    """Yield the arguments of bubblewrap that enforce the plan."""
    emptied = []
    for path in sorted(plan.entries, key=lambda path: len(path.parts)):
        access, place = plan.entries[path], str(path)
        if not path.exists():
            continue  # where nothing can be made
        if access != "hidden":
            yield from ("--bind" if access == "write" else "--ro-bind", place, place)
        elif path == TMP:
            yield from ("--bind", str(plan.temporary), place)
        elif path.is_dir():
            yield from ("--tmpfs", place)
            emptied.append(place)
        else:
            yield from ("--ro-bind", str(empty), place)
        if place == "/":
            yield from ("--dev", "/dev", "--proc", "/proc")
    for place in emptied:
        yield from ("--remount-ro", place)


@contextmanager
def _placeholders(plan: AccessPlan) -> Iterator[None]:
    """Make empty folders at the guarded paths that do not exist, since a mount needs one.

    Git does not see them. Removing one would lift its mount in every run, so the last run in the
    folder does it.
    """
    lock = os.open(plan.folder, os.O_RDONLY)
    made = []
    try:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_SH)
        for path in sorted(plan.entries):
            if not os.path.lexists(path) and plan.access(path.parent) == "write":
                with suppress(OSError):  # then the agent cannot make it either
                    path.mkdir()
                    made.append(path)
        yield
    finally:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            others = [plan.folder / ".git", plan.folder / "config.toml", *plan.reserved_files]
            for path in [*reversed(made), *others]:
                with suppress(OSError):  # another run may have made the others
                    path.rmdir()
        os.close(lock)
