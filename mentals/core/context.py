"""A context is one instruction's conversation with the model, and `State` holds them all."""

import copy
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct, field

from mentals.core.turns import (
    Body,
    Excerpt,
    Input,
    Keywords,
    Note,
    Omitted,
    Part,
    Prompt,
    Result,
    Turn,
)
from mentals.lang.instruction import Key

MOST_KEYWORDS = 500  # in one turn


class Context(Struct):
    """An instruction's turns, and what they have shown of its body and of the notes."""

    turns: list[Turn] = field(default_factory=list)
    body: str | None = None
    shown: dict[str, Note] = field(default_factory=dict)
    listed: set[str] = field(default_factory=set)  # notes of which it has seen the keyword alone
    entry: int = 0  # the index of the turn that holds the current call's input

    def enter(self, body: str, input: Input) -> list[Part]:
        """Start a call, and return the parts of its first prompt."""
        parts: list[Part] = [] if body == self.body else [Body(body)]
        self.body = body
        return [*parts, input]

    def add_prompt(
        self, parts: Sequence[Part], notes: Iterable[Note], chosen: Container[str], most_turns: int
    ) -> None:
        """Add the next prompt, with what the remaining turns do not show of the notes."""
        if any(isinstance(part, Input) for part in parts):
            self.entry = len(self.turns)
        self.turns.append(Prompt(tuple(parts)))
        if 0 < most_turns < len(self.turns):
            self._trim(max(1, most_turns // 2))
        unseen = [note for note in notes if self.shown.get(note.keyword) != note]
        added: list[Note | Keywords] = [note for note in unseen if note.keyword in chosen]
        left_out = [note.keyword for note in unseen if note.keyword not in chosen]
        if unlisted := [keyword for keyword in left_out if keyword not in self.listed]:
            added.append(Keywords(tuple(unlisted[-MOST_KEYWORDS:])))
        self._see(added)
        self.turns[-1] = Prompt((*parts, *added))

    def withhold(self, indexes: Iterable[int]) -> list[Result]:
        """Put a failed result in the place of these parts of the last prompt, and return them."""
        prompt = self.turns[-1]
        assert isinstance(prompt, Prompt)
        parts, withheld = list(prompt.parts), []
        for index in indexes:
            if isinstance(result := parts[index], Result):
                parts[index] = result.withheld()
                withheld.append(result)
        self.turns[-1] = Prompt(tuple(parts))
        return withheld

    def sum_up(self, summary: str) -> None:
        """Put a summary in the place of all turns but the last reply and the newest prompt."""
        older = [
            part for turn in self.turns[:-2] if isinstance(turn, Prompt) for part in turn.parts
        ]
        notes = {part.keyword: part for part in older if isinstance(part, Note)}
        keywords = [part for part in older if isinstance(part, Keywords)]
        self._trim(1)
        opening = self.turns[0]
        assert isinstance(opening, Prompt)
        self.turns[0] = Prompt((*opening.parts, *notes.values(), *keywords, Omitted(summary)))
        self._see(part for turn in self.turns if isinstance(turn, Prompt) for part in turn.parts)

    def _see(self, parts: Iterable[Part]) -> None:
        for part in parts:
            if isinstance(part, Note):
                self.shown[part.keyword] = part
                self.listed.discard(part.keyword)
            elif isinstance(part, Keywords):
                self.listed.update(part.keywords)

    def _trim(self, pairs: int) -> None:
        """Keep the last pairs of reply and prompt, behind the body and the current input."""
        cut = len(self.turns) - 2 * pairs
        entry = self.turns[self.entry]
        assert isinstance(entry, Prompt)
        dropped_input = [p for p in entry.parts if isinstance(p, Input) and self.entry < cut]
        self.turns[:cut] = [Prompt((Body(self.body or ""), *dropped_input))]
        self.entry = max(0, self.entry - cut + 1)
        self.shown, self.listed = {}, set()
        self._see(part for turn in self.turns if isinstance(turn, Prompt) for part in turn.parts)


class State(Struct):
    """The contexts and notes of a run. A thread keeps them from one run to the next."""

    contexts: dict[Key, Context] = field(default_factory=dict)
    notes: dict[str, Note] = field(default_factory=dict)  # oldest first

    @classmethod
    def of(cls, contexts: Mapping[str, Context], notes: Iterable[Note]) -> "State":
        """Make a state from a copy of stored contexts and notes."""
        return cls(
            {_key(name): copy.deepcopy(context) for name, context in contexts.items()},
            {note.keyword: note for note in notes},
        )

    def excerpts(self) -> Iterator[Excerpt]:
        """Yield what the kept contexts show of files and pages."""
        for context in self.contexts.values():
            for turn in context.turns:
                for part in turn.parts if isinstance(turn, Prompt) else ():
                    if isinstance(part, Result) and part.excerpt:
                        yield part.excerpt

    def contexts_by_name(self) -> dict[str, Context]:
        """Return the contexts for storing. That of an imported instruction is `FILE#name`."""
        return {"#".join(filter(None, key)): context for key, context in self.contexts.items()}


def _key(stored: str) -> Key:
    file, _, name = stored.rpartition("#")
    return Key(file, name)
