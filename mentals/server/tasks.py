"""This module defines a task as it is stored, with its steps and their results."""

import hashlib
import json
import uuid
from pathlib import PurePath
from typing import Any, Literal, TypedDict

from msgspec import Struct, field

from mentals.base.errors import WaitingForPerson
from mentals.base.text import timestamp
from mentals.core.hits import Hit
from mentals.core.turns import Usage
from mentals.journal.entries import FINISHED, OK
from mentals.run.result import final_output

StepKind = Literal["start", "answer", "resume"]
SEPARATOR = "\n\n"  # between the texts of a chat reply


class Question(Struct, omit_defaults=True):
    """This is the question on which a step has ended, as clients see it."""

    number: int
    kind: Literal["text", "approval"]
    text: str
    callee: str = ""  # of an approval, as is the preview; version 1 stored neither
    preview: str = ""
    choices: tuple[str, ...] = ()  # the only answers, if it is neither an approval nor open


class Limit(Struct):
    """This is the setting under [limits] that has stopped a run, with its value at that time."""

    key: str
    value: float


class StepResult(Struct, omit_defaults=True):
    """A step's result says how its attempt ended, and what it produced."""

    status: str
    usage: Usage  # of its run so far
    messages: list[str] = []  # those that no earlier step gave
    output: str | None = None
    error: str | None = None
    question: Question | None = None
    memories: list[Hit] = []
    files: list[str] = []  # those that the step wrote
    warnings: list[str] = []  # of its run so far
    hint: str = ""  # the end of the error, which is for whoever runs the server
    limit: Limit | None = None

    @property
    def error_without_hint(self) -> str:
        return (self.error or "").removesuffix(self.hint).rstrip()

    @property
    def is_reply(self) -> bool:
        return self.status == OK or self.output is not None or self.question is not None

    def reply_warnings(self) -> list[str]:
        """Return the warnings of a reply. One of them tells of a `## success:` that is false."""
        return [*self.warnings, self.error] if self.error else self.warnings

    def texts(self) -> list[str]:
        """Return what the agent said, as the command would print it."""
        last = final_output(self.output or "", "".join(self.messages[-1:]))
        return [*self.messages, *filter(None, [self.question.text if self.question else last])]


class StepDetails(TypedDict, total=False):
    """These are the fields of a step that a route may set."""

    rules: str
    additional: dict[str, Any]
    chat: str
    dialogue: str
    attached: list[str]
    unfinished: list[str]


class TaskStep(Struct, omit_defaults=True, kw_only=True):
    """A step is one attempt at a run. It starts the run, answers its question or resumes it."""

    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    kind: StepKind
    started: str = field(default_factory=timestamp)
    run: str
    input: str | None = None
    question: int | None = None  # the number of the question that it answers
    rules: str = ""  # a chat's system messages
    additional: dict[str, Any] = {}
    chat: str | None = None  # the digest of the messages that asked for it
    result: StepResult | None = field(default=None, name="ending")  # None while it is open
    dialogue: str | None = None  # the same digest without the system messages
    fingerprints: tuple[str, ...] = ()  # of the secrets that are masked in the input
    attached: list[str] = []  # the files that came with it, in the task's folder
    attached_text: str = ""  # what they add to an answer
    unfinished: list[str] = []  # the earlier runs that its input retells

    def repeats(self, other: "TaskStep") -> bool:
        """Return whether both steps were asked for by the same chat request."""
        if self.dialogue and other.dialogue:
            return self.run == other.run and self.dialogue == other.dialogue
        return self.run == other.run and self.chat == other.chat


class Task(Struct, omit_defaults=True):
    """A task is a working folder for one agent, and the steps that were taken in it.

    Its `unanswered` field names the chat request whose reply no client has received yet.
    """

    id: str
    agent: str  # its file
    created: str
    input: str | None = None
    variables: dict[str, str] = {}
    additional: dict[str, Any] = {}
    steps: list[TaskStep] = []
    uploads: dict[str, int] = {}  # each uploaded file's modification time, by path
    unanswered: str | None = field(default=None, name="owed")  # the digest of a chat request
    fingerprints: tuple[str, ...] = ()  # of the secrets that are masked in the input
    variable_fingerprints: tuple[str, ...] = ()
    memory_scope: str = ""  # what its runs remember is recalled only within this scope

    @property
    def agent_name(self) -> str:
        return PurePath(self.agent).stem

    @property
    def result(self) -> StepResult | None:
        return self.steps[-1].result if self.steps else None

    @property
    def status(self) -> str:
        if self.result:
            return self.result.status
        return "running" if self.steps else "created"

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
    def chat_digest(self) -> str | None:
        """The digest of its chat, up to the last reply."""
        step, reply = self._last_reply()
        return extend_digest(step.chat, "assistant", reply) if step and step.chat else None

    @property
    def dialogue_digest(self) -> str | None:
        """The digest of its chat without the system messages, up to the last reply."""
        step, reply = self._last_reply()
        return extend_digest(step.dialogue, "assistant", reply) if step and step.dialogue else None

    def _last_reply(self) -> tuple[TaskStep | None, str]:
        for at, step in reversed(list(enumerate(self.steps))):
            if step.result and step.result.is_reply:
                return step, SEPARATOR.join([*self.earlier_messages(at), *step.result.texts()])
        return None, ""

    def earlier_messages(self, at: int = -1) -> list[str]:
        """Return the messages of earlier steps that broke off on the same chat request."""
        tries = (each.result for each in self.steps[:at] if each.repeats(self.steps[at]))
        return [message for each in tries if each for message in each.messages]

    def results_of(self, run: str) -> list[StepResult]:
        return [step.result for step in self.steps if step.run == run and step.result]

    def usage_history(self) -> list[Usage]:
        """Return the latest run's total usage at its start, and after each of its steps."""
        return [Usage(), *(each.usage for each in self.results_of(self.steps[-1].run))]

    def start_of(self, run: str) -> TaskStep:
        return next(step for step in self.steps if step.run == run)

    def unfinished_runs(self) -> list[str]:
        """Return the runs since the last one that gave an answer."""
        if self.result is None or self.result.output is not None:
            return []
        start = self.start_of(self.steps[-1].run)
        return [*start.unfinished, start.run]

    def usage(self) -> Usage:
        latest = {step.run: step.result.usage for step in self.steps if step.result}
        return sum(latest.values(), Usage())


def extend_digest(digest: str, role: str, text: str) -> str:
    """Add a message to a digest. Whitespace is ignored, since clients change it."""
    return hashlib.sha256(json.dumps([digest, role, text.split()]).encode()).hexdigest()
