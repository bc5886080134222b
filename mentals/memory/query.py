"""A query as the ranking sees it: weighted terms, a date and a vector."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from mentals.memory.dates import named_dates
from mentals.memory.embedders import Embedder
from mentals.memory.rows import Rows
from mentals.memory.words import terms

_MOST_TERMS = 32
_POSTINGS = 20_000  # read for one query, however large the collection


class Query(NamedTuple):
    text: str
    words: dict[str, float]  # the rarest terms that the collection holds, with their rarity
    dates: dict[str, float]  # the most exact first
    vector: bytes
    trust: float


def read_query(text: str, rows: Rows, embedder: Embedder) -> Query:
    words, dates = rarities(rows, terms(text)), named_dates(text)
    rarity = rarities(rows, dates)
    in_order = {term: rarity[term] for term in dates if term in rarity}
    return Query(text, words, in_order, embedder.query(text), embedder.trust(text))


def rarities(rows: Rows, wanted: Iterable[str]) -> dict[str, float]:
    """The inverse document frequency of BM25."""
    holders = sorted((count, term) for term, count in rows.frequencies(set(wanted)).items())
    total = rows.head.items
    return {term: math.log((total + 1) / (count + 0.5)) for count, term in holders[:_MOST_TERMS]}


def best_holders(rows: Rows, weights: dict[str, float], count: int) -> list[int]:
    return rows.matching(weights, _POSTINGS // max(1, len(weights)), count)
