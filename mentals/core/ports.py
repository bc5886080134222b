"""The ports are all that the executor needs from outside: a model, tools, memory and a journal."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from mentals.base.attachments import Attachment
from mentals.base.errors import LimitError
from mentals.base.signatures import Signature
from mentals.config.tables import Effort
from mentals.core.events import Emit, Path
from mentals.core.hits import Hit
from mentals.core.plans import Continuation, Plan, Planner
from mentals.core.reads import ReadLog
from mentals.core.turns import Excerpt, Note, Reply, Turn, Usage
from mentals.lang.instruction import Instruction
from mentals.lang.output import Output

T = TypeVar("T")


class Environment(Struct, frozen=True, omit_defaults=True):
    """What the model is told about where and when it runs."""

    date: str
    platform: str
    utc_offset: int = 0  # in seconds, for the clock of a flow


class ExtraInputs(Struct, frozen=True, omit_defaults=True):
    """What a run is given beside its input."""

    attachments: tuple[Attachment, ...] = ()  # for root
    rules: str = ""  # for every instruction
    warnings: tuple[str, ...] = ()  # that arose while the run's files were read
    memory_scope: str = ""  # what the run remembers is recalled only within this scope


class Request(Struct, frozen=True):
    """A request for the model's next reply, before any protocol has put it into words."""

    path: Path
    instruction: str
    callables: tuple[Signature, ...]
    turns: tuple[Turn, ...]  # prompts and replies in turn, from a prompt to a prompt
    environment: Environment
    model: str | None = None  # None: as configured
    temperature: float | None = None
    reasoning: Effort | None = None
    max_output: int | None = None
    output: Output | None = None
    can_overlap: bool = False  # several calls in one reply would save time
    rules: str = ""  # of --instructions
    file: str = ""  # the instruction's
    is_question: bool = False  # it comes from a flow's `ask`
    prose: str = ""  # the author's own words, if the turns show all that has been done about them
    helpers: tuple[str, ...] = ()  # the callables that are instructions
    readers: tuple[str, ...] = ()  # those of them that can have no effect
    continuation: Continuation | None = None  # for a draft of a plan


class RequestTooLong(LimitError):
    """The request cannot be made to fit the model's context. `usage` is what the tries cost."""

    def __init__(self, message: str, hint: str, usage: Usage) -> None:
        super().__init__(message, hint)
        self.usage = usage


class Model(Protocol):
    """Answers requests, and reports its progress as events."""

    async def reply(self, request: Request, emit: Emit) -> Reply: ...


class Outcome(Struct, frozen=True, omit_defaults=True):
    """What a tool gives back. Its effects on the run are data, which the executor applies."""

    text: str
    failed: bool = False
    message: str | None = None
    note: Note | None = None
    wanted_note: str | None = None  # its keyword
    recalled: tuple[Hit, ...] = ()
    images: tuple[Attachment, ...] = ()
    ends_run: bool = False
    unknown: bool = False  # the call was under way when the run was stopped
    warnings: tuple[str, ...] = ()  # for the user
    cut: bool = False  # text is missing, and no further call can read it
    excerpt: Excerpt | None = None
    exit_status: int | None = None  # of a command
    stderr: str = ""  # of code that succeeded
    is_json: bool = False  # a flow gets the text as a value


class Tool(NamedTuple):
    """A function that an instruction can call."""

    signature: Signature
    # With True, the call is a flow's: it gets the bare result, whole and unmasked, or a failure.
    call: Callable[[Mapping[str, Any], bool], Awaitable[Outcome]]


# Its arguments are a code instruction, its input, its variables, and whether to keep all output.
RunCode = Callable[[Instruction, str | None, Mapping[str, str], bool], Awaitable[Outcome]]


class Servers(Protocol):
    """Reaches the MCP servers of a run by their names."""

    def is_from_checkout(self, server: str) -> bool:
        """Tell whether the server is a program that only a checkout's config.toml names."""

    async def list(self, server: str) -> tuple[Signature, ...]: ...

    async def call(
        self, server: str, tool: str, arguments: Mapping[str, Any], for_flow: bool
    ) -> Outcome: ...


class Approved(Struct, frozen=True):
    """A person has allowed the call."""


class Denied(Struct, frozen=True):
    """A person has refused the call."""

    reason: str  # what the caller is told


Approve = Callable[[Instruction | Signature, Mapping[str, Any]], Awaitable[Approved | Denied]]
# Asks a person whether to make a call again, after a stop has left its outcome unknown.
ShouldRepeat = Callable[[Instruction | Signature, Mapping[str, Any]], Awaitable[bool]]


class Memory(Protocol):
    """Searches collections and notes."""

    async def recall(self, collection: str, query: str) -> tuple[Hit, ...]: ...

    async def choose_notes(self, notes: Sequence[Note], about: str, room: int) -> tuple[str, ...]:
        """Return the keywords of the most relevant notes that fit in `room` characters."""


Kind = Literal[
    "look",
    "list",
    "ask",
    "plan",
    "approve",
    "call",
    "check",
    "recall",
    "choose",
    "repeat",
    "system",
]
# An approval is stored as text, which journal/entries.py converts.
RESULT_OF: Mapping[Kind, Any] = {
    "look": Environment,
    "list": tuple[Signature, ...],  # a server's tools
    "ask": Reply,
    "plan": Plan,
    "call": Outcome,  # of a tool, or of a code instruction
    "check": Outcome,  # of code whose output is read only if it fails
    "recall": tuple[Hit, ...],
    "choose": tuple[str, ...],
    "repeat": bool,  # a person's decision about a call whose outcome is unknown
    "system": float | str,  # for a flow: the time, the length of a pause, or a random seed
}


class Step(NamedTuple):
    """One contact with the outside. All else about it follows from the steps before."""

    path: Path
    kind: Kind
    name: str = ""  # of the instruction, the tool, the server or the collection
    repeatable: bool = True


class Journal(Protocol):
    """Performs a step or gives its recorded result. Every outside effect passes through it."""

    # These errors end only their own parallel branch, so that a replay can finish the others.
    ends_of_a_branch: tuple[type[Exception], ...] = ()

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        """Return the step's result."""

    def attempt_number(self, path: Path) -> int:
        """Return how often the run had been resumed when that step began, or has been by now."""

    def has_reached(self, path: Path) -> bool:
        """Tell whether an earlier attempt had begun that step, or one within that call."""

    def holds(self, path: Path) -> bool:
        """Tell whether it gives that step's result without performing it."""
        return False

    def recorded_kind(self, path: Path) -> Kind | None:
        """Return the kind of step that an earlier attempt or a test's recording has there."""
        return None

    def stands_in(self, step: Step) -> bool:
        """Tell whether a test gives this step's result in place of running a whole flow."""
        return self.holds(step.path)

    def computing(self) -> AbstractContextManager[None]:
        """Mark a time in which the run waits for a flow's process, and not for any step."""
        return nullcontext()


class JournalExhausted(Exception):
    """A journal that is only being read has no more steps in this branch."""


class Mask(Protocol):
    """Hides secrets from the model."""

    def __call__(self, value: T, /) -> T:
        """Return the value without any secret in its strings."""


class Ports(NamedTuple):
    """The outside of one run."""

    model: Model
    tools: Mapping[str, Tool]
    servers: Servers
    run_code: RunCode
    approve: Approve
    should_repeat: ShouldRepeat
    memory: Memory
    journal: Journal
    reads: ReadLog
    mask: Mask
    planner: Planner | None = None


class NoJournal(Journal):
    """Performs each step and stores nothing."""

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        return await perform()

    def attempt_number(self, path: Path) -> int:
        return 0

    def has_reached(self, path: Path) -> bool:
        return False
