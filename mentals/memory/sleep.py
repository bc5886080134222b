"""Sleep: clusters of old, seldom recalled items, and the summaries that take their place."""

import datetime
import math
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from mentals.memory.items import Entry, Item
from mentals.memory.store import Store
from mentals.memory.vectors import BYTES_EACH, Vectors, matrix
from mentals.memory.words import terms

OFTEN = 3  # recalls
_MOST_ITEMS, _MOST_CHARACTERS = 8, 4000  # in a cluster: what a small model can merge
_BLOCK = 2000  # items that are compared with each other, which keeps the time linear
_CLOSE_IN_MEANING, _CLOSE_IN_WORDS = 0.5, 0.25  # cosines
_TERM_SLOTS = 4096


class Sleep:
    def __init__(self, store: Store, name: str, days: int) -> None:
        self._store, self._name = store, name
        latest = (datetime.date.today() - datetime.timedelta(days)).isoformat()
        with store.reading(name) as rows:
            store.check_embedder(rows, name)
            entries = list(rows.all())
            self._paths = {file.key: file.path for file in rows.files()}
        self._number = 1 + max((entry.sleep for entry in entries), default=0)
        idle = sorted((e for e in entries if _is_idle(e) and _day(e) <= latest), key=_day)
        blocks = (idle[at : at + _BLOCK] for at in range(0, len(idle), _BLOCK))
        self.clusters = [cluster for block in blocks for cluster in self._clusters(block)]

    def _clusters(self, block: Sequence[Entry]) -> Iterator[list[Entry]]:
        closeness, free = self._closeness(block), np.ones(len(block), bool)
        for seed, entry in enumerate(block):
            if not free[seed]:
                continue
            free[seed] = False
            members, room = [seed], _MOST_CHARACTERS - len(entry.item.text)
            near = np.flatnonzero(free & (closeness[seed] >= 1))
            for at in near[np.argsort(-closeness[seed, near], kind="stable")].tolist():
                if len(members) < _MOST_ITEMS and len(block[at].item.text) <= room:
                    free[at], room = False, room - len(block[at].item.text)
                    members.append(at)
            if len(members) > 1:
                yield [block[at] for at in sorted(members)]

    def _closeness(self, block: Sequence[Entry]) -> Vectors:
        """1 or more for a pair that belongs together: by meaning where that is known, or words."""
        words = _word_vectors(block)
        closeness = words @ words.T / _CLOSE_IN_WORDS
        if size := len(block[0].vector) // BYTES_EACH:
            vectors = matrix(b"".join(entry.vector for entry in block), size)
            known = np.array([self._store.embedder.trust(e.item.text) > 0.5 for e in block])
            by_meaning = vectors @ vectors.T / _CLOSE_IN_MEANING
            closeness = np.where(np.outer(known, known), by_meaning, closeness)
        return np.asarray(closeness, np.float32)

    def merge(self, cluster: Sequence[Entry], text: str) -> bool:
        """Archive a cluster behind its summary, unless it has changed meanwhile."""
        numbers = tuple(entry.number for entry in cluster)
        first, last = _day(cluster[0]), _day(cluster[-1])
        time = last if first == last else f"{first} to {last}"
        sources = dict.fromkeys(e.item.source or self._paths.get(e.file) for e in cluster)
        source = "; ".join(filter(None, sources)) or None
        item = Item(self._store.clean(text), source=source, time=time, day=last, summary_of=numbers)
        summary = Entry(item, sleep=self._number)
        (summary.vector,) = self._store.embedder.passages([summary.item.passage()])
        with self._store.writing(self._name) as rows:
            self._store.check_embedder(rows, self._name)
            current = rows.numbered(numbers)
            if whole := len(current) == len(cluster) and all(map(_is_idle, current)):
                rows.archive(current, summary)
        return whole


def undo_sleep(store: Store, name: str) -> int:
    """Remove the summaries of the latest sleep. The number of items that came back."""
    with store.writing(name) as rows:
        summaries = rows.where("sleep > 0")
        latest = max((entry.sleep for entry in summaries), default=0)
        undone = [entry for entry in summaries if entry.sleep == latest]
        rows.remove(undone)
    return sum(len(entry.item.summary_of) for entry in undone)


def as_input(cluster: Sequence[Entry]) -> str:
    leads = (", ".join(filter(None, [e.item.day, e.item.author, e.item.title])) for e in cluster)
    return "\n".join(
        f"- {lead and f'({lead}) '}{' '.join(entry.item.text.split())}"
        for lead, entry in zip(leads, cluster, strict=True)
    )


def _is_idle(entry: Entry) -> bool:
    kept = entry.archived_in or entry.sleep or entry.item.fact or entry.rating
    return not kept and entry.recalls < OFTEN


def _day(entry: Entry) -> str:
    return entry.item.day or datetime.date.fromtimestamp(entry.added).isoformat()


def _word_vectors(block: Sequence[Entry]) -> Vectors:
    found = [set(terms(entry.item.text)) for entry in block]
    holders = Counter(term for each in found for term in each)
    vectors = np.zeros((len(block), _TERM_SLOTS), np.float32)
    for vector, each in zip(vectors, found, strict=True):
        for term in each:
            vector[zlib.crc32(term.encode()) % _TERM_SLOTS] += math.log1p(
                len(block) / holders[term]
            )
        vector /= np.linalg.norm(vector) or 1
    return vectors
