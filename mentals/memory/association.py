"""Spreading activation: a good hit lifts the items that share an entity with it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mentals.memory.items import ENTITY, Entry
from mentals.memory.query import Query, best_holders, rarities
from mentals.memory.rows import Rows
from mentals.memory.words import terms

_SEEDS, _HOPS, _LINKS = 5, 2, 20
_PASSED_ON = 0.8
_JUST_BELOW = 0.99  # a hit never passes the one that led to it


@dataclass
class Scored:
    entry: Entry
    score: float
    chain: tuple[Entry, ...] = ()


def spread(
    rows: Rows, query: Query, found: dict[int, Scored], own_score: Callable[[Entry], float]
) -> None:
    """Raise the scores in `found`, and add the items that only a link leads to."""
    own = {number: each.score for number, each in found.items()}
    active = list(found.values())
    for _ in range(_HOPS):
        seeds, active = sorted(active, key=lambda each: -each.score)[:_SEEDS], []
        for seed in seeds:
            for entry, strength in _links(rows, query, seed.entry):
                if entry.number not in found:
                    own[entry.number] = own_score(entry)
                    found[entry.number] = Scored(entry, own[entry.number])
                linked = found[entry.number]
                lifted = own[entry.number] + seed.score * _PASSED_ON * strength
                lifted = min(lifted, seed.score * _JUST_BELOW)
                if lifted > linked.score:
                    linked.score, linked.chain = lifted, (*seed.chain, seed.entry)
                    active.append(linked)


def _links(rows: Rows, query: Query, seed: Entry) -> Iterator[tuple[Entry, float]]:
    """Two items are linked if both name the subject or object of one of them.

    An entity that the query names has had its effect, and one that many items name says little.
    """
    own = [term for entity in seed.item.entities() for term in terms(entity)]
    wanted = [term for term in own or seed.terms if term not in query.words]
    weights = rarities(rows, [ENTITY + term for term in wanted] + (wanted if own else []))
    for entry in rows.numbered(set(best_holders(rows, weights, _LINKS)) - {seed.number}):
        entities = (set(terms(each)) for each in seed.item.entities() + entry.item.entities())
        in_both = seed.terms.keys() & entry.terms.keys()
        if shared := [each for each in entities if each <= in_both and each - query.words.keys()]:
            holders = rows.frequencies(set().union(*shared))
            fewest = min(holders.values())
            yield entry, 1 / math.sqrt(max(1, fewest - 1))
