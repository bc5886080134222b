"""These functions wait for a child process or a thread without the risk of hanging."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class ProcessDied(Exception):
    """A child process has ended before its work was done."""


async def while_alive(process: asyncio.subprocess.Process, work: Awaitable[T]) -> T:
    """Return the result of `work`. Raises ProcessDied if the process ends first."""
    working, dying = asyncio.ensure_future(work), asyncio.ensure_future(process.wait())
    try:
        await asyncio.wait([working, dying], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ProcessDied
        return working.result()
    finally:
        working.cancel()
        dying.cancel()
        await asyncio.wait([working, dying])


async def in_thread(work: Callable[[], T]) -> T:
    """Run `work` in a daemon thread, so that it cannot keep the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
