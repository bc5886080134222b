"""An item is ranked by its own match, and by its neighbours, author, date and rating."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from mentals.memory.association import Scored, spread
from mentals.memory.items import NEIGHBOUR_RANGE, NO_FILE, Entry
from mentals.memory.query import Matcher, Query, best_matches
from mentals.memory.rows import Rows
from mentals.memory.words import terms

_CANDIDATES = 100  # by words, and as many by vector
_SURROUNDED = 40  # the best of them, whose neighbours are read too
# Weights, where the best match by words has 1. docs/benchmarks.md says how they were set.
_NEIGHBOURS = {-2: 0.1, -1: 0.15, 1: 0.3, 2: 0.05}
_AFTER_A_QUESTION = 0.3
_ALONE = 0.2  # of its own match, for an item that has no neighbours to gain from
_WORDS_AROUND = 0.4
_BARE_ROWS = 0.3  # nothing but their order says that they belong together
_EPISODE = 0.3
_DATE = 0.5  # for the month, and again for the day
_AUTHOR, _TELLS_WHEN, RATING = 1.6, 1.4, 1.5  # factors
_ASKS_WHEN = re.compile(r"\s*(when|how long)\b", re.IGNORECASE)
_TIME_WORD = re.compile(
    r"\b(\w+day|tonight|tomorrow|ago|last|next|recently|week|weekend|month|year|\d{4})s?\b", re.I
)


def rank(rows: Rows, query: Query, count: int) -> list[Scored]:
    wanted = max(count, _CANDIDATES)
    numbers = set(best_matches(rows, query.words | query.dates, wanted))
    if query.confidence:
        numbers.update(rows.nearest(query.vector, wanted))
    if not (entries := rows.numbered(numbers)):
        return []
    matcher = Matcher(query, entries, rows.info.length / rows.info.items)
    best = sorted(entries, key=lambda entry: -matcher.own(entry))[: max(count, _SURROUNDED)]
    around = {place for entry in best for place in _places_around(entry)}
    around -= {(entry.file, entry.position) for entry in entries}
    entries += rows.at(around)
    score = _Scorer(query, matcher, entries).score
    found = {entry.number: Scored(entry, score(entry)) for entry in entries}
    spread(rows, query, found, score)
    for each in found.values():
        each.score *= RATING**each.entry.rating
    return sorted(found.values(), key=lambda each: (-each.score, -each.entry.number))[:count]


def _places_around(entry: Entry) -> Iterable[tuple[int, int]]:
    offsets = () if entry.file == NO_FILE else range(-NEIGHBOUR_RANGE, NEIGHBOUR_RANGE + 1)
    return ((entry.file, entry.position + offset) for offset in offsets)


class _Scorer:
    def __init__(self, query: Query, matcher: Matcher, entries: Sequence[Entry]) -> None:
        self._query, self._matcher = query, matcher
        self._at = {(e.file, e.position): e for e in entries if e.file != NO_FILE}
        self._episodes: dict[object, float] = {}
        for entry in entries:
            key = _episode(entry)
            self._episodes[key] = max(self._episodes.get(key, 0), matcher.own(entry))

    def score(self, entry: Entry) -> float:
        own = self._matcher.own(entry)
        episode = self._episodes.get(_episode(entry), own)
        dates = sum(term in entry.terms for term in self._query.dates)
        total = own + self._surroundings(entry) + _EPISODE * episode + _DATE * dates
        return total * self._factor(entry)

    def _surroundings(self, entry: Entry) -> float:
        own = self._matcher.own
        places = ((offset, (entry.file, entry.position + offset)) for offset in _NEIGHBOURS)
        around = {offset: self._at[place] for offset, place in places if place in self._at}
        total = sum(_NEIGHBOURS[offset] * own(other) for offset, other in around.items())
        if -1 in around and _is_question_to(around[-1], entry):
            total += _AFTER_A_QUESTION * own(around[-1])
        item, words = entry.item, self._matcher.together([entry])
        total += _WORDS_AROUND * (self._matcher.together([entry, *around.values()]) - words)
        if not (item.title or item.source or item.author or item.time):
            total *= _BARE_ROWS
        return total + _WORDS_AROUND * words + (_ALONE * own(entry) if entry.file == NO_FILE else 0)

    def _factor(self, entry: Entry) -> float:
        item, factor = entry.item, 1.0
        if item.author:  # something that was said: a longer turn says more
            factor *= min(1.2, max(0.8, self._matcher.length(entry) ** 0.2))
            factor *= _AUTHOR if _name_terms(item.author) & self._query.words.keys() else 1
        if _ASKS_WHEN.match(self._query.text) and _TIME_WORD.search(item.text):
            factor *= _TELLS_WHEN
        return factor


def _episode(entry: Entry) -> object:
    """Return a key that is the same for all that was said in one source on one day."""
    if entry.file == NO_FILE or not entry.item.day:
        return entry.number
    return entry.file, entry.item.source, entry.item.day


def _is_question_to(before: Entry, entry: Entry) -> bool:
    mark = any(each in before.item.text for each in "?？؟")
    return mark and before.item.author != entry.item.author


@lru_cache(maxsize=1024)
def _name_terms(author: str) -> frozenset[str]:
    return frozenset(terms(author))
