"""A journal has one JSON object on each line, which ends in a checksum of all lines so far."""

import json
import zlib
from typing import Any

import msgspec
from msgspec import Struct

from mentals.base.errors import STATUSES, MentalsError, Question, WaitingForPerson
from mentals.base.signatures import Signature
from mentals.config.tables import ApiName, ProtocolName
from mentals.core.context import Context
from mentals.core.events import NoticeKind, Path
from mentals.core.ports import RESULT_OF, Approved, Denied, ExtraInputs, Kind
from mentals.core.turns import Note, Usage

VERSION = 3
OK = "ok"
FINISHED = (OK, "failed")  # any other run can be resumed
_SUM = b',"sum":"%08x"}'
_SUM_LENGTH = len(_SUM % 0)


class Entry(Struct, tag=str.lower, omit_defaults=True):
    """An entry is one line of a journal. Its tag and its keys are stored, and never change."""


class Header(Entry, tag="journal"):
    """The header is the first line. It is short, so that listing runs reads little."""

    version: int
    started: str
    agent: str
    folder: str


class ThreadMark(Struct, frozen=True):
    """This names the thread that a run began from, and how many runs it had by then."""

    name: str
    id: str
    runs: int


class RunInputs(Entry, tag="given"):
    """The second line holds all that the executor starts from."""

    file: str
    sources: dict[str, str]  # of that file
    start: str  # the instruction
    input: str
    variables: dict[str, str]
    limits: dict[str, int]  # those that shape the steps, and so cannot change
    functions: tuple[Signature, ...] = ()
    thread: ThreadMark | None = None
    contexts: dict[str, Context] = {}
    notes: list[Note] = []
    imports: dict[str, str] = {}  # the text of each other file, by its id
    links: dict[str, dict[str, str]] = {}  # as in `Sources`
    extras: ExtraInputs = msgspec.field(default=ExtraInputs(), name="briefing")
    secrets: tuple[str, ...] = ()  # the fingerprints of those that are masked in this line


class Attempt(Entry, tag="sitting"):
    """An attempt is one process's work on the run. The first is the third line."""

    time: str
    model: str | None
    protocol: ProtocolName | None
    flags: dict[str, Any] = {}
    config: str | None = None  # the file of --config
    protocols: dict[str, ProtocolName] = {}  # by model, where its provider has its own
    apis: dict[str, ApiName] = {}  # by model, where it is not chat completions
    rules: dict[str, Any] = {}  # of the sandbox
    destinations: list[str] = []  # where its models were asked; only compared, and never used


class Started(Entry):
    """This is synced before a call that must not be repeated.

    If no `Done` follows it, the call's outcome is unknown.
    """

    path: Path
    name: str


class Done(Entry, tag="step"):
    """This records a finished step with its result."""

    path: Path
    kind: Kind
    name: str
    seconds: float
    result: Any
    secrets: tuple[str, ...] = ()  # as in `RunInputs`


class Warned(Entry, tag="warning"):
    """This records a warning, which a resume or a replay gives again."""

    text: str
    kind: NoticeKind = ""


class NumberedQuestion(Struct, omit_defaults=True):
    """This is a question that a run waits on. Its number keeps a late answer from another one."""

    number: int
    text: str
    is_approval: bool | None = None
    callee: str = ""
    preview: str = ""
    choices: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.is_approval is None:  # before version 3, only its words tell
            opening, closing = "The agent wants to call ", "\nAllow it? (yes/no)"
            self.is_approval = self.text.startswith(opening) and self.text.endswith(closing)

    @property
    def asked(self) -> Question:
        return Question(self.text, bool(self.is_approval), self.callee, self.preview, self.choices)


class End(Entry):
    """This records how an attempt ended. An attempt that was killed has no such entry."""

    status: str
    usage: Usage
    message: str = ""
    hint: str = ""
    stack: str = ""
    limit: str = ""  # the key of the one that was reached
    question: NumberedQuestion | None = None

    def error(self) -> MentalsError | None:
        if self.status == OK:
            return None
        error: MentalsError
        if self.question:
            error = WaitingForPerson(self.question.asked)
        else:
            error = STATUSES[self.status](self.message, self.hint)
        error.stack = self.stack
        return error


AnyEntry = Header | RunInputs | Attempt | Started | Done | Warned | End


def stored_result(result: object) -> object:
    """Return a step's result as a line holds it. There, an approval is its refusal's text."""
    if isinstance(result, Approved | Denied):
        return result.reason if isinstance(result, Denied) else ""
    return result


def loaded_result(kind: Kind, stored: object) -> object:
    """Undo `stored_result`, from what JSON gives. Raises ValueError."""
    if kind == "approve":
        reason = msgspec.convert(stored, str)
        return Denied(reason) if reason else Approved()
    return msgspec.convert(stored, RESULT_OF[kind])


def encode(entry: Entry, checksum: int) -> tuple[bytes, int]:
    """Return the entry's line, and the checksum that the next line continues from."""
    # Unlike msgspec, json carries what a model may write: a NaN, a huge number, a lone surrogate.
    text = json.dumps(msgspec.to_builtins(entry), ensure_ascii=False, separators=(",", ":"))
    body = text[:-1].encode("utf-8", "backslashreplace")
    checksum = zlib.crc32(body, checksum)
    return body + _SUM % checksum + b"\n", checksum


def verify_checksum(line: bytes, checksum: int) -> int:
    """Return the checksum after a stripped line. Raises ValueError if the line has another."""
    checksum = zlib.crc32(line[:-_SUM_LENGTH], checksum)
    if not line.endswith(_SUM % checksum):
        raise ValueError("it was changed, or a line before it is missing")
    return checksum


def decode(line: bytes) -> AnyEntry:
    """Parse one line. Raises ValueError if it is no entry."""
    try:
        entry: AnyEntry = msgspec.convert(json.loads(line), AnyEntry)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if isinstance(entry, End) and entry.status != OK and entry.status not in STATUSES:
        raise ValueError("its status is unknown")
    return entry
