"""Handing on the rows of workers that have died, or frozen."""

import asyncio
import random
import time
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial

import msgspec
from procrastinate.jobs import Job, Status

from mentals.base.errors import Killed, StoreError
from mentals.batch.queue.database import Connection, QueueDatabase
from mentals.batch.rows import RowResult

MOST_DEATHS = 5  # after which the row itself is taken for their cause
_ROUND_SECONDS = 1
_MISLAID_ROUNDS = 10


async def take_over_for_ever(
    database: QueueDatabase,
    seconds: float,
    own_id: Callable[[], int | None],
    running: Container[int | None],
    say: Callable[[str], None],
) -> None:
    """Of workers that have been silent for that long, and jobs that this one never received."""
    jobs, idle, rounds = database.app.job_manager, set[int | None](), 0
    while True:
        await asyncio.sleep(_ROUND_SECONDS)
        with suppress(StoreError):  # another worker was quicker
            sql = "SELECT now() - pg_postmaster_start_time() > make_interval(secs => %s)"
            is_settled = await database.run(sql, seconds) == [(True,)]
            if not is_settled or time.monotonic() < database.back_since + seconds:
                continue  # nobody could give a sign of life while the server was away
            stalled = await jobs.get_stalled_jobs(seconds_since_heartbeat=seconds)
            left = [job for job in stalled if job.id not in running]
            if (rounds := rounds + 1) % _MISLAID_ROUNDS == 0 and (id := own_id()):
                own = await jobs.list_jobs_async(status=Status.DOING.value, worker_id=id)
                unstarted = [job for job in own if job.id not in running]
                left += [job for job in unstarted if job.id in idle]
                idle = {job.id for job in unstarted}
            for job in left:
                if await database.atomically(partial(_hand_on, database, job)):
                    say("handed on a row whose worker has gone silent")
                await jobs.finish_job(job, Status.ABORTED, delete_job=True)


async def _hand_on(database: QueueDatabase, job: Job, connection: Connection) -> bool:
    """To a new job, since a worker that wakes would finish the old one whoever has it."""
    key, turn, deaths = (job.task_kwargs.get(name, 0) for name in ("key", "turn", "deaths"))
    assert isinstance(deaths, int)
    is_over = deaths + 1 >= MOST_DEATHS
    outcome = RowResult(Killed.status, error=f"{MOST_DEATHS} workers have died at this row")
    cursor = await connection.execute(
        """UPDATE rows SET turn = nextval('turns'), claim = claim + 1, stage = %s, outcome = %s
        WHERE key = %s AND turn = %s AND stage = 'open' RETURNING turn""",
        [*(("ended", msgspec.json.encode(outcome)) if is_over else ("open", None)), key, turn],
    )
    for (turn,) in () if is_over else await cursor.fetchall():
        apart = random.randrange(1 + 30 * max(0, deaths - 1))  # a neighbour may be the cause
        again = {"key": key, "turn": turn, "deaths": deaths + 1}
        await database.defer(connection, again, first=True, seconds=apart)
    return bool(cursor.rowcount)
