"""Waiting for a child process's answer, without waiting for ever if it dies."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


class ProcessDied(Exception):
    pass


async def while_alive(process: asyncio.subprocess.Process, work: Awaitable[T]) -> T:
    """The result of `work`. Raises ProcessDied if the process ends first."""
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
