"""This module requeues the rows of workers that have died or frozen."""

import asyncio
import random
import time
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial

import msgspec
from procrastinate.jobs import Job, Status
from procrastinate.worker import Worker as Fetcher

from mentals.base.errors import Killed, StoreError
from mentals.batch.queue.database import Connection, QueueDatabase
from mentals.batch.rows import RowResult

MAX_DEATHS = 5  # workers, after which the row itself is taken for the cause
_ROUND_SECONDS = 1
_ROUNDS_PER_SELF_CHECK = 10


async def watch_workers(
    database: QueueDatabase,
    seconds: float,
    fetcher: Fetcher,
    running: Container[int | None],
    say: Callable[[str], None],
) -> None:
    """Keep requeueing the jobs of workers that have been silent for `seconds`.

    The same goes for jobs that were given to this worker, but never reached it.
    """
    jobs, idle, rounds = database.app.job_manager, set[int | None](), 0
    while True:
        await asyncio.sleep(_ROUND_SECONDS)
        with suppress(StoreError):  # another worker was quicker
            sql = "SELECT now() - pg_postmaster_start_time() > make_interval(secs => %s)"
            is_settled = await database.run(sql, seconds) == [(True,)]
            if not is_settled or time.monotonic() < database.back_since + seconds:
                continue  # no worker could send a heartbeat while the server was down
            stalled = await jobs.get_stalled_jobs(seconds_since_heartbeat=seconds)
            left = [job for job in stalled if job.id not in running]
            if (rounds := rounds + 1) % _ROUNDS_PER_SELF_CHECK == 0 and (id := fetcher.worker_id):
                own = await jobs.list_jobs_async(status=Status.DOING.value, worker_id=id)
                unstarted = [job for job in own if job.id not in running]
                left += [job for job in unstarted if job.id in idle]
                idle = {job.id for job in unstarted}
            for job in left:
                if await database.in_transaction(partial(_requeue, database, job)):
                    say("handed on a row whose worker has gone silent")
                await jobs.finish_job(job, Status.ABORTED, delete_job=True)


async def _requeue(database: QueueDatabase, job: Job, connection: Connection) -> bool:
    """Give the row a new job, since a worker that wakes up would finish the old one."""
    key, turn, deaths = (job.task_kwargs.get(name, 0) for name in ("key", "turn", "deaths"))
    assert isinstance(deaths, int)
    stage, result = "open", None
    if deaths + 1 >= MAX_DEATHS:
        error = f"{MAX_DEATHS} workers have died at this row"
        stage, result = "ended", msgspec.json.encode(RowResult(Killed.status, error=error))
    cursor = await connection.execute(
        """UPDATE rows SET turn = nextval('turns'), claim = claim + 1, stage = %s, outcome = %s
        WHERE key = %s AND turn = %s AND stage = 'open' RETURNING turn""",
        [stage, result, key, turn],
    )
    if (updated := await cursor.fetchone()) and stage == "open":
        delay = random.randrange(1 + 30 * max(0, deaths - 1))  # a neighbour may be the cause
        arguments = {"key": key, "turn": updated[0], "deaths": deaths + 1}
        await database.defer(connection, arguments, first=True, seconds=delay)
    return updated is not None
