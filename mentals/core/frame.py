"""Frames make up the agent's stack, and the exceptions here unwind it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from mentals.core.context import Context
from mentals.core.events import Path
from mentals.core.turns import Result
from mentals.lang.instruction import Flow, Instruction, Key

_FRAMES_SHOWN = 10
Role = Literal["root", "call", "flow_call", "insert", "verify"]  # "call" is a model's


@dataclass(slots=True)
class Frame:
    """One running call of an instruction."""

    instruction: Instruction
    parent: "Frame | None"
    path: Path
    input: str | None
    role: Role
    contexts: dict[Key, Context]  # the kept ones; each item of an `each` has its own
    line: int | None = None  # where a flow stands in its file
    steps: int = 0  # how many paths it has given out
    chosen_notes: tuple[int, frozenset[str]] | None = None  # a change count, and keywords
    calls_of_plan: list[Result] | None = None  # while a plan runs in place of its prose

    @property
    def depth(self) -> int:
        return len(self.path)

    @property
    def runs_a_flow(self) -> bool:
        return isinstance(self.instruction.body, Flow) or self.calls_of_plan is not None

    def next_path(self) -> Path:
        self.steps += 1
        return (*self.path, self.steps)

    def callers(self) -> Iterator[Instruction]:
        frame = self.parent
        while frame is not None:
            yield frame.instruction
            frame = frame.parent

    def keeps_context(self) -> bool:
        """Tell whether it uses the kept context, which a call further up the stack may hold."""
        is_reentry = any(caller is self.instruction for caller in self.callers())
        return self.instruction.keeps_context and not is_reentry

    def is_verifying(self) -> bool:
        frame: Frame | None = self
        while frame is not None and frame.role != "verify":
            frame = frame.parent
        return frame is not None

    def stack(self) -> str:
        """Return the agent's stack as one line, with the middle of a deep one left out."""
        names: list[str] = []
        frame: Frame | None = self
        while frame is not None:
            it = frame.instruction
            file, line = (it.file_of_body, frame.line) if frame.line else it.position[:2]
            names.insert(0, f"{it.name} ({file}:{line})")
            frame = frame.parent
        if len(names) > _FRAMES_SHOWN + 1:
            names[_FRAMES_SHOWN // 2 : -_FRAMES_SHOWN // 2] = [f"{len(names) - _FRAMES_SHOWN} more"]
        return " > ".join(names)


class NoAnswer(Exception):
    """An instruction has no answer. `frame` is where the trouble began."""

    def __init__(self, reason: str, frame: Frame) -> None:
        self.reason, self.frame = reason, frame


class UnknownOutcome(NoAnswer):
    """A code instruction was under way when an earlier attempt stopped."""


class Skipped(Exception):
    """A person has chosen not to repeat a flow's call whose outcome is unknown."""


class Rejected(Exception):
    """A verifier has called `fail`, which ends that verifier and not the run."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
