"""The configured store, and the collections in it."""

import json
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Literal

from mentals.base.errors import BadRequest, NoCollection, UsageError
from mentals.base.extras import require_extra
from mentals.base.folders import home_folder
from mentals.base.text import did_you_mean, one_line, well_formed
from mentals.config.load import Config
from mentals.core.events import Emit, Notice, Progress
from mentals.memory.embedders import Embedder, choose_embedder
from mentals.memory.items import Item
from mentals.memory.rows import Rows, WrongSize, encoded
from mentals.memory.stores.database import Database, Head

LONGEST_NAME = 200
_SLOW_FROM = 50  # passages
Kind = Literal["collection", "run", "thread"]  # the last two hold notes, and are not listed
_HEAD = f"SELECT {', '.join(Head._fields)} FROM collections WHERE kind = ? AND name = ?"


class Store:
    """It connects at first use. One thread at a time may use it."""

    def __init__(self, config: Config, emit: Emit) -> None:
        self.config = config
        self.emit = emit

    def say(self, text: str) -> None:
        self.emit(Notice(text, warning=False))

    def clean(self, text: str) -> str:
        return self.config.secrets.clean(text)

    @cached_property
    def embedder(self) -> Embedder:
        return choose_embedder(self.config, self.emit)

    @cached_property
    def database(self) -> Database:
        if self.config.vdb.names_a_server():
            require_extra("memory", "PostgreSQL", ["psycopg", "pgvector"])
            from mentals.memory.stores.postgres import Postgres

            return Postgres(self.config)
        from mentals.memory.stores.sqlite import Sqlite

        return Sqlite((self.config.scratch_home or home_folder()) / "memory.sqlite")

    def names(self, kind: Kind = "collection", untouched_since: float = 1e18) -> list[str]:
        sql = "SELECT name FROM collections WHERE kind = ? AND touched < ?"
        return sorted(json.loads(name) for (name,) in self.database.run(sql, kind, untouched_since))

    def has(self, name: str) -> bool:
        return bool(self.database.run(_HEAD, "collection", _key(name)))

    @contextmanager
    def reading(self, name: str, kind: Kind = "collection") -> Iterator[Rows]:
        """The collection as it is at one moment."""
        with _sizes_agreeing(name), self.database.reading():
            yield self._rows(name, kind)

    @contextmanager
    def writing(self, name: str, kind: Kind = "collection", create: bool = False) -> Iterator[Rows]:
        """All of a change or none of it. The writers of one collection take turns."""
        run, key, now = self.database.run, _key(name), time.time()
        with _sizes_agreeing(name), self.database.writing():
            if create:
                sql = "INSERT INTO collections (kind, name, embedder, touched) VALUES (?, ?, '', ?)"
                run(f"{sql} ON CONFLICT (kind, name) DO NOTHING", kind, key, now)
            sql = "UPDATE collections SET revision = revision + 1, touched = ?"
            run(f"{sql} WHERE kind = ? AND name = ?", now, kind, key)
            rows = self._rows(name, kind)
            yield rows
            changes = ", ".join(f"{field} = ?" for field in Head._fields[1:])
            run(f"UPDATE collections SET {changes} WHERE id = ?", *rows.head[1:], rows.head.id)

    def delete(self, name: str, kind: Kind = "collection") -> None:
        with self.writing(name, kind) as rows:
            rows.clear()
            self.database.run("DELETE FROM files WHERE collection = ?", rows.head.id)
            self.database.run("DELETE FROM collections WHERE id = ?", rows.head.id)

    def _rows(self, name: str, kind: Kind) -> Rows:
        for row in self.database.run(_HEAD, kind, _key(name)):
            return Rows(self.database, Head(*row))
        names = self.names()
        known = f"the collections: {one_line(', '.join(names), 500)}" if names else "there are none"
        raise NoCollection(f"there is no collection `{name}`", did_you_mean(name, names) or known)

    def check_embedder(self, rows: Rows, name: str) -> None:
        if rows.head.items and rows.head.embedder != self.embedder.name:
            old, new = rows.head.embedder, self.embedder.name
            raise _mismatch(name, f"the embedder `{old}`, and the one in force is `{new}`")

    def adopt_embedder(self, rows: Rows, name: str) -> None:
        """Before adding: an empty collection takes whichever embedder is in force."""
        self.check_embedder(rows, name)
        if not rows.head.items:
            rows.clear()
            rows.head = rows.head._replace(embedder=self.embedder.name)

    def embedded(
        self, items: Iterable[Item], known: Mapping[str, bytes], label: str
    ) -> dict[str, bytes]:
        """The vectors by passage: those that are known, and the rest, with progress shown."""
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
def _sizes_agreeing(name: str) -> Iterator[None]:
    try:
        yield
    except WrongSize as error:
        raise _mismatch(name, str(error)) from None


def _mismatch(name: str, held: str) -> UsageError:
    hint = (
        f"set `embedder` under [vdb] as it was, or run: mentals memory reembed {shlex.quote(name)}"
    )
    return UsageError(f"the collection `{name}` was made with {held}", hint)


def _key(name: str) -> str:
    if not name.strip() or len(name) > LONGEST_NAME:
        raise BadRequest(f"a collection's name has 1 to {LONGEST_NAME} characters")
    return encoded(well_formed(name.strip()))
