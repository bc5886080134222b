"""The store opens the configured database and embedder, and gives access to collections."""

import json
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Literal

from mentals.base.errors import BadRequest, MentalsError, NoCollection, UsageError
from mentals.base.extras import require_extra
from mentals.base.folders import ensure_state_folder
from mentals.base.text import did_you_mean, one_line, well_formed
from mentals.config.load import Config
from mentals.core.events import Emit, Notice, Progress
from mentals.memory.embedders import LOCAL_MODULES, LOCAL_NAME, Embedder, choose_embedder
from mentals.memory.items import Item
from mentals.memory.reranking import CrossEncoder
from mentals.memory.rows import Rows, WrongSize, to_json
from mentals.memory.stores.database import CollectionInfo, Database
from mentals.memory.upgrade import upgrade

LONGEST_NAME = 200
_SLOW_FROM = 50  # passages
Kind = Literal["collection", "run", "thread"]  # the last two hold notes, and are not listed
_INFO = ", ".join(CollectionInfo._fields)
_SELECT_INFO = f"SELECT {_INFO} FROM collections WHERE kind = ? AND name = ?"


class Store:
    """Holds all collections. It connects at first use, and serves one thread at a time."""

    def __init__(self, config: Config, emit: Emit, scope: str = "") -> None:
        """A store with a `scope` has collections of its own, which no other store can name."""
        self.config = config
        self.emit = emit
        self._scope = scope

    def shared(self) -> "Store":
        """Return the store without a scope, on the same connection."""
        other = Store(self.config, self.emit)
        other.database, other.embedder = self.database, self.embedder
        return other

    def _stored(self, kind: Kind) -> str:
        return f"{kind} of {self._scope}" if self._scope and kind == "collection" else kind

    def say(self, text: str) -> None:
        self.emit(Notice(text, warning=False))

    def clean(self, text: str) -> str:
        return self.config.secrets.clean(text)

    @cached_property
    def embedder(self) -> Embedder:
        return choose_embedder(self.config, self.emit)

    @cached_property
    def cross_encoder(self) -> CrossEncoder | None:
        """Return the model of a search's second stage. A search can do without it."""
        rerank = self.config.vdb.rerank
        if not (self.embedder.model == LOCAL_NAME if rerank is None else rerank):
            return None
        try:
            require_extra("memory", "the reranker", [*LOCAL_MODULES, "onnx", "safetensors"])
            from mentals.memory.cross_encoder import load_cross_encoder

            return load_cross_encoder(self.emit)
        except MentalsError as error:
            hint = "to do without it, set `rerank = false` under [vdb]"
            self.emit(Notice(f"the hits are not reranked: {error.message}; {hint}"))
            return None

    @cached_property
    def database(self) -> Database:
        upgrade(database := self._connect())
        return database

    def _connect(self) -> Database:
        if self.config.vdb.names_a_server():
            require_extra("memory", "PostgreSQL", ["psycopg", "pgvector"])
            from mentals.memory.stores.postgres import Postgres

            return Postgres(self.config)
        from mentals.memory.stores.sqlite import Sqlite

        return Sqlite((self.config.scratch_home or ensure_state_folder()) / "memory.sqlite")

    def names(self, kind: Kind = "collection", untouched_since: float = 1e18) -> list[str]:
        sql = "SELECT name FROM collections WHERE kind = ? AND touched < ?"
        found = self.database.run(sql, self._stored(kind), untouched_since)
        return sorted(json.loads(name) for (name,) in found)

    def describe_collections(self) -> list[dict[str, object]]:
        """Describe each collection by its name, its counts and its embedder."""
        found: list[dict[str, object]] = []
        for name in self.names():
            with suppress(NoCollection), self.reading(name) as rows:  # it may be gone by now
                info, archived = rows.info, rows.count("archived_in > 0")
                counts = {"items": info.items - archived, "archived": archived}
                counts["files"] = len(rows.files())
                found.append({"name": name, **counts, "embedder": info.embedder})
        return found

    def describe_files(self, name: str) -> list[dict[str, object]]:
        """Describe each file of a collection by its path and its number of items."""
        with self.reading(name) as rows:
            return [{"path": f.path, "items": rows.count(f"file = {f.key}")} for f in rows.files()]

    def has(self, name: str) -> bool:
        return bool(self.database.run(_SELECT_INFO, self._stored("collection"), _key(name)))

    @contextmanager
    def reading(self, name: str, kind: Kind = "collection") -> Iterator[Rows]:
        """Yield the collection as it is at one moment. Raises NoCollection."""
        with _reporting_wrong_size(name), self.database.reading():
            yield self._rows(name, kind)

    @contextmanager
    def writing(self, name: str, kind: Kind = "collection", create: bool = False) -> Iterator[Rows]:
        """Yield the collection for one transaction. The writers of a collection take turns."""
        run, key, now = self.database.run, _key(name), time.time()
        with _reporting_wrong_size(name), self.database.writing():
            if create:
                sql = "INSERT INTO collections (kind, name, embedder, touched) VALUES (?, ?, '', ?)"
                run(f"{sql} ON CONFLICT (kind, name) DO NOTHING", self._stored(kind), key, now)
            sql = "UPDATE collections SET revision = revision + 1, touched = ?"
            run(f"{sql} WHERE kind = ? AND name = ?", now, self._stored(kind), key)
            rows = self._rows(name, kind)
            yield rows
            changes = ", ".join(f"{field} = ?" for field in CollectionInfo._fields[1:])
            run(f"UPDATE collections SET {changes} WHERE id = ?", *rows.info[1:], rows.info.id)

    def delete(self, name: str, kind: Kind = "collection") -> None:
        with self.writing(name, kind) as rows:
            rows.clear(embedder="")
            self.database.run("DELETE FROM files WHERE collection = ?", rows.info.id)
            self.database.run("DELETE FROM collections WHERE id = ?", rows.info.id)

    def _rows(self, name: str, kind: Kind) -> Rows:
        if found := self.database.run(_SELECT_INFO, self._stored(kind), _key(name)):
            return Rows(self.database, CollectionInfo(*found[0]))
        names = self.names()
        known = f"the collections: {one_line(', '.join(names), 500)}" if names else "there are none"
        raise NoCollection(f"there is no collection `{name}`", did_you_mean(name, names) or known)

    def check_embedder(self, rows: Rows, name: str) -> None:
        """Raise UsageError if the collection's vectors come from another embedder."""
        if rows.info.items and rows.info.embedder != self.embedder.name:
            old, new = rows.info.embedder, self.embedder.name
            raise _mismatch(name, f"the embedder `{old}`, and the one in force is `{new}`")

    def adopt_embedder(self, rows: Rows, name: str) -> None:
        """Check the embedder before adding. An empty collection takes the configured one."""
        self.check_embedder(rows, name)
        if not rows.info.items:
            rows.clear(self.embedder.name)

    def embed_items(
        self, items: Iterable[Item], known: Mapping[str, bytes], label: str
    ) -> dict[str, bytes]:
        """Return vectors by passage. Those not yet `known` are computed, with progress shown."""
        missing = list(dict.fromkeys(p for item in items if (p := item.passage()) not in known))
        vectors = dict(known)
        for done, vector in enumerate(self.embedder.passages(missing)):
            vectors[missing[done]] = vector
            if len(missing) > _SLOW_FROM:
                self.emit(Progress(f"embedding {label}", (done + 1) / len(missing)))
        if len(missing) > _SLOW_FROM:
            self.emit(Progress(""))
        return vectors

    def close(self) -> None:
        if "database" in self.__dict__:
            self.database.close()


@contextmanager
def _reporting_wrong_size(name: str) -> Iterator[None]:
    try:
        yield
    except WrongSize as error:
        raise _mismatch(name, str(error)) from None


def _mismatch(name: str, held: str) -> UsageError:
    command = f"mentals memory reembed {shlex.quote(name)}"
    hint = f"set `embedder` under [vdb] as it was, or run: {command}"
    return UsageError(f"the collection `{name}` was made with {held}", hint)


def _key(name: str) -> str:
    if not name.strip() or len(name) > LONGEST_NAME:
        raise BadRequest(f"a collection's name has 1 to {LONGEST_NAME} characters")
    return to_json(well_formed(name.strip()))
