"""This module searches a collection, and turns the best entries into hits."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest

from msgspec.structs import replace

from mentals.base.documents import LEGACY_REMARK
from mentals.base.errors import StoreError
from mentals.base.text import shorten
from mentals.core.hits import LONGEST_QUERY, Hit
from mentals.memory.association import Scored
from mentals.memory.embedders import latin_share
from mentals.memory.items import File
from mentals.memory.query import parse_query
from mentals.memory.ranking import rank
from mentals.memory.reranking import CANDIDATES, passages_to_read, reranked
from mentals.memory.rows import Rows
from mentals.memory.store import Kind, Store
from mentals.memory.stores.database import Busy, Replaced

_COUNTED_AS_RECALLED = 3


def search(store: Store, name: str, text: str, count: int, kind: Kind = "collection") -> list[Hit]:
    """Return up to `count` hits, the best first. Raises NoCollection."""
    text = store.clean(shorten(text, LONGEST_QUERY))
    while True:
        with suppress(Replaced), store.reading(name, kind) as rows:
            if not (text.strip() and rows.info.items):
                return []
            store.check_embedder(rows, name)
            query = parse_query(text, rows, store.embedder)
            ranked = rank(rows, query, max(2 * count, CANDIDATES))  # some summaries will drop out
            is_read = kind == "collection" and len(ranked) > 1 and latin_share(text) > 0.5
            passages = passages_to_read(rows, text, ranked) if is_read else []
            keys = {each.entry.file for each in ranked}
            files = {key: file for key in keys for file in rows.files(key)}
            above = rows.numbered({each.entry.archived_in for each in ranked})
            summaries = {entry.number: entry.item.text for entry in above}
            break
    if passages and store.cross_encoder:
        ranked = reranked(store.cross_encoder, text, ranked, passages)
    best = _without_shown_summaries(ranked, count)
    if kind == "collection" and best:
        _count_recalls(store, rows, best)
    return [
        _hit(
            each,
            store.clean(name),
            files.get(each.entry.file),
            summaries.get(each.entry.archived_in),
        )
        for each in best
    ]


def _without_shown_summaries(ranked: Sequence[Scored], count: int) -> list[Scored]:
    """Return the best entries. A summary that comes with one of its originals takes no place."""
    shown: set[int] = set()
    best: dict[int, Scored] = {}
    for each in ranked:
        if len(best) == count:
            break
        if each.entry.number not in shown:
            best[each.entry.number] = each
            best.pop(each.entry.archived_in, None)
            shown.add(each.entry.archived_in)
    return list(best.values())


def _count_recalls(store: Store, rows: Rows, best: Sequence[Scored]) -> None:
    """Count the clear hits as recalled, so that sleep spares them. This never waits or fails."""
    clear = (each for each in best[:_COUNTED_AS_RECALLED] if each.score >= best[0].score / 2)
    with suppress(Busy, StoreError), store.database.writing(wait=False):
        rows.update("recalls = recalls + 1", [each.entry.number for each in clear])


def _hit(scored: Scored, collection: str, file: File | None, summary: str | None) -> Hit:
    entry, item = scored.entry, scored.entry.item
    return Hit(
        id=entry.number if item.id is None else item.id,
        text=item.text,
        score=round(scored.score, 4),
        source=item.source or (file.path if file else None),
        collection=collection,
        number=entry.number,
        title=item.title,
        page=item.page,
        place=item.place,
        author=item.author,
        time=item.time,
        chain=tuple(each.item.text for each in scored.chain),
        summary_of=item.summary_of,
        summary=summary,
        remark=LEGACY_REMARK if file and file.is_legacy else "",
    )


def search_with_shared(store: Store, name: str, query: str, most: int) -> list[Hit]:
    """Search a scope's collection and the shared one. Their scores differ, so hits take turns."""
    shared = store.shared()
    if not store.has(name):
        return list(search(shared, name, query, most))
    own = [replace(hit, collection=f"{name} (private)") for hit in search(store, name, query, most)]
    others = search(shared, name, query, most) if shared.has(name) else []
    return [hit for pair in zip_longest(own, others) for hit in pair if hit][:most]
