"""Each check of the doctor reports a `Finding`."""

from typing import Literal, NamedTuple

from mentals.base.errors import MentalsError


class Finding(NamedTuple):
    """The outcome of one check, with what the user can do about it."""

    check: str
    status: Literal["ok", "note", "problem"]  # a note stops no run that is set up
    text: str
    remedy: str = ""


def problem(check: str, error: MentalsError, remedy: str) -> Finding:
    """Report an error as a problem. `remedy` is used if the error has no hint of its own."""
    return Finding(check, "problem", error.message, error.hint or remedy)
