"""This module runs the rows of any queued batch, with this machine's keys and rules."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from boltons.cacheutils import LRU
from procrastinate import BaseRetryStrategy, JobContext, RetryDecision
from procrastinate.jobs import Job
from procrastinate.worker import Worker as Fetcher

from mentals.base.errors import StoreError, UsageError
from mentals.base.text import one_line
from mentals.batch.budget import BudgetedModels
from mentals.batch.plan import BatchPlan
from mentals.batch.queue.claim import Claim
from mentals.batch.queue.database import TASK, QueueDatabase
from mentals.batch.queue.queued_plan import QueuedPlan
from mentals.batch.queue.takeover import watch_workers
from mentals.batch.rows import MAX_OUTAGES, Row, RowResult
from mentals.lang.diagnostics import SourceError
from mentals.models.catalog import require_prices
from mentals.models.pool import ModelPool

_MAX_TRIES = 3  # of a row that failed through its worker, since another may succeed
_GRACE_SECONDS, _PAUSE_SECONDS, _MAX_DATABASE_ERRORS = 2, 30, 5
_IS_CURRENT = "SELECT true FROM batches WHERE sha256(plan) = %s"
_CLAIM = """
UPDATE rows SET claim = claim + 1 WHERE key = %s AND turn = %s AND stage = 'open'
RETURNING claim, row, batch, (SELECT sha256(plan) FROM batches WHERE id = batch)
"""
_log = logging.getLogger(__name__)


class _RetryRow(Exception):
    """This hands the row back to the queue, for any worker to try again."""


class _RetryStrategy(BaseRetryStrategy):
    """Puts a retried row behind those that have been retried less often."""

    def get_retry_decision(self, *, exception: BaseException, job: Job) -> RetryDecision:
        if isinstance(exception, asyncio.CancelledError):
            return RetryDecision()
        return RetryDecision(retry_in={"seconds": 2}, priority=min(job.priority, 0) - 1)


class Worker:
    """Fetches jobs from the queue, and claims and runs the row of each."""

    def __init__(
        self,
        database: QueueDatabase,
        flags: Mapping[str, object],
        file: Path | None,
        password: str,
        say: Callable[[str], None],
    ) -> None:
        self._database, self._flags, self._file, self._say = database, flags, file, say
        self._password = password
        self._queued_plans: dict[bytes, QueuedPlan] = LRU(16)  # by digest
        self._plans: dict[bytes, BatchPlan] = LRU(16)
        self._pools: dict[object, ModelPool] = {}
        self._preparing = asyncio.Lock()
        self._running: set[int | None] = set()
        self._failures = 0  # consecutive ones, caused by this worker's endpoint or set-up
        self._database_errors = 0  # since the last row ended
        register = database.app.task(name=TASK, pass_context=True, retry=_RetryStrategy())
        register(self._job)

    async def run(self, concurrency: int, takeover_seconds: float) -> None:
        """Work until cancelled. The rows that are running then go back to the queue."""
        asyncio.get_running_loop().set_exception_handler(_ignore_lost_job)
        self._fetcher = fetcher = Fetcher(
            self._database.app,
            concurrency=concurrency,
            listen_notify=False,  # a listener would not outlast a restart of the server
            fetch_job_polling_interval=0.5,
            update_heartbeat_interval=1,
            stalled_worker_timeout=24 * 3600,
            shutdown_graceful_timeout=_GRACE_SECONDS,
            delete_jobs="always",
            install_signal_handlers=False,
        )
        watch = watch_workers(self._database, takeover_seconds, fetcher, self._running, self._say)
        watching = asyncio.create_task(watch)
        try:
            while True:
                try:
                    await fetcher.run()  # until too many consecutive rows have failed
                    await asyncio.sleep(_PAUSE_SECONDS)
                    self._failures = 0
                except StoreError as error:  # the queue may have dropped it for being silent
                    self._database_errors += 1
                    if self._database_errors == _MAX_DATABASE_ERRORS:
                        raise
                    self._say(error.message)
                    await asyncio.sleep(1)
        finally:
            watching.cancel()
            for pool in self._pools.values():
                await pool.aclose()

    async def _job(self, context: JobContext, key: str, turn: int, deaths: int = 0) -> None:
        self._running.add(context.job.id)
        try:
            for number, stored, batch, digest in await self._database.run(_CLAIM, key, turn):
                row = msgspec.json.decode(stored, type=Row)
                queued = await self._queued_plan(batch, digest)
                claim = Claim(self._database, key, number, batch, queued.caps)
                tries = 1 - min(context.job.priority, 0)  # each retry lowers the priority
                await self._run_row(row, claim, queued, digest, tries)
        except (StoreError, msgspec.DecodeError) as error:
            self._say(f"a row is handed back: {error}")
            raise
        finally:
            self._running.discard(context.job.id)

    async def _queued_plan(self, batch: str, digest: bytes) -> QueuedPlan:
        if digest not in self._queued_plans:
            ((stored,),) = await self._database.run("SELECT plan FROM batches WHERE id = %s", batch)
            self._queued_plans[digest] = msgspec.json.decode(stored, type=QueuedPlan)
        return self._queued_plans[digest]

    async def _run_row(
        self, row: Row, claim: Claim, queued: QueuedPlan, digest: bytes, tries: int
    ) -> None:
        def say(text: str) -> None:
            self._say(f"row {row.label}: {text}")

        stage = "ended"
        try:
            if digest not in self._plans:
                self._plans[digest] = queued.plan(self._flags, self._file, self._password)
            plan = self._plans[digest]
            budgeted = BudgetedModels(await self._models(plan, queued), claim)
            recorder = await claim.recorder(plan.program.file)
            result = await plan.run(row, budgeted, recorder, lambda notice: say(notice.text))
            if limit := budgeted.refusal:
                stage, result = "held", RowResult(limit.status, error=limit.message)
            is_workers_fault = result.is_outage
        except UsageError as error:
            result = RowResult(error.status, error=f"a worker refused it: {error}")
            is_workers_fault = not isinstance(error, SourceError)  # such as a deny rule
        except StoreError:
            raise
        except Exception:
            _log.exception("this is a bug in mentals")
            result = RowResult(UsageError.status, error="a bug in mentals; see the worker's log")
            is_workers_fault = False
        if is_workers_fault and not claim.is_lost:
            self._count_failure(result)
            if tries < _MAX_TRIES:
                raise _RetryRow
        elif stage == "held" and not await self._database.run(_IS_CURRENT, digest):
            raise _RetryRow  # the cap has been raised meanwhile
        elif result.usage.steps:
            self._failures = 0
        is_kept = await claim.end(result, stage)
        self._database_errors = 0
        say(result.status if is_kept else "another worker has taken it over")

    def _count_failure(self, result: RowResult) -> None:
        self._failures += 1
        if self._failures == MAX_OUTAGES:
            why = one_line(result.error or "", 500)
            self._say(f"pausing for {_PAUSE_SECONDS} s, after {MAX_OUTAGES} rows in a row: {why}")
            self._fetcher.stop()

    async def _models(self, plan: BatchPlan, queued: QueuedPlan) -> ModelPool:
        config = plan.config
        if queued.max_cost:
            names = list(map(config.model_for, plan.program.models()))
            require_prices(replace(config, limits=queued.caps), {*names, *config.llm.fallbacks()})
        key = config.llm.model, config.llm.protocol
        if key not in self._pools:
            self._pools[key] = ModelPool(config, keeps_prompts=True)
        pool, overrides = self._pools[key], plan.program.models()
        async with self._preparing:  # loading an SDK is slow, and would delay a heartbeat
            if not set(map(config.model_for, overrides)) <= set(pool.names):
                await asyncio.to_thread(pool.prepare, overrides)
        return pool


def _ignore_lost_job(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Ignore Procrastinate's failure to finish a job that was taken over."""
    if not isinstance(context.get("exception"), StoreError):
        loop.default_exception_handler(context)
