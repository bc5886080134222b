"""Slow down all the runs that share an endpoint when it says "too many requests"."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class RateLimiter:
    """A refusal pauses every request and halves how many may overlap. Replies raise that again."""

    def __init__(self) -> None:
        self.replies = 0
        self._concurrency = math.inf  # how many requests may overlap
        self._under_way = 0
        self._paused_until = 0.0
        self._waiting: deque[asyncio.Event] = deque()

    @asynccontextmanager
    async def slot(self, deadline: asyncio.Timeout) -> AsyncIterator[None]:
        """Wait for a request's turn. The wait does not count against the deadline."""
        due, since = deadline.when(), time.monotonic()
        deadline.reschedule(None)
        my_turn = asyncio.Event()
        self._waiting.append(my_turn)
        try:
            self._wake_next()
            while True:
                await my_turn.wait()
                if (pause := self._paused_until - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                elif self._under_way + 1 <= self._concurrency:
                    break
                else:
                    my_turn.clear()
        finally:
            self._waiting.remove(my_turn)
            self._wake_next()
        deadline.reschedule(None if due is None else due + time.monotonic() - since)
        self._under_way += 1
        try:
            yield
            self.replies += 1
            self._concurrency += 1 / self._concurrency
        finally:
            self._under_way -= 1
            self._wake_next()

    def slow_down(self, seconds: float) -> None:
        """Pause all requests. Call this right after the one that was refused."""
        if (now := time.monotonic()) >= self._paused_until:  # once for a burst of refusals
            self._concurrency = max(1, min(self._concurrency, self._under_way + 1) / 2)
        self._paused_until = max(self._paused_until, now + seconds)

    def _wake_next(self) -> None:
        if self._waiting:
            self._waiting[0].set()
