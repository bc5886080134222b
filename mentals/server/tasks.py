"""A task as it is stored: an agent's working folder, and the steps that were taken in it."""

import hashlib
import json
from typing import Any, Literal

from msgspec import Struct

from mentals.base.errors import WaitingForPerson
from mentals.core.hits import Hit
from mentals.core.turns import Usage
from mentals.journal.entries import FINISHED, OK
from mentals.run.result import final_output

Kind = Literal["start", "answer", "resume"]
BETWEEN = "\n\n"  # the texts of a chat's reply


class Question(Struct):
    number: int
    kind: Literal["text", "approval"]
    text: str


class Ending(Struct, omit_defaults=True):
    status: str
    usage: Usage  # of its run so far
    messages: list[str] = []  # those that no earlier step gave
    output: str | None = None
    error: str | None = None
    question: Question | None = None
    memories: list[Hit] = []
    files: list[str] = []  # those that it wrote
    warnings: list[str] = []  # of its run so far

    @property
    def is_reply(self) -> bool:
        return self.status == OK or self.question is not None

    def texts(self) -> list[str]:
        """What the agent said, as the command would print it."""
        last = final_output(self.output or "", "".join(self.messages[-1:]))
        return [*self.messages, *filter(None, [self.question.text if self.question else last])]


class TaskStep(Struct, omit_defaults=True):
    """One sitting of a run. It starts the run, answers its question, or only goes on with it."""

    id: str
    kind: Kind
    started: str
    run: str
    input: str | None = None
    question: int | None = None  # the number of the one that it answers
    rules: str = ""
    additional: dict[str, Any] = {}
    chat: str | None = None  # the digest of the messages that asked for it
    ending: Ending | None = None  # None: it is under way, or its server was stopped
    dialogue: str | None = None  # the same digest without the system messages
    fingerprints: tuple[str, ...] = ()  # of the secrets that are masked in the input

    def repeats(self, other: "TaskStep") -> bool:
        """Return whether both steps were asked for by the same chat request."""
        if self.dialogue and other.dialogue:
            return self.run == other.run and self.dialogue == other.dialogue
        return self.run == other.run and self.chat == other.chat


class Task(Struct, omit_defaults=True):
    id: str
    agent: str  # its file
    created: str
    input: str | None = None
    variables: dict[str, str] = {}
    additional: dict[str, Any] = {}
    steps: list[TaskStep] = []
    uploads: dict[str, int] = {}  # by path, the file's time as it came in
    owed: str | None = None  # the digest of messages whose reply no client has had
    fingerprints: tuple[str, ...] = ()  # of the secrets that are masked in the input
    variable_fingerprints: tuple[str, ...] = ()

    @property
    def ending(self) -> Ending | None:
        return self.steps[-1].ending if self.steps else None

    @property
    def status(self) -> str:
        return self.ending.status if self.ending else "running" if self.steps else "created"

    @property
    def is_waiting(self) -> bool:
        return self.status == WaitingForPerson.status

    @property
    def is_finished(self) -> bool:
        return self.status in FINISHED

    @property
    def system_message(self) -> str:
        """The system message of its latest chat request."""
        return next((step.rules for step in reversed(self.steps) if step.chat), "")

    @property
    def mark(self) -> str | None:
        """The digest of its chat, up to the last reply."""
        step, reply = self._last_reply()
        return chained(step.chat, "assistant", reply) if step and step.chat else None

    @property
    def dialogue_mark(self) -> str | None:
        """The digest of its chat without the system messages, up to the last reply."""
        step, reply = self._last_reply()
        return chained(step.dialogue, "assistant", reply) if step and step.dialogue else None

    def _last_reply(self) -> tuple[TaskStep | None, str]:
        for at, step in reversed(list(enumerate(self.steps))):
            if step.ending and step.ending.is_reply:
                return step, BETWEEN.join([*self.said_before(at), *step.ending.texts()])
        return None, ""

    def said_before(self, at: int = -1) -> list[str]:
        """The messages of the steps that broke off on the same chat request as that one."""
        tries = (each.ending for each in self.steps[:at] if each.repeats(self.steps[at]))
        return [message for each in tries if each for message in each.messages]

    def endings_of(self, run: str) -> list[Ending]:
        return [step.ending for step in self.steps if step.run == run and step.ending]

    def start_of(self, run: str) -> TaskStep:
        return next(step for step in self.steps if step.run == run)

    def usage(self) -> Usage:
        latest = {step.run: step.ending.usage for step in self.steps if step.ending}
        return sum(latest.values(), Usage())


def chained(digest: str, role: str, text: str) -> str:
    """With one more message. Clients trim a text, and change its line ends."""
    return hashlib.sha256(json.dumps([digest, role, text.split()]).encode()).hexdigest()
