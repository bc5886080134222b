"""The index of a run's or a thread's notes. The run holds the notes; this only ranks them."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from mentals.core.turns import Note
from mentals.errors import NoCollection
from mentals.memory.items import LOOSE, Entry, Item, fingerprint
from mentals.memory.search import search
from mentals.memory.store import Kind, Store
from mentals.memory.words import terms

_RANKED = 200
_ABANDONED_SECONDS = 24 * 3600  # after which the index of a killed run is removed


class NoteIndex:
    def __init__(self, store: Store, kind: Kind, name: str) -> None:
        self._store, self._kind, self._name = store, kind, name
        for abandoned in store.names("run", time.time() - _ABANDONED_SECONDS):
            remove_index(store, "run", abandoned)

    def put(self, notes: Iterable[Note], drop_others: bool = False) -> None:
        store, clean = self._store, self._store.clean
        wanted = {
            fingerprint(note.keyword): Item(
                clean(note.content), title=clean(f"{note.keyword} {note.description}".strip())
            )
            for note in notes
        }
        with store.writing(self._name, self._kind, create=True) as rows:
            if rows.head.embedder != store.embedder.name:
                rows.clear()
                rows.head = rows.head._replace(embedder=store.embedder.name)
        with store.reading(self._name, self._kind) as rows:
            held = list(rows.all()) if drop_others else rows.at((LOOSE, at) for at in wanted)
        stale = [entry for entry in held if wanted.get(entry.position) != entry.item]
        current = {entry.position for entry in held} - {entry.position for entry in stale}
        new = [Entry(item, LOOSE, at) for at, item in wanted.items() if at not in current]
        vectors = store.embedder.passages([entry.item.passage() for entry in new])
        for entry, vector in zip(new, vectors, strict=True):
            entry.vector = vector
        with store.writing(self._name, self._kind) as rows:
            rows.remove(stale)
            rows.insert(new)

    def ranked(self, notes: Sequence[Note], about: str) -> list[Note]:
        """The relevant ones among the notes, the best first."""
        self.put(notes, drop_others=True)
        hits = search(self._store, self._name, about, _RANKED, self._kind)
        with self._store.reading(self._name, self._kind) as rows:
            positions = {e.number: e.position for e in rows.numbered(hit.number for hit in hits)}
        by_position = {fingerprint(note.keyword): note for note in notes}
        return [by_position[positions[hit.number]] for hit in hits]


def remove_index(store: Store, kind: Kind, name: str) -> None:
    with suppress(NoCollection):
        store.delete(name, kind)


def ranked_by_words(notes: Sequence[Note], about: str) -> list[Note]:
    """With no store: by the rare words that they share with `about`, and then the newest."""
    wanted = set(terms(about))
    shared = {
        n: wanted.intersection(terms(f"{n.keyword} {n.description} {n.content}")) for n in notes
    }
    holders = Counter(term for each in shared.values() for term in each)

    def score(note: Note) -> float:
        return math.fsum(math.log((len(notes) + 1) / holders[term]) for term in shared[note])

    return sorted(notes, key=score)[::-1]
