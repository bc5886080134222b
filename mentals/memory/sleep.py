"""Sleep merges clusters of old, seldom recalled items into summaries, one level above them."""

import datetime
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mentals.memory.embedders import Embedder
from mentals.memory.items import Entry, Item
from mentals.memory.store import Store
from mentals.memory.vectors import cosines
from mentals.memory.words import terms

OFTEN = 3  # an item with this many recalls is spared
_MOST_ITEMS, _MOST_CHARACTERS = 8, 4000  # in a cluster: what a small model can merge
_BLOCK = 2000  # items that are compared with each other, which keeps the time linear
_CLOSE_IN_MEANING, _CLOSE_IN_WORDS = 0.5, 0.25  # cosines
_TERM_SLOTS = 4096


class Sleep:
    """One sleep of a collection. It finds the `clusters`, and stores a summary of each."""

    def __init__(self, store: Store, name: str, days: int) -> None:
        self._store = store
        self._name = name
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
        """Gather around each item, from the oldest on, the closest of those that are left."""
        similarity = _Similarity(block, self._store.embedder)
        free = list(range(len(block)))
        while free:
            seed = free.pop(0)
            closeness = similarity.to(seed)
            members = [seed]
            room = _MOST_CHARACTERS - len(block[seed].item.text)
            near = [at for at in free if closeness[at] >= 1]
            for at in sorted(near, key=lambda at: -closeness[at]):
                if len(members) < _MOST_ITEMS and len(block[at].item.text) <= room:
                    room -= len(block[at].item.text)
                    members.append(at)
                    free.remove(at)
            if len(members) > 1:
                yield [block[at] for at in sorted(members)]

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
    """Remove the summaries of the latest sleep, and return how many items came back."""
    with store.writing(name) as rows:
        summaries = rows.where("sleep > 0")
        latest = max((entry.sleep for entry in summaries), default=0)
        undone = [entry for entry in summaries if entry.sleep == latest]
        rows.remove(undone)
    return sum(len(entry.item.summary_of) for entry in undone)


def as_input(cluster: Sequence[Entry]) -> str:
    """Write a cluster as the list that the model is asked to merge."""
    lines = []
    for item in (entry.item for entry in cluster):
        lead = ", ".join(filter(None, [item.day, item.author, item.title]))
        text = " ".join(item.text.split())
        lines.append(f"- ({lead}) {text}" if lead else f"- {text}")
    return "\n".join(lines)


def _is_idle(entry: Entry) -> bool:
    kept = entry.archived_in or entry.sleep or entry.item.fact or entry.rating
    return not kept and entry.recalls < OFTEN


def _day(entry: Entry) -> str:
    return entry.item.day or datetime.date.fromtimestamp(entry.added).isoformat()


class _Similarity:
    """Compares the items of a block: by meaning where both vectors are reliable, else by words."""

    def __init__(self, block: Sequence[Entry], embedder: Embedder) -> None:
        self._block = block
        self._vectors = b"".join(entry.vector for entry in block)
        self._is_reliable = [embedder.confidence(entry.item.text) > 0.5 for entry in block]
        self._words = list(_word_vectors(block))
        self._by_slot: dict[int, list[tuple[int, float]]] = defaultdict(list)
        for at, vector in enumerate(self._words):
            for slot, weight in vector.items():
                self._by_slot[slot].append((at, weight))

    def to(self, seed: int) -> list[float]:
        """Return each item's closeness to the seed, which is 1 or more if they belong together."""
        closeness = [0.0] * len(self._block)
        for slot, own_weight in self._words[seed].items():
            for at, weight in self._by_slot[slot]:
                closeness[at] += own_weight * weight / _CLOSE_IN_WORDS
        if self._is_reliable[seed]:
            for at, cosine in enumerate(cosines(self._block[seed].vector, self._vectors)):
                if self._is_reliable[at]:
                    closeness[at] = cosine / _CLOSE_IN_MEANING
        return closeness


def _word_vectors(block: Sequence[Entry]) -> Iterator[dict[int, float]]:
    """Yield a sparse vector of length 1 for each item, in which rare terms weigh most."""
    found = [sorted(set(terms(entry.item.text))) for entry in block]
    holders = Counter(term for each in found for term in each)
    for each in found:
        vector: dict[int, float] = defaultdict(float)
        for term in each:
            slot = zlib.crc32(term.encode()) % _TERM_SLOTS
            vector[slot] += math.log1p(len(block) / holders[term])
        length = math.hypot(*vector.values())
        yield {slot: weight / length for slot, weight in vector.items()}
