"""This module gathers a journal's entries into one object."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from mentals.base.errors import UsageError
from mentals.config.secrets import Secrets
from mentals.config.tables import Limits
from mentals.core.context import State
from mentals.core.events import Notice, Path
from mentals.core.plans import Plan
from mentals.core.ports import Kind, Outcome, Step
from mentals.core.turns import Reply, Usage
from mentals.journal.entries import (
    FINISHED,
    Attempt,
    Done,
    End,
    Entry,
    Header,
    NumberedQuestion,
    RunInputs,
    Started,
    Warned,
    loaded_result,
)
from mentals.lang.link import program_from
from mentals.lang.program import Program, Values
from mentals.lang.sources import MAIN, Sources

# These limits change what the steps are, so a run keeps them for life.
SHAPING_LIMITS = ("notes", "tool_output", "max_rejections")


@dataclass
class RecordedRun:
    """A recorded run is all that a journal holds: its inputs, attempts, steps and end."""

    name: str  # for messages
    header: Header
    inputs: RunInputs
    attempts: list[Attempt] = field(default_factory=list)
    steps: dict[Path, Done] = field(default_factory=dict)
    begun: dict[Path, int] = field(default_factory=dict)  # the attempt in which each step began
    usage: Usage = field(default_factory=Usage)
    end: End | None = None  # None if the run was killed, or is still running
    question: NumberedQuestion | None = None  # shown, and not yet answered
    questions: int = 0  # how many have been shown
    warnings: list[Notice] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        """Take in the next entry. Raises ValueError if it cannot stand here."""
        self.end = None
        match entry:
            case Attempt():
                self.attempts.append(entry)
            case Started() | Done() if self.attempts:
                self.begun.setdefault(entry.path, len(self.attempts) - 1)
                self.question = None
                if isinstance(entry, Done):
                    entry.result = loaded_result(entry.kind, entry.result)
                    if self.header.version < 3 and isinstance(entry.result, Outcome):
                        entry.result = _with_cut_field(entry.result)
                    self.steps[entry.path] = entry
                    if isinstance(entry.result, Reply | Plan):
                        self.usage += entry.result.usage
            case Warned() if self.attempts:
                self.warnings.append(Notice(entry.text, kind=entry.kind))
            case End() if self.attempts:
                self.end = entry
                if entry.question:
                    self.question, self.questions = entry.question, entry.question.number
            case _:
                raise ValueError("it is out of place")

    def reveal(self, secrets: Secrets) -> None:
        """Put the real secrets back in each entry of which this process knows them all."""
        if self.inputs.secrets and secrets.can_reveal(self.inputs.secrets):
            self.inputs = secrets.reveal(self.inputs, self.inputs.secrets)
            self.inputs.secrets = ()
        for step in self.steps.values():
            if step.secrets and secrets.can_reveal(step.secrets):
                step.result, step.secrets = secrets.reveal(step.result, step.secrets), ()

    @property
    def is_finished(self) -> bool:
        return self.end is not None and self.end.status in FINISHED

    @cached_property
    def reached(self) -> set[Path]:
        """Return the path of each step that was begun, and of each call that holds one."""
        found: set[Path] = set()
        for path in self.begun:
            while path and path not in found:
                found.add(path)
                path = path[:-1]
        return found

    @property
    def thread_name(self) -> str | None:
        return self.inputs.thread.name if self.inputs.thread else None

    def program(self, working: str = "") -> Program:
        """Rebuild the program. If it lay in the run's folder, it is taken to lie in `working`."""
        inputs = self.inputs
        folder = PurePath(self.header.agent).parent
        was_working = os.path.realpath(self.header.folder)
        if working and folder.is_relative_to(was_working):
            folder = os.path.realpath(working) / folder.relative_to(was_working)
        sources = Sources({**inputs.imports, MAIN: inputs.sources[inputs.file]}, inputs.links)
        functions = [each.name for each in inputs.functions]
        return program_from(inputs.file, str(folder), sources, functions, start=inputs.start)

    def values(self, program: Program) -> Values:
        return program.values(self.inputs.variables, self.inputs.input)

    def state(self) -> State:
        return State.of(self.inputs.contexts, self.inputs.notes)

    def limits(self, others: Limits) -> Limits:
        """Return `others`, with the limits that the run was recorded under and must keep."""
        recorded = {key: each for key, each in self.inputs.limits.items() if key in SHAPING_LIMITS}
        return others._replace(**recorded)

    def kind_at(self, path: Path) -> Kind | None:
        return self.steps[path].kind if path in self.steps else None

    def result(self, step: Step) -> Any:
        """Return a recorded step's result. Raises UsageError if another step is at its path."""
        done = self.steps[step.path]
        if (done.kind, done.name) != (step.kind, step.name):
            raise self.diverged(step)
        return done.result

    def diverged(self, step: Step) -> UsageError:
        place = ".".join(map(str, step.path))
        return UsageError(
            f"the run departs from {self.name} at {place} ({step.kind} `{step.name}`)",
            "use the release of mentals that recorded it",
        )


def _with_cut_field(outcome: Outcome) -> Outcome:
    """Upgrade an outcome from before version 3, where only its text tells of a cut."""
    return replace(outcome, cut=outcome.cut or " characters cut ...]\n" in outcome.text)
