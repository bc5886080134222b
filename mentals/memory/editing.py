"""This module makes small changes to a collection: remember, rate, forget and re-embed."""

import datetime
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from mentals.base.documents import stored_path
from mentals.base.errors import BadRequest
from mentals.base.text import as_text
from mentals.memory.items import NO_FILE, Entry, Item, standalone_entry
from mentals.memory.rows import Rows
from mentals.memory.store import Store

STRONGEST_RATING = 3


def remember(store: Store, name: str, item: Item) -> None:
    """Store an item under today's date. The same one again only renews its date."""
    today = datetime.date.today().isoformat()
    entry = standalone_entry(replace(item, time=today, day=today))
    (entry.vector,) = store.embedder.passages([item.passage()])
    with store.writing(name, create=True) as rows:
        store.adopt_embedder(rows, name)
        for same in rows.at([(NO_FILE, entry.position)]):
            rows.remove([same])
            entry.number, entry.rating, entry.recalls = same.number, same.rating, same.recalls
        rows.insert([entry])


def rate(store: Store, name: str, number: int, useful: bool) -> None:
    with store.writing(name) as rows:
        (entry,) = _numbered(rows, name, [number])
        rating = max(-STRONGEST_RATING, min(STRONGEST_RATING, entry.rating + (1 if useful else -1)))
        rows.update(f"rating = {rating}", [number])


def forget(
    store: Store, name: str, places: Sequence[str], ids: Sequence[str], numbers: Sequence[int]
) -> int:
    """Forget files, folders and sources, or only those of their rows that have one of the ids."""
    with store.writing(name) as rows:
        gone = _numbered(rows, name, numbers)
        files, sources = _places(rows, places)
        everything = list(rows.all()) if sources or (ids and not places) else []
        if unknown := sources - {entry.item.source for entry in everything}:
            raise BadRequest(f"`{name}` holds nothing from {min(unknown)}")
        within = [e for e in everything if not places or e.item.source in sources]
        for key in files:
            within += [e for e in rows.where("file = ?", key) if e.item.source not in sources]
        gone += [_with_id(within, name, id) for id in ids] if ids else within
        rows.remove(gone)
        if not ids:
            for key in files:
                rows.set_file(key, None)
    return len({entry.number for entry in gone})


def _numbered(rows: Rows, name: str, numbers: Collection[int]) -> list[Entry]:
    entries = rows.numbered(number for number in numbers if 0 < number <= rows.info.last_number)
    if missing := set(numbers) - {entry.number for entry in entries}:
        raise BadRequest(f"`{name}` has no memory with the number {min(missing)}")
    return entries


def _places(rows: Rows, places: Sequence[str]) -> tuple[set[int], set[str]]:
    """Return the keys of the files at the places, and the other places, which must be sources."""
    under: dict[Path, set[int]] = {}
    for file in rows.files():
        for path in map(Path, (file.path, file.found_as)):
            for place in (path, *path.parents):
                under.setdefault(place, set()).add(file.key)
    keys = {p: under.get(Path(stored_path(os.path.realpath(p)))) if p else None for p in places}
    return set().union(*filter(None, keys.values())), {p for p in places if not keys[p]}


def _with_id(entries: Sequence[Entry], name: str, id: str) -> Entry:
    found = [e for e in entries if as_text(e.number if e.item.id is None else e.item.id) == id]
    if len(found) > 1:
        hint = "name its file too, or give its number with --number"
        raise BadRequest(f"{len(found)} memories in `{name}` have the id `{id}`", hint)
    if not found:
        raise BadRequest(f"`{name}` has no memory with the id `{id}`")
    return found[0]


def reembed(store: Store, name: str) -> int:
    """Replace every vector. The collection stays as it is until all new ones are ready."""
    with store.reading(name) as rows:
        items = [entry.item for entry in rows.all()]
    vectors = store.embed_items(items, {}, name)
    with store.writing(name) as rows:
        entries = list(rows.all())
        vectors = store.embed_items([entry.item for entry in entries], vectors, name)
        for entry in entries:
            entry.vector = vectors[entry.item.passage()]
        rows.clear(store.embedder.name)
        rows.insert(entries)
    return len(entries)
