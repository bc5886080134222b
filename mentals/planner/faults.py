"""A fault is the reason why a draft is dropped."""

from typing import NamedTuple


class Fault(NamedTuple):
    """This says why a script must not run, and how it should be written again."""

    text: str
    line: int = 0  # the lines before this one may stay
    reminder: str = ""  # a comment that the model is shown at that line
