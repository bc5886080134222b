"""`mentals worker`: running the rows of any batch, with this machine's keys and rules."""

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
from mentals.batch.budget import Paying
from mentals.batch.plan import BatchPlan
from mentals.batch.queue.claim import Claim
from mentals.batch.queue.database import TASK, QueueDatabase
from mentals.batch.queue.queued_plan import QueuedPlan
from mentals.batch.queue.takeover import take_over_for_ever
from mentals.batch.rows import MOST_OUTAGES, Row, RowResult
from mentals.lang.diagnostics import SourceError
from mentals.models.pool import ModelPool

_TRIES = 3  # of a row that meets trouble, since another worker may have none
_GRACE_SECONDS, _PAUSE_SECONDS, _MOST_FAULTS = 2, 30, 5
_IS_CURRENT = "SELECT true FROM batches WHERE sha256(plan) = %s"
_CLAIM = """
UPDATE rows SET claim = claim + 1 WHERE key = %s AND turn = %s AND stage = 'open'
RETURNING claim, row, batch, (SELECT sha256(plan) FROM batches WHERE id = batch)
"""
_log = logging.getLogger(__name__)


class _TryAgain(Exception):
    pass


class _HandingBack(BaseRetryStrategy):
    """A row that met trouble goes behind those that have met less."""

    def get_retry_decision(self, *, exception: BaseException, job: Job) -> RetryDecision:
        if isinstance(exception, asyncio.CancelledError):
            return RetryDecision()
        return RetryDecision(retry_in={"seconds": 2}, priority=min(job.priority, 0) - 1)


class Worker:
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
        self._orders: dict[bytes, QueuedPlan] = LRU(16)  # by digest
        self._plans: dict[bytes, BatchPlan] = LRU(16)
        self._pools: dict[object, ModelPool] = {}
        self._running: set[int | None] = set()
        self._troubles = 0  # in a row, with this worker's endpoint or set-up
        self._faults = 0  # of the database, since the last row ended
        register = database.app.task(name=TASK, pass_context=True, retry=_HandingBack())
        register(self._job)

    async def run(self, at_once: int, takeover_seconds: float) -> None:
        """Until it is cancelled. The rows under way then go back to the queue."""
        asyncio.get_running_loop().set_exception_handler(_unless_a_lost_job)
        self._fetcher = fetcher = Fetcher(
            self._database.app,
            concurrency=at_once,
            listen_notify=False,  # a listener would not outlast a restart of the server
            fetch_job_polling_interval=0.5,
            update_heartbeat_interval=1,
            stalled_worker_timeout=24 * 3600,
            shutdown_graceful_timeout=_GRACE_SECONDS,
            delete_jobs="always",
            install_signal_handlers=False,
        )
        own = lambda: fetcher.worker_id  # noqa: E731
        watching = asyncio.create_task(
            take_over_for_ever(self._database, takeover_seconds, own, self._running, self._say)
        )
        try:
            while True:
                try:
                    while True:
                        await fetcher.run()  # until too many rows in a row have met trouble
                        await asyncio.sleep(_PAUSE_SECONDS)
                        self._troubles = 0
                except StoreError as error:  # once, it may have been forgotten for its silence
                    self._faults += 1
                    if self._faults == _MOST_FAULTS:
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
                row, order = msgspec.json.decode(stored, type=Row), await self._order(batch, digest)
                claim = Claim(self._database, key, number, batch, order.caps)
                await self._perform(row, claim, order, digest, 1 - min(context.job.priority, 0))
        except (StoreError, msgspec.DecodeError) as error:
            self._say(f"a row is handed back: {error}")
            raise
        finally:
            self._running.discard(context.job.id)

    async def _order(self, batch: str, digest: bytes) -> QueuedPlan:
        if digest not in self._orders:
            ((stored,),) = await self._database.run("SELECT plan FROM batches WHERE id = %s", batch)
            self._orders[digest] = msgspec.json.decode(stored, type=QueuedPlan)
        return self._orders[digest]

    async def _perform(
        self, row: Row, claim: Claim, order: QueuedPlan, digest: bytes, tries: int
    ) -> None:
        def say(text: str) -> None:
            self._say(f"row {one_line(str(row.id), 80)}: {text}")

        stage = "ended"
        try:
            if digest not in self._plans:
                self._plans[digest] = order.plan(self._flags, self._file, self._password)
            plan = self._plans[digest]
            paying = Paying(self._models(plan, order), claim)
            recorder = await claim.recorder(plan.program.file)
            outcome = await plan.run(row, paying, recorder, lambda notice: say(notice.text))
            if paying.refusal:
                stage, outcome = (
                    "held",
                    RowResult(paying.refusal.status, error=paying.refusal.message),
                )
            is_trouble = outcome.is_outage
        except UsageError as error:
            outcome = RowResult(error.status, error=f"a worker refused it: {error}")
            is_trouble = not isinstance(error, SourceError)  # as is one that its rules deny
        except StoreError:
            raise
        except Exception:
            _log.exception("this is a bug in mentals")
            outcome = RowResult(UsageError.status, error="a bug in mentals; see the worker's log")
            is_trouble = False
        if is_trouble and not claim.is_lost:
            self._note_trouble(outcome)
            if tries < _TRIES:
                raise _TryAgain
        elif stage == "held" and not await self._database.run(_IS_CURRENT, digest):
            raise _TryAgain  # the cap has been raised meanwhile
        elif outcome.usage.steps:
            self._troubles = 0
        is_kept, self._faults = await claim.end(outcome, stage), 0
        say(outcome.status if is_kept else "another worker has taken it over")

    def _note_trouble(self, outcome: RowResult) -> None:
        self._troubles += 1
        if self._troubles == MOST_OUTAGES:
            cause = one_line(outcome.error or "", 500)
            self._say(
                f"pausing for {_PAUSE_SECONDS} s, after {MOST_OUTAGES} rows in a row: {cause}"
            )
            self._fetcher.stop()

    def _models(self, plan: BatchPlan, order: QueuedPlan) -> ModelPool:
        config = plan.config
        if order.max_cost:
            names = list(map(config.model_for, plan.program.models()))
            replace(config, limits=order.caps).require_prices(names)
        key = config.llm.model, config.llm.protocol
        if key not in self._pools:
            self._pools[key] = ModelPool(config, keeps_prompts=True)
        return self._pools[key]


def _unless_a_lost_job(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Procrastinate cannot finish a job that was taken over, and nobody waits to hear of it."""
    if not isinstance(context.get("exception"), StoreError):
        loop.default_exception_handler(context)
