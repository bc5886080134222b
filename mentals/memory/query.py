"""This module parses a query, and measures how well an item by itself matches it."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mentals.memory.dates import named_dates
from mentals.memory.embedders import Embedder
from mentals.memory.items import Entry
from mentals.memory.rows import K1, B, Rows
from mentals.memory.vectors import cosines
from mentals.memory.words import terms

_MOST_TERMS = 32
_POSTINGS = 20_000  # read for one query, however large the collection
_MEANING = 1.4  # the weight of a match by vector, where one by words has 1
_FLOOR_RANK = 100  # the cosine of the candidate at this rank counts as no match
_NARROWEST = 0.25  # the least distance from that floor to the best cosine


class Query(NamedTuple):
    """A query as the ranking sees it: weighted terms, dates and a vector."""

    text: str
    words: dict[str, float]  # the rarest terms that the collection holds, with their rarity
    dates: dict[str, float]  # the most exact first
    vector: bytes
    confidence: float  # in the vector, from 0 to 1


def parse_query(text: str, rows: Rows, embedder: Embedder) -> Query:
    words, dates = idf_weights(rows, terms(text)), named_dates(text)
    rarity = idf_weights(rows, dates)
    in_order = {term: rarity[term] for term in dates if term in rarity}
    return Query(text, words, in_order, embedder.query(text), embedder.confidence(text))


def idf_weights(rows: Rows, wanted: Iterable[str]) -> dict[str, float]:
    """Weigh the rarest of the terms by BM25's inverse document frequency."""
    holders = sorted((count, term) for term, count in rows.frequencies(set(wanted)).items())
    total = rows.info.items
    return {term: math.log((total + 1) / (count + 0.5)) for count, term in holders[:_MOST_TERMS]}


def best_matches(rows: Rows, weights: dict[str, float], count: int) -> list[int]:
    return rows.matching(weights, _POSTINGS // max(1, len(weights)), count)


class Matcher:
    """Scores items by BM25 and by cosine, each scaled to that of the best candidate."""

    def __init__(self, query: Query, candidates: Sequence[Entry], mean_length: float) -> None:
        self._query, self._mean_length = query, mean_length or 1
        self._shares = {entry.number: self._bm25(entry) for entry in candidates}
        self._best_words = max(sum(shares.values()) for shares in self._shares.values()) or 1
        self._own: dict[int, float] = {}
        if query.confidence:
            vectors = b"".join(entry.vector for entry in candidates)
            descending = sorted(cosines(query.vector, vectors), reverse=True)
            self._floor = min(descending[:_FLOOR_RANK][-1], descending[0] - _NARROWEST)
            self._span = descending[0] - self._floor

    def own(self, entry: Entry) -> float:
        """Score one item by its words and its vector."""
        if entry.number not in self._own:
            self._own[entry.number] = self.together([entry]) + self._meaning(entry)
        return self._own[entry.number]

    def together(self, entries: Sequence[Entry]) -> float:
        """Score several items by their words, where each word counts once."""
        best: dict[str, float] = {}
        for entry in entries:
            if entry.number not in self._shares:
                self._shares[entry.number] = self._bm25(entry)
            for term, share in self._shares[entry.number].items():
                best[term] = max(share, best.get(term, 0))
        return sum(best.values()) / self._best_words

    def length(self, entry: Entry) -> float:
        """Return an item's length, as a multiple of the collection's mean."""
        return sum(entry.terms.values()) / self._mean_length

    def _bm25(self, entry: Entry) -> dict[str, float]:
        damping = K1 * (1 - B + B * self.length(entry))
        return {
            term: rarity * times / (times + damping)
            for term, rarity in self._query.words.items()
            if (times := entry.terms.get(term))
        }

    def _meaning(self, entry: Entry) -> float:
        if not self._query.confidence:
            return 0
        (cosine,) = cosines(self._query.vector, entry.vector)
        return _MEANING * self._query.confidence * max(0, cosine - self._floor) / self._span
