"""Running a batch's rows in this process."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from mentals.base.errors import EndpointError, MentalsError, StoreError
from mentals.base.text import one_line
from mentals.batch.budget import Paying, budget_of
from mentals.batch.plan import BatchPlan
from mentals.batch.result_writer import ResultWriter
from mentals.batch.rows import MOST_OUTAGES, Pending, RowResult
from mentals.batch.state import LOCAL
from mentals.config.tables import Limits
from mentals.core import events
from mentals.core.turns import Usage
from mentals.journal.reading import EmptyJournal
from mentals.journal.recorder import Recorder, header_for
from mentals.journal.runs import JournalLocation
from mentals.models.pool import ModelPool

_STORE_SECONDS = 0.5
Hear = Callable[[str | int, events.Notice], None]


class LocalBatch:
    def __init__(self, plan: BatchPlan, writer: ResultWriter, caps: Limits, hear: Hear) -> None:
        self._plan, self._writer, self._hear = plan, writer, hear
        self._budget = budget_of(caps, writer.state.record.spent)
        self._stop: MentalsError | None = None  # no further row is begun
        self._outages: list[str | int] = []

    async def run(self, models: ModelPool, at_once: int) -> None:
        self._writer.run_at(LOCAL)
        pending = self._writer.state.pending()

        async def work() -> None:
            while self._stop is None and (each := next(pending, None)):
                await self._perform(each, models)
                await asyncio.sleep(0)  # a row that is refused or replayed never waits

        workers = [asyncio.create_task(work()) for _ in range(at_once)]
        try:
            while not all(each.done() for each in workers):
                ended, _ = await asyncio.wait(workers, timeout=_STORE_SECONDS)
                for each in ended:
                    each.result()
                try:
                    self._writer.store()
                except StoreError as error:  # no cause to cut the rows under way short
                    self._stop = self._stop or error
        finally:
            for each in workers:
                each.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        if len(self._outages) >= MOST_OUTAGES:
            with self._writer.state.changing():
                self._writer.state.reopen(self._outages)
        if self._stop:
            raise self._stop

    async def _perform(self, it: Pending, models: ModelPool) -> None:
        paying, state = Paying(models, self), self._writer.state
        try:
            with closing(self._recorder(state.journal(it.key))) as recorder:
                hear = partial(self._hear, it.row.id)
                outcome = await self._plan.run(it.row, paying, recorder, hear, state.folder)
        except MentalsError as error:
            self._stop = self._stop or error
            return
        if paying.refusal:
            self._stop = self._stop or paying.refusal
            return
        self._writer.note(it.key, it.row.id, outcome)
        self._count_outages(it, outcome)

    def _count_outages(self, it: Pending, outcome: RowResult) -> None:
        if outcome.is_outage:
            self._outages.append(it.row.id)
        elif len(self._outages) < MOST_OUTAGES and outcome.usage.steps:
            self._outages = []
        if len(self._outages) == MOST_OUTAGES:
            cause = one_line(outcome.error or "", 500)
            self._stop = self._stop or EndpointError(f"{MOST_OUTAGES} rows in a row: {cause}")

    def _recorder(self, path: Path) -> Recorder:
        place = JournalLocation(path, str(path), is_own=False)
        if path.exists():
            try:
                return Recorder(place, None)
            except EmptyJournal:
                path.unlink(missing_ok=True)
        return Recorder(place, header_for(self._plan.program.file, Path.cwd()))

    async def admit(self, ticket: events.Path) -> None:
        await self._budget.admit(ticket)

    async def settle(self, ticket: events.Path, usage: Usage) -> None:
        self._budget.settle(ticket, usage)
        self._writer.state.record.spent = self._budget.spent
