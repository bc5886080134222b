"""What happens in a run, as one stream that every view reads.

A `path` is a step's position in the call tree: its frame's path, and its number in that frame.
"""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from mentals.core.hits import Hit
from mentals.core.turns import Usage

Path = tuple[int, ...]


class Event(Struct, frozen=True, tag=str.lower):
    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class Entered(Event, frozen=True):
    path: Path
    instruction: str
    input: str | None


class Returned(Event, frozen=True):
    path: Path
    instruction: str
    answer: str


class Failed(Event, frozen=True):
    """An instruction ends without an answer, and its caller is told why."""

    path: Path
    instruction: str
    reason: str


class Asking(Event, frozen=True):
    """A request is on its way to the model."""

    path: Path


class Streamed(Event, frozen=True):
    path: Path
    text: str


class Replied(Event, frozen=True):
    path: Path
    instruction: str
    text: str
    reasoning: bool  # it neither calls nor returns
    usage: Usage


class Refused(Event, frozen=True):
    """A reply, a call or an answer was not acted on, and the model is told why."""

    path: Path
    reason: str


class Called(Event, frozen=True):
    path: Path
    name: str
    arguments: dict[str, Any]


class Finished(Event, frozen=True):
    path: Path
    name: str
    result: str
    failed: bool


class Recalled(Event, frozen=True):
    path: Path
    collection: str
    memories: tuple[Hit, ...]


class Message(Event, frozen=True):
    text: str


class Resumed(Event, frozen=True):
    """The events so far were those of recorded steps, and what follows is new."""

    steps: int


class Notice(Event, frozen=True):
    """Something that the user should know. A warning also goes into the run's result."""

    text: str
    warning: bool = True
    kind: Literal["", "unread", "unknown_outcome", "failed_call", "source"] = ""


class Progress(Event, frozen=True):
    """Slow work that is no step, such as fetching a model. An empty label ends it."""

    label: str
    fraction: float | None = None


Emit = Callable[[Event], None]


def each_warning_once(emit: Emit) -> Emit:
    """Wrap `emit` so that it drops a repeated warning, as the steps of a resume would cause."""
    given: set[str] = set()

    def emit_if_new(event: Event) -> None:
        if isinstance(event, Notice) and event.warning:
            if event.text in given:
                return
            given.add(event.text)
        emit(event)

    return emit_if_new
