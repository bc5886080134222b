"""Ctrl-C and SIGTERM bring an orderly end, and a forced one if that takes too long."""

import os
import signal
from collections.abc import Callable
from typing import NoReturn

from mentals.base.errors import Interrupted, MentalsError, Terminated

GRACE_SECONDS = 5


class Stop(BaseException):
    """This carries a signal. It is no `Exception`, so that no library catches it by mistake."""

    def __init__(self, error: MentalsError) -> None:
        self.error = error


def on_signals(stop: Callable[[MentalsError], None]) -> None:
    """Call `stop` at the first signal. A second one, or the end of the grace, exits at once."""

    def handle(number: int, frame: object) -> None:
        error = Interrupted("interrupted") if number == signal.SIGINT else Terminated("terminated")
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
            signal.signal(each, lambda *_: os._exit(error.exit_code))
        signal.alarm(GRACE_SECONDS)
        stop(error)

    signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGTERM, handle)


def raise_on_signals() -> None:
    def stop(error: MentalsError) -> NoReturn:
        raise Stop(error)

    signal.alarm(0)  # whatever an earlier signal stopped has ended in time
    on_signals(stop)
