"""The reaper ends what a run has left behind. It runs as a script if mentals is killed."""

import os
import shutil
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_SWEEPS = 10  # a process may fork while the list is being read


def reap(mark: str, scratch: Path, groups: Iterable[int]) -> None:
    """Kill the process groups, and each process that has the variable `mark`."""
    import psutil

    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    killed: set[int] = set()
    for _ in range(_SWEEPS):
        before = len(killed)
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if mark in process.environ():
                    process.kill()
                    killed.add(process.pid)
        if len(killed) == before:
            break
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    reap(sys.argv[1], Path(sys.argv[2]), map(int, sys.argv[3:]))
