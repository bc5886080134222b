"""This module gives one worker at a time the right to write a row's journal and result."""

import asyncio
import io
from pathlib import Path

import msgspec

from mentals.base.errors import StoreError
from mentals.batch.budget import budget_with
from mentals.batch.queue.database import QueueDatabase
from mentals.batch.rows import RowResult
from mentals.config.tables import Limits
from mentals.core import events
from mentals.core.turns import Usage
from mentals.journal.entries import Entry, encode
from mentals.journal.reading import Tail, read_recorded_run
from mentals.journal.recorder import Recorder, header_for
from mentals.journal.runs import JournalLocation

_APPEND = """
INSERT INTO journals SELECT key, %s, %s FROM rows WHERE key = %s AND claim = %s FOR SHARE
ON CONFLICT (key, start) DO UPDATE SET lines = excluded.lines RETURNING true
"""


class Claim:
    """A claim is a worker's hold on a row. It serves as the row's journal and shared budget."""

    def __init__(
        self, database: QueueDatabase, key: str, number: int, batch: str, caps: Limits
    ) -> None:
        self._database, self._key, self._number = database, key, number
        self._batch, self._caps = batch, caps
        self._is_capped = bool(caps.max_tokens or caps.max_cost)
        self._tail, self._append_lock = Tail(), asyncio.Lock()
        self.is_lost = False

    async def recorder(self, agent: str) -> Recorder:
        location = JournalLocation(Path(), "the journal of a row", is_own=False)
        stored = await self._database.journal(self._key) if self._number > 1 else b""
        if not stored:
            return Recorder(location, header_for(agent, Path()), (self, None))
        recorded, self._tail = read_recorded_run(io.BytesIO(stored), location.name)
        return Recorder(location, None, (self, recorded))

    async def append(self, *entries: Entry, sync: bool = False) -> None:
        async with self._append_lock:
            (start, checksum, _), data = self._tail, b""
            for entry in entries:
                line, checksum = encode(entry, checksum)
                data += line
            if not await self._database.run(_APPEND, start, data, self._key, self._number):
                self.is_lost = True
                raise StoreError("another worker has taken the row over")
            self._tail = Tail(start + len(data), checksum)

    def close(self) -> None:
        """Do nothing, since the connection belongs to the worker."""

    async def end(self, result: RowResult, stage: str) -> bool:
        """Store the row's result, and return whether this worker still held the row."""
        sql = """UPDATE rows SET outcome = %s, stage = %s
            WHERE key = %s AND claim = %s AND stage = 'open' RETURNING true"""
        values = msgspec.json.encode(result), stage, self._key, self._number
        return bool(await self._database.run(sql, *values))

    async def admit(self, ticket: events.Path) -> None:
        if self._is_capped:
            sql = "SELECT tokens, cost FROM batches WHERE id = %s"
            for tokens, cost in await self._database.run(sql, self._batch):
                budget_with(self._caps, Usage(input_tokens=tokens, cost=cost)).allow_request()

    async def settle(self, ticket: events.Path, usage: Usage) -> None:
        if self._is_capped and usage.steps:
            sql = "UPDATE batches SET tokens = tokens + %s, cost = cost + %s WHERE id = %s"
            tokens = usage.input_tokens + usage.output_tokens
            await self._database.run(sql, tokens, usage.cost or 0, self._batch)
