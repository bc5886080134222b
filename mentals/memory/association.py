"""By spreading activation, a good hit lifts the items that share an entity with it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mentals.memory.items import OBJECT, SUBJECT, Entry
from mentals.memory.query import Query, best_matches, idf_weights
from mentals.memory.rows import Rows
from mentals.memory.words import terms

_SEEDS, _HOPS = 5, 2
_LINKS = {SUBJECT: 50, OBJECT: 20, "": 10}  # facts about an entity, facts that end in it, and texts
_PASSED_ON = 0.75  # of the distance to the hit that leads to an item, which so stays ahead
_SAME_KIND = 0.25  # a colleague says less about Ingrid than her employer's town does


@dataclass
class Scored:
    """An entry with its score, and the chain of entries that led to it."""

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
                gap = max(0, seed.score - own[entry.number])
                lifted = own[entry.number] + gap * _PASSED_ON * strength
                if lifted > linked.score:
                    linked.score, linked.chain = lifted, (*seed.chain, seed.entry)
                    active.append(linked)


def _links(rows: Rows, query: Query, seed: Entry) -> Iterator[tuple[Entry, float]]:
    """Yield the entries that share a fact's subject or object with the seed, and how strongly.

    An entity that the query names has had its effect already. Links of one kind share their
    strength.
    """
    own = [term for entity in seed.item.entities().values() for term in terms(entity)]
    wanted = [term for term in own or seed.terms if term not in query.words]
    numbers: set[int] = set()
    for role, most in _LINKS.items():
        if role or own:
            numbers.update(best_matches(rows, idf_weights(rows, (role + t for t in wanted)), most))
    links = [
        (entry, _kind(entry, entity), _kind(seed, entity))
        for entry in rows.numbered(numbers - {seed.number})
        if (entity := _shared_entity(query, seed, entry))
    ]
    sizes = Counter(kind for _, kind, _ in links)
    for entry, kind, seeds_kind in links:
        yield entry, (_SAME_KIND if kind == seeds_kind else 1) / math.sqrt(sizes[kind])


def _shared_entity(query: Query, one: Entry, other: Entry) -> frozenset[str] | None:
    in_both = one.terms.keys() & other.terms.keys()
    names = (name for entry in (one, other) for name in entry.item.entities().values())
    entities = (frozenset(terms(name)) for name in names)
    return next((each for each in entities if each <= in_both and each - query.words.keys()), None)


def _kind(entry: Entry, entity: frozenset[str]) -> object:
    """Return a key for how an item bears on an entity: by which relation, and from which end."""
    fact = entry.item.fact
    return entity, fact and (fact[1].casefold(), SUBJECT + min(entity) in entry.terms)
