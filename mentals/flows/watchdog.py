"""A worker that computes does not notice that mentals was killed, so a watchdog ends it."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Each line lists the workers in use. The end of the input means that mentals is gone.
_SCRIPT = 'while read -r line; do workers=$line; done; [ -z "$workers" ] || kill -9 $workers'


class Watchdog:
    """Holds a small process that outlives mentals just long enough to end its workers."""

    def __init__(self) -> None:
        self._workers: set[int] = set()
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "mentals-watchdog"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={},
            start_new_session=True,
        )

    @contextmanager
    def watching(self, worker: int) -> Iterator[None]:
        self._workers.add(worker)
        self._tell()
        try:
            yield
        finally:
            self._workers.discard(worker)
            self._tell()

    def close(self) -> None:
        self._process.communicate()

    def _tell(self) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{' '.join(map(str, self._workers))}\n".encode())
