"""An instruction's context: its turns, and what of its body and the notes they have shown."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from mentals.core.turns import Body, Input, Note, Part, Prompt, Turn


class Context(Struct):
    turns: list[Turn] = field(default_factory=list)
    body: str | None = None
    shown: dict[str, Note] = field(default_factory=dict)
    entry: int = 0  # the index of the turn that holds the current call's input

    def enter(self, body: str, input: Input) -> list[Part]:
        """Start a call. The parts are those of its first prompt."""
        parts: list[Part] = [] if body == self.body else [Body(body)]
        self.body = body
        return [*parts, input]

    def prompt(self, parts: Sequence[Part], notes: Iterable[Note], max_messages: int) -> Prompt:
        """Add the next prompt, with every note that the remaining turns do not show."""
        if any(isinstance(part, Input) for part in parts):
            self.entry = len(self.turns)
        self.turns.append(Prompt(tuple(parts)))
        if 0 < max_messages < len(self.turns):
            self._trim(max(1, max_messages // 2))
        unseen = {note.keyword: note for note in notes if self.shown.get(note.keyword) != note}
        self.shown |= unseen
        self.turns[-1] = prompt = Prompt((*parts, *unseen.values()))
        return prompt

    def _trim(self, pairs: int) -> None:
        """Keep the last pairs of reply and prompt, behind the body and the current input."""
        cut = len(self.turns) - 2 * pairs
        entry = self.turns[self.entry]
        assert isinstance(entry, Prompt)
        dropped_input = [p for p in entry.parts if isinstance(p, Input) and self.entry < cut]
        self.turns[:cut] = [Prompt((Body(self.body or ""), *dropped_input))]
        self.entry = max(0, self.entry - cut + 1)
        prompts = (turn for turn in self.turns if isinstance(turn, Prompt))
        self.shown = {p.keyword: p for turn in prompts for p in turn.parts if isinstance(p, Note)}


class State(Struct):
    """All that a run remembers: one plain value, which it takes and changes."""

    contexts: dict[tuple[str, str], Context] = field(default_factory=dict)
    notes: dict[str, Note] = field(default_factory=dict)  # oldest first

    def remember(self, note: Note) -> None:
        self.notes.pop(note.keyword, None)
        self.notes[note.keyword] = note
