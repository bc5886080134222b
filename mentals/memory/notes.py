"""The index of a run's or a thread's notes. The run holds the notes; this only ranks them."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from mentals.base.errors import NoCollection
from mentals.core.turns import Note
from mentals.memory.items import LOOSE, Entry, Item, fingerprint
from mentals.memory.search import search
from mentals.memory.store import Kind, Store
from mentals.memory.words import terms

_RANKED = 100
_ABANDONED_SECONDS = 24 * 3600  # after which the index of a killed run is removed


class NoteIndex:
    def __init__(self, store: Store, kind: Kind, name: str) -> None:
        self._store, self._name = store, name
        self.kind = kind
        self._indexed: dict[str, tuple[Note, int]] = {}  # by keyword, with the entry's number
        for abandoned in store.names("run", time.time() - _ABANDONED_SECONDS):
            remove_index(store, "run", abandoned)

    def put(self, notes: Iterable[Note]) -> None:
        """What an earlier run of the thread has indexed is not embedded again."""
        store, clean = self._store, self._store.clean
        with store.writing(self._name, self.kind, create=True) as rows:
            if rows.head.embedder != store.embedder.name:  # or the index is new
                rows.clear()
                rows.head = rows.head._replace(embedder=store.embedder.name)
                self._indexed = {}
            changed = {
                fingerprint(note.keyword): note
                for note in notes
                if self._indexed.get(note.keyword, (None,))[0] != note
            }
            held = {entry.position: entry for entry in rows.at((LOOSE, at) for at in changed)}
        entries = []
        for at, note in changed.items():
            item = Item(clean(note.content), title=clean(f"{note.keyword} {note.description}"))
            entries.append(
                held.pop(at) if at in held and held[at].item == item else Entry(item, LOOSE, at)
            )
        new = [entry for entry in entries if not entry.number]
        vectors = store.embedder.passages([entry.item.passage() for entry in new])
        for entry, vector in zip(new, vectors, strict=True):
            entry.vector = vector
        with store.writing(self._name, self.kind) as rows:
            rows.remove(list(held.values()))
            rows.insert(new)
        for note, entry in zip(changed.values(), entries, strict=True):
            self._indexed[note.keyword] = note, entry.number

    def ranked(self, notes: Sequence[Note], about: str) -> list[Note]:
        """The relevant ones among the notes, the best first. Those of a failed run are ignored."""
        self.put(notes)
        by_number = {number: note for note, number in self._indexed.values()}
        hits = search(self._store, self._name, about, _RANKED, self.kind)
        return [by_number[hit.number] for hit in hits if hit.number in by_number]

    def keep_for_thread(self) -> None:
        sql = "UPDATE collections SET kind = 'thread' WHERE id = ?"
        with self._store.writing(self._name, self.kind) as rows:
            self._store.database.run(sql, rows.head.id)
        self.kind = "thread"

    def close(self) -> None:
        if self.kind == "run":
            remove_index(self._store, "run", self._name)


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
