"""Putting the secrets back in what a batch or a task has stored, just before it is run."""

from collections.abc import Sequence
from typing import TypeVar

from mentals.base.errors import UsageError
from mentals.config.load import Config
from mentals.lang.program import Program

T = TypeVar("T")


def revealed(value: T, fingerprints: Sequence[str], program: Program, config: Config) -> T:
    """Undo `Secrets.conceal`. Raises UsageError if the program's code would run on a mask."""
    if program.code() and not config.secrets.can_reveal(fingerprints):
        raise UsageError(
            "it was given a secret that is not set where it runs, and its code needs the real "
            "text: set the same key or environment variable there"
        )
    return config.secrets.reveal(value, fingerprints)
