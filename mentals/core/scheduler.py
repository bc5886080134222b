"""The scheduler decides when a step may start, and stops all steps after an error."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from typing import TypeVar

from mentals.base.errors import MentalsError, WaitingForPerson
from mentals.core.ports import Journal, Step

T = TypeVar("T")
GRACE_SECONDS = 2  # for the steps under way, once one of them has stopped the run


class Scheduler:
    """Passes steps to the journal, at most `concurrency` at a time."""

    def __init__(self, journal: Journal, concurrency: int) -> None:
        self._journal = journal
        self._slots = asyncio.Semaphore(concurrency)
        self._under_way = 0
        self._idle, self._running = asyncio.Event(), asyncio.Event()
        self._running.set()

    async def take(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        """Take one step. Its slot is never held while a callee runs, so no call can deadlock.

        After an error no further step starts, and those under way get a moment to finish.
        """
        async with nullcontext() if self._journal.has_reached(step.path) else self._slots:
            await self._running.wait()  # or else until the error on its way up cancels this
            try:
                return await self._while_counted(self._journal.step(step, perform))
            except MentalsError as error:
                self._running.clear()
                is_pause = isinstance(error, WaitingForPerson)  # no cause to cut an effect short
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if is_pause else GRACE_SECONDS):
                        await self._idle.wait()
                raise

    async def _while_counted(self, step: Awaitable[T]) -> T:
        self._under_way += 1
        self._idle.clear()
        try:
            return await step
        finally:
            self._under_way -= 1
            if not self._under_way:
                self._idle.set()
