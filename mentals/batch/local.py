"""This module runs a batch's rows in this process."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from mentals.base.errors import EndpointError, MentalsError, StoreError
from mentals.base.text import one_line
from mentals.batch.budget import BudgetedModels, budget_with
from mentals.batch.plan import BatchPlan
from mentals.batch.result_writer import ResultWriter
from mentals.batch.rows import MAX_OUTAGES, Row, RowResult
from mentals.batch.state import LOCAL
from mentals.config.tables import Limits
from mentals.core import events
from mentals.core.turns import Usage
from mentals.journal.reading import EmptyJournal
from mentals.journal.recorder import Recorder, header_for
from mentals.journal.runs import JournalLocation
from mentals.models.pool import ModelPool

_FLUSH_SECONDS = 0.5
NoticeHandler = Callable[[str | int, events.Notice], None]


class LocalBatch:
    """Runs the pending rows concurrently, and is the budget that they share."""

    def __init__(
        self,
        plan: BatchPlan,
        writer: ResultWriter,
        caps: Limits,
        on_notice: NoticeHandler,
        spent_elsewhere: Usage,
    ) -> None:
        """`spent_elsewhere` is what other batches under the same caps have spent."""
        self._plan, self._writer, self._on_notice = plan, writer, on_notice
        self._budget = budget_with(caps, writer.state.record.spent + spent_elsewhere)
        self._error: MentalsError | None = None  # once it is set, no further row is begun
        self._outages: list[str | int] = []

    async def run(self, models: ModelPool, concurrency: int) -> None:
        """Run until no row is pending, or raise the error that stopped the batch."""
        self._writer.set_place(LOCAL)
        pending = self._writer.state.pending()

        async def work() -> None:
            while self._error is None and (each := next(pending, None)):
                await self._run_row(each.key, each.row, models)
                await asyncio.sleep(0)  # a row that is refused or replayed never waits

        workers = [asyncio.create_task(work()) for _ in range(concurrency)]
        try:
            while not all(each.done() for each in workers):
                ended, _ = await asyncio.wait(workers, timeout=_FLUSH_SECONDS)
                for each in ended:
                    each.result()
                try:
                    self._writer.flush()
                except StoreError as error:  # the rows that are running may still finish
                    self._error = self._error or error
        finally:
            for each in workers:
                each.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        if len(self._outages) >= MAX_OUTAGES:
            with self._writer.state.transaction():
                self._writer.state.reopen(self._outages)
        if self._error:
            raise self._error

    async def _run_row(self, key: str, row: Row, models: ModelPool) -> None:
        budgeted, state = BudgetedModels(models, self), self._writer.state
        try:
            with closing(self._recorder(state.journal(key))) as recorder:
                on_notice = partial(self._on_notice, row.id)
                result = await self._plan.run(row, budgeted, recorder, on_notice, state.folder)
            if budgeted.refusal:
                raise budgeted.refusal
        except MentalsError as error:
            self._error = self._error or error
            return
        self._writer.add(key, row.id, result)
        self._count_outages(row, result)

    def _count_outages(self, row: Row, result: RowResult) -> None:
        """Stop the batch once too many consecutive rows have met an outage."""
        if result.is_outage:
            self._outages.append(row.id)
        elif len(self._outages) < MAX_OUTAGES and result.usage.steps:
            self._outages = []
        if len(self._outages) == MAX_OUTAGES:
            cause = one_line(result.error or "", 500)
            self._error = self._error or EndpointError(f"{MAX_OUTAGES} rows in a row: {cause}")

    def _recorder(self, path: Path) -> Recorder:
        location = JournalLocation(path, str(path), is_own=False)
        if path.exists():
            try:
                return Recorder(location, None)
            except EmptyJournal:
                path.unlink(missing_ok=True)
        return Recorder(location, header_for(self._plan.program.file, Path.cwd()))

    async def admit(self, ticket: events.Path) -> None:
        await self._budget.admit(ticket)

    async def settle(self, ticket: events.Path, usage: Usage) -> None:
        self._budget.settle(ticket, usage)
        self._writer.state.record.spent += usage
