"""This module writes a thread's notes and conversations for a person to read."""

import json
from collections.abc import Iterator

from mentals.core.turns import Input, Reply, Result
from mentals.run.threads import ThreadRecord


def transcript(record: ThreadRecord) -> Iterator[str]:
    for note in record.notes:
        yield _entry(f"note {note.keyword}", note.content)
    for instruction, context in record.contexts.items():
        yield f"# {instruction}"
        for turn in context.turns:
            if not isinstance(turn, Reply):
                for part in turn.parts:
                    if isinstance(part, Input | Result) and part.text:
                        yield _entry("input" if isinstance(part, Input) else "result", part.text)
            elif turn.answer is not None:
                yield _entry("answer", turn.answer)
            else:
                for call in turn.calls:
                    arguments = json.dumps(call.arguments, ensure_ascii=False)
                    yield _entry(f"call {call.name}", arguments)


def _entry(label: str, text: str) -> str:
    return f"{label}: {text}".replace("\n", "\n  ")
