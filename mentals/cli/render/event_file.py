"""`--events FILE` writes a run's events as JSON Lines, each as soon as it has happened."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from mentals.base.errors import UsageError
from mentals.cli.render.report import warn
from mentals.core.events import Emit, Event


@contextmanager
def event_writer(path: Path | None) -> Iterator[Emit | None]:
    """Append to the file, so that nothing in it is lost and a resume can go on in it."""
    if path is None:
        yield None
        return
    try:
        file = open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"cannot write the events to {path}: {error.strerror}") from None

    def write(event: Event) -> None:
        if file.closed:
            return
        try:
            file.write(json.dumps(msgspec.to_builtins(event)).encode() + b"\n")
            file.flush()
        except OSError as error:  # a reader that has gone must not cost the run
            warn(f"no more events are written to {path}: {error.strerror}")
            with suppress(OSError):
                file.close()

    with file:
        yield write
