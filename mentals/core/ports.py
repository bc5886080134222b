"""All that the executor needs from outside: a model, tools, a memory and a journal."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from mentals.core.events import Emit, Path
from mentals.core.hits import Hit
from mentals.core.turns import Call, Note, Prompt, Reply, Turn
from mentals.signatures import Signature

T = TypeVar("T")


class World(Struct, frozen=True):
    """What the model is told about where and when it runs."""

    date: str
    platform: str


class Request(Struct, frozen=True):
    path: Path
    instruction: str
    callables: tuple[Signature, ...]
    turns: tuple[Turn, ...]  # prompts and replies in turn, from a prompt to a prompt
    world: World
    model: str | None = None  # None: as configured
    temperature: float | None = None


class Model(Protocol):
    async def reply(self, request: Request, emit: Emit) -> Reply: ...


class Outcome(Struct, frozen=True):
    """What a tool gives back. Its effects on the run are data, which the executor applies."""

    text: str
    failed: bool = False
    message: str | None = None
    note: Note | None = None
    wanted_note: str | None = None  # its keyword
    recalled: tuple[Hit, ...] = ()
    ends_run: bool = False


class Tool(NamedTuple):
    signature: Signature
    call: Callable[[Mapping[str, Any]], Awaitable[Outcome]]


class Memory(Protocol):
    async def recall(self, collection: str, query: str) -> tuple[Hit, ...]: ...

    async def choose_notes(self, notes: Sequence[Note], about: str, room: int) -> tuple[str, ...]:
        """The keywords of the most relevant notes that fit in `room` characters."""


class Look(Struct, frozen=True, tag=True):
    """The step that reads the `World`."""


class Ask(Struct, frozen=True, tag=True):
    """A model's step: only what is new since its context's step before, so its size is its own."""

    instruction: str
    callables: tuple[str, ...]
    prompt: Prompt


class Perform(Struct, frozen=True, tag=True):
    """A tool's step."""

    call: Call
    repeatable: bool


class Recall(Struct, frozen=True, tag=True):
    """The step of `## memory:`."""

    collection: str
    query: str


class Choose(Struct, frozen=True, tag=True):
    """The step that picks the notes for an instruction, once they do not all fit."""

    instruction: str


Step = Look | Ask | Perform | Recall | Choose


class Journal(Protocol):
    async def step(self, path: Path, request: Step, perform: Callable[[], Awaitable[T]]) -> T:
        """The result of the step at `path`. Every outside effect of a run passes through here."""


class NoJournal:
    """Performs each step and stores nothing."""

    async def step(self, path: Path, request: Step, perform: Callable[[], Awaitable[T]]) -> T:
        return await perform()
