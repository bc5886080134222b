"""A run uses the memory through this service, which loads nothing until it is needed."""

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from mentals.base.errors import MentalsError, NoCollection
from mentals.base.waiting import in_thread
from mentals.config.load import Config
from mentals.core.events import Emit, Event, Notice
from mentals.core.hits import Hit
from mentals.core.notes import size
from mentals.core.turns import Note

if TYPE_CHECKING:
    from mentals.memory.notes import NoteIndex
    from mentals.memory.store import Kind, Store

T = TypeVar("T")
HITS = 5
_CLOSE_SECONDS = 3


class MemoryService:
    """Gives one run asynchronous access to collections, and to its index of notes."""

    def __init__(
        self, config: Config, emit: Emit, thread_id: str, run_id: str = "", scope: str = ""
    ) -> None:
        """Prepare the service. A stored thread's index of notes is named by `thread_id`.

        Any other index has a name that starts with `run_id`, so that it can be deleted with the
        run. With a `scope`, all changes go to the scope's own collections, and searches cover both
        those and the shared ones.
        """
        self.scope = scope
        self._config = config
        self._emit = emit
        self._index_kind: Kind = "thread" if thread_id else "run"
        self.index_name = thread_id or f"{run_id}-{os.urandom(16).hex()}"
        self._lock = threading.Lock()  # work that was cancelled may still be running
        self._store: Store | None = None
        self._index: NoteIndex | None = None
        self._index_failed = False

    async def use(self, work: Callable[["Store"], T]) -> T:
        """Call `work` with the store, in a thread of its own."""
        loop = asyncio.get_running_loop()

        def emit(event: Event) -> None:
            with suppress(RuntimeError):  # the run has ended
                loop.call_soon_threadsafe(self._emit, event)

        def perform() -> T:
            from mentals.memory.store import Store

            with self._lock:
                self._store = self._store or Store(self._config, emit, self.scope)
                return work(self._store)

        return await in_thread(perform)

    async def find(self, collection: str, query: str, most: int = HITS) -> tuple[Hit, ...]:
        from mentals.memory.search import search, search_with_shared

        find = search_with_shared if self.scope else search
        hits = await self.use(lambda store: find(store, collection, query, most))
        hide = self._config.secrets.hide  # a text may have been stored before it was a key
        return tuple(
            replace(
                hit,
                text=hide(hit.text),
                chain=tuple(map(hide, hit.chain)),
                summary=hit.summary and hide(hit.summary),
            )
            for hit in hits
        )

    async def recall(self, collection: str, query: str) -> tuple[Hit, ...]:
        try:
            return await self.find(collection, query)
        except NoCollection as error:  # as at an agent's first run
            self._emit(Notice(f"nothing is recalled: {error.message}; {error.hint}"))
            return ()

    async def index_note(self, note: Note) -> None:
        """Index a note on a server. SQLite is left alone until the notes no longer fit."""
        if self._config.vdb.names_a_server():
            await self._with_index(lambda index: index.put([note]))

    async def choose_notes(self, notes: Sequence[Note], about: str, room: int) -> tuple[str, ...]:
        """Return the keywords of the most relevant notes that fit in `room` characters."""
        from mentals.memory.notes import ranked_by_words

        ranked = await self._with_index(lambda index: index.ranked(notes, about))
        ranked = ranked_by_words(notes, about) if ranked is None else ranked
        chosen = []
        for note in dict.fromkeys([*ranked, *reversed(notes)]):
            if size(note) <= room:
                room -= size(note)
                chosen.append(note.keyword)
        return tuple(chosen)

    async def keep_index(self) -> None:
        """Hand the run's index over to a new thread."""
        if self._index and self._index.kind == "run":
            await self._with_index(lambda index: index.keep_for_thread())

    async def _with_index(self, work: Callable[["NoteIndex"], T]) -> T | None:
        def perform(store: "Store") -> T:
            from mentals.memory.notes import NoteIndex

            self._index = self._index or NoteIndex(store, self._index_kind, self.index_name)
            return work(self._index)

        try:
            return None if self._index_failed else await self.use(perform)
        except MentalsError as error:
            self._index_failed = True
            self._emit(Notice(f"the notes are kept, but not indexed: {error.message}"))
            return None

    async def aclose(self) -> None:
        def close(store: "Store") -> None:
            try:
                if self._index:
                    self._index.close()
            finally:
                store.close()

        if self._store:
            with suppress(MentalsError, TimeoutError):
                await asyncio.wait_for(self.use(close), _CLOSE_SECONDS)
