"""Notes are a run's short-term memory, which all of its instructions share."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from mentals.base.text import did_you_mean, shorten
from mentals.core.events import Emit, Notice
from mentals.core.frame import Frame
from mentals.core.ports import Memory, Outcome, Step
from mentals.core.turns import Note


def size(note: Note) -> int:
    return len(note.keyword) + len(note.description) + len(note.content)


@dataclass
class Notes:
    """Stores the notes, and chooses among them once they no longer all fit in a prompt."""

    stored: dict[str, Note]  # oldest first
    room: int  # in characters
    longest_result: int
    memory: Memory
    take: Callable[
        [Step, Callable[[], Awaitable[Any]]], Awaitable[Any]
    ]  # takes a step of the journal
    emit: Emit

    def __post_init__(self) -> None:
        self._size = sum(map(size, self.stored.values()))
        self._changes = 0
        self._warned = False

    def apply(self, outcome: Outcome, for_flow: bool) -> Outcome:
        """Store or fetch the note that a tool names."""
        if note := outcome.note:
            old = self.stored.pop(note.keyword, None)
            self.stored[note.keyword] = note
            self._size += size(note) - (size(old) if old else 0)
            self._changes += 1
        if (keyword := outcome.wanted_note) is None:
            return outcome
        if note := self.stored.get(keyword):
            if for_flow:
                return replace(outcome, text=note.content)
            text = f"Note `{keyword}`:\n{shorten(note.content, self.longest_result)}"
            return replace(outcome, text=text, cut=len(note.content) > self.longest_result)
        hint = did_you_mean(keyword, self.stored) or "to store one, give its `content`"
        return replace(outcome, text=f"there is no note `{keyword}`; {hint}", failed=True)

    async def choose(self, frame: Frame, about: str) -> Collection[str]:
        """Return the keywords of the notes to show in full."""
        if self._size <= self.room:
            return self.stored
        if not self._warned:
            self._warned = True
            text = f"the notes exceed limits.notes ({self.room:,} characters)"
            self.emit(Notice(f"{text}; each instruction sees the most relevant"))
        if frame.chosen_notes is None or frame.chosen_notes[0] != self._changes:
            keywords = await self.take(
                Step(frame.next_path(), "choose", frame.instruction.name),
                lambda: self.memory.choose_notes(list(self.stored.values()), about, self.room),
            )
            frame.chosen_notes = self._changes, frozenset(keywords)
        return frame.chosen_notes[1]
