"""A run reports what happens as one stream of events, which every view reads.

A `path` is a position in the call tree: the path of the enclosing instruction, and one more
number. Each `Entered` and `Called` is followed by one event that closes it.
"""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from mentals.core.hits import Hit
from mentals.core.turns import Usage

Path = tuple[int, ...]
NoticeKind = Literal["", "unread", "unknown_outcome", "failed_call", "source"]


class Event(Struct, frozen=True, tag=str.lower, kw_only=True):
    """The envelope of every event. The run's event stream fills it in."""

    run: str | None = None  # the run's id or its journal's file, once it has a journal
    time: float = 0.0  # in seconds since the epoch
    replayed: bool = False  # it comes from the journal, and has happened in an earlier attempt

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class Entered(Event, frozen=True):
    """An instruction starts."""

    path: Path
    instruction: str
    input: str | None
    compiled: bool = False  # a flow runs in place of its prose


class Returned(Event, frozen=True):
    """An instruction ends with its answer."""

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
    """A piece of the model's reply has arrived."""

    path: Path
    text: str


class Replied(Event, frozen=True):
    """The model's reply is complete."""

    path: Path
    instruction: str
    text: str
    reasoning: bool  # it neither calls nor returns
    usage: Usage
    model: str | None = None  # None for the configured one


class Planned(Event, frozen=True):
    """A plan is to run in place of the prose. Without a script, `fault` says why none is."""

    path: Path
    instruction: str
    script: str
    fault: str  # why there is no script
    usage: Usage  # it has no step if the plan comes from the cache
    model: str | None = None


class EachItem(Struct, frozen=True):
    """This names one item of a flow's `each`."""

    each: int  # which call of `each` it is within that call of the flow, from 1
    size: int
    number: int  # from 1
    value: str  # in short


class Iterating(Event, frozen=True):
    """The call that starts next at this path is made for an item of an `each`."""

    path: Path
    items: tuple[EachItem, ...]  # of each open `each`, the outermost first


class Refused(Event, frozen=True):
    """A reply, a call or an answer was not acted on, and the model is told why."""

    path: Path
    reason: str


class Called(Event, frozen=True):
    """A tool call starts."""

    path: Path
    name: str
    arguments: dict[str, Any]


class Finished(Event, frozen=True):
    """A tool call ends with its result."""

    path: Path
    name: str
    result: str
    failed: bool


class Stopped(Event, frozen=True):
    """An instruction or a tool call is left unfinished, because the run is stopping."""

    path: Path


class Recalled(Event, frozen=True):
    """A collection was searched."""

    path: Path
    collection: str
    memories: tuple[Hit, ...]


class Message(Event, frozen=True):
    """The agent has sent a message to the user."""

    text: str


class Resumed(Event, frozen=True):
    """The recorded steps have all been replayed, and what follows is new."""

    steps: int


class Notice(Event, frozen=True):
    """Something that the user should know. A warning also goes into the run's result."""

    text: str
    warning: bool = True
    kind: NoticeKind = ""


class Progress(Event, frozen=True):
    """Slow work that is no step, such as fetching a model, has advanced. An empty label ends it."""

    label: str
    fraction: float | None = None


Opening = Entered | Called
Closing = Returned | Failed | Finished | Stopped
Emit = Callable[[Event], None]
