"""Which notes an instruction sees once they no longer all fit."""

import math
import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache

from mentals.core.turns import Note

# Scripts written without spaces are matched by single characters.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")


def size(note: Note) -> int:
    return len(note.keyword) + len(note.description) + len(note.content)


def most_relevant(notes: Collection[Note], about: str, room: int) -> list[Note]:
    """The notes that fit in `room` characters: by the rare words they share, then the newest."""
    wanted = _words(about)
    shared = {n: _words(f"{n.keyword} {n.description} {n.content}") & wanted for n in notes}
    holders = Counter(word for words in shared.values() for word in words)

    def score(note: Note) -> float:
        return math.fsum(math.log((len(notes) + 1) / holders[word]) for word in shared[note])

    chosen = set()
    for note in sorted(shared, key=score)[::-1]:
        if size(note) <= room:
            room -= size(note)
            chosen.add(note)
    return [note for note in notes if note in chosen]


@lru_cache(maxsize=1024)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))
