"""This module starts the child processes of a run, and makes sure that none outlives it."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from mentals.base.text import EXIT_STATUS
from mentals.tools.runtime import reaper
from mentals.tools.runtime.capture import Capture, Printed

# Idle until its stdin closes, as it does when mentals is killed. Then it starts the reaper, with
# the last line that it read: the process groups.
_WATCHDOG = 'groups=$(tail -n 1); exec "$@" $groups'
# Commands run unattended, so an editor, a pager or a prompt would wait until the timeout.
_UNATTENDED = {
    **dict.fromkeys(["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"], "false"),
    **dict.fromkeys(["PAGER", "GIT_PAGER", "MANPAGER"], "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
}
_LONGEST_TEMPORARY_PATH = 60  # the kernel's sockets go below it, and get about 100 bytes


class Child(NamedTuple):
    """A process that a run has started, with its output."""

    process: asyncio.subprocess.Process
    output: Capture
    is_confined: bool

    def interrupt(self) -> None:
        import psutil

        with suppress(psutil.Error, ValueError):
            program = psutil.Process(self.process.pid)
            for _ in range(2 if self.is_confined else 0):  # below bubblewrap, and its init
                program = min(program.children(), key=lambda each: (each.create_time(), each.pid))
            program.send_signal(signal.SIGINT)

    async def kill(self) -> None:
        """Kill the process, and all that it has started in its process group."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        await self.process.wait()


class Processes:
    """Starts the processes of one run, in its sandbox if it has one, and ends them with it."""

    def __init__(self, folder: Path, environment: Mapping[str, str], output_limit: int) -> None:
        self.folder = folder
        self._environment = environment
        self._limit = output_limit
        # Children inherit this variable, so it finds those that left their process group.
        self._mark = f"MENTALS_RUN_{uuid.uuid4().hex}"
        self._sandbox: Sequence[str] = ()  # the command that each one is started by
        self._shared: Path | None = None
        self._children: list[Child] = []
        self._watchdog: subprocess.Popen[bytes] | None = None
        temporary = tempfile.gettempdir()
        base = temporary if len(os.fsencode(temporary)) <= _LONGEST_TEMPORARY_PATH else "/tmp"
        self._scratch = Path(base, f"mentals-{uuid.uuid4().hex[:12]}")

    def scratch(self) -> Path:
        """Return a private folder that lasts for the run. The first call starts the watchdog."""
        self._scratch.mkdir(mode=0o700, exist_ok=True)  # an agent may have deleted it
        if self._watchdog is None:
            reap = [sys.executable, "-P", reaper.__file__, self._mark, str(self._scratch)]
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "mentals-watchdog", *reap],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={**self._environment, "PATH": os.defpath},
                start_new_session=True,
            )
        return self._scratch

    @property
    def is_confined(self) -> bool:
        return bool(self._sandbox)

    def confine(self, command: Sequence[str], shared: Path) -> None:
        """Start all later processes through `command`, a sandbox in which `shared` is writable."""
        self._sandbox, self._shared = command, shared

    def shared(self) -> Path:
        """Return a folder like `scratch`, in which sandboxed children can write too."""
        return self._shared or self.scratch()

    def python_path(self, first: Path) -> str:
        return os.pathsep.join(filter(None, [str(first), self._environment.get("PYTHONPATH")]))

    def mark(self) -> dict[str, str]:
        """Return the environment variable by which a process is found and ended with the run."""
        self.scratch()
        return {self._mark: "1"}

    async def spawn(
        self,
        command: Sequence[str],
        stdin: IO[bytes] | int = subprocess.DEVNULL,
        variables: Mapping[str, str | None] | None = None,
        whole_up_to: int | None = None,
    ) -> Child:
        """Start a command. A variable that is None is unset.

        With `whole_up_to`, stdout is not clipped, but closed after that many characters.
        """
        environment = {**self._environment, **_UNATTENDED, **(variables or {}), **self.mark()}
        output = Capture(self._limit, whole_up_to)
        try:
            process = await asyncio.create_subprocess_exec(
                *self._sandbox,
                *command,
                stdin=stdin,
                stdout=output.stdout.write_end,
                stderr=output.stderr.write_end,
                cwd=self.folder,
                env={name: value for name, value in environment.items() if value is not None},
                start_new_session=True,
            )
        finally:
            os.close(output.stdout.write_end)
            os.close(output.stderr.write_end)
        self._children.append(child := Child(process, output, self.is_confined))
        self._forget_finished()
        return child

    async def run(
        self, command: Sequence[str], seconds: float, stdin: IO[bytes] | int = subprocess.DEVNULL
    ) -> tuple[int | None, Printed]:
        """Run a command, and return its exit status, as `wait` does, and its output."""
        child = await self.spawn(command, stdin)
        return await self.wait(child, seconds), child.output.take()

    async def wait(self, child: Child, seconds: float) -> int | None:
        """Return the exit status, or kill the child at the timeout and return None.

        Processes that it has left in the background live on after a normal exit.
        """
        try:
            async with asyncio.timeout(seconds):
                status: int | None = await child.process.wait()
        except TimeoutError:
            status = None
            await child.kill()
        self._forget_finished()
        return status

    def _forget_finished(self) -> None:
        """Stop tracking empty process groups, whose numbers may be given to strangers."""
        self._children = [c for c in self._children if c.output.open or _has_members(c)]
        assert self._watchdog is not None and self._watchdog.stdin is not None
        groups = " ".join(str(child.process.pid) for child in self._children if _has_members(child))
        with suppress(BrokenPipeError):
            self._watchdog.stdin.write(f"{groups}\n".encode())

    async def close(self) -> None:
        if self._watchdog is None:
            return
        groups = [child.process.pid for child in self._children if _has_members(child)]
        reaper.reap(self._mark, self._scratch, groups)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._watchdog.pid, signal.SIGKILL)
        self._watchdog.communicate()
        for child in self._children:
            child.output.close()
            await child.process.wait()


def describe_exit(status: int | None, seconds: float) -> str:
    if status is None:
        return f"[timed out after {seconds:g} s, and was killed]"
    return EXIT_STATUS.format(status) if status >= 0 else f"[killed by signal {-status}]"


def _has_members(child: Child) -> bool:
    try:
        os.killpg(child.process.pid, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True
