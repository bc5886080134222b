"""This module ranks notes by their relevance. The notes themselves are held by the run."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from mentals.base.errors import NoCollection
from mentals.core.turns import Note
from mentals.memory.items import NO_FILE, Entry, Item, fingerprint
from mentals.memory.search import search
from mentals.memory.store import Kind, Store
from mentals.memory.words import terms

_RANKED = 100
_ABANDONED_SECONDS = 24 * 3600  # after which the index of a killed run is removed


class NoteIndex:
    """An unlisted collection that indexes the notes of a run or a thread."""

    def __init__(self, store: Store, kind: Kind, name: str) -> None:
        self._store = store
        self._name = name
        self.kind = kind
        self._indexed: dict[str, tuple[Note, int]] = {}  # by keyword, with the entry's number
        for abandoned in store.names("run", time.time() - _ABANDONED_SECONDS):
            remove_index(store, "run", abandoned)

    def put(self, notes: Iterable[Note]) -> None:
        """Index the notes. What an earlier run of the thread has indexed is not embedded again."""
        store, clean = self._store, self._store.clean
        with store.writing(self._name, self.kind, create=True) as rows:
            if rows.info.embedder != store.embedder.name:  # or the index is new
                rows.clear(store.embedder.name)
                self._indexed = {}
            changed = {
                fingerprint(note.keyword): note
                for note in notes
                if self._indexed.get(note.keyword, (None,))[0] != note
            }
            held = {entry.position: entry for entry in rows.at((NO_FILE, at) for at in changed)}
        entries = []
        for at, note in changed.items():
            item = Item(clean(note.content), title=clean(f"{note.keyword} {note.description}"))
            is_unchanged = at in held and held[at].item == item
            entries.append(held.pop(at) if is_unchanged else Entry(item, NO_FILE, at))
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
        """Return the relevant notes, the best first. Those that a failed run left are ignored."""
        self.put(notes)
        by_number = {number: note for note, number in self._indexed.values()}
        hits = search(self._store, self._name, about, _RANKED, self.kind)
        return [by_number[hit.number] for hit in hits if hit.number in by_number]

    def keep_for_thread(self) -> None:
        sql = "UPDATE collections SET kind = 'thread' WHERE id = ?"
        with self._store.writing(self._name, self.kind) as rows:
            self._store.database.run(sql, rows.info.id)
        self.kind = "thread"

    def close(self) -> None:
        if self.kind == "run":
            remove_index(self._store, "run", self._name)


def remove_index(store: Store, kind: Kind, name: str) -> None:
    with suppress(NoCollection):
        store.delete(name, kind)


def ranked_by_words(notes: Sequence[Note], about: str) -> list[Note]:
    """Rank notes without a store: by the rare words shared with `about`, then by age."""
    wanted = set(terms(about))
    texts = {note: f"{note.keyword} {note.description} {note.content}" for note in notes}
    shared = {note: wanted.intersection(terms(text)) for note, text in texts.items()}
    holders = Counter(term for each in shared.values() for term in each)

    def score(note: Note) -> float:
        return math.fsum(math.log((len(notes) + 1) / holders[term]) for term in shared[note])

    return sorted(notes, key=score)[::-1]
