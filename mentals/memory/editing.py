"""Small changes to a collection: remember, rate, forget and embed again."""

import datetime
import os
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from mentals.errors import BadRequest
from mentals.memory.files import stored_path
from mentals.memory.items import LOOSE, Entry, Item, loose
from mentals.memory.rows import Rows
from mentals.memory.store import Store
from mentals.text import as_text

STRONGEST_RATING = 3


def remember(store: Store, name: str, item: Item) -> None:
    """Store an item under today's date. The same one again only renews its date."""
    today = datetime.date.today().isoformat()
    entry = loose(replace(item, time=today, day=today))
    (entry.vector,) = store.embedder.passages([item.passage()])
    with store.writing(name, create=True) as rows:
        store.adopt_embedder(rows, name)
        for same in rows.at([(LOOSE, entry.position)]):
            if not same.archived_in:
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
        files = {key for place in places for key in _files_at(rows, place)}
        within = [
            entry
            for entry in (rows.all() if places or ids else ())
            if not places or entry.file in files or entry.item.source in places
        ]
        for place in places:
            if not _files_at(rows, place) and all(e.item.source != place for e in within):
                raise BadRequest(f"`{name}` holds nothing from {place}")
        gone += [_with_id(within, name, id) for id in ids] if ids else within
        rows.remove(gone)
        for key in () if ids else files:
            rows.set_file(key, None)
    return len({entry.number for entry in gone})


def _numbered(rows: Rows, name: str, numbers: Collection[int]) -> list[Entry]:
    entries = rows.numbered(number for number in numbers if 0 < number <= rows.head.last_number)
    for number in set(numbers) - {entry.number for entry in entries}:
        raise BadRequest(f"`{name}` has no memory with the number {number}")
    return entries


def _files_at(rows: Rows, place: str) -> list[int]:
    start = os.path.join(stored_path(os.path.realpath(place)), "")
    inside = (f for f in rows.files() for p in (f.path, f.found_as) if f"{p}/".startswith(start))
    return [file.key for file in inside] if place else []


def _with_id(entries: Sequence[Entry], name: str, id: str) -> Entry:
    found = [e for e in entries if as_text(e.number if e.item.id is None else e.item.id) == id]
    if len(found) > 1:
        hint = "name its file too, or give its number with --number"
        raise BadRequest(f"{len(found)} memories in `{name}` have the id `{id}`", hint)
    if not found:
        raise BadRequest(f"`{name}` has no memory with the id `{id}`")
    return found[0]


def reembed(store: Store, name: str) -> int:
    """The collection stays as it is until every new vector is ready."""
    with store.reading(name) as rows:
        items = [entry.item for entry in rows.all()]
    vectors = store.embedded(items, {}, name)
    with store.writing(name) as rows:
        entries = list(rows.all())
        vectors = store.embedded([entry.item for entry in entries], vectors, name)
        for entry in entries:
            entry.vector = vectors[entry.item.passage()]
        rows.clear()
        rows.head = rows.head._replace(embedder=store.embedder.name)
        rows.insert(entries)
    return len(entries)
