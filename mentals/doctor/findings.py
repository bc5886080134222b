"""What one check has found."""

from typing import Literal, NamedTuple

from mentals.base.errors import MentalsError


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "note", "problem"]  # a note stops no run that is set up
    text: str
    remedy: str = ""


def problem(check: str, error: MentalsError, remedy: str) -> Finding:
    """`remedy` is for an error that brings none of its own."""
    return Finding(check, "problem", error.message, error.hint or remedy)
