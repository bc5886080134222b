"""What a store holds, as rows for `mentals memory list`."""

from contextlib import suppress

from mentals.base.errors import NoCollection
from mentals.memory.store import Store

Row = dict[str, object]


def collections(store: Store) -> list[Row]:
    found: list[Row] = []
    for name in store.names():
        with suppress(NoCollection), store.reading(name) as rows:  # it may be deleted meanwhile
            head, archived = rows.head, rows.count() - rows.head.items
            counts = {"items": head.items, "archived": archived, "files": len(rows.files())}
            found.append({"name": name, **counts, "embedder": head.embedder})
    return found


def files(store: Store, name: str) -> list[Row]:
    with store.reading(name) as rows:
        return [{"path": f.path, "items": rows.count(f"file = {f.key}")} for f in rows.files()]
