"""How well an item itself matches a query: BM25 and the cosine, each scaled to the best one."""

from collections.abc import Sequence

from mentals.memory.items import Entry
from mentals.memory.query import Query
from mentals.memory.rows import K1, B
from mentals.memory.vectors import cosines

_MEANING = 1.4  # beside the words' 1
_FLOOR_RANK, _NARROWEST = 100, 0.25  # the cosine that counts as none, and its least distance


class Matching:
    def __init__(self, query: Query, candidates: Sequence[Entry], mean_length: float) -> None:
        self._query, self._mean_length = query, mean_length or 1
        self._shares = {entry.number: self._bm25(entry) for entry in candidates}
        self._best_words = max(sum(shares.values()) for shares in self._shares.values()) or 1
        self._own: dict[int, float] = {}
        if query.trust:
            falling = sorted(cosines(query.vector, [e.vector for e in candidates]), reverse=True)
            self._floor = min(falling[:_FLOOR_RANK][-1], falling[0] - _NARROWEST)
            self._span = falling[0] - self._floor

    def own(self, entry: Entry) -> float:
        if entry.number not in self._own:
            self._own[entry.number] = self.together([entry]) + self._meaning(entry)
        return self._own[entry.number]

    def together(self, entries: Sequence[Entry]) -> float:
        """The match by words of several items, where each word counts once."""
        best: dict[str, float] = {}
        for entry in entries:
            if entry.number not in self._shares:
                self._shares[entry.number] = self._bm25(entry)
            for term, share in self._shares[entry.number].items():
                best[term] = max(share, best.get(term, 0))
        return sum(best.values()) / self._best_words

    def length(self, entry: Entry) -> float:
        """As a multiple of the collection's mean."""
        return sum(entry.terms.values()) / self._mean_length

    def _bm25(self, entry: Entry) -> dict[str, float]:
        damping = K1 * (1 - B + B * self.length(entry))
        return {
            term: rarity * times / (times + damping)
            for term, rarity in self._query.words.items()
            if (times := entry.terms.get(term))
        }

    def _meaning(self, entry: Entry) -> float:
        if not self._query.trust:
            return 0
        (cosine,) = cosines(self._query.vector, [entry.vector])
        return _MEANING * self._query.trust * max(0, cosine - self._floor) / self._span
