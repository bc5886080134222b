"""A plan as a bubblewrap command, and the environment of what runs in it."""

import fcntl
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from mentals.base.errors import UsageError
from mentals.base.text import one_line
from mentals.config.tables import Sandbox
from mentals.tools.runtime.processes import Processes
from mentals.tools.sandbox.plan import TMP, AccessPlan

_KEPT_VARIABLES = ("PATH", "LANG", "LANGUAGE", "TERM", "TZ", "USER", "LOGNAME")
_ISOLATION = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
_PROBE_SECONDS = 20


def environment(outer: Mapping[str, str], rules: Sandbox) -> dict[str, str]:
    wanted = {*_KEPT_VARIABLES, *rules.allow_env}
    return {k: v for k, v in outer.items() if k in wanted or k.startswith("LC_")}


async def confine(processes: Processes, plan: AccessPlan, rules: Sandbox) -> None:
    """From now on each process starts in the sandbox. Raises UsageError if none can."""
    home, empty = plan.temporary / ".home", plan.scratch / "empty"
    home.mkdir(parents=True)
    empty.touch()
    own = {"HOME": home, "TMPDIR": plan.temporary, "GIT_DISCOVERY_ACROSS_FILESYSTEM": 1}
    command = [_program(plan), *_ISOLATION, *(["--share-net"] if rules.allow_net else [])]
    command += [*_mounts(plan, empty), "--chdir", str(plan.folder)]
    command += [word for name, each in own.items() for word in ("--setenv", name, str(each))]
    processes.confine([*command, "--"], plan.temporary)
    try:
        status, output = await processes.run(["/bin/sh", "-c", ":"], _PROBE_SECONDS)
        said = output.sections
    except OSError as error:
        status, said = None, [str(error)]
    if status != 0:
        cause = one_line(" ".join(said).removeprefix("[stderr]"), 300)
        raise UsageError(
            f"the sandbox cannot start here: {cause}",
            "bubblewrap needs user namespaces. On Ubuntu: sysctl -w "
            "kernel.apparmor_restrict_unprivileged_userns=0. In Docker: --privileged",
        )


def _program(plan: AccessPlan) -> str:
    """Never one that the agent, or a stranger's checkout, could have put on the path."""
    if sys.platform != "linux":
        raise UsageError("the sandbox needs Linux", "run mentals in a Linux machine or container")
    for folder in os.get_exec_path():
        if found := shutil.which("bwrap", path=os.path.abspath(folder)):
            real = Path(os.path.realpath(found))
            is_open = plan.access(real) == "write" and plan.place_of(real) != Path("/")
            if not is_open and not real.is_relative_to(plan.folder):
                return str(real)
    hint = "install the package bubblewrap, as with: apt-get install bubblewrap"
    raise UsageError("the sandbox needs bubblewrap, and `bwrap` is not on the PATH", hint)


def _mounts(plan: AccessPlan, empty: Path) -> Iterator[str]:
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
def placeholders(plan: AccessPlan) -> Iterator[None]:
    """Only what exists can be guarded. An empty folder, which git does not see, stands in.

    Removing one would lift its mount in every run, so the last run in the folder does it.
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
            for path in [*reversed(made), plan.folder / ".git", plan.folder / "config.toml"]:
                with suppress(OSError):  # the last two may be another run's
                    path.rmdir()
        os.close(lock)
