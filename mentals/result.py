"""How a run ended: the object of `--json`, and the value that the Python API returns."""

from collections.abc import Sequence

from msgspec import Struct

from mentals.core.turns import Usage
from mentals.errors import MentalsError


class Result(Struct, frozen=True):
    status: str
    output: str | None
    messages: list[str]
    usage: Usage
    error: str | None

    @classmethod
    def of(cls, ending: str | MentalsError, messages: Sequence[str], usage: Usage) -> "Result":
        if isinstance(ending, str):
            return cls("ok", ending, list(messages), usage, None)
        return cls(ending.status, None, list(messages), usage, str(ending))
