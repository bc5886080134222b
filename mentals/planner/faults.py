"""A fault is the reason why a draft is dropped."""

from typing import NamedTuple


class Fault(NamedTuple):
    """A fault may come with a reminder, which the next draft gets as a comment."""

    text: str
    reminder: str = ""
    line: int = 0  # before which the reminder stands; the script is kept up to there
