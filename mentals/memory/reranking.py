"""In a search's second stage, a cross-encoder reads the query with each of the best entries."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mentals.memory.association import Scored
from mentals.memory.items import Entry
from mentals.memory.ranking import RATING
from mentals.memory.rows import Rows

CrossEncoder = Callable[[str, Sequence[str]], list[float]]
CANDIDATES = 30
_WEIGHT = 0.05  # of one of the model's logits, where the best first score has 1
# In characters. The budget keeps a search under half a second on two cores.
_BUDGET, _LONGEST_QUERY, _LONGEST_PASSAGE, _LONGEST_LEAD = 12_000, 300, 1000, 120


def passages_to_read(rows: Rows, query: str, ranked: Sequence[Scored]) -> list[str]:
    """Return a text for each of the first entries, with what an entry needs to be understood."""
    best = ranked[:CANDIDATES]
    places = [(each.entry.file, each.entry.position - 1) for each in best if each.entry.item.author]
    before = {(entry.file, entry.position + 1): entry for entry in rows.at(places)}
    passages, room = [], _BUDGET
    for each in best:
        lead = _lead(each, before.get((each.entry.file, each.entry.position)))
        passage = f"{lead} {each.entry.item.passage()}".strip()[:_LONGEST_PASSAGE]
        room -= len(query[:_LONGEST_QUERY]) + len(passage)
        if room < 0:
            break
        passages.append(passage)
    return passages


def _lead(scored: Scored, before: Entry | None) -> str:
    """Return the fact that led to the entry, or else the end of the turn that it replies to."""
    if scored.chain:
        return scored.chain[-1].item.text[-_LONGEST_LEAD:]
    if before is None or not before.item.author or before.item.day != scored.entry.item.day:
        return ""
    text = before.item.text
    end = text if len(text) <= _LONGEST_LEAD else text[-_LONGEST_LEAD:].partition(" ")[2]
    return f"{before.item.author}: {end}"


def reranked(
    model: CrossEncoder, query: str, ranked: Sequence[Scored], passages: Sequence[str]
) -> list[Scored]:
    """Raise the scores of the entries that were read, which so stay ahead of all others."""
    logits = model(query[:_LONGEST_QUERY], passages)
    unit, lowest = _WEIGHT * ranked[0].score, min(logits)
    read = [
        replace(each, score=each.score + unit * (logit - lowest) * RATING**each.entry.rating)
        for each, logit in zip(ranked, logits, strict=False)
    ]
    return [*sorted(read, key=lambda each: -each.score), *ranked[len(read) :]]
