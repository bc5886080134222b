"""One running instruction. Its parents are the agent's stack trace."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from mentals.core.events import Path
from mentals.lang.program import Instruction

_FRAMES_SHOWN = 10
Role = Literal["root", "call", "insert", "verify"]


@dataclass(slots=True)
class Frame:
    instruction: Instruction
    parent: "Frame | None"
    path: Path
    input: str | None
    role: Role
    steps: int = 0
    chosen_notes: tuple[int, frozenset[str]] | None = None  # after so many changes, these

    @property
    def depth(self) -> int:
        return len(self.path)

    def next_path(self) -> Path:
        self.steps += 1
        return (*self.path, self.steps)

    def callers(self) -> Iterator[Instruction]:
        frame = self.parent
        while frame is not None:
            yield frame.instruction
            frame = frame.parent

    def keeps_context(self) -> bool:
        """An instruction that is active further up the stack starts afresh."""
        is_reentry = any(caller is self.instruction for caller in self.callers())
        return self.instruction.keeps_context and not is_reentry

    def is_verifying(self) -> bool:
        frame: Frame | None = self
        while frame is not None and frame.role != "verify":
            frame = frame.parent
        return frame is not None

    def stack(self) -> str:
        stack = reversed([self.instruction, *self.callers()])
        names = [f"{each.name} ({each.position.file}:{each.position.line})" for each in stack]
        if len(names) > _FRAMES_SHOWN + 1:
            names[_FRAMES_SHOWN // 2 : -_FRAMES_SHOWN // 2] = [f"{len(names) - _FRAMES_SHOWN} more"]
        return " > ".join(names)


class NoAnswer(Exception):
    """An instruction has no answer. `frame` is where the trouble began."""

    def __init__(self, reason: str, frame: Frame) -> None:
        self.reason, self.frame = reason, frame


class UnknownOutcome(NoAnswer):
    """Its code was under way when an earlier sitting stopped."""


class Rejected(Exception):
    """`fail` within a check, which ends that check and not the run."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
