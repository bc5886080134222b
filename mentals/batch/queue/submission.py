"""This module hands a batch's rows to the workers, and collects their results."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import msgspec
from msgspec.structs import replace

from mentals.base.errors import LimitError, StoreError
from mentals.base.storage import storage_errors
from mentals.batch.queue.database import Connection, QueueDatabase
from mentals.batch.queue.queued_plan import QueuedPlan
from mentals.batch.result_writer import ResultWriter
from mentals.batch.rows import PendingRow, RowResult
from mentals.batch.state import BatchState
from mentals.journal.entries import FINISHED, OK

_CHUNK_ROWS, _CHUNK_CHARACTERS = 200, 20_000_000
_POLL_SECONDS, _POLLS_BEFORE_NOTICE = 0.5, 20
# A row that was collected and is wanted again gets a new job, and keeps its journal.
_SUBMIT = """
INSERT INTO rows AS old (key, id, row, batch, sitting)
SELECT *, %s, %s FROM unnest(%s::text[], %s::bytea[], %s::bytea[])
ON CONFLICT (key) DO UPDATE SET
    sitting = excluded.sitting,
    row = excluded.row,
    turn = CASE WHEN old.stage IN ('open', 'ended') THEN old.turn ELSE excluded.turn END,
    stage = CASE WHEN old.stage IN ('open', 'ended') THEN old.stage ELSE 'open' END
RETURNING key, turn
"""


class Submission:
    """A submission is one command's work on a queue. The workers go on without it."""

    def __init__(
        self, database: QueueDatabase, writer: ResultWriter, say: Callable[[str], None]
    ) -> None:
        self._database, self._writer, self._say = database, writer, say
        self._record = writer.state.record
        self._id = self._record.id

    async def run(self, queued: QueuedPlan) -> None:
        """Submit the pending rows, and wait until each has a result."""
        self._writer.set_place(await _queue_id(self._database))
        await self._submit(queued)
        refusal, polls = None, 0
        while self._writer.counts[None]:
            if await self._collect():
                continue
            stages = await self._stages()
            if stages["held"] and not refusal:
                refusal = await self._withdraw_unstarted()
            elif not (stages["open"] or stages["ended"]):
                gone = StoreError("rows are missing from the queue", "run the same command again")
                raise refusal or gone
            polls = 0 if stages["worker"] else polls + 1
            if polls == _POLLS_BEFORE_NOTICE:
                self._say("no worker is taking rows; see their logs, or start `mentals worker`")
            await asyncio.sleep(_POLL_SECONDS)
        is_empty = "NOT EXISTS (SELECT FROM rows WHERE batch = batches.id)"
        await self._database.run(f"DELETE FROM batches WHERE id = %s AND {is_empty}", self._id)

    async def _submit(self, queued: QueuedPlan) -> None:
        spent, run = self._record.spent, self._database.run
        tokens = spent.input_tokens + spent.output_tokens
        values = self._id, msgspec.json.encode(queued), tokens, spent.cost or 0
        ((attempt,),) = await run(
            """INSERT INTO batches AS old VALUES (%s, %s, %s, %s) ON CONFLICT (id) DO UPDATE SET
            plan = excluded.plan, tokens = greatest(old.tokens, excluded.tokens),
            cost = greatest(old.cost, excluded.cost) RETURNING nextval('turns')""",
            *values,
        )
        await self._mark_stored()
        pending = self._writer.state.pending()
        while chunk := list(_next_chunk(pending)):
            await self._database.in_transaction(partial(self._submit_chunk, chunk, attempt))
        # Rows that this attempt did not submit have left the inputs, or have changed.
        sql = "DELETE FROM rows WHERE batch = %s AND sitting != %s AND stage IN ('open', 'held')"
        await run(sql, self._id, attempt)

    async def _mark_stored(self) -> None:
        """Mark the outcomes that a command stored just before it was killed.

        Otherwise a row that is retried would be given its old outcome again.
        """
        sql = """SELECT key, id, outcome FROM rows WHERE batch = %s AND stage = 'ended' AND key > %s
            ORDER BY key LIMIT %s"""
        after = ""
        while ended := await self._database.run(sql, self._id, after, _CHUNK_ROWS):
            after, known = ended[-1][0], []
            for key, id, stored in ended:
                last = self._writer.state.last_result(msgspec.json.decode(id))
                result = msgspec.json.decode(stored, type=RowResult)
                is_stored = last is not None and replace(last, journal=None) == result
                if is_stored and result.status not in FINISHED:
                    known.append(key)
            await self._mark_collected(known)

    async def _mark_collected(self, keys: list[str]) -> None:
        await self._database.run("UPDATE rows SET stage = 'collected' WHERE key = ANY(%s)", keys)

    async def _submit_chunk(
        self, chunk: Sequence[PendingRow], attempt: int, connection: Connection
    ) -> None:
        keys, rows = [each.key for each in chunk], [msgspec.json.encode(each.row) for each in chunk]
        ids = [msgspec.json.encode(each.row.id) for each in chunk]
        cursor = await connection.execute("SELECT turn FROM rows WHERE key = ANY(%s)", [keys])
        have_jobs = {turn for (turn,) in await cursor.fetchall()}
        cursor = await connection.execute(_SUBMIT, [self._id, attempt, keys, ids, rows])
        new = [{"key": k, "turn": t} for k, t in await cursor.fetchall() if t not in have_jobs]
        await self._database.defer(connection, *new)

    async def _collect(self) -> bool:
        """Fetch some results, and return whether to look again at once.

        A row leaves the database only after its result is stored here.
        """
        sql = "SELECT key, id, outcome FROM rows WHERE batch = %s AND stage = 'ended' LIMIT %s"
        ended, finished = await self._database.run(sql, self._id, _CHUNK_ROWS), []
        if not ended:
            return False
        for key, id, stored in ended:
            result = msgspec.json.decode(stored, type=RowResult)
            if result.status != OK:
                await self._copy_journal(key)
            self._writer.add(key, msgspec.json.decode(id), result)
            if result.status in FINISHED:
                finished.append(key)
        self._writer.flush()
        await self._database.run("DELETE FROM rows WHERE key = ANY(%s)", finished)
        await self._mark_collected([key for key, _, _ in ended])
        return len(ended) == _CHUNK_ROWS or not self._writer.counts[None]

    async def _copy_journal(self, key: str) -> None:
        if journal := await self._database.journal(key):
            with storage_errors(path := self._writer.state.journal(key)):
                path.write_bytes(journal)

    async def _stages(self) -> dict[str, bool]:
        """Tell for each stage whether a row is at it, and under `worker` whether one is alive."""
        rows = await self._database.run(
            """SELECT name, EXISTS (SELECT FROM rows WHERE batch = %s AND stage = name)
            FROM unnest(ARRAY['open', 'ended', 'held']) AS name
            UNION ALL SELECT 'worker', EXISTS (
                SELECT FROM procrastinate_workers WHERE last_heartbeat > now() - interval '30s')""",
            self._id,
        )
        return dict(rows)

    async def _withdraw_unstarted(self) -> LimitError:
        """Remove the rows that a reached cap would only refuse, and return the cap's error."""
        run = self._database.run
        await run("DELETE FROM rows WHERE batch = %s AND stage = 'open' AND claim = 0", self._id)
        sql = "SELECT outcome FROM rows WHERE batch = %s AND stage = 'held' LIMIT 1"
        ((stored,),) = await run(sql, self._id)
        return LimitError(msgspec.json.decode(stored, type=RowResult).error or "")


async def cancel(database: QueueDatabase, state: BatchState) -> str:
    """Take the rows back, and return a message that says so. Begun rows keep their journals."""
    if state.record.place != await _queue_id(database):
        with state.transaction():
            state.record.place = None
        return "this queue has none of the batch; it can now go on here, or on any queue"
    which = "batch = %s AND stage IN ('open', 'held')"
    await database.run(f"DELETE FROM rows WHERE {which} AND claim = 0", state.record.id)
    stop = f"UPDATE rows SET stage = 'collected', claim = claim + 1 WHERE {which}"
    await database.run(stop, state.record.id)
    return "the rows that had not ended are taken back"


async def _queue_id(database: QueueDatabase) -> str:
    return str((await database.run("SELECT id FROM format"))[0][0])


def _next_chunk(pending: Iterator[PendingRow]) -> Iterator[PendingRow]:
    size = 0
    for each in islice(pending, _CHUNK_ROWS):
        yield each
        size += len(each.row.input) + len(each.row.image.data if each.row.image else "")
        if size > _CHUNK_CHARACTERS:
            return
