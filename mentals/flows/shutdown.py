"""Monty's own threads hand results to the event loop, and must be done before Python ends.

The loop can take the last result and finish while such a thread still waits for its turn to
return. If that turn comes while Python shuts down, the process aborts.
"""

import sys
import threading
import time

_MOST_SECONDS = 2


def wait_for_native_threads() -> None:
    """Wait until only the threads that Python has started are running Python code."""
    deadline = time.monotonic() + _MOST_SECONDS
    while time.monotonic() < deadline:
        if sys._current_frames().keys() <= {thread.ident for thread in threading.enumerate()}:
            return
        time.sleep(0.001)
